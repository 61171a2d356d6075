"""Which of a run's earlier nets are kept."""

from zugzero.networks.network import Net
from zugzero.training.checkpoint import RunDirectory, RunState
from zugzero.training.history import Snapshot

MAX_SNAPSHOTS = 20
_MIN_STEP_INTERVAL, _STEP_RATIO = 16, 1.5


def is_snapshot_due(state: RunState) -> bool:
    """Return whether the run has no snapshot, or is `_STEP_RATIO` times as old as its last."""
    if not state.snapshots:
        return True
    last_step = state.snapshots[-1].step
    return state.steps >= max(last_step + _MIN_STEP_INTERVAL, last_step * _STEP_RATIO)


def thin_snapshots(snapshots: list[Snapshot]) -> list[Snapshot]:
    """Return at most `MAX_SNAPSHOTS`, with the first and the last, at similar ratios of steps."""
    kept = list(snapshots)

    def compute_neighbor_ratio(index: int) -> float:
        return kept[index + 1].step / max(kept[index - 1].step, _MIN_STEP_INTERVAL / _STEP_RATIO)

    while len(kept) > MAX_SNAPSHOTS:
        del kept[min(range(1, len(kept) - 1), key=compute_neighbor_ratio)]
    return kept


def add_snapshot(run: RunDirectory, state: RunState, net: Net) -> None:
    """Store `net` under the current step. The next save deletes any snapshot that it displaces."""
    run.write_snapshot(state.steps, net)
    # A new list, since the rating threads read the previous one.
    state.snapshots = thin_snapshots([*state.snapshots, Snapshot(state.steps, state.seconds)])
