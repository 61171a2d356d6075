"""A match's score as an Elo difference, and the sequential probability ratio test."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_Z_95 = 1.96
# Pseudo-observations that keep the variance of a short or one-sided match above zero.
_PRIOR_PAIR_SCORES = 0.0, 1.0


@dataclass(frozen=True)
class MatchStatistics:
    """A match's result for the first player."""

    wins: int
    draws: int
    losses: int
    score: float
    elo: float
    elo_error: float  # half the width of the 95% interval


def _convert_to_elo(score: float, game_count: int) -> float:
    """A score of 0 or 1 counts as if one more game had been drawn, so the result is finite."""
    margin = 0.5 / (game_count + 1)
    score = min(max(score, margin), 1 - margin)
    return 400 * math.log10(score / (1 - score))


def compute_match_statistics(points: Sequence[float]) -> MatchStatistics:
    """Summarize each game's points. Games 2k and 2k + 1 share an opening, and are one sample."""
    game_count, score = len(points), statistics.fmean(points)
    pair_scores = [
        statistics.fmean(points[offset : offset + 2]) for offset in range(0, game_count, 2)
    ]
    deviation = statistics.pstdev([*pair_scores, *_PRIOR_PAIR_SCORES])
    margin = _Z_95 * deviation / math.sqrt(len(pair_scores))
    low, elo, high = (
        _convert_to_elo(score + offset, game_count) for offset in (-margin, 0, margin)
    )
    wins, draws, losses = (points.count(value) for value in (1.0, 0.5, 0.0))
    return MatchStatistics(wins, draws, losses, score, elo, (high - low) / 2)


class Sprt:
    """A test of `low_elo` (H0) against `high_elo` (H1), with both error rates at 5%.

    It works on the scores of pairs, under the normal approximation.
    """

    LLR_BOUND = math.log(0.95 / 0.05)

    def __init__(self, low_elo: float, high_elo: float) -> None:
        self.low_elo, self.high_elo = low_elo, high_elo
        self._pair_count, self._score_sum, self._square_sum = 0, 0.0, 0.0
        for score in _PRIOR_PAIR_SCORES:
            self.add_pair(score)

    def add_pair(self, score: float) -> None:
        """Record a pair's mean score, from 0 to 1."""
        self._pair_count += 1
        self._score_sum += score
        self._square_sum += score**2

    @property
    def llr(self) -> float:
        """The log-likelihood ratio of H1 to H0."""
        low, high = (1 / (1 + 10 ** (-elo / 400)) for elo in (self.low_elo, self.high_elo))
        mean = self._score_sum / self._pair_count
        variance = self._square_sum / self._pair_count - mean**2
        return self._pair_count * (high - low) * (2 * mean - low - high) / (2 * variance)

    @property
    def accepted_hypothesis(self) -> str | None:
        """`H0` or `H1`; None while the test is undecided."""
        return None if abs(self.llr) < self.LLR_BOUND else "H1" if self.llr > 0 else "H0"
