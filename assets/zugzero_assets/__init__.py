"""The shipped nets, the default settings that are also their recipes, and named presets."""

from pathlib import Path

_DIRECTORY = Path(__file__).parent
RECIPES = _DIRECTORY / "recipes.toml"


def get_net_path(game: str) -> Path:
    """Return the path of the shipped net for `game`."""
    return _DIRECTORY / f"{game}.safetensors"


def list_presets() -> dict[str, Path]:
    """Return the path of each preset by its name."""
    return {path.stem: path for path in (_DIRECTORY / "presets").glob("*.toml")}
