"""Connect-four, moving first, against a perfect solver.

python benchmarks/solver.py [--games 20] [--movetime 1000]    (needs `pip install bitbully`)

Every reply loses, so the solver varies its first two at random; no opening is played twice. After
that it takes a win or a draw if it is given one, and otherwise plays the longest defence.
"""

import argparse
import itertools
import random

import bitbully

from zugzero import Limits, Player, Position

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--net", default="default")
parser.add_argument("--games", type=int, default=20, choices=range(1, 50), metavar="N")
parser.add_argument("--movetime", type=float, default=1000)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
player, solver = Player("connect4", arguments.net), bitbully.BitBully()
rng, win_count = random.Random(arguments.seed), 0

for opening in rng.sample(list(itertools.product(range(7), repeat=2)), arguments.games):
    position, replies = Position.start(player.game), list(opening)
    player.new_game()
    while position.outcome is None:
        if position.side_to_move == 0:
            move = player.search(position, Limits(movetime=arguments.movetime)).moves[0].code
        else:
            scores = solver.score_all_moves(bitbully.Board(position.moves_played()))
            best = max(scores.values())
            move = rng.choice(sorted(column for column in scores if scores[column] == best))
            move = replies.pop(0) if replies and best < 0 else move
        position = position.play(move)
    won = position.outcome == -1 and position.side_to_move == 1
    win_count += won
    print("won " if won else "lost" if position.outcome else "drew", position, flush=True)
print(f"{win_count} of {arguments.games} won")
