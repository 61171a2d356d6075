"""examples/gomoku.py on bitboards, as the baseline of array_board.py. A side takes two words."""

from typing import NamedTuple

from zugzero_games.bits import lowest_index
from zugzero_games.grid import DRAW, LOSS, ONGOING, grid_game

SIZE, LOW_CELLS = 9, 45
LOW_MASK, HIGH_MASK = (1 << LOW_CELLS) - 1, (1 << SIZE * SIZE - LOW_CELLS) - 1


class PackedGomoku(NamedTuple):
    us_low: int
    us_high: int
    them_low: int
    them_high: int
    ply: int
    is_lost: int


def get_bit(low, high, cell):
    return (low >> cell if cell < LOW_CELLS else high >> cell - LOW_CELLS) & 1


def add_cells(cells, first_cell, moves, count):
    while cells:
        moves[count] = first_cell + lowest_index(cells)
        count += 1
        cells &= cells - 1
    return count


def legal_moves(state, moves):
    if state.is_lost:
        return 0
    count = add_cells(LOW_MASK & ~(state.us_low | state.them_low), 0, moves, 0)
    return add_cells(HIGH_MASK & ~(state.us_high | state.them_high), LOW_CELLS, moves, count)


def count_run(low, high, row, column, down, right):
    count, row, column = 0, row + down, column + right
    while 0 <= row < SIZE and 0 <= column < SIZE and get_bit(low, high, row * SIZE + column):
        count, row, column = count + 1, row + down, column + right
    return count


def play(state, move):
    low = state.us_low | (1 << move if move < LOW_CELLS else 0)
    high = state.us_high | (0 if move < LOW_CELLS else 1 << move - LOW_CELLS)
    (row, column), is_lost = divmod(move, SIZE), 0
    for down, right in (0, 1), (1, 0), (1, 1), (1, -1):
        ahead = count_run(low, high, row, column, down, right)
        is_lost |= ahead + count_run(low, high, row, column, -down, -right) >= 4
    return PackedGomoku(state.them_low, state.them_high, low, high, state.ply + 1, is_lost)


def occupant(state, cell):
    ours = get_bit(state.us_low, state.us_high, cell)
    return ours - get_bit(state.them_low, state.them_high, cell)


GAME = grid_game(
    name="packed-gomoku",
    start=PackedGomoku(0, 0, 0, 0, 0, 0),
    grid=(SIZE, SIZE),
    max_plies=SIZE * SIZE,
    legal_moves=legal_moves,
    play=play,
    outcome=lambda state, count: LOSS if state.is_lost else ONGOING if count else DRAW,
    occupant=occupant,
    side_to_move=lambda state: state.ply % 2,
)
