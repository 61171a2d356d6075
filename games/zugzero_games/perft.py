"""Count the move sequences of a given length, to check and time move generation."""

import threading

import numpy as np

from zugzero_games.bits import to_int64
from zugzero_games.errors import InputError
from zugzero_games.game import State, count_moves, legal_moves, play
from zugzero_games.jit import Int64Array, MoveArray, kernel
from zugzero_games.jit.pointers import as_pointers, load_state, offset_pointer, store_state
from zugzero_games.position import Position

MAX_DEPTH = 64
_MAX_LEAVES_PER_CALL = 1e9  # larger counts are split in Python, so that Ctrl-C is handled


@kernel
def _count_leaves(
    state: State,
    depth: int,
    state_rows: Int64Array,
    move_rows: MoveArray,
    remaining_counts: Int64Array,
) -> int:
    """Count depth-first, for depth >= 2. Each array has one row per ply."""
    states, moves, remaining = (
        as_pointers(state_rows),
        as_pointers(move_rows),
        as_pointers(remaining_counts),
    )
    stride = move_rows.shape[1]
    total = ply = 0
    while ply >= 0:
        ply_moves = offset_pointer(moves, ply * stride)
        remaining[ply] = legal_moves(state, ply_moves)
        store_state(state, states, ply)
        if ply == depth - 2:
            for index in range(remaining[ply]):
                total += count_moves(
                    play(state, to_int64(ply_moves[index])), offset_pointer(ply_moves, stride)
                )
            remaining[ply] = 0
        while ply >= 0 and remaining[ply] == 0:
            ply -= 1
        if ply >= 0:
            remaining[ply] -= 1
            state = play(
                load_state(state, states, ply), to_int64(moves[ply * stride + remaining[ply]])
            )
            ply += 1
    return total


def perft(position: Position, depth: int, stop: threading.Event | None = None) -> int:
    """Return the number of legal sequences of `depth` moves. Draw rules are ignored.

    Raises InterruptedError once `stop` is set.
    """
    if stop and stop.is_set():
        raise InterruptedError("the count was stopped")
    if not 0 <= depth <= MAX_DEPTH:
        raise InputError(f"the depth must be from 0 to {MAX_DEPTH}, not {depth}")
    if depth <= 1:
        return len(position.legal_moves) if depth else 1
    is_large = position.game.max_moves**depth > _MAX_LEAVES_PER_CALL and depth > 4
    if is_large or position.game.reads_history:  # the kernel keeps no history
        return sum(perft(position.play(move), depth - 1, stop) for move in position.legal_moves)
    states = np.empty((depth, len(position.state)), np.int64)
    moves = np.empty((depth, position.game.max_moves), np.uint16)
    return _count_leaves(position.state, depth, states, moves, np.empty(depth, np.int64))
