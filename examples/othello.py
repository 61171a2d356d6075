"""Othello for Zugzero. Cell 0 is a1, the top left; bit n of a bitboard is cell n."""

from typing import NamedTuple

from zugzero_games.bits import lowest_index, popcount, shift_down, swap_bytes
from zugzero_games.grid import DRAW, LOSS, ONGOING, WIN, grid_game

PASS = 64  # the code after the last cell
INNER_COLUMNS = 0x7E7E7E7E7E7E7E7E
STEPS = (1, 7, 8, 9, -1, -7, -8, -9)


class Othello(NamedTuple):
    us: int  # the discs of the side to move
    them: int
    ply: int


def shift_discs(discs, step):
    return discs << step if step > 0 else shift_down(discs, -step)


def find_runs(origins, them, step):
    """Return the discs of `them` in an unbroken line from one of `origins`."""
    if abs(step) != 8:
        them &= INNER_COLUMNS  # or a line would wrap around the edge
    line = shift_discs(origins, step) & them
    for _ in range(5):
        line |= shift_discs(line, step) & them
    return line


def find_placements(us, them):
    cells = 0
    for index in range(8):
        cells |= shift_discs(find_runs(us, them, STEPS[index]), STEPS[index])
    return cells & ~(us | them)


def legal_moves(state, moves):
    cells, count = find_placements(state.us, state.them), 0
    while cells:
        moves[count] = lowest_index(cells)
        count += 1
        cells &= cells - 1
    if count == 0 and find_placements(state.them, state.us):
        moves[0], count = PASS, 1
    return count


def play(state, move):
    disc, flips = 0 if move == PASS else 1 << move, 0
    for index in range(8):
        line = find_runs(disc, state.them, STEPS[index])
        if shift_discs(line, STEPS[index]) & state.us:
            flips |= line
    return Othello(state.them ^ flips, state.us | flips | disc, state.ply + 1)


def outcome(state, move_count):
    if move_count:
        return ONGOING
    lead = popcount(state.us) - popcount(state.them)
    return WIN if lead > 0 else LOSS if lead < 0 else DRAW


def occupant(state, cell):
    return (state.us >> cell & 1) - (state.them >> cell & 1)


# Optional: training augments its data with the board's eight symmetries.
DIAGONAL_SWAPS = ((0x0F0F0F0F00000000, 28), (0x3333000033330000, 14), (0x5500550055005500, 7))


def transpose(discs):
    for mask, distance in DIAGONAL_SWAPS:
        swapped = mask & (discs ^ discs << distance)
        discs ^= swapped ^ shift_down(swapped, distance)
    return discs


def transform_discs(discs, symmetry):
    for _ in range(symmetry // 2):
        discs = transpose(swap_bytes(discs))  # a quarter turn
    return swap_bytes(discs) if symmetry % 2 else discs


def transform(state, symmetry):
    return Othello(
        transform_discs(state.us, symmetry), transform_discs(state.them, symmetry), state.ply
    )


def transform_move(state, move, symmetry):
    return move if move == PASS else lowest_index(transform_discs(1 << move, symmetry))


GAME = grid_game(
    name="othello",
    start=Othello(us=1 << 28 | 1 << 35, them=1 << 27 | 1 << 36, ply=0),
    grid=(8, 8),
    max_plies=120,
    legal_moves=legal_moves,
    play=play,
    outcome=outcome,
    occupant=occupant,
    side_to_move=lambda state: state.ply % 2,
    symmetries=8,
    transform=transform,
    transform_move=transform_move,
)
