"""One Bradley-Terry model, fitted to all games between a run's snapshots."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from zugzero.training.history import Snapshot, SnapshotMatch

_ELO_PER_LOGIT = 400 / math.log(10)
_Z_95 = NormalDist().inv_cdf(0.975)
_PAIR_SCORES = np.linspace(0, 1, 5)  # the mean score for each of `SnapshotMatch.pair_counts`
# Half a game won and half a game lost between consecutive snapshots keep every rating finite.
_PRIOR_PAIR_COUNTS = 0.25, 0, 0, 0, 0.25
_MAX_ITERATIONS, _TOLERANCE = 100, 1e-4


@dataclass(frozen=True)
class EloPoint:
    """A snapshot's rating relative to the run's first snapshot."""

    step: int
    seconds: float
    elo: float
    elo_error: float  # half the width of the 95% interval

    def __str__(self) -> str:
        return f"{self.elo:+.0f}±{self.elo_error:.0f} at step {self.step:,}"


def _compute_expected_scores(differences: NDArray[np.float64]) -> NDArray[np.float64]:
    scores: NDArray[np.float64] = (1 + np.tanh(differences / 2)) / 2
    return scores.clip(1e-9, 1 - 1e-9)


class EloModel:
    """The maximum-likelihood ratings. The games of deleted snapshots still count."""

    def __init__(self, snapshots: Sequence[Snapshot], matches: Sequence[SnapshotMatch]) -> None:
        self._snapshots = snapshots
        pairings = [(match.step, match.opponent_step) for match in matches]
        self._rated_steps = set(itertools.chain(*pairings))
        steps = sorted(self._rated_steps | {snapshot.step for snapshot in snapshots})
        # The parameters are the logits of all snapshots but the first, whose logit is 0.
        self._one_hot = dict(zip(steps, np.eye(len(steps))[:, 1:], strict=True))
        pairings += itertools.pairwise(steps)
        if pairings:
            pair_counts = np.tile(_PRIOR_PAIR_COUNTS, (len(pairings), 1))
            for row, match in enumerate(matches):
                pair_counts[row] = match.pair_counts
            self._fit_ratings(self._create_design_matrix(pairings), pair_counts)

    def _create_design_matrix(self, pairings: Sequence[tuple[int, int]]) -> NDArray[np.float64]:
        return np.array([self._one_hot[step] - self._one_hot[other] for step, other in pairings])

    def _fit_ratings(self, design: NDArray[np.float64], pair_counts: NDArray[np.float64]) -> None:
        """Run Newton's method, then estimate the covariance from the pairs' residuals."""
        game_counts, points = 2 * pair_counts.sum(1), 2 * pair_counts @ _PAIR_SCORES
        self._logits = np.zeros(design.shape[1])
        for _ in range(_MAX_ITERATIONS):
            expected = _compute_expected_scores(design @ self._logits)
            variances = expected * (1 - expected)
            self._inverse_hessian = np.linalg.pinv(
                design.T * game_counts * variances @ design, hermitian=True
            )
            update = self._inverse_hessian @ design.T @ (points - game_counts * expected)
            max_change = np.abs(design @ update).max(initial=0)
            self._logits += update / max(max_change / 2, 1)
            if max_change < _TOLERANCE:
                break
        # The sandwich estimator allows for draws and shared openings. One more game of binomial
        # variance keeps the error of a short or one-sided match above zero.
        residuals = 2 * (_PAIR_SCORES - expected[:, None])
        point_variances = (pair_counts * residuals**2).sum(1) + variances
        self._covariance = (
            self._inverse_hessian @ (design.T * point_variances @ design) @ self._inverse_hessian
        )

    def compute_curve(self) -> list[EloPoint]:
        """Return a point for each kept snapshot that has played, in order of steps."""
        curve = []
        for snapshot in self._snapshots:
            if snapshot.step in self._rated_steps:
                one_hot = self._one_hot[snapshot.step]
                elo = _ELO_PER_LOGIT * float(one_hot @ self._logits)
                variance = max(float(one_hot @ self._covariance @ one_hot), 0.0)
                elo_error = _Z_95 * _ELO_PER_LOGIT * math.sqrt(variance)
                curve.append(EloPoint(snapshot.step, snapshot.seconds, elo, elo_error))
        return curve

    def select_pairing(self, steps: Sequence[int], game_count: int) -> tuple[int, int]:
        """Return the later and the earlier of the two `steps` whose match is most informative.

        That match most reduces the variance of all ratings relative to the first and to the last.
        `steps` is sorted, and has at least two elements.
        """
        pairings = [(later, earlier) for earlier, later in itertools.combinations(steps, 2)]
        design = self._create_design_matrix(pairings)
        expected = _compute_expected_scores(design @ self._logits)
        information = game_count * expected * (1 - expected)
        covariances = design @ self._inverse_hessian  # [pairing, parameter]
        targets = self._create_design_matrix(list(itertools.product(steps, (steps[0], steps[-1]))))
        gains = ((covariances @ targets.T) ** 2).sum(1)
        gains /= 1 / information + (covariances * design).sum(1)
        return pairings[int(gains.argmax())]


def merge_match(matches: Sequence[SnapshotMatch], new: SnapshotMatch) -> list[SnapshotMatch]:
    """Return `matches` with the games of `new`, and one entry for each pairing."""
    merged, pair_counts = [], np.array(new.pair_counts)
    for match in matches:
        if (match.step, match.opponent_step) == (new.step, new.opponent_step):
            pair_counts += match.pair_counts
        else:
            merged.append(match)
    return [*merged, SnapshotMatch(new.step, new.opponent_step, pair_counts.tolist())]
