"""The UCI engine with an empty compile cache, and the interpreted tier that it starts with."""

import random
import threading

import chess
import pytest

from helpers.uci_client import Client
from zugzero import Limits, Player, Position, load_game
from zugzero.protocols.uci import fallback, tiered
from zugzero.protocols.uci.engine import Engine
from zugzero_games import position
from zugzero_games.jit import kernel
from zugzero_games.jit.cache import CacheMissError, raise_on_cache_miss
from zugzero_games.jit.interpreter import call_interpreted, interpret_kernels

GAME = load_game("chess")
MATE_IN_ONE = "6k1/5ppp/8/8/8/8/8/R3K3 w Q -"


def generate_positions(game_count):
    rng = random.Random(1)
    for _ in range(game_count):
        current = Position.start(GAME)
        while current.outcome is None and current.ply < 150:
            yield current
            current = current.play(rng.choice(current.legal_moves))


def increment(number):
    return number + 1


def test_a_kernel_is_interpreted_only_on_request(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    dispatcher = kernel(increment)
    with interpret_kernels():
        assert dispatcher(2**63 - 1) == -(2**63)
    with raise_on_cache_miss(), pytest.raises(CacheMissError):
        dispatcher(1)
    assert not dispatcher.signatures
    assert (dispatcher(1), len(dispatcher.signatures)) == (2, 1)


def test_interpreted_rules_equal_compiled_rules(monkeypatch):
    def describe_positions():
        return [(p.state, p.legal_moves, p.keys.tolist()) for p in generate_positions(4)]

    expected, source = describe_positions(), position._advance_state.py_func
    monkeypatch.setattr(
        position, "_advance_state", lambda *values: call_interpreted(source, *values)
    )
    assert describe_positions() == expected


def test_the_numpy_evaluator_equals_the_compiled_one():
    evaluator = fallback.load_evaluator()
    player = Player(GAME, hash_mb=1, config={"search": {"policy_temperature": 1.0}})
    for current in list(generate_positions(3))[::5]:
        player.new_game()
        result = player.search(current, Limits(nodes=1))
        priors = dict(zip(current.legal_moves, evaluator.compute_priors(current), strict=True))
        assert priors == pytest.approx({move.code: move.prior for move in result.moves}, abs=0.002)
        if not any(move.proven for move in result.moves):
            (value,) = evaluator.compute_values([evaluator.list_features(current)])
            assert value == pytest.approx(result.value, abs=0.002)


@pytest.fixture
def client(monkeypatch, chess_player):
    """A client whose engine has a cache miss, and compiles until `client.compiled` is set."""
    client, create_player = Client(use_fallback=True), Engine._create_player
    client.compiled = threading.Event()

    def create_player_or_miss(engine, options):
        if not client.compiled.is_set():
            raise CacheMissError
        return create_player(engine, options)

    monkeypatch.setattr(Engine, "_create_player", create_player_or_miss)
    monkeypatch.setattr(tiered, "compile_in_subprocess", lambda *_: client.compiled.wait())
    yield client
    client.compiled.set()
    client.session.close(wait_for_compilation=True)


def test_a_game_is_played_during_compilation(client):
    options = "setoption name Hash value 16", "setoption name Threads value 2", "ucinewgame"
    assert client.request(*options, "isready", until="readyok") == ["readyok"]
    board = chess.Board()
    for _ in range(6):
        moves = " ".join(move.uci() for move in board.move_stack)
        notice, answer = client.request(f"position startpos moves {moves}", "go wtime 50 btime 50")
        assert notice == fallback.FALLBACK_NOTICE
        board.push_uci(answer.split()[1])


def test_the_fallback_obeys_stop_searchmoves_and_invalid_positions(client):
    assert client.request("go infinite searchmoves h2h3", "stop")[-1] == "bestmove h2h3"
    assert client.request("position startpos moves e2e5", "go movetime 1")[-1] == "bestmove (none)"


@pytest.mark.parametrize("limit", ["nodes 500", "movetime 100000"])
def test_the_compiled_search_gets_the_earlier_commands(client, limit):
    commands = "setoption name UCI_ShowWDL value true", f"position fen {MATE_IN_ONE}"
    client.request(*commands, "isready", until="readyok")
    client.request(f"go {limit}", "isready", until="readyok")
    client.compiled.set()
    lines = client.request()
    assert fallback.FALLBACK_NOTICE not in lines
    assert "score mate 1 wdl" in lines[-2]
    assert lines[-1] == "bestmove a1a8"


@pytest.mark.parametrize(
    ("fen", "expected"),
    [
        (MATE_IN_ONE, "a1a8"),
        ("rnb1kbnr/pppp1ppp/8/4p1q1/4P3/5N2/PPPP1PPP/RNBQKB1R w KQkq -", "f3g5"),
    ],
)
def test_the_fallback_mates_and_captures_a_queen(fen, expected):
    start = Position.parse(GAME, fen)
    move = fallback.choose_move(start, list(start.legal_moves), lambda: False)
    assert start.move_name(move) == expected
