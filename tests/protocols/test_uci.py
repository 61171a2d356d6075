import queue
import random
import re
import subprocess
import sys
import threading

import chess
import chess.engine
import pytest

from helpers.uci_client import PROGRAM, TIMEOUT_SECONDS, Client
from zugzero import load_game
from zugzero.config.schema import Architecture
from zugzero.networks.initialization import create_random_network
from zugzero.networks.model import resolve_model
from zugzero.networks.network import save_net

MATE_IN_ONE = "6k1/5ppp/8/8/8/8/8/R3K3 w Q -"
MATE_IN_TWO = "kbK5/pp6/1P6/8/8/8/8/R7 w - -"
MODEL_SOURCE = """
import torch

class UniformModel(torch.nn.Module):
    def __init__(self, action_count):
        super().__init__()
        self.value = torch.nn.Linear(1, 1)
        self.action_count = action_count

    def forward(self, observations):
        value = self.value(observations.flatten(1).mean(1, keepdim=True))
        return 0 * value.expand(-1, self.action_count), value

def create_model(spec):
    return UniformModel(spec.action_count)
"""


@pytest.fixture
def client():
    client = Client()
    client.send("setoption name Hash value 16")
    yield client
    client.session.close()


def test_uci_is_answered_before_numba_is_imported():
    code = (
        "import sys, zugzero.protocols.uci as uci; uci.UciSession(print)._dispatch('uci', [], '');"
        "print({'numba', 'numpy', 'chess'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split()[-2:] == [
        b"uciok",
        b"set()",
    ]


def test_end_of_input_quits_after_pending_responses(tmp_path):
    script = b"\xef\xbb\xbfuci\r\n\xff\xfe\r\nisready\r\ngo\tperft 2\r\ngo infinite\r\n"
    process = subprocess.run(
        [PROGRAM], input=script, capture_output=True, cwd=tmp_path, timeout=TIMEOUT_SECONDS
    )
    lines = process.stdout.decode().splitlines()
    assert (process.returncode, process.stderr) == (0, b"")
    assert {line.split()[0] for line in lines} == {
        "id",
        "option",
        "uciok",
        "readyok",
        "info",
        "bestmove",
    }
    assert "info nodes 400 string perft 2" in lines


@pytest.mark.parametrize("chess960", [False, True])
@pytest.mark.usefixtures("chess_player")  # fills the compile cache
def test_a_whole_game_as_lichess_bot_plays_it(chess960):
    board = chess.Board.from_chess960_pos(7) if chess960 else chess.Board()
    with chess.engine.SimpleEngine.popen_uci(PROGRAM, timeout=TIMEOUT_SECONDS) as engine:
        engine.configure(
            {
                "Move Overhead": 100,
                "Threads": 4,
                "Hash": 512,
                "SyzygyPath": "./no/such",
                "UCI_ShowWDL": True,
            }
        )
        rng, limit = random.Random(0), chess.engine.Limit(white_clock=0.5, black_clock=0.5)
        while not board.is_game_over():
            played = engine.play(board, limit, ponder=True, info=chess.engine.INFO_ALL)
            assert played.info["pv"][0] == played.move
            assert played.info["wdl"].white().total() == 1000
            board.push(played.move)
            if not board.is_game_over():
                is_ponder_hit = played.ponder and rng.random() < 0.3
                board.push(played.ponder if is_ponder_hit else rng.choice(list(board.legal_moves)))
    assert board.result() == "1-0"


@pytest.mark.parametrize(
    "limits",
    [
        "wtime -100 btime -100",
        "wtime 0 btime 0 movestogo 0",
        "wtime 1 btime 1 winc 0 binc 0 movestogo 1",
        "btime 200",
        "movetime 0",
        "movetime nan",
        "nodes 0",
        "depth -1",
        "banana wtime 100 split btime 100",
    ],
)
def test_unusual_limits_terminate(client, limits):
    assert chess.Board().parse_uci(client.request_best_move("position startpos", f"go {limits}"))


@pytest.mark.parametrize(
    ("position", "move"),
    [
        (f"fen {MATE_IN_ONE}", "a1a8"),
        (f"fen {MATE_IN_ONE} 0 1 moves", "a1a8"),
        ("fen 6k1/5ppp/8/8/8/8/8/R3K3 w KQkq - 0 1", "a1a8"),
        ("fen 5k2/4p1p1/8/8/8/8/8/1Q2K2R w K - moves e1g1 f8g8 b1b8", "g8h7"),
        ("fen 5k2/4p1p1/8/8/8/8/8/1Q2K2R w K - moves e1h1 f8g8 b1b8", "g8h7"),
        (f"fen {MATE_IN_ONE} moves a1a8", "(none)"),
        ("fen k7/8/1Q6/8/8/8/8/K7 b - -", "(none)"),
        ("fen k7/8/2K5/8/8/8/8/1R6 b - - 150 200", "a8a7"),
    ],
)
def test_best_move_in_special_positions(client, position, move):
    assert client.request_best_move(f"position\t{position}\r\n", "go nodes 2000") == move


def test_castling_notation_follows_uci_chess960(client):
    position, go = "position fen 4k3/8/8/8/8/8/8/4K2R w K -", "go nodes 9 searchmoves e1g1"
    assert client.request_best_move(position, go) == "e1g1"
    assert (
        client.request_best_move("setoption name uci_chess960 value TRUE", position, go) == "e1h1"
    )


def test_a_castling_right_without_its_rook_is_dropped(client):
    client.send("position fen 4k3/8/8/8/8/8/8/4K1R1 w K -", "go perft 1")
    assert client.read_until("info nodes")[-1].split()[2] == "14"


@pytest.mark.parametrize(
    "invalid_position", ["startpos moves e2e5", "fen 8/8/8/8/8/8/8/8 w - -", "fen", ""]
)
def test_an_invalid_position_gets_no_move_until_replaced(client, invalid_position):
    lines = client.request("position startpos", f"position {invalid_position}", "go nodes 5")
    assert lines[0].startswith("info string")
    assert lines[-1] == client.request("go nodes 5")[-1] == "bestmove (none)"
    assert client.request_best_move("position startpos", "go nodes 5") != "(none)"


@pytest.mark.parametrize(
    ("go", "release"), [("infinite", "stop"), ("ponder wtime 99", "ponderhit")]
)
def test_bestmove_waits_even_with_mate_found(client, go, release):
    client.send("stop", f"position fen {MATE_IN_ONE}", f"go {go}")
    while " mate 1 " not in client.lines.get(timeout=TIMEOUT_SECONDS):
        pass
    with pytest.raises(queue.Empty):
        client.lines.get(timeout=0.2)
    client.send("isready")
    assert client.lines.get_nowait() == "readyok"
    assert client.request_best_move(release) == "a1a8"


def test_multipv_and_depth(client):
    *info_lines, bestmove_line = client.request(
        "setoption name MULTIPV value 3", "position startpos", "go depth 21"
    )
    depth_ranks = [
        tuple(map(int, re.search(r"depth (\d+) .* multipv (\d+)", line).groups()))
        for line in info_lines
    ]
    assert [rank for _, rank in depth_ranks] == [1, 2, 3] * (len(depth_ranks) // 3)
    assert sorted(depth for depth, _ in depth_ranks) == [
        depth for depth, _ in depth_ranks[::3] for _ in "123"
    ]
    assert depth_ranks[-1][0] == 21
    assert info_lines[-3].split(" pv ")[1].split()[0] == bestmove_line.split()[1]


@pytest.mark.parametrize("go", ["go mate 2", "go movetime 20000"])
def test_mate_scores_and_lines(client, go):
    *_, info, bestmove_line = client.request(f"position fen {MATE_IN_TWO}", go)
    board = chess.Board(MATE_IN_TWO)
    for name in info.split(" pv ")[1].split():
        board.push_uci(name)
    assert ("score mate 2" in info, board.is_checkmate(), bestmove_line.split()[1]) == (
        True,
        True,
        "a1a6",
    )
    assert (
        "score mate -1"
        in client.request(f"position fen {MATE_IN_TWO} moves a1a6", "go nodes 99999")[-2]
    )


def test_go_mate_terminates_without_a_mate(client):
    assert client.request_best_move("position startpos", "go mate 1") != "(none)"


def test_the_maximum_of_218_legal_moves(client):
    fen = "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1"
    lines = client.request(
        "setoption name VerboseMoveStats value true", f"position fen {fen}", "go nodes 999"
    )
    assert len({line.split()[2] for line in lines if " N " in line}) == 218


def test_a_drawn_game_of_17697_plies_still_gets_a_move(client):
    moves = " ".join((["g1f3", "g8f6", "f3g1", "f6g8"] * 5000)[:17_697])
    *_, info, bestmove_line = client.request(f"position startpos moves {moves}", "go nodes 300")
    board = chess.Board()
    board.push_uci("g1f3")
    assert board.parse_uci(bestmove_line.split()[1])
    assert " pv " in info


def test_weights_from_a_path_with_spaces_and_accents(client, tmp_path):
    import zugzero_assets

    path = tmp_path / "mes  réseaux value.safetensors"
    command = f"setoption name WeightsFile value {path}"
    assert "no net" in client.request(command, "go nodes 5")[0]
    path.write_bytes(zugzero_assets.get_net_path("chess").read_bytes())
    assert not any("info string" in line for line in client.request(command, "go nodes 5"))


def test_limited_strength(client):
    client.send("setoption name UCI_LimitStrength value true", "setoption name UCI_Elo value 0")
    responses = [client.request("position startpos", "go movetime 9000") for _ in range(20)]
    for (
        score_line,
        pv_line,
        bestmove_line,
    ) in responses:  # the score is the position's, not the move's
        assert (" nodes 1 " in score_line, " pv " in score_line) == (True, False)
        assert (" score " in pv_line, pv_line.split()[-1]) == (False, bestmove_line.split()[1])
    assert len({response[-1] for response in responses}) > 1


TOKENS = """position startpos fen moves e2e4 e7e5 e1g1 0000 8/8/8 w - go wtime btime movetime nodes
depth mate movestogo searchmoves infinite ponder stop ponderhit setoption name value MultiPV
Threads Cpuct WeightsFile true -1 0 2 1e999 nan é \0 ucinewgame isready uci debug""".split()  # noqa: SIM905
KEYWORDS = "position go stop ponderhit setoption ucinewgame isready uci debug".split()  # noqa: SIM905
COMMANDS = [
    "go nodes 200",
    "go infinite",
    "go ponder wtime 50 btime 50",
    "go",
    "stop",
    "ponderhit",
    "position startpos moves e2e4 e7e5",
    f"position fen {MATE_IN_ONE}",
    "setoption name Threads value 3",
    "setoption name Uct value true",
    "setoption name GumbelMoves value 4",
]


@pytest.mark.parametrize("seed", range(8))
def test_random_commands_get_one_bestmove_for_each_go(client, seed, monkeypatch):
    rng, go_count, thread_errors = random.Random(seed), 0, []
    monkeypatch.setattr(threading, "excepthook", thread_errors.append)
    for _ in range(150):
        tokens = rng.choices(TOKENS, k=rng.randrange(7))
        line = rng.choice(
            [
                " ".join(tokens),
                rng.choice(COMMANDS),
                f"{rng.choice(COMMANDS)} {' '.join(tokens)}",
            ]
        )
        go_count += next((token for token in line.split() if token in KEYWORDS), "") == "go"
        client.send(line)
    client.send("stop")
    lines = [line for _ in range(go_count) for line in client.read_until("bestmove")]
    client.send("isready")
    client.session.close()
    lines += [client.lines.get() for _ in range(client.lines.qsize())]
    assert sum(line.startswith("bestmove") for line in lines) == go_count
    assert not thread_errors
    assert not [line for line in lines if re.match(r"info string \w+Error\(", line)]
    assert client.request_best_move("position startpos", "go nodes 50") != "(none)"


@pytest.mark.parametrize("order", [1, -1])
def test_a_model_file_and_its_weights_are_set_in_either_order(client, tmp_path, order):
    model_path, net_path = tmp_path / "model.py", tmp_path / "net.safetensors"
    model_path.write_text(MODEL_SOURCE)
    architecture, model = Architecture(kind="custom"), resolve_model(model_path)
    save_net(create_random_network(load_game("chess"), architecture, 0, model), net_path)
    first, second = [f"WeightsFile value {net_path}", f"ModelFile value {model_path}"][::order]
    error, response = client.request(f"setoption name {first}", "go nodes 1")
    assert ("model" in error, response) == (True, "bestmove (none)")
    client.send("setoption name VerboseMoveStats value true", "setoption name Hash value 2")
    lines = client.request(f"setoption name {second}", "go nodes 1")
    assert sum(" P 0.0500 " in line for line in lines) == 20  # its policy is uniform
