"""A stage: how the trainer learns during one part of a run."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from zugzero.config.loader import Overrides
from zugzero.config.schema import TrainingSettings
from zugzero.networks.network import Net
from zugzero.selfplay.trajectories import Trajectories
from zugzero.training.checkpoint import RunState
from zugzero.training.learner import Objective
from zugzero.training.replay import ReplayBuffer

_MIN_WINDOW_BATCHES = 20
_WARMUP_STEPS = 20


def compute_replay_window(state: RunState, settings: TrainingSettings) -> int:
    """Return the number of newest positions to sample from, which grows with the network's age."""
    position_count = state.parent_provenance.positions + state.positions
    window = settings.replay_window_fraction * position_count
    return int(max(window, _MIN_WINDOW_BATCHES * settings.batch_size))


def decay_learning_rate(settings: TrainingSettings, steps: int) -> float:
    return settings.learning_rate / math.sqrt(1 + steps / settings.decay_steps)


def compute_learning_rate(state: RunState, settings: TrainingSettings, fill: float) -> float:
    """An inherited network would overfit a few fresh games, so its rate rises with `fill`."""
    warmup = min(fill if state.parent_provenance.steps else 1, state.steps / _WARMUP_STEPS, 1)
    return warmup * decay_learning_rate(settings, state.parent_provenance.steps + state.steps)


@dataclass(frozen=True, kw_only=True)
class Stage:
    """The defaults are the single stage of AlphaZero and of MuZero."""

    objective: Objective | None = None  # None for the loss of the run's algorithm
    overrides: Overrides = None  # of the run's settings
    dataset: ReplayBuffer | None = None  # replaces self-play
    first_opponent: Net | None = None  # starts the pool of past networks
    is_rated: bool = True
    stores_games: bool = True  # in the run's directory, and loads them from there
    get_replay_window: Callable[[RunState, TrainingSettings], int] = compute_replay_window
    # The last argument is the fraction of the replay window that has been filled.
    get_learning_rate: Callable[[RunState, TrainingSettings, float], float] = compute_learning_rate
    get_policy_learning_rate_scale: Callable[[RunState], float] = lambda _: 1.0
    relabel_games: Callable[[Trajectories], Trajectories] = lambda games: games
    export_network: Callable[[Net], Net] = lambda net: net  # before it plays or is saved
