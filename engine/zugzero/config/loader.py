"""Loading settings: each game's defaults, presets, and users' TOML files."""

import difflib
import functools
import reprlib
import textwrap
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

import zugzero_assets
from zugzero.config.migration import migrate_key
from zugzero.config.schema import Architecture, Config, NetworkKind
from zugzero.files import open_text
from zugzero_games import GAME_NAMES, GYM_PREFIX, InputError

MAX_FILE_BYTES = 1 << 20
_SHORT_REPR = reprlib.Repr(maxstring=80)
# A TOML file, a preset's name, or the tables that one would hold; or a list, to apply in turn.
Overrides = Path | str | Mapping[str, Any] | list[Any] | None


def _read_tables(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"there is no settings file at {path}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB, too large for settings")
    with open_text(path) as file:
        try:
            return tomllib.loads(file.read())
        except tomllib.TOMLDecodeError as error:
            cause = textwrap.shorten(str(error), 200)
        except RecursionError:
            cause = "its arrays or tables are nested too deeply"
        except ValueError:  # from `int`, past Python's limit on digits
            cause = "an integer does not fit in 64 bits"
    raise InputError(f"{path} is not valid TOML: {cause}")


def _resolve_path(name: Path | str) -> Path:
    """Return the file `name` if it exists, and otherwise the shipped preset of that name."""
    path, presets = Path(name), zugzero_assets.list_presets()
    return path if path.exists() else presets.get(str(name), path)


def _merge_tables(tables: dict[str, Any], changes: Mapping[str, Any], prefix: str = "") -> None:
    seen_names = set()
    for key, value in changes.items():
        name = migrate_key(str(key).lower())
        if name not in tables:
            matches = difflib.get_close_matches(name, list(tables), n=1)
            hint = f"did you mean {prefix}{matches[0]}?" if matches else f"use {', '.join(tables)}"
            raise InputError(f"unknown setting {_SHORT_REPR.repr(f'{prefix}{key}')}: {hint}")
        if isinstance(tables[name], dict) and isinstance(value, Mapping):
            _merge_tables(tables[name], value, f"{prefix}{name}.")
        elif name in seen_names:
            raise InputError(f"{prefix}{name} is set twice, the second time as {key!r}")
        else:
            tables[name] = value
        seen_names.add(name)


def read_overrides(overrides: Overrides) -> list[Mapping[str, Any]]:
    """Return `overrides` as a flat list of tables, with every file read."""
    if overrides is None:
        return []
    if isinstance(overrides, list):
        return [changes for source in overrides for changes in read_overrides(source)]
    if isinstance(overrides, Mapping):
        return [overrides]
    if not isinstance(overrides, str | Path):
        raise InputError(f"config must be a path or a dict, got {type(overrides).__name__}")
    return [_read_tables(_resolve_path(overrides))]


def apply_overrides(config: Config, overrides: Overrides) -> Config:
    """Return `config` with the settings that `overrides` names replaced, or raise InputError."""
    return functools.reduce(_apply_changes, read_overrides(overrides), config)


def _apply_changes(config: Config, changes: Mapping[str, Any]) -> Config:
    tables = msgspec.to_builtins(config)
    _merge_tables(tables, changes)
    try:
        return msgspec.convert(tables, Config)
    except msgspec.ValidationError as error:
        cause, separator, location = str(error).rpartition(" - at ")
        message = textwrap.shorten(cause, 200) + separator + location.replace("`$.", "`")
        raise InputError(f"invalid setting: {message}") from None


def get_default_config(
    game: str,
    kind: NetworkKind = "sparse",
    dynamics: bool = False,
    *,
    is_image: bool = False,
    has_gpu: bool = False,
) -> Config:
    """Return the defaults for a game and a family of nets: every matching recipe, in order."""
    config = Config(network=Architecture(kind=kind, dynamics=dynamics))
    is_task = game.startswith(GYM_PREFIX)
    traits = {kind, "muzero" if dynamics else "alphazero", "task" if is_task else "game"}
    traits |= {game} & set(GAME_NAMES) or {"image" if is_image else "other"}
    traits.add("gpu" if has_gpu else "cpu")
    for recipe in _read_tables(zugzero_assets.RECIPES)["recipe"]:
        if traits >= set(recipe.pop("when")):
            config = apply_overrides(config, recipe)
    return config


def get_phase_presets(game: str) -> dict[Path, int]:
    """Return a long run's presets in order, each with the position count at which it starts."""
    presets, phases = zugzero_assets.list_presets(), _read_tables(zugzero_assets.RECIPES)["phases"]
    return {presets[name]: positions for name, positions in phases.get(game, {}).items()}
