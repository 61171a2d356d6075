"""Unsearched moves, MultiPV, limit validation and tablebases, through each interface."""

import math
import random
import re
import sys

import chess
import chess.syzygy
import pytest

from helpers.networks import create_dense_net
from helpers.reference_implementations import solve
from helpers.uci_client import Client
from zugzero import InputError, Level, Limits, Player, Position, Signal, load_game
from zugzero.search import controller

CHESS, CONNECT4 = load_game("chess"), load_game("connect4")
# Only Re8 mates; every other move leaves White a queen for a rook down.
BACK_RANK_MATE = "1k6/ppp5/8/8/5q2/8/PPP5/1K2R3 w - - 0 1"
HUGE_INTEGER = 10**400


@pytest.fixture(scope="module")
def uci_client():
    client = Client()
    client.send("setoption name Hash value 16")
    yield client
    client.session.close()


@pytest.fixture(scope="module")
def tictactoe_player():
    return Player("tictactoe", hash_mb=4)


@pytest.fixture
def client(uci_client):
    yield uci_client
    for name in "MultiPV value 1", "SyzygyPath value <empty>", "UCI_LimitStrength value false":
        uci_client.send(f"setoption name {name}")
    uci_client.send("setoption name VerboseMoveStats value false")


def parse_variations(lines):
    """Return the last report as (score, first move) pairs; a mate in n scores 100,000 - n."""
    variations = {}
    for line in lines:
        if match := re.search(r"multipv (\d+) score (cp|mate) (-?\d+) .* pv (\w+)", line):
            score = int(match[3])
            if match[2] == "mate":
                score = math.copysign(100_000, score) - score
            variations[int(match[1])] = score, match[4]
    assert list(variations) == list(range(1, len(variations) + 1))
    scores = [score for score, _ in variations.values()]
    assert scores == sorted(scores, reverse=True)
    return list(variations.values())


def test_unsearched_moves_have_no_value(chess_player, cli, client):
    chess_player.new_game()
    moves = chess_player.search(BACK_RANK_MATE, Limits(nodes=500)).moves
    unsearched = [move for move in moves if not move.visits]
    assert {(move.value, move.value_text) for move in unsearched} == {(None, "-")}
    (record,) = cli("analyse", "chess", "--nodes", 4)
    assert all((move["value"] is None) == (move["visits"] == 0) for move in record["moves"])
    lines = client.request(
        "setoption name VerboseMoveStats value true", "position startpos", "go nodes 4"
    )
    assert {line.split()[-1] for line in lines if " N 0 " in line} == {"-"}


def test_a_stopped_search_evaluates_its_move(chess_player):
    signal = Signal()
    signal.stop()
    chess_player.new_game()
    assert chess_player.search("startpos", Limits(), signal=signal).moves[0].visits == 1


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("net", ["default", "rollout", "dense"])
def test_multipv_divides_the_nodes_equally(net, threads):
    net = create_dense_net(CONNECT4, kind="mlp") if net == "dense" else net
    player = Player(CONNECT4, net, threads=threads, hash_mb=8)
    result = player.search("444", Limits(nodes=3000), multipv=5)
    values = [move.value for move in result.moves[:5]]
    assert (result.nodes, values) == (3000, sorted(values, reverse=True))
    assert min(move.visits for move in result.moves[:5]) > 200
    player.new_game()
    win, *others = player.search("171717", Limits(nodes=3000), multipv=3).moves
    assert (win.move, win.plies_to_end, len(others)) == ("1", 1, 6)
    assert (others[0].move, others[0].visits > 1000) == ("7", True)  # every other move loses
    assert others[1].plies_to_end == -2


def test_multipv_ends_when_every_line_is_proven(tictactoe_player):
    position = Position.parse(tictactoe_player.game, "12")
    result = tictactoe_player.search(position, Limits(), multipv=9)
    expected = [-solve(position.play(move.code))[0] for move in result.moves]
    assert [move.value for move in result.moves] == expected == sorted(expected, reverse=True)
    assert all(move.proven for move in result.moves)


@pytest.mark.parametrize("threads", [1, 2])
def test_infinite_multipv_continues_after_a_mate(threads, monkeypatch):
    monkeypatch.setattr(controller, "REPORT_SECONDS", 0)
    signal = Signal()

    def check_progress(result):
        assert len(result.moves) == len(Position.parse(CHESS, BACK_RANK_MATE).legal_moves)
        if result.nodes > 20_000:
            signal.stop()

    result = Player(CHESS, threads=threads, hash_mb=1).search(
        BACK_RANK_MATE, Limits(), signal=signal, multipv=3, on_progress=check_progress
    )
    assert (result.best, result.nodes > 20_000) == ("e1e8", True)
    assert all(move.visits > 2000 and move.value < 0 for move in result.moves[1:3])


def test_multipv_does_not_affect_the_next_search(chess_player):
    def get_visits():
        return [move.visits for move in chess_player.search("e2e4", Limits(nodes=900)).moves]

    chess_player.new_game()
    expected = get_visits()
    chess_player.search("e2e4", Limits(nodes=900), multipv=4)
    assert get_visits() == expected


def test_multipv_in_uci_and_the_command_line(client, cli):
    client.send("setoption name MultiPV value 4", f"position fen {BACK_RANK_MATE}")
    mate, *others = parse_variations(client.request("go nodes 8000"))
    assert (mate, [score < 0 for score, _ in others]) == ((99_999, "e1e8"), [True] * 3)
    client.send("setoption name UCI_LimitStrength value true", "position startpos")
    assert len(parse_variations(client.request("go nodes 8000"))) == 4
    (record,) = cli("analyse", "chess", BACK_RANK_MATE, "--nodes", 4000, "--multipv", 3)
    assert all(move["visits"] > 500 and move["value"] < 0 for move in record["moves"][1:3])


def test_multipv_does_not_change_the_move_of_a_level(chess_player):
    start = Position.start(CHESS)
    for seed in range(10):
        moves = {
            Level(5).play(chess_player, start, None, random.Random(seed), multipv=multipv).best
            for multipv in (1, 6)
        }
        assert len(moves) == 1


@pytest.mark.parametrize("name", list(vars(Limits())))
def test_out_of_range_limits_are_rejected(name):
    for value in HUGE_INTEGER, -HUGE_INTEGER, 10**5000, math.nan:
        with pytest.raises(InputError, match=rf"^{name} must be a number.{{,70}}$"):
            Limits(**{name: value})


@pytest.mark.parametrize("value", [math.inf, 1e308, 10**300, sys.maxsize], ids="{:.0e}".format)
@pytest.mark.parametrize("name", ["nodes", "movetime", "depth", "mate", "clock"])
def test_an_infinite_limit_is_no_limit(tictactoe_player, name, value):
    tictactoe_player.new_game()
    best = tictactoe_player.search("1592", Limits(**{name: value})).moves[0]
    assert (best.proven, best.value) == (True, 0)


def test_huge_limits_get_one_line(run_failing_command, client):
    assert "nodes must be" in run_failing_command("analyse", "tictactoe", "--nodes", HUGE_INTEGER)
    assert "movetime" in run_failing_command("analyse", "tictactoe", "--movetime", "nan")
    player_spec = f"default,nodes={HUGE_INTEGER}"
    assert "nodes must be" in run_failing_command("match", "tictactoe", player_spec, "random")
    with pytest.raises(InputError, match=r"not 1\.00e\+400"):
        Level(HUGE_INTEGER)
    huge_limits = " ".join(f"{name} {HUGE_INTEGER}" for name in ("depth", "wtime", "winc"))
    assert client.request_best_move("position startpos", f"go nodes 9 {huge_limits}") != "(none)"


@pytest.fixture
def install_tables(client, tmp_path, monkeypatch):
    """Install a fake tablebase. `get_distance(board)` is White's DTZ, or 0 in a draw."""

    def install(get_distance):
        def probe_dtz(_, board):
            if not (board.queens | board.rooks):
                return 0
            return get_distance(board) * (1 if board.turn else -1)

        (tmp_path / "KQRvK.rtbz").touch()
        monkeypatch.setattr(chess.syzygy.Tablebase, "probe_dtz", probe_dtz)
        monkeypatch.setattr(
            chess.syzygy.Tablebase, "probe_wdl", lambda *arguments: 2 * bool(probe_dtz(*arguments))
        )
        client.send(f"setoption name SyzygyPath value {tmp_path}")

    return install


def get_sacrifice_distance(board):
    """As in real tables, the DTZ is lowest where Black can capture a spare piece."""
    return 1 if any(board.generate_legal_captures()) else 4


def test_tablebase_plays_a_short_mate(client, install_tables):
    install_tables(get_sacrifice_distance)
    board = chess.Board("8/8/8/1Q6/R7/8/6k1/K7 w - - 0 1")
    lines = client.request(f"position fen {board.fen()}", "go nodes 1")
    for move in lines[-2].split(" pv ")[1].split():
        board.push_uci(move)
    assert (board.is_checkmate(), len(board.move_stack) in (3, 5)) == (True, True)


@pytest.mark.parametrize("clock", [0, 60])
def test_tablebase_keeps_spare_pieces(client, install_tables, clock):
    install_tables(get_sacrifice_distance)
    board = chess.Board(f"8/8/8/4k3/8/8/8/KQR5 w - - {clock} 70")
    board.push_uci(client.request_best_move(f"position fen {board.fen()}", "go nodes 50"))
    assert not any(board.generate_legal_captures())


def get_rook_distance(board):
    return {chess.A1: 30, chess.B1: 10, chess.C1: 40}.get(chess.lsb(board.rooks), 0)


def test_tablebase_uses_the_halfmove_clock(client, install_tables):
    install_tables(get_rook_distance)
    client.send("setoption name MultiPV value 3")
    for clock, expected in (0, [10_000] * 3), (80, [10_000, 0, 0]), (95, [0, 0, 0]):
        lines = client.request(
            f"position fen 8/8/8/5k2/8/8/7K/2R5 w - - {clock} 90", "go nodes 200"
        )
        scores, moves = zip(*parse_variations(lines), strict=True)
        assert (list(scores), moves[0], lines[-1].split()[1]) == (expected, "c1b1", "c1b1")


@pytest.mark.parametrize(
    "history",
    [
        "8/8/8/5k2/8/8/7K/1R6 b - - 0 1 moves f5f6 b1c1 f6f5 c1b1 f5f6 b1c1 f6f5",
        "8/8/5k2/8/8/8/7K/1R6 w - - 0 1 moves b1c1 f6f5 c1b1 f5f6 b1c1 f6f5",
    ],
    ids=["by the move", "by the reply"],
)
def test_tablebase_avoids_a_threefold_repetition(client, install_tables, history):
    install_tables(get_rook_distance)
    lines = client.request(f"position fen {history}", "go nodes 200")
    assert parse_variations(lines) == [(10_000, "c1a1")]


@pytest.mark.parametrize(
    "content",
    [b"", b"text", bytes(80), chess.Board.tbw_magic + b"\xff" * 76],
)
def test_a_damaged_table_is_reported_once(client, tmp_path, content):
    for suffix in "rtbw", "rtbz":
        (tmp_path / f"KRvK.{suffix}").write_bytes(content)
    client.send(f"setoption name SyzygyPath value {tmp_path}")
    responses = [
        client.request("position fen 8/8/8/5k2/8/8/7K/2R5 w - -", "go nodes 50") for _ in "12"
    ]
    errors = [line for lines in responses for line in lines if line.startswith("info string")]
    assert ["KRvK.rtbw" in line for line in errors] == [True]
    assert [len(parse_variations(lines)) for lines in responses] == [1, 1]
