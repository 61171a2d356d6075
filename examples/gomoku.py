"""Gomoku for Zugzero, on a NumPy board: five or more stones in a row win."""

from typing import NamedTuple

import numpy as np

from zugzero_games.grid import DRAW, LOSS, ONGOING, grid_game

SIZE = 9


class Gomoku(NamedTuple):
    board: np.ndarray  # 1 for the side to move, -1 for the opponent
    ply: int
    is_lost: int


def legal_moves(state, moves):
    count = 0
    for cell, stone in enumerate(state.board.flat):
        moves[count] = cell
        count += stone == 0
    return 0 if state.is_lost else count


def count_run(board, row, column, down, right):
    count, row, column = 0, row + down, column + right
    while 0 <= row < SIZE and 0 <= column < SIZE and board[row, column] == 1:
        count, row, column = count + 1, row + down, column + right
    return count


def play(state, move):
    board, (row, column), has_five = state.board, divmod(move, SIZE), False
    board[row, column] = 1  # each call gets its own copy of the state
    for down, right in (0, 1), (1, 0), (1, 1), (1, -1):
        ahead = count_run(board, row, column, down, right)
        has_five |= ahead + count_run(board, row, column, -down, -right) >= 4
    return Gomoku(-board, state.ply + 1, has_five)


GAME = grid_game(
    name="gomoku", start=Gomoku(np.zeros((SIZE, SIZE), np.int8), 0, 0), grid=(SIZE, SIZE),
    max_plies=SIZE * SIZE, symmetries="all", legal_moves=legal_moves, play=play,
    outcome=lambda state, count: LOSS if state.is_lost else ONGOING if count else DRAW,
    occupant=lambda state, cell: state.board[divmod(cell, SIZE)],
    side_to_move=lambda state: state.ply % 2,
)  # fmt: skip
