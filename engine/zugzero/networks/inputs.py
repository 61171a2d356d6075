"""How a batch of positions becomes the inputs of a network's module."""

from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from zugzero_games.encoding import Frames
from zugzero_games.jit import Int32Array, Int64Array, MoveArray


class PositionBatch(NamedTuple):
    frames: Frames  # [sample, history, field] before the symmetry
    ages: Int64Array  # [sample] plies since the start of the game
    symmetries: Int64Array  # [sample]
    states: Int64Array  # [sample, field] after the symmetry
    moves: MoveArray  # [sample, game.max_moves] the legal moves of `states`
    move_counts: Int32Array  # [sample]


class InputBuilder(Protocol):
    """One thread's buffers."""

    def build_inputs(self, positions: PositionBatch, max_moves: int) -> tuple[NDArray[Any], ...]:
        """Return inputs that are valid until the next call, with a move axis of `max_moves`."""
