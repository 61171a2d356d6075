"""How a run's settings change: on request, and in phases as its net ages."""

from collections.abc import Callable

from msgspec.structs import replace

from zugzero.config.loader import apply_overrides, get_phase_presets
from zugzero.config.schema import Config
from zugzero.networks.initialization import widen_network
from zugzero.networks.network import Net
from zugzero.training.checkpoint import Checkpoint, Phase, RunState
from zugzero_games.encoding import Task


def plan_phases(game: str, config: Config) -> list[Phase]:
    """Return the later phases of a sparse AlphaZero run whose defaults are `config`."""
    phases = []
    for preset, positions in get_phase_presets(game).items():
        config = apply_overrides(config, preset)
        phases.append(Phase(preset.stem, positions, config))
    return phases


def amend_phases(phases: list[Phase], change: Callable[[Config], Config]) -> list[Phase]:
    """Return `phases` with `change` applied, so that a user's settings override every preset."""
    return [replace(phase, config=change(phase.config)) for phase in phases]


def is_phase_due(state: RunState) -> bool:
    """Return whether the net has been trained on enough positions for a pending phase."""
    position_count = state.parent_provenance.positions + state.positions
    return state.config.training.phases and any(
        position_count >= phase.positions for phase in state.pending_phases
    )


def reconfigure_checkpoint(
    task: Task, checkpoint: Checkpoint, config: Config, seed: int
) -> Checkpoint:
    """Return `checkpoint` under `config`, which may widen the net. Its state is modified."""
    state = checkpoint.state
    weights, average = (
        widen_network(
            Net(task, state.config.network, tensors, state.get_provenance()), config.network, seed
        )
        for tensors in (checkpoint.weights, checkpoint.average)
    )
    state.config = replace(config, network=weights.architecture)
    return checkpoint._replace(weights=weights.tensors, average=average.tensors)


def enter_due_phases(task: Task, checkpoint: Checkpoint, seed: int) -> Checkpoint:
    """Return `checkpoint` under the last phase that is due. Its state is modified."""
    state = checkpoint.state
    while is_phase_due(state):
        state.phase, config = state.pending_phases[0].name, state.pending_phases.pop(0).config
        checkpoint = reconfigure_checkpoint(task, checkpoint, config, seed)
    return checkpoint
