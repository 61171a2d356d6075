"""The search's accuracy on positions whose answer is known.

python benchmarks/accuracy.py tictactoe --nodes 100          every non-terminal position
python benchmarks/accuracy.py perfect --nodes 100            tic-tac-toe against perfect play
python benchmarks/accuracy.py mates FILE... --movetime 1000   PGN with `mate in N` as Termination

For other files, see `zugzero evaluate --suite`.
"""

import argparse
import re
import sys
from pathlib import Path

import chess

from zugzero import Limits, Player, Position, load_game

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from helpers.reference_implementations import list_ongoing_positions, solve


def check_tictactoe_moves(_text):
    for position in list_ongoing_positions(load_game("tictactoe")):
        yield -solve(position.play(find_best_move(position).code))[0] == solve(position)[0]


def check_perfect_play_games(_text):
    """Yield whether each game that a perfect opponent can reach is not lost, for both sides."""

    def check_games(position, side):
        if position.outcome is not None:
            yield position.outcome == 0 or position.side_to_move != side
        elif position.side_to_move == side:
            yield from check_games(position.play(find_best_move(position).code), side)
        else:
            for child in map(position.play, position.legal_moves):
                if -solve(child)[0] == solve(position)[0]:
                    yield from check_games(child, side)

    for side in range(2):
        yield from check_games(Position.start(player.game), side)


def check_mates(text):
    """Yield whether each mate found is as short as the file's, and python-chess confirms it."""
    for record in text.split("[Event ")[1:]:
        board = chess.Board(re.search(r'FEN "(.*)"', record)[1])
        plies = 2 * int(re.search(r"mate in (\d+)", record, re.IGNORECASE)[1]) - 1
        best = find_best_move(board.fen())
        for name in best.pv:
            board.push_uci(name)
        yield 0 < (best.plies_to_end or 0) <= plies and board.is_checkmate()


def find_best_move(position):
    player.new_game()
    return player.search(
        position, Limits(nodes=arguments.nodes, movetime=arguments.movetime)
    ).moves[0]


SUITES = {
    "tictactoe": check_tictactoe_moves,
    "perfect": check_perfect_play_games,
    "mates": check_mates,
}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("suite", choices=SUITES)
parser.add_argument("files", nargs="*", type=Path)
parser.add_argument("--net", default="default")
parser.add_argument("--config")
limit = parser.add_mutually_exclusive_group(required=True)
limit.add_argument("--nodes", type=int)
limit.add_argument("--movetime", type=float)
arguments = parser.parse_args()
game = "chess" if arguments.suite == "mates" else "tictactoe"
player = Player(game, arguments.net, config=arguments.config)

for path in arguments.files or [None]:
    results = list(SUITES[arguments.suite](path and path.read_text("latin-1")))
    correct_count, total_count = sum(results), len(results)
    print(
        f"{path.name if path else game}: {correct_count} of {total_count} correct,"
        f" {1 - correct_count / total_count:.1%} wrong",
        flush=True,
    )
