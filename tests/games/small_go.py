"""Go on a 2x3 array with positional superko, a feature set of its own, and a ply limit."""

from typing import NamedTuple

import numpy as np

from zugzero_games.bits import hash_array
from zugzero_games.grid import LOSS, ONGOING, WIN, FeatureSet, grid_game

ROWS, COLUMNS, MAX_PLIES = 2, 3, 40
PASS = ROWS * COLUMNS


class Go(NamedTuple):
    board: np.ndarray  # 1 for Black, -1 for White
    pass_count: int
    ply: int


def get_color(state):
    return 1 - 2 * (state.ply % 2)


def find_breathing(board, color):
    """Return a mask of the empty cells, and of the stones of `color` that reach one."""
    mask = 0
    for _ in range(PASS):
        for cell in range(PASS):
            row, column = divmod(cell, COLUMNS)
            neighbors = (7 << column >> 1 & 7) << row * COLUMNS | 1 << (cell + COLUMNS) % PASS
            if board[row, column] == 0 or (board[row, column] == color and mask & neighbors):
                mask |= 1 << cell
    return mask


def place_stone(board, color, move):
    """Return whether the move is not a suicide."""
    board[divmod(move, COLUMNS)] = color
    breathing = find_breathing(board, -color)
    for cell in range(PASS):
        if board[divmod(cell, COLUMNS)] == -color and not breathing >> cell & 1:
            board[divmod(cell, COLUMNS)] = 0
    return find_breathing(board, color) >> move & 1


def legal_moves(state, moves, history):
    if state.pass_count == 2 or state.ply == MAX_PLIES:
        return 0
    moves[0], count = PASS, 1
    for cell in range(PASS):
        board = state.board.copy()
        if board[divmod(cell, COLUMNS)] == 0 and place_stone(board, get_color(state), cell):
            moves[count] = cell
            count += hash_array(board) not in history
    return count


def play(state, move):
    if move != PASS:
        place_stone(state.board, get_color(state), move)
    return Go(state.board, state.pass_count + 1 if move == PASS else 0, state.ply + 1)


def outcome(state, move_count):
    if move_count:
        return ONGOING
    return WIN if (state.board.sum() > 0) == (state.ply % 2 == 0) else LOSS


def list_empty_cells(state, indexes):
    count = 0
    for cell in range(PASS):
        if state.board[divmod(cell, COLUMNS)] == 0:
            indexes[count] = state.ply % 2 * PASS + cell
            count += 1
    return count


GAME = grid_game(
    name="small-go",
    start=Go(np.zeros((ROWS, COLUMNS), np.int16), 0, 0),
    grid=(ROWS, COLUMNS),
    max_plies=MAX_PLIES,
    legal_moves=legal_moves,
    play=play,
    outcome=outcome,
    occupant=lambda state, cell: state.board[divmod(cell, COLUMNS)] * get_color(state),
    side_to_move=lambda state: state.ply % 2,
    repetition_key=lambda state: hash_array(state.board),
    symmetries="all",
    extra_features={FeatureSet("empty", (2, ROWS, COLUMNS)): list_empty_cells},
    planes=["empty"],
    sides=("<b>Black</b>", "White & co"),
)
