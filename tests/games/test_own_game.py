import re
import subprocess
import sys
from pathlib import Path

import pytest

from zugzero import Position, load_game, perft

ROOT = Path(__file__).parents[2]
OTHELLO = ROOT / "examples" / "othello.py"
NIM = """from typing import NamedTuple
from zugzero_games.grid import LOSS, ONGOING, grid_game

class Nim(NamedTuple):
    left: int
    ply: int

def legal_moves(state, moves):
    moves[0], moves[1] = 0, 1
    return min(state.left, 2)

def play(state, move):
    return Nim(state.left - move - 1, state.ply + 1)

GAME = grid_game(
    name="nim", start=Nim(7, 0), grid=(1, 7), max_plies=7,
    legal_moves=legal_moves, play=play,
    outcome=lambda state, count: ONGOING if count else LOSS,
    occupant=lambda state, cell: 1 if cell < state.left else 0,
    side_to_move=lambda state: state.ply % 2,
)
"""


def test_the_tutorial_quotes_tested_games():
    page = (ROOT / "docs" / "own-game.md").read_text("utf-8")
    gomoku, *excerpts = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert gomoku == (ROOT / "examples" / "gomoku.py").read_text("utf-8")
    go_source = Path(__file__).with_name("small_go.py").read_text("utf-8")
    assert [excerpt in go_source for excerpt in excerpts] == [True, True]


def test_othello_conforms_and_has_the_published_perft(cli):
    assert cli("check", OTHELLO, "--positions", 500)[0]["game"] == "othello"
    assert perft(Position.start(load_game(str(OTHELLO))), 9) == 3_005_288  # with the first passes


@pytest.mark.slow
def test_an_own_game_trains_and_plays(tmp_path, cli, run_failing_command):
    path, run = tmp_path / "nim.py", tmp_path / "run"
    path.write_bytes(NIM.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "quiet.toml").write_text("training.rating_matches = false")
    cli("train", path, "--out", run, "--steps", 60, "--config", tmp_path / "quiet.toml")
    for position, best in ("startpos", "a1"), ("b1", "b1"):  # leave a multiple of three
        assert cli("analyse", path, position, "--net", run, "--nodes", 1)[0]["best"] == best
    assert "not tictactoe" in run_failing_command("analyse", "tictactoe", "--net", run)


def test_an_edit_takes_effect_on_the_next_run(tmp_path):
    path, counts = tmp_path / "nim.py", []
    for text in NIM, NIM.replace("min(state.left, 2)", "min(state.left, 1)"):
        path.write_text(text)
        command = [sys.executable, "-m", "zugzero", "perft", path, "--depth", "2"]
        counts.append(int(subprocess.run(command, capture_output=True, check=True).stdout))
    assert counts == [4, 1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("def play(state, move):", "def play(state, move)", "line 12: expected ':'"),
        ("GAME =", "game =", "defines no game"),
        ("- move - 1", "- mvoe - 1", "play does not compile: mvoe is not defined"),
        ("state.left - move", "state.lft - move", "line 13: play does not compile"),
        ("- move - 1", "- move - 1.0", "play must return a Nim of plain integers"),
        ("def play(state, move)", "def play(state)", "play must take 2 arguments"),
        ("= 0, 1", "= 0, 0", "a move is listed twice, at startpos"),
        (
            "\n)\n",
            "\n)\nimport copy\nGAME = copy.replace(GAME, max_moves=1)\n",
            "list 0 to 1 moves",
        ),
        ("max_plies=7", "max_plies=3", "longer than max_plies"),
    ],
)
def test_check_explains_an_error(tmp_path, run_failing_command, old, new, cause):
    (tmp_path / "nim.py").write_text(NIM.replace(old, new))
    assert cause in run_failing_command("check", tmp_path / "nim.py")
