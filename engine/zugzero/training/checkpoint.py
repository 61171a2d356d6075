"""A run directory. docs/formats.md describes its files.

The checkpoint lists the run's other files. It is replaced atomically, after those files are
written, so a crash at any time leaves the run as it was last saved.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

import filelock
import msgspec
import numpy as np

from zugzero.config.migration import migrate_tables
from zugzero.config.schema import Config
from zugzero.networks.network import (
    RUN_NET,
    SNAPSHOT_DIRECTORY,
    Net,
    Provenance,
    get_snapshot_path,
    list_snapshot_steps,
    save_net,
)
from zugzero.networks.tensor_file import (
    Header,
    Tensors,
    convert_to_float32,
    read_tensors,
    write_tensors,
)
from zugzero.selfplay.trajectories import Trajectories, has_valid_values, is_well_formed
from zugzero.training.history import Point, Rating, SampleGame, Snapshot, SnapshotMatch
from zugzero_games import InputError
from zugzero_games.encoding import ObservationEncoder

Algorithm = Literal["alphazero", "muzero", "alphago"]

FORMAT_VERSION = 2
_MAX_GAME_VALUE, _MAX_RETURN = 1.01, 1e18  # in a replay file; the first allows for rounding
_CHECKPOINT, _REPLAY, _LOCK = "checkpoint.safetensors", "replay", ".lock"
_TENSOR_PREFIXES = "weights", "average", "moments"  # of the last three fields of `Checkpoint`
# Far above what a run can reach. The Elo fit is cubic in the number of snapshots.
_MAX_STORED_SNAPSHOTS = 128


class AlphaGoStage(StrEnum):
    """In order. Each value is the key under which a run stores that stage's metric."""

    SUPERVISED = "supervised policy: held-out accuracy"
    POLICY_GRADIENT = "policy gradient: score against the supervised policy"
    VALUE_REGRESSION = "value regression: squared error on fresh games"
    SEARCH = "search: score against its policy alone"


class ReplayChunk(msgspec.Struct, frozen=True):
    """A replay file that is in use."""

    number: int
    positions: int


class Phase(msgspec.Struct, frozen=True):
    """Settings that apply once the net has been trained on `positions` positions."""

    name: str  # of its preset
    positions: int
    config: Config


class RunState(Header, kw_only=True):
    """The header of a checkpoint. The counters exclude the net that the run started from."""

    algorithm: Algorithm = "alphazero"
    config: Config
    phase: str | None = None  # the name of the last one that began
    pending_phases: list[Phase] = msgspec.field(default_factory=list, name="ahead")  # in order
    parent_provenance: Provenance = msgspec.field(name="inherited")  # of the first net
    commands: list[str] = msgspec.field(default_factory=list)
    games: int = 0
    positions: int = 0
    steps: int = 0
    seconds: float = 0.0
    core_seconds: float = 0.0
    chunks: list[ReplayChunk] = msgspec.field(default_factory=list)  # oldest first
    history: list[Point] = msgspec.field(default_factory=list)
    samples: list[SampleGame] = msgspec.field(default_factory=list)
    stages: dict[str, float] = msgspec.field(default_factory=dict)  # by `AlphaGoStage` value
    # Other threads read these two lists, so they are replaced and never modified.
    snapshots: list[Snapshot] = msgspec.field(default_factory=list)  # oldest first
    matches: list[SnapshotMatch] = msgspec.field(default_factory=list)

    def __post_init__(self) -> None:
        steps = {snapshot.step for snapshot in self.snapshots}
        steps.update(*((match.step, match.opponent_step) for match in self.matches))
        if len(steps) > _MAX_STORED_SNAPSHOTS:
            raise ValueError(f"it names more than {_MAX_STORED_SNAPSHOTS} snapshots")

    def get_latest_ratings(self) -> dict[str, Rating]:
        return next((point.ratings for point in reversed(self.history) if point.ratings), {})

    def get_provenance(self) -> Provenance:
        """Return the totals of this run and of those that led to its first net."""
        return Provenance(
            commands=(*self.parent_provenance.commands, *self.commands),
            games=self.parent_provenance.games + self.games,
            positions=self.parent_provenance.positions + self.positions,
            steps=self.parent_provenance.steps + self.steps,
            core_seconds=self.parent_provenance.core_seconds + self.core_seconds,
        )


class Checkpoint(NamedTuple):
    state: RunState
    weights: Tensors  # the learner's
    average: Tensors  # the net that plays
    optimizer_state: Tensors


def _migrate_header(header: dict[str, Any]) -> None:
    """Format 1 differs in the keys of its settings."""
    for parent in header, *header.get("ahead", ()):
        parent["config"] = migrate_tables(parent.get("config", {}))


def _delete_unused_file(path: Path) -> None:
    """On Windows this fails while a reader has `path` open. A later call deletes it."""
    with suppress(PermissionError):
        path.unlink()


class RunDirectory:
    """Reads and writes the files of one run."""

    def __init__(self, path: Path) -> None:
        self.path, self.log_directory = path, path / "tensorboard"

    def exists(self) -> bool:
        return (self.path / _CHECKPOINT).exists()

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Create the directory if necessary, and lock it. Raise InputError if that fails."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a directory")
        self.path.mkdir(parents=True, exist_ok=True)
        visible = [entry.name for entry in self.path.iterdir() if not entry.name.startswith(".")]
        if visible and _CHECKPOINT not in visible:
            raise InputError(f"{self.path} holds files but no training run: give an empty one")
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"another trainer is using {self.path}") from None
        with lock:
            for directory in self.path, self.path / _REPLAY, self.path / SNAPSHOT_DIRECTORY:
                for path in directory.glob(".*.partial"):
                    _delete_unused_file(path)
            tempfile.TemporaryFile(dir=self.path, prefix=".").close()  # fails if it is read-only
            yield

    def load(self, game: str | None = None) -> Checkpoint | None:
        """Return the checkpoint, or None in a new run. It must be for `game`, if that is given."""
        if not self.exists():
            return None
        path = self.path / _CHECKPOINT
        state, tensors = read_tensors(
            path, "training run", RunState, FORMAT_VERSION, game, _migrate_header
        )
        groups: dict[str, Tensors] = {prefix: {} for prefix in _TENSOR_PREFIXES}
        for name, tensor in convert_to_float32(tensors, path).items():
            prefix, _, tensor_name = name.partition("/")
            if name.startswith(("moments/step.", "moments/exp_avg_sq.")) and (tensor < 0).any():
                raise InputError(f"{path} is damaged: {name[:40]!r} has negative values")
            if prefix in groups:
                groups[prefix][tensor_name] = tensor
        return Checkpoint(state, *groups.values())

    def _get_chunk_path(self, number: int) -> Path:
        return self.path / _REPLAY / f"{number:08}.safetensors"

    def read_trajectories(
        self, state: RunState, encoder: ObservationEncoder | None = None
    ) -> Iterator[Trajectories]:
        """Yield the validated games of each replay file, oldest first. Skip deleted files."""
        max_value = _MAX_RETURN if state.config.network.dynamics else _MAX_GAME_VALUE
        for chunk in state.chunks:
            path = self._get_chunk_path(chunk.number)
            if path.exists():
                _, tensors = read_tensors(path, "replay file", Header, FORMAT_VERSION, state.game)
                if not (
                    is_well_formed(tensors)
                    and has_valid_values(Trajectories(**tensors), max_value, encoder)
                ):
                    raise InputError(f"{path} is damaged: delete it to continue without its games")
                yield Trajectories(**tensors)

    def add_trajectories(self, state: RunState, trajectories: Trajectories, window: int) -> None:
        """Store games, and drop the chunks before the last `window` positions from `state`."""
        number = state.chunks[-1].number + 1 if state.chunks else 0
        self._get_chunk_path(number).parent.mkdir(exist_ok=True)
        header = Header(format=FORMAT_VERSION, game=state.game)
        write_tensors(self._get_chunk_path(number), header, trajectories.to_tensors())
        state.chunks.append(ReplayChunk(number, trajectories.position_count))
        while sum(chunk.positions for chunk in state.chunks[1:]) >= window:
            del state.chunks[0]

    def write_snapshot(self, step: int, net: Net) -> None:
        path = get_snapshot_path(self.path, step)
        path.parent.mkdir(exist_ok=True)
        save_net(net, path)

    def save(self, checkpoint: Checkpoint, net: Net) -> None:
        """Write `checkpoint` and the latest `net`, then delete the files that are not listed."""
        tensors = {
            f"{prefix}/{name}": np.asarray(tensor, order="C")
            for prefix, group in zip(_TENSOR_PREFIXES, checkpoint[1:], strict=True)
            for name, tensor in group.items()
        }
        write_tensors(self.path / _CHECKPOINT, checkpoint.state, tensors)
        save_net(net, self.path / RUN_NET)
        kept = {self._get_chunk_path(chunk.number) for chunk in checkpoint.state.chunks}
        for path in set(self.path.glob(f"{_REPLAY}/{'[0-9]' * 8}.safetensors")) - kept:
            _delete_unused_file(path)
        kept_steps = {snapshot.step for snapshot in checkpoint.state.snapshots}
        for step in set(list_snapshot_steps(self.path)) - kept_steps:
            _delete_unused_file(get_snapshot_path(self.path, step))
