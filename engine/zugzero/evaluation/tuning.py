"""Search settings tuned by matches, with the cross-entropy method."""

import math
import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from zugzero.config.schema import SearchSettings, get_setting_range
from zugzero.evaluation.agents import SearchAgent
from zugzero.evaluation.cem import FloatArray, Gaussian, iterate_cem
from zugzero.evaluation.match import PlayedGame, RepeatFilter, generate_openings, play_game
from zugzero.evaluation.pool import ResourcePool
from zugzero.evaluation.rating import MatchStatistics, compute_match_statistics
from zugzero.player import Player
from zugzero.search.limits import Limits
from zugzero_games import InputError
from zugzero_games.position import Position

_SAMPLE_COUNT, _ITERATION_COUNT = 20, 12
_VALIDATION_TIME_FRACTION = 0.2
_MIN_DEVIATION_RATIO = 0.3  # matches are noisy
_OPENING_COUNT, _MAX_VALIDATION_PAIRS = 4000, 1000
# Each setting's initial deviation. A logarithmic one is sampled as log(value + _LOG_OFFSET).
_LOGARITHMIC_DEVIATIONS = {
    "cpuct": 1.0,
    "cpuct_factor": 1.0,
    "policy_temperature": 0.7,
    "uct_exploration": 1.0,
}
_LINEAR_DEVIATIONS = {"fpu_reduction": 0.2}
# These are tuned only if they are nonzero already, since each dimension slows convergence.
_OPTIONAL_DEVIATIONS = {
    "lcb_weight": 0.2,
    "forced_visit_factor": 0.01,
    "recency_weight": 0.5,
    "cpuct_prior_norm_weight": 0.25,
    "fpu_deficit_bonus": 0.04,
}
_DEVIATIONS = _LOGARITHMIC_DEVIATIONS | _LINEAR_DEVIATIONS | _OPTIONAL_DEVIATIONS
_LOG_OFFSET = 0.05


class TuningIteration(NamedTuple):
    elapsed_seconds: float
    game_count: int  # cumulative
    values: dict[str, float]  # the distribution's mean, by setting
    statistics: MatchStatistics  # of `values` against the initial settings


@dataclass(frozen=True)
class TuningResult:
    initial: SearchSettings
    tuned: SearchSettings
    iterations: list[TuningIteration]
    validation: MatchStatistics  # of `tuned` against `initial`, on held-out openings

    @property
    def is_improved(self) -> bool:
        return self.validation.score > 0.5


class Tuner:
    """Tunes the settings of the players that `create_player` returns, on `thread_count` threads."""

    def __init__(
        self, create_player: Callable[[], Player], limits: Limits, thread_count: int, seed: int
    ) -> None:
        self._limits, self._rng = limits, random.Random(seed)
        self._player_pairs = [(create_player(), create_player()) for _ in range(thread_count)]
        player = self._player_pairs[0][0]
        self._initial, self._game_count, self._stop = player.settings, 0, threading.Event()
        self._setting_names = [
            name
            for name in _LOGARITHMIC_DEVIATIONS | _LINEAR_DEVIATIONS
            if name.startswith("uct") == self._initial.uct
        ]
        self._setting_names += [
            name for name in _OPTIONAL_DEVIATIONS if getattr(self._initial, name)
        ]
        openings = generate_openings(player.game, _OPENING_COUNT, seed)
        self._rng.shuffle(openings)
        self._tuning_openings, self._validation_openings = openings[::2], openings[1::2] or openings

    def _decode_point(self, point: FloatArray) -> dict[str, float]:
        """Return the setting values at `point`, within their ranges and with three digits."""
        values = {}
        for name, coordinate in zip(self._setting_names, point.tolist(), strict=True):
            low, high = get_setting_range(name)
            is_logarithmic = name in _LOGARITHMIC_DEVIATIONS
            value = math.exp(min(coordinate, 20)) - _LOG_OFFSET if is_logarithmic else coordinate
            values[name] = float(f"{min(max(value, low), high):.3g}")
        return values

    def _create_settings(self, point: FloatArray) -> SearchSettings:
        return msgspec.structs.replace(self._initial, **self._decode_point(point))

    def _create_initial_distribution(self) -> Gaussian:
        values = {name: getattr(self._initial, name) for name in self._setting_names}
        mean = [
            math.log(value + _LOG_OFFSET) if name in _LOGARITHMIC_DEVIATIONS else value
            for name, value in values.items()
        ]
        return Gaussian(np.array(mean), np.array([_DEVIATIONS[name] for name in values]))

    def _play_pair(
        self,
        players: tuple[Player, Player],
        settings: tuple[SearchSettings, SearchSettings],
        opening: Position,
    ) -> list[PlayedGame]:
        players[0].settings, players[1].settings = settings
        agents = [SearchAgent(player, self._limits) for player in players]
        return [play_game(agents, opening, index, 0, self._stop) for index in range(2)]

    def _play_matches(
        self,
        candidates: Sequence[SearchSettings],
        opponent: SearchSettings,
        openings: list[Position],
        deadline: float,
    ) -> FloatArray:
        """Return points [candidate, game]. All play the same openings, until `deadline`.

        A single candidate is being rated, so its repeated games are left out.
        """
        repeat_filter, batch_points = RepeatFilter(), []
        batch_size = math.ceil(2 * len(self._player_pairs) / len(candidates))
        for offset in range(0, len(openings), batch_size):
            futures = [
                self._pool.submit(self._play_pair, (candidate, opponent), opening)
                for candidate in candidates
                for opening in openings[offset : offset + batch_size]
            ]
            pairs = [future.result() for future in futures]
            if len(candidates) == 1:
                pairs = list(filter(repeat_filter.accept_pair, pairs))
            points = [played.points for pair in pairs for played in pair]
            batch_points.append(np.reshape(points, (len(candidates), -1)))
            self._game_count += 2 * len(futures)
            if time.monotonic() > deadline:
                break
        return np.hstack(batch_points)

    def _run_iterations(
        self, seconds: float, on_iteration: Callable[[TuningIteration], None]
    ) -> list[TuningIteration]:
        start_time, distribution = time.monotonic(), self._create_initial_distribution()

        def play_points(
            points: FloatArray, opponent: SearchSettings, time_fraction: float
        ) -> FloatArray:
            self._rng.shuffle(self._tuning_openings)
            candidates = [self._create_settings(point) for point in points]
            deadline = time.monotonic() + time_fraction * seconds / _ITERATION_COUNT
            return self._play_matches(candidates, opponent, self._tuning_openings, deadline)

        def compute_scores(points: FloatArray) -> FloatArray:
            """The opponent is the current mean, which stays comparable as the settings improve."""
            opponent = self._create_settings(distribution.mean)
            scores: FloatArray = play_points(points, opponent, 0.85).mean(1)
            return scores

        distributions = iterate_cem(
            compute_scores,
            distribution,
            np.random.default_rng(self._rng.getrandbits(64)),
            samples=_SAMPLE_COUNT,
            min_deviation_ratio=_MIN_DEVIATION_RATIO,
        )
        iterations: list[TuningIteration] = []
        # Another iteration starts if at least half of an average one fits.
        while (
            not iterations or iterations[-1].elapsed_seconds * (1 + 0.5 / len(iterations)) < seconds
        ):
            distribution = next(distributions)
            (points,) = play_points(distribution.mean[None], self._initial, 0.1)
            iterations.append(
                TuningIteration(
                    time.monotonic() - start_time,
                    self._game_count,
                    self._decode_point(distribution.mean),
                    compute_match_statistics(points.tolist()),
                )
            )
            on_iteration(iterations[-1])
        return iterations

    def run(self, minutes: float, on_iteration: Callable[[TuningIteration], None]) -> TuningResult:
        """Tune and then validate, in about `minutes` in all. A Tuner runs once."""
        if not 0 <= minutes < math.inf:
            raise InputError(f"minutes must be finite and at least 0, got {minutes}")
        deadline = time.monotonic() + 60 * minutes
        validation_seconds = 60 * minutes * _VALIDATION_TIME_FRACTION
        with ResourcePool(self._player_pairs) as self._pool:
            try:
                iterations = self._run_iterations(60 * minutes - validation_seconds, on_iteration)
                tuned = msgspec.structs.replace(self._initial, **iterations[-1].values)
                deadline = max(deadline, time.monotonic() + validation_seconds / 2)
                openings = self._validation_openings[:_MAX_VALIDATION_PAIRS]
                (points,) = self._play_matches([tuned], self._initial, openings, deadline)
            finally:
                self._stop.set()
        validation = compute_match_statistics(points.tolist())
        return TuningResult(self._initial, tuned, iterations, validation)
