"""Games in which a player may move twice."""

import random
from pathlib import Path

import numpy as np
import pytest

from helpers.reference_implementations import play_random_game, search_minimax
from zugzero import InputError, Limits, Player, Position, encode_positions, load_game

KALAH = Path(__file__).parents[2] / "examples" / "kalah.py"
# A cycle of three plies, in which SIDE is replaced. The key is equal for plies 0 and 2 of it.
CYCLE = """from typing import NamedTuple
from zugzero_games.grid import DRAW, ONGOING, grid_game

class Cycle(NamedTuple):
    ply: int

def legal_moves(state, moves):
    moves[0] = 0
    return 1

GAME = grid_game(
    name="cycle", start=Cycle(0), grid=(1, 1), max_plies=20, legal_moves=legal_moves,
    play=lambda state, move: Cycle(state.ply + 1),
    outcome=lambda state, count: DRAW if state.ply == 20 else ONGOING,
    occupant=lambda state, cell: 0,
    side_to_move=lambda state: SIDE,
    repetition_key=lambda state: state.ply % 3 % 2, reversible_plies=lambda state: state.ply,
)
"""


@pytest.fixture(scope="module")
def kalah():
    return load_game(str(KALAH))


def load_cycle(directory, side):
    (directory / "cycle.py").write_text(CYCLE.replace("SIDE", side))
    return load_game(str(directory / "cycle.py"))


def sow(pits, player, pit):
    """Play on a list of South's pits and store, then North's. Returns the next player."""
    index = 7 * player + pit
    seed_count, pits[index] = pits[index], 0
    ring = [(index + step) % 14 for step in range(1, 60) if (index + step) % 14 != 13 - 7 * player]
    for index in ring[:seed_count]:
        pits[index] += 1
    if index == 7 * player + 6:
        return player
    if index // 7 == player and pits[index] == 1 and pits[12 - index]:
        pits[7 * player + 6] += 1 + pits[12 - index]
        pits[index] = pits[12 - index] = 0
    return 1 - player


def test_kalah_agrees_with_a_list_of_pits(kalah):
    assert not kalah.is_alternating
    rng, names = (
        random.Random(0),
        (["b2", "c2", "d2", "e2", "f2", "g2"], ["g1", "f1", "e1", "d1", "c1", "b1"]),
    )
    for _ in range(100):
        pits, player, position = [4, 4, 4, 4, 4, 4, 0] * 2, 0, Position.start(kalah)
        while any(pits[:6]) and any(pits[7:13]):
            moves = {names[player][pit]: pit for pit in range(6) if pits[7 * player + pit]}
            assert list(map(position.move_name, position.legal_moves)) == list(moves)
            name = rng.choice(list(moves))
            position, next_player = position.play(name), sow(pits, player, moves[name])
            assert position.value_sign == (1 if next_player == player else -1)
            player = next_player
            assert position.side_to_move == player
        assert position.outcome == np.sign(sum(pits[:7]) - sum(pits[7:])) * (-1) ** player


def test_proofs_agree_with_minimax_on_a_small_board(kalah):
    player, rng, values = Player(kalah, hash_mb=16), random.Random(0), set()
    for _ in range(40):
        sides = [[0, 0, 0, *rng.choices((1, 1, 2, 0), k=2), 1, rng.randrange(2)] for _ in range(2)]
        us, them = (int.from_bytes(bytes(side), "little") for side in sides)
        position = Position.start(kalah, kalah.start._make((us, them, rng.randrange(2))))
        moves = player.search(position, Limits(nodes=200_000)).moves
        assert (moves[0].proven, moves[0].value) == (True, search_minimax(position))
        for move in filter(lambda move: move.proven, moves):
            child = position.play(move.code)
            assert move.value == child.value_sign * search_minimax(child)
            values.add((move.value, child.value_sign))
    assert len(values) == 6


def test_earlier_frames_are_relative_to_the_side_to_move(kalah):
    positions = play_random_game(kalah, random.Random(1))[2:-1]
    assert {position.value_sign for position in positions} == {1, -1}
    (observations,) = encode_positions(
        kalah, positions, config={"network": {"history": 3}}
    ).values()
    for position, observation in zip(positions, observations, strict=True):
        for frame in observation[2:152].reshape(3, 2, 25, 2, 8):
            own_row = 1 - position.side_to_move
            assert frame[0, :, own_row].any()
            assert not frame[0, :, 1 - own_row].any()
            assert not frame[1, :, own_row].any()


def test_a_repetition_needs_the_same_side_at_any_distance(tmp_path):
    position = play_random_game(load_cycle(tmp_path, "state.ply % 3 // 2"), random.Random(0))[-1]
    assert (position.ply, position.outcome, position.end_reason) == (6, 0, "threefold repetition")


def test_side_to_move_need_not_compile_if_players_alternate(tmp_path):
    assert load_cycle(tmp_path, "state.ply.to_bytes()[0] % 2").is_alternating
    with pytest.raises(InputError, match="a player moves twice, so side_to_move must compile"):
        load_cycle(tmp_path, "state.ply.to_bytes()[0] % 3 // 2")


def test_a_repeated_turn_that_random_games_miss_is_an_error(tmp_path):
    game = load_cycle(tmp_path, "min(state.ply, 30) % 2")
    assert game.is_alternating
    with pytest.raises(InputError, match="set may_move_twice=True"):
        Position.start(game, game.start._make([30])).play(0)
