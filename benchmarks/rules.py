"""Chess rules against outside truth: published perft counts, and python-chess.

python benchmarks/rules.py PERFT_FILE... [--max-leaves LEAVES] [--games N]
"""

import argparse
import collections
import random
import re
import sys
from pathlib import Path

import chess

from zugzero import InputError, Position, load_game, perft

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from helpers.reference_implementations import compare_random_chess_game


def read_cases(path):
    """Yield (FEN, depth, leaves) from lines `FEN; D1 20; ...`, or `epd FEN` and `perft 1 20`."""
    fen = None
    for line in path.read_text().splitlines():
        if line.startswith("epd ") or "; D" in line:
            fen = line.removeprefix("epd ").partition(";")[0]
        for depth, leaves in re.findall(r"(?:^perft |; D)(\d+) (\d+)", line):
            yield fen, int(depth), int(leaves)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="*", type=Path)
parser.add_argument("--max-leaves", type=float, default=float("inf"))
parser.add_argument("--games", type=int, default=2000)
arguments = parser.parse_args()

error_count = 0
for path in arguments.files:
    counts = collections.Counter()
    for fen, depth, leaves in read_cases(path):
        try:
            position = Position.parse(load_game("chess"), fen)
        except InputError as error:
            counts[str(error)] += 1
            continue
        if leaves > arguments.max_leaves:
            counts["over --max-leaves"] += 1
        else:
            counts["correct" if perft(position, depth) == leaves else "wrong"] += 1
    error_count += counts["wrong"]
    print(path.name, dict(counts), flush=True)

rng = random.Random(1)
starts = (rng.randrange(960) if game % 2 else 518 for game in range(arguments.games))
boards = map(chess.Board.from_chess960_pos, starts)
print("games", dict(collections.Counter(compare_random_chess_game(board, rng) for board in boards)))
sys.exit(error_count > 0)
