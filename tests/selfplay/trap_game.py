"""A game in which making any move raises an error, so no real position lies past the root."""

from typing import NamedTuple

import pytest

from zugzero import Limits, Player
from zugzero.config.schema import Architecture
from zugzero.networks.initialization import create_random_network
from zugzero_games.grid import ONGOING, grid_game


class Trap(NamedTuple):
    ply: int


def legal_moves(state, moves):
    moves[0], moves[1] = 0, 2
    return 2


def play(state, move):
    if move >= 0:
        raise RuntimeError("the rules were called")
    return state


game = grid_game(
    name="trap",
    start=Trap(0),
    grid=(1, 3),
    max_plies=9,
    legal_moves=legal_moves,
    play=play,
    outcome=lambda state, count: ONGOING,
    occupant=lambda state, cell: 0,
    side_to_move=lambda state: state.ply % 2,
)
net = create_random_network(game, Architecture(kind="mlp", dynamics=True), 0)
result = Player(game, net).search(limits=Limits(nodes=500))
assert {move.code for move in result.moves} == {0, 2}
assert sum(move.prior for move in result.moves) == pytest.approx(1)
assert sum(move.visits for move in result.moves) == 499
with pytest.raises(RuntimeError, match="the rules were called"):
    Player(
        game, create_random_network(game, Architecture(kind="mlp"), 0)
    )  # the same search, with the rules
