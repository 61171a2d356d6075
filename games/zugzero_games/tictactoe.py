"""Tic-tac-toe. Bit n and move n are cell n + 1 in reading order."""

from typing import NamedTuple

import numpy as np

from zugzero_games.bits import lowest_index, popcount
from zugzero_games.game import DRAW, LOSS, ONGOING, UNUSED, FeatureSet, Game
from zugzero_games.jit import Int32Array, MoveArray

CELLS = 9
FULL = (1 << CELLS) - 1
LINES = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)
HAS_LINE = np.array([any(marks & line == line for line in LINES) for marks in range(FULL + 1)])

_GRID = np.arange(CELLS).reshape(3, 3)
# [symmetry, cell] and [symmetry, marks]: the image under the square's eight symmetries.
CELL_IMAGE = np.array(
    [np.rot90(grid, turns).ravel() for grid in (_GRID, _GRID.T) for turns in range(4)]
)
MARKS_IMAGE = (1 << CELL_IMAGE) @ (np.arange(FULL + 1) >> np.arange(CELLS)[:, None] & 1)


class TicTacToe(NamedTuple):
    us: int
    them: int


def legal_moves(state: TicTacToe, moves: MoveArray) -> int:
    empty = 0 if HAS_LINE[state.them] else FULL & ~(state.us | state.them)
    count = 0
    while empty:
        moves[count] = lowest_index(empty)
        count += 1
        empty &= empty - 1
    return count


def play(state: TicTacToe, move: int) -> TicTacToe:
    return TicTacToe(state.them, state.us | 1 << move)


def outcome(state: TicTacToe, move_count: int) -> int:
    if move_count:
        return ONGOING
    return LOSS if HAS_LINE[state.them] else DRAW


def occupant(state: TicTacToe, cell: int) -> int:
    return (state.us >> cell & 1) - (state.them >> cell & 1)


def transform(state: TicTacToe, symmetry: int) -> TicTacToe:
    return TicTacToe(MARKS_IMAGE[symmetry, state.us], MARKS_IMAGE[symmetry, state.them])


def transform_move(state: TicTacToe, move: int, symmetry: int) -> int:
    return int(CELL_IMAGE[symmetry, move])


def features(state: TicTacToe, offsets: Int32Array, rows: Int32Array) -> int:
    if offsets[0] == UNUSED:
        return 0
    for cell in range(CELLS):
        owner = (state.us >> cell & 1) + 2 * (state.them >> cell & 1)
        rows[cell] = offsets[0] + owner * CELLS + cell
    return CELLS


def move_features(
    state: TicTacToe, moves: MoveArray, count: int, offsets: Int32Array, rows: Int32Array
) -> None:
    for index in range(count):
        rows[index] = offsets[0] + moves[index]


def side_to_move(state: TicTacToe) -> int:
    return int(popcount(state.us | state.them)) % 2


def format_diagram(state: TicTacToe) -> str:
    crosses, noughts = state[::-1] if side_to_move(state) else state
    cells = [
        "X" if crosses >> cell & 1 else "O" if noughts >> cell & 1 else str(cell + 1)
        for cell in range(CELLS)
    ]
    return "\n".join(" ".join(cells[row : row + 3]) for row in (0, 3, 6))


GAME = Game(
    name="tictactoe",
    start=TicTacToe(0, 0),
    sides=("X", "O"),
    max_moves=CELLS,
    max_plies=CELLS,
    grid=(3, 3),
    legal_moves=legal_moves,
    play=play,
    outcome=outcome,
    occupant=occupant,
    features=features,
    move_features=move_features,
    feature_sets=(FeatureSet("cells", (3, CELLS)),),  # empty, ours or theirs
    move_feature_sets=(FeatureSet("cell", (CELLS,)),),
    max_features=CELLS,
    side_to_move=side_to_move,
    move_name=lambda _state, move: str(move + 1),
    diagram=format_diagram,
    end_reason=lambda state, _count: "three in a row" if HAS_LINE[state.them] else "full board",
    symmetries=len(CELL_IMAGE),
    transform=transform,
    transform_move=transform_move,
    action_planes=1,
)
