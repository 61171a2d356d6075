"""Lichess's move judgments and accuracy (Advice.scala and AccuracyPercent.scala in lila)."""

import enum
import math
import statistics
from collections.abc import Sequence

import chess.pgn

from zugzero_games.game_tree import Evaluation

_MAX_WIN_CHANCE = Evaluation(1000).value  # accuracy ignores a larger advantage
_MIN_WINDOW, _MAX_WINDOW = 2, 8  # positions over which volatility is measured
_MIN_WEIGHT, _MAX_WEIGHT = 0.5, 12.0


class Judgment(enum.StrEnum):
    INACCURACY = enum.auto()
    MISTAKE = enum.auto()
    BLUNDER = enum.auto()

    @property
    def nag(self) -> int:
        return _NAGS[self]


_NAGS = {
    Judgment.INACCURACY: chess.pgn.NAG_DUBIOUS_MOVE,
    Judgment.MISTAKE: chess.pgn.NAG_MISTAKE,
    Judgment.BLUNDER: chess.pgn.NAG_BLUNDER,
}
_MIN_LOSSES = {Judgment.BLUNDER: 0.3, Judgment.MISTAKE: 0.2, Judgment.INACCURACY: 0.1}


def compute_loss(before: Evaluation, after: Evaluation, side: int) -> float:
    """Return the win chance, from 0 to 2, that `side` lost between two evaluations."""
    return max((before.value - after.value) * (-1 if side else 1), 0.0)


def judge_move(before: Evaluation, after: Evaluation, side: int) -> Judgment | None:
    """Return the judgment of a move by `side` that is not the best one; None if it is sound."""
    if before.mate is None and after.mate is None:
        loss = compute_loss(before, after, side)
        return next((name for name, min_loss in _MIN_LOSSES.items() if loss >= min_loss), None)
    sign = -1 if side else 1
    old_score, new_score = sign * before.centipawns, sign * after.centipawns
    # A missed or conceded mate matters less if the game was decided in any case.
    if before.mate is not None and old_score > 0 and (after.mate is None or new_score < 0):
        margin = new_score
    elif before.mate is None and new_score < 0:
        margin = -old_score
    else:
        return None
    if margin > 700:
        return Judgment.INACCURACY if margin >= 1000 else Judgment.MISTAKE
    return Judgment.BLUNDER


def _compute_move_accuracy(percent_lost: float) -> float:
    accuracy = 103.1668 * math.exp(-0.04354415 * max(percent_lost, 0)) - 3.1669
    return min(max(accuracy + 1, 0), 100)  # one point allows for the analysis's own error


def compute_accuracy(
    evaluations: Sequence[Evaluation], movers: Sequence[int]
) -> tuple[float | None, float | None]:
    """Return each side's accuracy, from 0 to 100, or None for a side that made no move.

    `movers[i]` moved from `evaluations[i]` to `evaluations[i + 1]`. The accuracy averages two means
    of the moves' accuracies: the harmonic one, and one weighted by the local volatility.
    """
    percents = [
        50 + 50 * min(max(evaluation.value, -_MAX_WIN_CHANCE), _MAX_WIN_CHANCE)
        for evaluation in evaluations
    ]
    window_size = min(max(len(movers) // 10, _MIN_WINDOW), _MAX_WINDOW)
    accuracies: tuple[list[float], list[float]] = [], []
    weights: tuple[list[float], list[float]] = [], []
    for ply, side in enumerate(movers):
        percent_lost = (percents[ply] - percents[ply + 1]) * (-1 if side else 1)
        accuracies[side].append(_compute_move_accuracy(percent_lost))
        window_start = max(ply + 2 - window_size, 0)
        window = percents[window_start : window_start + window_size]
        mean = sum(window) / len(window)
        volatility = math.dist(window, [mean] * len(window)) / math.sqrt(len(window))
        weights[side].append(min(max(volatility, _MIN_WEIGHT), _MAX_WEIGHT))

    def average_moves(side: int) -> float | None:
        if not accuracies[side]:
            return None
        harmonic_mean = statistics.harmonic_mean([max(value, 1) for value in accuracies[side]])
        return (statistics.fmean(accuracies[side], weights[side]) + harmonic_mean) / 2

    return average_moves(0), average_moves(1)
