"""States with NumPy arrays, and their symmetries."""

import pickle
import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from helpers.reference_implementations import find_grid_winner, play_random_game
from zugzero import InputError, Position, load_game
from zugzero_games.grid import FeatureSet, grid_game
from zugzero_games.symmetries import list_cell_sources

GOMOKU = Path(__file__).parents[2] / "examples" / "gomoku.py"
MIXED = """from typing import NamedTuple
import numpy as np
from zugzero_games.grid import DRAW, ONGOING, grid_game

class Mixed(NamedTuple):
    board: np.ndarray
    flags: np.ndarray
    error: int
    ply: int

def read_cell(board, index):
    return board[index]

def legal_moves(state, moves):
    moves[0] = 0
    return 1

def play(state, move):
    board = state.board * -1 + 200 * (state.error == 1) + 1
    board[0] += 0 * read_cell(board, 3 * (state.error == 2))
    return Mixed(board[: 3 - (state.error == 3)], ~state.flags, state.error, state.ply + 1)

GAME = grid_game(
    name="mixed", start=Mixed(np.array([1, 0, -1], np.int8), np.eye(2, dtype=bool), 0, 0),
    grid=(1, 3), max_plies=3, kinds=2, legal_moves=legal_moves, play=play,
    outcome=lambda state, count: DRAW if state.ply == 3 else ONGOING,
    occupant=lambda state, cell: state.board[cell], side_to_move=lambda state: state.ply % 2,
    diagram=lambda state: str(state.flags.astype(int).tolist()),
)
"""


class Board(NamedTuple):
    cells: np.ndarray
    ply: int


def test_gomoku_agrees_with_a_naive_board():
    assert len(GOMOKU.read_text("utf-8").splitlines()) < 50
    game, rng = load_game(str(GOMOKU)), random.Random(0)
    assert (game.is_alternating, game.symmetries) == (True, 8)
    for _ in range(20):
        stones = {}
        for position in play_random_game(game, rng)[1:]:
            stones[divmod(position.last_move, 9)] = position.previous.side_to_move
            empty_cells = {cell for cell in range(81) if divmod(cell, 9) not in stones}
            is_won = find_grid_winner(stones, 5) is not None
            assert position.outcome == (-1 if is_won else None if empty_cells else 0)
            assert set(position.legal_moves) == (set() if is_won else empty_cells)
        assert pickle.loads(pickle.dumps(position.state)) == position.state


def test_arrays_are_cast_and_checked(tmp_path):
    (tmp_path / "mixed.py").write_text(MIXED)
    game = load_game(str(tmp_path / "mixed.py"))
    position = Position.parse(game, "a1")
    assert (position.state.board.tolist(), position.state.ply) == ([0, 1, 2], 1)
    assert position.diagram() == "[[0, 1], [1, 0]]"
    for error, cause in (1, "fit its dtype"), (2, "play indexes outside"), (3, "keep its shape"):
        position = Position.start(game, game.unpack_state(game.start)._replace(error=error))
        with pytest.raises(InputError, match=cause):
            position.play(0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("~state.flags", "state.flags / 2", "line 18: play must return a Mixed of integers and"),
        ("* -1 +", "* state.sign +", "line 19: play does not compile"),
    ],
)
def test_check_locates_an_error(tmp_path, run_failing_command, old, new, cause):
    (tmp_path / "mixed.py").write_text(MIXED.replace(old, new))
    assert cause in run_failing_command("check", tmp_path / "mixed.py")


@pytest.mark.parametrize(
    ("grid", "group", "count"), [((3, 3), "all", 8), ((2, 3), "all", 4), ((3, 3), "mirror", 2)]
)
def test_symmetries_are_distinct_isometries(grid, group, count):
    sources = list_cell_sources(grid, group)
    assert len({tuple(cells.flat) for cells in sources}) == len(sources) == count
    for cells in sources:
        rows, columns = np.divmod(cells, grid[1])
        for axis in 0, 1:
            assert (abs(np.diff(rows, axis=axis)) + abs(np.diff(columns, axis=axis)) == 1).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"start": Board(np.zeros((2, 2)), 0)}, r"start\.cells must be .* not an array of float64"),
        ({"start": Board(np.zeros((19, 19), int), 0)}, "2,896 bytes, over the limit of 1,024"),
        ({"symmetries": "square"}, 'must be "all", "mirror" or a count'),
        ({"symmetries": "all", "grid": (3, 3)}, r"needs a NumPy array of shape \(3, 3\)"),
        ({"planes": ["legal"]}, "legal has the shape"),
        ({"planes": ["threats"]}, "unknown input 'threats'"),
        ({"extra_features": {"threats": len}}, "must be a FeatureSet"),
        ({"extra_features": {FeatureSet("cells", (2,)): len}}, "other than cells, legal"),
        ({"extra_features": {FeatureSet("threats", 4): len}}, "tuple of positive integers"),
        ({"outcome": lambda state, count, history: 0}, "give repetition_key"),
    ],
)
def test_an_invalid_argument_is_refused(monkeypatch, change, cause):
    monkeypatch.setattr(Board, "__module__", "zugzero_test")  # or the compile cache is turned off
    functions = dict.fromkeys(("legal_moves", "play", "outcome", "occupant"), lambda state, _: 0)
    arguments = {"name": "test", "start": Board(np.zeros((2, 2), np.int8), 0), "grid": (2, 2)}
    with pytest.raises(InputError, match=cause):
        grid_game(**arguments | functions | change, max_plies=4, side_to_move=lambda state: 0)
