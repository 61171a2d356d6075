"""Connect-four. A column is a byte, filled from its lowest bit; move n is column n + 1.

The two spare bits of each byte stay empty, so that no line runs from one column into the next.
"""

from typing import NamedTuple

import numpy as np

from zugzero_games.bit_planes import write_piece_masks
from zugzero_games.bits import lowest_index, popcount, shift_down, swap_bytes, to_int64
from zugzero_games.game import DRAW, LOSS, ONGOING, UNUSED, FeatureSet, Game
from zugzero_games.jit import Int32Array, Int64Array, MoveArray, inline, register_implementation

COLUMNS, HEIGHT = 7, 6
BITS = 8 * COLUMNS
BOTTOM = sum(1 << 8 * column for column in range(COLUMNS))
COLUMN = (1 << HEIGHT) - 1
FULL = BOTTOM * COLUMN
ODD_ROWS = BOTTOM * 0b010101  # counting from 1
_GATHER_COLUMNS = 0x0102040810204080  # multiplying moves bit 0 of byte n to bit 56 + n
UP, RIGHT, RISING, FALLING = STEPS = (1, 8, 9, 7)

# The 69 lines of four cells, as bitboards, and each one's index by direction and lowest cell.
_SPANS = [[sum(1 << cell + k * step for k in range(4)) for cell in range(BITS)] for step in STEPS]
LINES = [span for spans in _SPANS for span in spans if span & FULL == span]
LINE_INDEX = np.array(
    [[LINES.index(span) if span in LINES else 0 for span in spans] for spans in _SPANS]
)
PAIRS = (0b0011, 0b0101, 0b0110, 0b1001, 0b1010, 0b1100)  # the patterns of two cells in a line
PAIR_INDEX = np.array([PAIRS.index(pattern) if pattern in PAIRS else 0 for pattern in range(16)])

DISCS, PLAYABLE_CELLS, THREATS, OPEN_PAIRS, MOVE_EFFECTS = range(5)
FEATURE_SETS = (
    FeatureSet("discs", (2, BITS)),  # ours or theirs, cell
    FeatureSet("landings", (2, BITS), ((1,),)),  # side to move, lowest empty cell of a column
    # Side to move, owner, an empty cell that would complete a line.
    FeatureSet("threats", (2, 2, COLUMNS, 8), ((0, 1, 3),)),
    # Owner, a line with two of the owner's discs and no other disc, their pattern.
    FeatureSet("open_pairs", (2, len(LINES), len(PAIRS)), ((0, 1),)),
    # Owner, the playable cell or the one above, column, a flag of `_compute_move_effects`.
    FeatureSet("options", (2, 2, COLUMNS, 8), ((0, 1, 3),)),
)
MOVE_FEATURE_SETS = (
    FeatureSet("cell", (BITS,)),
    # Wins, blocks, lies under their threat, lies under ours, makes 0-2 threats, 0-2 playable ones.
    FeatureSet("tactics", (2, 2, 2, 2, 3, 3), ((0,), (1,), (2,), (3,), (4, 5))),
)


class Connect4(NamedTuple):
    us: int
    them: int


@inline
def _find_runs_of_four(discs: int, step: int) -> int:
    """Return the lowest cell of each run of four."""
    pairs = discs & discs >> step
    return pairs & pairs >> 2 * step


@inline
def _has_line(discs: int) -> bool:
    straight = _find_runs_of_four(discs, UP) | _find_runs_of_four(discs, RIGHT)
    return (straight | _find_runs_of_four(discs, RISING) | _find_runs_of_four(discs, FALLING)) != 0


@inline
def _get_playable_cells(occupied: int) -> int:
    return (occupied + BOTTOM) & FULL


def legal_moves(state: Connect4, moves: MoveArray) -> int:
    if _has_line(state.them):
        return 0
    open_tops = ~(state.us | state.them) >> HEIGHT - 1
    count = 0
    for column in range(COLUMNS):
        moves[count] = column
        count += open_tops >> 8 * column & 1
    return count


def play(state: Connect4, move: int) -> Connect4:
    return Connect4(
        state.them, state.us | _get_playable_cells(state.us | state.them) & COLUMN << 8 * move
    )


def outcome(state: Connect4, move_count: int) -> int:
    if move_count:
        return ONGOING
    return LOSS if _has_line(state.them) else DRAW


def occupant(state: Connect4, cell: int) -> int:
    bit = 8 * (cell % COLUMNS) + HEIGHT - 1 - cell // COLUMNS
    return (state.us >> bit & 1) - (state.them >> bit & 1)


@inline
def _convert_to_cells(discs: int) -> int:
    """Return a bitboard in the grid's order: row by row from the top."""
    cells = 0
    for row in range(HEIGHT):
        columns = shift_down((discs >> HEIGHT - 1 - row & BOTTOM) * _GATHER_COLUMNS, 56)
        cells |= columns << row * COLUMNS
    return cells


def _write_piece_masks(
    state: Connect4, is_theirs: int, masks: Int64Array, _layout: object, _pieces: object
) -> None:
    masks[is_theirs] = _convert_to_cells(state.us)
    masks[1 - is_theirs] = _convert_to_cells(state.them)


register_implementation(write_piece_masks, Connect4, _write_piece_masks)


def transform(state: Connect4, symmetry: int) -> Connect4:
    if symmetry == 0:
        return state
    return Connect4(shift_down(swap_bytes(state.us), 8), shift_down(swap_bytes(state.them), 8))


def transform_move(state: Connect4, move: int, symmetry: int) -> int:
    return COLUMNS - 1 - move if symmetry else move


@inline
def _find_threats(discs: int, occupied: int) -> int:
    """Return the empty cells that would complete a line."""
    cells = 0
    for step in STEPS:
        below = discs << step & discs << 2 * step
        above = discs >> step & discs >> 2 * step
        cells |= below & (discs << 3 * step | discs >> step)
        cells |= above & (discs >> 3 * step | discs << step)
    return cells & FULL & ~occupied


@inline
def _add_cells(cells: int, offset: int, base: int, rows: Int32Array, count: int) -> int:
    while cells and offset != UNUSED:
        rows[count] = offset + base + lowest_index(cells)
        count += 1
        cells &= cells - 1
    return count


@inline
def _add_open_pairs(discs: int, others: int, base: int, rows: Int32Array, count: int) -> int:
    for direction in range(len(STEPS)):
        step = STEPS[direction]
        bit0, bit1, bit2, bit3 = discs, discs >> step, discs >> 2 * step, discs >> 3 * step
        exactly_two = (
            ~(bit0 ^ bit1 ^ bit2 ^ bit3)
            & (bit0 | bit1 | bit2 | bit3)
            & ~(bit0 & bit1 & bit2 & bit3)
        )
        starts = exactly_two & _find_runs_of_four(FULL & ~others, step)
        while starts:
            cell = lowest_index(starts)
            pattern = (bit0 >> cell & 1) | (bit1 >> cell & 1) << 1 | (bit2 >> cell & 1) << 2
            pair = PAIR_INDEX[pattern | (bit3 >> cell & 1) << 3]
            rows[count] = base + LINE_INDEX[direction, cell] * len(PAIRS) + pair
            count += 1
            starts &= starts - 1
    return count


@inline
def _compute_move_effects(discs: int, occupied: int, disc: int, threats: int) -> int:
    """Return flags for placing `disc`, from bit 0: it wins; it makes a threat on an odd row, one on
    an even row, two threats; it leaves a playable threat, two playable ones, two stacked ones."""
    if threats & disc:
        return 1
    next_threats = _find_threats(discs | disc, occupied | disc)
    new_threats, playable = (
        next_threats & ~threats,
        next_threats & _get_playable_cells(occupied | disc),
    )
    flags = (
        (new_threats & ODD_ROWS != 0) << 1
        | (new_threats & ~ODD_ROWS != 0) << 2
        | (popcount(new_threats) > 1) << 3
    )
    stacked = new_threats & (next_threats >> 1 | next_threats << 1)
    return flags | (playable != 0) << 4 | (popcount(playable) > 1) << 5 | (stacked != 0) << 6


@inline
def _add_move_effects(discs: int, occupied: int, base: int, rows: Int32Array, count: int) -> int:
    threats = _find_threats(discs, occupied)
    for column in range(COLUMNS):
        filled = occupied
        for height in range(2):
            disc = _get_playable_cells(filled) & COLUMN << 8 * column
            flags = _compute_move_effects(discs, filled, disc, threats) if disc else 0
            count = _add_cells(flags, base, height * BITS + 8 * column, rows, count)
            filled |= disc
    return count


_PAIRS_PER_SIDE = len(LINES) * len(PAIRS)


def features(state: Connect4, offsets: Int32Array, rows: Int32Array) -> int:
    occupied = state.us | state.them
    mover = popcount(occupied) & 1
    count = _add_cells(
        _get_playable_cells(occupied), offsets[PLAYABLE_CELLS], mover * BITS, rows, 0
    )
    for side in range(2):
        discs = state.them if side else state.us
        count = _add_cells(discs, offsets[DISCS], side * BITS, rows, count)
        threats = _find_threats(discs, occupied)
        count = _add_cells(threats, offsets[THREATS], (2 * mover + side) * BITS, rows, count)
        if offsets[OPEN_PAIRS] != UNUSED:
            base = offsets[OPEN_PAIRS] + side * _PAIRS_PER_SIDE
            count = _add_open_pairs(discs, occupied ^ discs, base, rows, count)
        if offsets[MOVE_EFFECTS] != UNUSED:
            count = _add_move_effects(
                discs, occupied, offsets[MOVE_EFFECTS] + 2 * side * BITS, rows, count
            )
    return count


def move_features(
    state: Connect4, moves: MoveArray, count: int, offsets: Int32Array, rows: Int32Array
) -> None:
    occupied = state.us | state.them
    ours, theirs = _find_threats(state.us, occupied), _find_threats(state.them, occupied)
    row_count = 0
    for index in range(count):
        disc = _get_playable_cells(occupied) & COLUMN << 8 * to_int64(moves[index])
        cell = lowest_index(disc)
        if offsets[0] != UNUSED:
            rows[row_count] = offsets[0] + cell
            row_count += 1
        if offsets[1] != UNUSED:
            cell_flags = (ours >> cell & 1) * 2 + (theirs >> cell & 1)
            above = (theirs >> cell & 2) + (ours >> cell + 1 & 1)
            next_threats = _find_threats(state.us | disc, occupied | disc)
            new_threats = min(popcount(next_threats & ~ours), 2)
            playable = min(popcount(next_threats & _get_playable_cells(occupied | disc)), 2)
            rows[row_count] = (
                offsets[1] + ((cell_flags * 4 + above) * 3 + new_threats) * 3 + playable
            )
            row_count += 1


def side_to_move(state: Connect4) -> int:
    return int(popcount(state.us | state.them)) % 2


def get_winning_cells(state: Connect4) -> int:
    """Return the bitboard of the discs in the lines that ended the game, or 0."""
    cells = 0
    for line in LINES:
        if state.them & line == line:
            cells |= line
    return cells


def format_diagram(state: Connect4) -> str:
    first, second = state[::-1] if side_to_move(state) else state
    lines = [
        " ".join(
            "X" if first >> cell & 1 else "O" if second >> cell & 1 else "."
            for cell in range(row, BITS, 8)
        )
        for row in reversed(range(HEIGHT))
    ]
    return "\n".join([*lines, " ".join(str(column + 1) for column in range(COLUMNS))])


GAME = Game(
    name="connect4",
    start=Connect4(0, 0),
    sides=("X", "O"),
    max_moves=COLUMNS,
    max_plies=COLUMNS * HEIGHT,
    grid=(HEIGHT, COLUMNS),
    legal_moves=legal_moves,
    play=play,
    outcome=outcome,
    occupant=occupant,
    features=features,
    move_features=move_features,
    feature_sets=FEATURE_SETS,
    move_feature_sets=MOVE_FEATURE_SETS,
    max_features=2 * COLUMNS * HEIGHT + COLUMNS + len(LINES) + 4 * 6 * COLUMNS,
    side_to_move=side_to_move,
    move_name=lambda _state, move: str(move + 1),
    diagram=format_diagram,
    end_reason=lambda state, _count: "four in a row" if get_winning_cells(state) else "full board",
    symmetries=2,
    transform=transform,
    transform_move=transform_move,
)
