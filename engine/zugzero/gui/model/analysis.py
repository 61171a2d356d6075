"""A search result, prepared for display."""

import itertools
from typing import NamedTuple

from zugzero.evaluation.scores import create_evaluation, evaluate_candidate
from zugzero.formats.registry import get_format
from zugzero.gui.model.preferences import MAX_LINE_COUNT
from zugzero.search.results import Result
from zugzero_games.game_tree import Evaluation
from zugzero_games.position import Position

_MAX_LINE_PLIES = 10


class AnalysisLine(NamedTuple):
    evaluation: Evaluation
    positions: tuple[Position, ...]  # after each move
    moves: tuple[int, ...]
    labels: tuple[str, ...]
    visits: int
    prior: float


class Analysis(NamedTuple):
    position: Position
    evaluation: Evaluation
    node_count: int
    lines: tuple[AnalysisLine, ...]


def create_analysis(result: Result) -> Analysis:
    """Return the first searched moves of `result`, which must have a move."""
    best = result.moves[0]
    format_move, lines = get_format(best.position.game).format_numbered_move, list[AnalysisLine]()
    for candidate in result.moves[:MAX_LINE_COUNT]:
        if not (line_evaluation := evaluate_candidate(candidate)):
            continue
        before, moves = zip(
            *itertools.islice(candidate.iterate_line(), _MAX_LINE_PLIES), strict=True
        )
        labels = (format_move(before[ply], move, not ply) for ply, move in enumerate(moves))
        line = AnalysisLine(
            line_evaluation,
            (*before[1:], before[-1].play(moves[-1])),
            moves,
            tuple(labels),
            candidate.visits,
            candidate.prior,
        )
        lines.append(line)
    evaluation = evaluate_candidate(best) or create_evaluation(best.position, result.value)
    return Analysis(best.position, evaluation, result.nodes, tuple(lines))


def format_evaluation(evaluation: Evaluation, *, as_win_chance: bool) -> str:
    """Return side 0's score: a mate distance, else pawns or its expected score in percent."""
    if evaluation.mate == 0:
        return "1-0" if evaluation.centipawns > 0 else "0-1"
    if as_win_chance and evaluation.mate is None:
        return f"{(1 + evaluation.value) / 2:.0%}"
    return evaluation.format()
