"""A search's value as an `Evaluation`, which is from the point of view of side 0."""

import math

import numpy as np

from zugzero.formats.registry import get_format
from zugzero.search.results import Candidate, convert_to_centipawns
from zugzero_games.game_tree import Evaluation
from zugzero_games.position import Position

# Chess values, and the win chances that Lichess's curve gives to Stockfish's scores in the same
# positions. A net's value saturates sooner. Fitted on benchmarks/review.py's calibration games.
_CHESS_VALUES, _CHESS_WIN_CHANCES = (0.0, 0.2, 0.6, 0.95, 1.0), (0.0, 0.24, 0.62, 0.85, 1.0)


def create_evaluation(
    position: Position, value: float, plies_to_end: int | None = None, *, calibrated: bool = True
) -> Evaluation:
    """Convert `value` and `plies_to_end`, which are for the side to move in `position`.

    In chess the result is on Lichess's scale if `calibrated`, and otherwise in UCI's centipawns.
    In other games the win chance is `value` itself.
    """
    side = position.side_to_move
    if plies_to_end:
        return Evaluation.from_mate(side ^ (plies_to_end < 0), (abs(plies_to_end) + 1) // 2)
    value = -value if side else value
    if get_format(position.game).has_chess_notation:
        if not calibrated:
            return Evaluation(convert_to_centipawns(value))
        value = math.copysign(np.interp(abs(value), _CHESS_VALUES, _CHESS_WIN_CHANCES), value)
    return Evaluation.from_value(value)


def evaluate_candidate(move: Candidate, *, calibrated: bool = True) -> Evaluation | None:
    """Return the evaluation of `move`, as `create_evaluation` does; None if it is unsearched."""
    if move_count := move.moves_to_end:
        return Evaluation.from_mate(move.position.side_to_move ^ (move_count < 0), abs(move_count))
    if move.value is None:
        return None
    return create_evaluation(move.position, move.value, calibrated=calibrated)


def evaluate_outcome(position: Position) -> Evaluation:
    """Return the evaluation of `position`, in which the game is over."""
    if not position.outcome:
        return Evaluation(0)
    return Evaluation.from_mate(position.side_to_move ^ (position.outcome < 0), 0)
