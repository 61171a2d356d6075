import io
import random
from collections import Counter

import chess.pgn
import pytest

from helpers import reference_implementations as reference
from helpers.training import count_policy_errors
from zugzero import Limits, Player, Position, load_game, train
from zugzero.formats.expert_games import read_expert_games
from zugzero.networks.loader import load_net
from zugzero.networks.network import find_net
from zugzero.training.checkpoint import AlphaGoStage

CHESS, TICTACTOE = load_game("chess"), load_game("tictactoe")
UNUSUAL_GAMES = """
[Variant "Crazyhouse"]

1. e4 *

[Event "illegal"]

1. e4 e4 *

[FEN "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"]

1. Ra8# 1-0

[Event "empty"]

*

[White "R\xe9ti"]

1. e4 {best by test} (1. d4 d5) e5 2. Nf3 Nf6 3. Bc4 Bc5 4. O-O *

"""


def generate_random_pgn(game_count):
    rng = random.Random(0)
    for _ in range(game_count):
        board = chess.Board()
        while not board.is_game_over() and board.ply() < 150:
            board.push(rng.choice(list(board.legal_moves)))
        yield f"{chess.pgn.Game.from_board(board)}\n\n"


@pytest.mark.parametrize("processes", [1, 2])
def test_pgn_is_read_in_blocks_and_errors_are_counted(tmp_path, monkeypatch, caplog, processes):
    monkeypatch.setattr("zugzero.formats.expert_games._BATCH_CHARACTERS", 1500)
    text = "".join(generate_random_pgn(20))
    path = tmp_path / "games.PGN"
    path.write_bytes((text + UNUSUAL_GAMES).replace("\n", "\r\n").encode("latin-1"))
    blocks = list(read_expert_games(CHESS, path, processes))
    assert len(blocks) > 3
    assert "games.PGN, game 22 at line" in caplog.text
    assert sum((block.skipped for block in blocks), Counter()) == dict.fromkeys(
        ["a variant", "an illegal or unreadable move", "a set-up position", "no moves"], 1
    )
    file = io.StringIO(text + UNUSUAL_GAMES.rpartition("*\n\n[")[2].partition("\n")[2])
    for codes in (game for block in blocks for game in block.games):
        position = Position.start(CHESS)
        for code in codes:
            position = position.play(code)
        assert str(position) == chess.pgn.read_game(file).end().board().fen()
    assert chess.pgn.read_game(file) is None


def generate_imperfect_games(count):
    """40% of the moves are a solver's, and the rest take the first empty cell."""
    rng = random.Random(0)
    for _ in range(count):
        position = Position.start(TICTACTOE).play(rng.randrange(9))
        while position.outcome is None:
            children = [position.play(move) for move in position.legal_moves]
            position = min(children, key=reference.solve) if rng.random() < 0.4 else children[0]
        yield str(position)


@pytest.mark.slow
def test_the_pipeline_improves_on_its_experts(tmp_path):
    experts, run = tmp_path / "games.txt", tmp_path / "run"
    experts.write_text("\n".join([*generate_imperfect_games(400), "11"]))
    options = {"algorithm": "alphago", "expert_games": experts, "threads": 1}
    first = train("tictactoe", run, steps=200, stages=1, **options).stages
    assert (first["expert games"], first["games skipped for an illegal or unreadable move"]) == (
        400,
        1,
    )
    assert first[AlphaGoStage.SUPERVISED] > 0.4  # guessing gets about 0.17
    assert AlphaGoStage.POLICY_GRADIENT not in first
    imitation = Player(TICTACTOE, run).search("9", Limits(nodes=30)).moves
    assert {move.value for move in imitation if move.visits} == {0}  # there is no value yet
    assert max(imitation, key=lambda move: move.prior).visits == imitation[0].visits
    metrics = train("tictactoe", run, steps=1200, **options).stages
    assert metrics[AlphaGoStage.SUPERVISED] == first[AlphaGoStage.SUPERVISED]
    assert metrics[AlphaGoStage.POLICY_GRADIENT] > 0.55
    assert metrics[AlphaGoStage.SEARCH] > 0.5
    assert count_policy_errors(run) < count_policy_errors(run / "supervised.safetensors")
    assert Player(TICTACTOE, run).settings.playout_weight == 0.5
    train("tictactoe", tmp_path / "zero", steps=5, init=run)
    assert load_net(TICTACTOE, find_net(TICTACTOE, tmp_path / "zero")).playout_weight == 0


def test_a_file_with_no_usable_game_is_refused(tmp_path, run_failing_command):
    (tmp_path / "games.txt").write_text("11\n")
    options = "--algorithm", "alphago", "--expert-games", tmp_path / "games.txt"
    assert "no usable game" in run_failing_command(
        "train", "tictactoe", "--out", tmp_path / "run", *options
    )
