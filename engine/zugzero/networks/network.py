"""A net as plain arrays, and writing its file. docs/formats.md describes the format."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

import zugzero_assets
from zugzero.config.schema import Architecture, NetworkKind
from zugzero.networks.model import BatchFunction, ModelFactory
from zugzero.networks.tensor_file import Header, Tensors, write_tensors
from zugzero_games import GAME_NAMES, InputError
from zugzero_games.encoding import ObservationEncoder, Task, create_encoder
from zugzero_games.game import FeatureSet, Game, select_feature_sets

FORMAT_VERSION = 2
MAX_WEIGHT_MAGNITUDE = 6e4  # within the range of float16
SHIPPED = "default"
RUN_NET = "net.safetensors"  # a run directory's newest net
SNAPSHOT_DIRECTORY = "snapshots"  # in a run directory
_EMBEDDING_PREFIXES = ("value.", "policy.", "moves.")


class Provenance(msgspec.Struct, frozen=True, kw_only=True):
    """How a net was trained, summed over every run that led to it."""

    commands: tuple[str, ...] = ()
    games: int = 0
    positions: int = 0
    steps: int = 0
    core_seconds: float = 0.0


class NetHeader(Header, kw_only=True):
    kind: NetworkKind
    architecture: Architecture
    provenance: Provenance
    discount: Annotated[float, msgspec.Meta(ge=0.5, le=1)] = 1.0
    playout_weight: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0


@dataclass(frozen=True, eq=False)
class Net:
    """A net's weights and metadata. `family.get_family` returns the code that runs it."""

    game: Task
    architecture: Architecture
    tensors: Tensors  # float32, except for the integer buffers of a user's module
    provenance: Provenance
    discount: float = 1.0  # of its value targets; a search of its learned model uses the same
    playout_weight: float = 0.0  # the default of `search.playout_weight`
    model: ModelFactory | None = None  # creates a user's module; never stored
    function: BatchFunction | None = None  # a user's evaluator, in place of tensors and a model

    def __post_init__(self) -> None:
        object.__setattr__(self, "game", _match_frame_dtype(self.game, self.tensors))

    @property
    def encoder(self) -> ObservationEncoder:
        return get_encoder(self.game, self.architecture)

    @property
    def rules(self) -> Game:
        """`game`, for callers that do not accept a single-agent task."""
        assert isinstance(self.game, Game)
        return self.game


def _match_frame_dtype(game: Task, tensors: Tensors) -> Task:
    """Return `game`, with uint8 frames unless the net standardizes float inputs."""
    return game if isinstance(game, Game) or "input_mean" in tensors else game.quantized


def get_encoder(game: Task, architecture: Architecture) -> ObservationEncoder:
    """Return the encoder of a game's feature sets for an MLP, and of its board planes otherwise."""
    inputs = architecture.inputs if architecture.kind == "mlp" else ()
    return create_encoder(game, architecture.history, inputs, architecture.repetition_planes)


def get_embedding_tables(
    game: Game, architecture: Architecture
) -> dict[str, tuple[list[FeatureSet], int]]:
    """Return each embedding table's feature sets, in row order, and its width."""
    inputs = select_feature_sets(game.feature_sets, architecture.inputs)
    move_inputs = select_feature_sets(game.move_feature_sets, architecture.move_inputs)
    return {
        "value": (inputs, architecture.value_width),
        "policy": (inputs, architecture.policy_width),
        "moves": (move_inputs, architecture.policy_width),
    }


def save_net(net: Net, path: Path) -> None:
    """Write `net` atomically. Embeddings are float16, as precise as the search's int16."""
    header = NetHeader(
        format=FORMAT_VERSION,
        game=net.game.name,
        kind=net.architecture.kind,
        architecture=net.architecture,
        provenance=net.provenance,
        discount=net.discount,
        playout_weight=net.playout_weight,
    )
    tensors = {
        name: np.asarray(tensor, np.float16 if name.startswith(_EMBEDDING_PREFIXES) else None, "C")
        for name, tensor in net.tensors.items()
    }
    write_tensors(path, header, tensors)


def get_snapshot_path(run_directory: Path, step: int) -> Path:
    return run_directory / SNAPSHOT_DIRECTORY / f"{step}.safetensors"


def list_snapshot_steps(run_directory: Path) -> list[int]:
    """Return the steps of a run's snapshot files, in ascending order."""
    names = (path.stem for path in (run_directory / SNAPSHOT_DIRECTORY).glob("*.safetensors"))
    return sorted(int(name) for name in names if re.fullmatch("0|[1-9][0-9]*", name))


def _find_snapshot(run_directory: Path, requested_step: str) -> Path:
    steps = list_snapshot_steps(run_directory)
    for step in steps:
        if requested_step in (str(step), f"{step:,}"):
            return get_snapshot_path(run_directory, step)
    raise InputError(
        f"{run_directory} has no snapshot of step {requested_step[:30]!r};"
        f" its snapshots: {', '.join(map(str, steps)) or 'none'}"
    )


def find_net(game: Task, name: str | Path) -> Path:
    """Return the net file that `name` denotes: a file, a run directory, DIR@STEP or SHIPPED."""
    if name == SHIPPED:
        if game.name not in GAME_NAMES:
            raise InputError(f"no net is shipped for {game.name}: train one, and give it as --net")
        return zugzero_assets.get_net_path(game.name)
    path = Path(name).expanduser()
    directory, separator, step = str(path).rpartition("@")
    if separator and not path.exists() and Path(directory, RUN_NET).is_file():
        return _find_snapshot(Path(directory), step)
    return path / RUN_NET if path.is_dir() else path


def is_in_range(name: str, tensor: NDArray[Any]) -> bool:
    """Return whether a net file may hold `tensor` under `name`."""
    if tensor.dtype.kind != "f" or not tensor.size:
        return True
    # Statistics have the scale of the data that they describe, so need only be finite.
    is_statistic = name in ("input_mean", "input_variance") or name.endswith(".running_var")
    maximum = np.finfo(np.float32).max if is_statistic else MAX_WEIGHT_MAGNITUDE
    is_nonnegative = "." not in name and name.endswith(("_variance", "_range"))
    return bool((0 if is_nonnegative else -maximum) <= tensor.min() <= tensor.max() <= maximum)
