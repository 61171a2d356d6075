"""A run's counters and measurements: as `Progress`, in its history, and for TensorBoard."""

import statistics
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zugzero.search.root import POLICY_WEIGHT_SCALE
from zugzero.selfplay.trajectories import SelfPlayResult, concatenate_results
from zugzero.training.checkpoint import RunState
from zugzero.training.elo_curve import EloModel, EloPoint
from zugzero.training.history import Point, Rating, add_point
from zugzero.training.rating import RatingResult
from zugzero.training.tensorboard_log import TensorBoardLog

_LOSS_NAMES = ("value", "policy", "reward")
_LOSS_SMOOTHING = 0.02  # the weight of the latest step in the moving average
_RECENT_EPISODES, _RECENT_GAMES, _MAX_ENTROPY_PLIES = 20, 500, 2048
_MAX_SAMPLE_GAMES = 4


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The first four fields and `elo_curve` cover the whole run; the rest, this call of `train`."""

    games: int
    positions: int
    steps: int
    seconds: float
    elapsed: float  # seconds
    completed: float  # 0 to 1
    games_per_second: float
    simulations_per_second: float
    simulations_per_move: int  # above the setting while self-play outruns the learner
    value_loss: float
    policy_loss: float
    reward_loss: float  # MuZero's
    # Of the latest self-play games. The first three are None for a single-agent task.
    game_length: float | None = None  # plies
    draw_rate: float | None = None
    first_player_score: float | None = None  # 0 to 1
    policy_entropy: float | None = None  # of the search policy, in nats
    mean_return: float | None  # of a task's latest episodes, with exploration
    elo_curve: list[EloPoint]
    ratings: dict[str, Rating]  # the latest, by opponent
    phase: str | None  # the preset that a long run has reached
    device: str  # the learner's
    workers: int  # on a Ray cluster
    stage: str | None  # the value of the current `AlphaGoStage`
    stages: dict[str, float]  # the metric of each finished `AlphaGoStage`


def compute_game_statistics(result: SelfPlayResult) -> dict[str, float]:
    """Return the fields of `Progress` that describe the games of `result`."""
    values: dict[str, float] = {}
    if not result.trajectories:
        return values
    weights = result.trajectories.policy_weights[-_MAX_ENTROPY_PLIES:]
    if ply_count := np.count_nonzero(weights[:, 0]):
        probabilities = weights[weights > 0] / POLICY_WEIGHT_SCALE
        values["policy_entropy"] = abs(float(probabilities @ np.log(probabilities))) / ply_count
    if result.summaries:
        outcomes = np.sign(result.summaries.first_player_results)
        values["game_length"] = float(result.trajectories.lengths.mean())
        values["draw_rate"] = float(np.mean(outcomes == 0))
        values["first_player_score"] = (1 + float(outcomes.mean())) / 2
    return {name: float(value) for name, value in values.items()}


def _count_segments(result: SelfPlayResult) -> int:
    return len(result.trajectories.lengths) if result.trajectories else 0


class MetricsTracker:
    """Updates the counters, `history` and `samples` of a `RunState`. For one thread."""

    def __init__(self, state: RunState, log_directory: Path) -> None:
        last_rated_step = max((match.step for match in state.matches), default=0)
        self._state, self._log = state, TensorBoardLog(log_directory, last_rated_step)
        self._first_games, self._first_seconds = state.games, state.seconds
        self._simulation_count = 0
        self._losses = np.zeros(len(_LOSS_NAMES))
        self._returns = deque[float](maxlen=_RECENT_EPISODES)
        self._recent_results, self._recent_game_count = deque[SelfPlayResult](), 0
        self._game_statistics: dict[str, float] = {}
        self._last_point_counters = state.seconds, state.games, 0
        self._fitted_matches: object = None
        self._elo_curve: list[EloPoint] = []
        self._stage: str | None = None
        self.start_clock()

    def begin_stage(self, name: str) -> None:
        self._stage, self._losses = name, np.zeros(len(_LOSS_NAMES))

    def start_clock(self) -> None:
        """Exclude the time since the last update from the run's times."""
        self._clock_readings = time.monotonic(), time.process_time()

    def update_clock(self) -> float:
        """Update the run's times, and return the seconds that this tracker has counted."""
        state, (wall_seconds, cpu_seconds) = self._state, self._clock_readings
        self.start_clock()
        state.seconds += self._clock_readings[0] - wall_seconds
        state.core_seconds += self._clock_readings[1] - cpu_seconds
        return state.seconds - self._first_seconds

    def add_selfplay_result(self, result: SelfPlayResult) -> None:
        state, trajectories, recent = self._state, result.trajectories, self._recent_results
        self._simulation_count += result.simulation_count
        self._returns.extend(result.returns)
        state.core_seconds += result.core_seconds
        if trajectories:
            state.games += len(result.returns if trajectories.frames.size else trajectories.lengths)
            state.positions += trajectories.position_count
            recent.append(result)
            self._recent_game_count += _count_segments(result)
            # A task's segments hold frames, which may be large.
            min_count = 1 if trajectories.frames.size else _RECENT_GAMES
            while self._recent_game_count - _count_segments(recent[0]) >= min_count:
                self._recent_game_count -= _count_segments(recent.popleft())

    def add_losses(self, losses: Sequence[float]) -> None:
        averages = self._losses[: len(losses)]
        averages += (losses - averages) * (_LOSS_SMOOTHING if averages.any() else 1)

    def _store_point(self, point: Point) -> None:
        add_point(self._state.history, point)
        self._log.add_point(point)

    def add_rating_result(self, result: RatingResult) -> None:
        state = self._state
        steps = result.steps - state.parent_provenance.steps
        self._store_point(Point(state.seconds, steps, ratings=result.ratings))
        del state.samples[1 : -(_MAX_SAMPLE_GAMES - 2)]  # the first game stays, for comparison
        state.samples.append(result.sample)

    def _get_mean_return(self) -> float | None:
        return statistics.fmean(self._returns) if self._returns else None

    def _get_elo_curve(self) -> list[EloPoint]:
        if (matches := self._state.matches) is not self._fitted_matches:
            self._elo_curve = EloModel(self._state.snapshots, matches).compute_curve()
            self._fitted_matches = matches
        return self._elo_curve

    def add_point(self, min_interval: float) -> None:
        """Add the current metrics to the history, if over `min_interval` seconds have passed."""
        state, (last_seconds, last_games, last_simulations) = self._state, self._last_point_counters
        if (interval := state.seconds - last_seconds) <= min_interval:
            return
        losses = zip(_LOSS_NAMES, self._losses.tolist(), strict=True)
        metrics = {f"loss/{name}": loss for name, loss in losses if loss}
        metrics["speed/games"] = (state.games - last_games) / interval
        metrics["speed/simulations"] = (self._simulation_count - last_simulations) / interval
        if (mean_return := self._get_mean_return()) is not None:
            metrics["return/mean"] = mean_return
        if recent := list(self._recent_results):
            self._game_statistics = compute_game_statistics(concatenate_results(recent))
        metrics |= {f"selfplay/{name}": value for name, value in self._game_statistics.items()}
        self._store_point(Point(state.seconds, state.steps, metrics))
        self._last_point_counters = state.seconds, state.games, self._simulation_count

    def write_log(self) -> None:
        self._log.write_events(self._state.history, self._get_elo_curve())

    def get_progress(
        self, completed: float, worker_count: int, simulations_per_move: int, device: str
    ) -> Progress:
        state, (value_loss, policy_loss, reward_loss) = self._state, self._losses.tolist()
        elapsed = state.seconds - self._first_seconds
        return Progress(
            games=state.games,
            positions=state.positions,
            steps=state.steps,
            seconds=state.seconds,
            elapsed=elapsed,
            completed=min(completed, 1.0),
            games_per_second=(state.games - self._first_games) / max(elapsed, 1e-9),
            simulations_per_second=self._simulation_count / max(elapsed, 1e-9),
            simulations_per_move=simulations_per_move,
            value_loss=value_loss,
            policy_loss=policy_loss,
            reward_loss=reward_loss,
            **self._game_statistics,
            mean_return=self._get_mean_return(),
            elo_curve=self._get_elo_curve(),
            ratings=state.get_latest_ratings() if state.config.training.rating_matches else {},
            phase=state.phase,
            device=device,
            workers=worker_count,
            stage=self._stage,
            stages=dict(state.stages),
        )
