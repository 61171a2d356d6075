"""A user's game that violates a bound raises one error, in every consumer of its rules."""

import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from zugzero import Limits, Player, Position, load_game, perft
from zugzero.search import workers
from zugzero.search.mate_search import MateSearch
from zugzero_games import InputError
from zugzero_games.conformance import read_inputs
from zugzero_games.encoding import create_encoder
from zugzero_games.grid import grid_game

GAME_FILE = Path(__file__).with_name("faulty_game.py")
MOVE_VIOLATIONS = {
    "HIGH_COUNT": "legal_moves must list 0 to 4 moves",
    "NEGATIVE_COUNT": "legal_moves must list 0 to 4 moves",
    "OVERRUN": "legal_moves must list 0 to 4 moves",
    "HIGH_CODE": "move_codes does not cover",
    "WRAPPED_CODE": "move_codes does not cover",
}
VIOLATIONS = MOVE_VIOLATIONS | {
    "NO_MOVE": "ONGOING, but there is no legal move",
    "BAD_OUTCOME": "outcome must give LOSS, DRAW, WIN or ONGOING",
    "BAD_REVERSIBLE": "reversible_plies must give 0 or more",
}
TOO_LONG = r"longer than max_plies \(20\)"


@pytest.fixture(scope="module")
def game():
    return load_game(str(GAME_FILE))


def create_position(game, violation, ply=0):
    code = getattr(sys.modules[type(game.start).__module__], violation)
    return Position.start(game, game.start._replace(violation=code, ply=ply))


@pytest.mark.parametrize("violation", VIOLATIONS)
def test_position_rollouts_and_mate_search_name_the_rule(game, violation):
    position = create_position(game, violation)
    with pytest.raises(InputError, match=f"{VIOLATIONS[violation]}.*, after c1 from a1 b1$"):
        position.play("a1").play("b1").play("c1")
    with pytest.raises(InputError, match=VIOLATIONS[violation]):
        Player(game, hash_mb=1).search(position, Limits(nodes=1))
    mate_search = MateSearch(position, 3)
    mate_search.run_steps(100)  # depth 1 is valid
    with pytest.raises(InputError, match=VIOLATIONS[violation]):
        mate_search.run_steps(100)


@pytest.mark.parametrize("violation", MOVE_VIOLATIONS)
def test_perft_names_the_rule(game, violation):
    assert perft(create_position(game, violation), 3) == 27
    with pytest.raises(InputError, match=MOVE_VIOLATIONS[violation]):
        perft(create_position(game, violation), 4)


def test_net_inputs_check_the_occupant(game):
    position = create_position(game, "BAD_OCCUPANT", ply=3)
    with pytest.raises(InputError, match="occupant must give -1 to 1"):
        read_inputs(position, 0)
    with pytest.raises(InputError, match="occupant must give -1 to 1"):
        create_encoder(game, 1).encode_frames(np.array([[position.state]]), np.zeros(1, np.int64))


def test_a_game_may_end_at_max_plies_and_no_later(game):
    position = Position.parse(game, "a1 " * 19)
    assert position.play("b1").outcome == 1
    with pytest.raises(InputError, match=TOO_LONG):
        position.play("a1")


@pytest.mark.parametrize("violation", ["NO_VIOLATION", "ENDLESS"], ids=["tree", "rollout"])
def test_a_search_stops_at_max_plies(game, violation):
    player = Player(game, hash_mb=1)
    with pytest.raises(InputError, match=TOO_LONG):
        player.search(create_position(game, violation), Limits(nodes=10_000))
    assert player.search("startpos", Limits(nodes=8)).best == "a1"


def test_an_error_on_a_worker_thread_reaches_the_caller(game, monkeypatch):
    simulate = workers._run_simulations
    caller, has_failed = threading.current_thread(), threading.Event()

    def simulate_on_worker(*arguments):
        if threading.current_thread() is caller:
            return simulate(*arguments) if arguments[-1] == 1 else 0
        try:
            return simulate(*arguments)
        except InputError:
            has_failed.set()
            raise

    monkeypatch.setattr(workers, "_run_simulations", simulate_on_worker)
    with pytest.raises(InputError, match=TOO_LONG):
        Player(game, hash_mb=1, threads=2).search("startpos", Limits(nodes=10**6))
    assert has_failed.is_set()


def test_self_play_stops_with_one_line(tmp_path, run_failing_command):
    line = run_failing_command(
        "train", GAME_FILE, "--out", tmp_path / "run", "--steps", 50, "--threads", 2
    )
    assert "faulty violates a rule: the game is longer than max_plies (20)" in line


@pytest.mark.parametrize("change", [{"max_plies": 1e3}, {"grid": (3, "3")}, {"symmetries": 0}])
def test_a_bound_must_be_a_positive_integer(game, change):
    names = "name", "start", "grid", "max_plies", "legal_moves", "play", "outcome", "occupant"
    fields = {name: getattr(game, name) for name in (*names, "side_to_move")}
    with pytest.raises(InputError, match="integer"):
        grid_game(**fields | change)
