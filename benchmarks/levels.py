"""Each level against the one below it, in paired games.

python benchmarks/levels.py GAME GAMES [LEVEL...]
"""

import sys

from zugzero import load_game
from zugzero.evaluation.match import play_match
from zugzero.evaluation.rating import compute_match_statistics

for level in list(map(int, sys.argv[3:])) or range(2, 11):
    players = f"default,level={level}", f"default,level={level - 1}"
    games = play_match(load_game(sys.argv[1]), players, int(sys.argv[2]))
    print(level, compute_match_statistics([game.points for game in games]), flush=True)
