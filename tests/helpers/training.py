"""A measure of what a tic-tac-toe net has learned."""

from helpers import reference_implementations as reference
from zugzero import Limits, Player, load_game

TICTACTOE = load_game("tictactoe")


def count_policy_errors(net):
    """Return the number of sampled positions in which the policy's move worsens the outcome."""
    player, errors = Player(TICTACTOE, net, hash_mb=1), 0
    for position in reference.list_ongoing_positions(TICTACTOE)[::5]:
        player.new_game()
        move = player.search(position, Limits(nodes=1)).moves[0].code
        errors += -reference.solve(position.play(move))[0] != reference.solve(position)[0]
    return errors
