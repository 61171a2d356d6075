"""The wall time of each command and of the Python API, on a small and a large input.

python benchmarks/commands.py DATA

DATA is a directory with chess/games, chess/suites and chess/openings.pgn.
Compiled code is cached first. A command's own time limit is subtracted from its time.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from zugzero import Limits, Player, Position, load_game

DATA = Path(sys.argv[1]).resolve() / "chess"
GAMES_PATH, PUZZLES_PATH = DATA / "games" / "ecc2018.pgn", DATA / "suites" / "lichess_puzzles.csv"
# (the command's own time limit in seconds, its arguments)
COMMANDS = [
    (0, "--help"),
    (0, "perft chess --depth 1"),
    (0, f"perft chess --file {GAMES_PATH} --depth 2"),
    (0, "analyse chess --nodes 1"),
    (0, f"analyse chess --file {GAMES_PATH} --nodes 1"),
    (0, f"annotate chess {DATA}/openings.pgn --out annotated.pgn --nodes 1"),
    (0, "match chess default,nodes=1 random --games 2"),
    (0, f"match chess default,nodes=1 default,nodes=1 --games 200 --openings {DATA}/openings.pgn"),
    (0, f"evaluate chess --suite {PUZZLES_PATH} --nodes 1 --limit 1"),
    (0, f"evaluate chess --suite {PUZZLES_PATH} --nodes 1"),
    (0, "evaluate connect4 --episodes 200 --nodes 1"),
    (0, "train chess --out run --minutes 0"),
    (6, "train chess --out run --minutes 0.1"),
    (0, "report run"),
    (3, "tune connect4 --minutes 0.05 --nodes 100"),
    (0, "bench chess --seconds 0"),
    (0, f"check {Path(__file__).resolve().parent.parent / 'examples' / 'othello.py'}"),
    (0, "play chess --terminal"),
    (0, "uci"),
]


def time_command(arguments, directory):
    Path(directory, "annotated.pgn").unlink(missing_ok=True)
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "zugzero", *arguments.split()]
    subprocess.run(command, cwd=directory, input=b"quit\n", capture_output=True, check=True)
    return time.perf_counter() - start_time


def time_function(name, function, count):
    function()
    start_time = time.perf_counter()
    for _ in range(count):
        function()
    print(f"{1e3 * (time.perf_counter() - start_time) / count:8.3f} ms  {name}", flush=True)


with tempfile.TemporaryDirectory() as directory:
    for allotted_seconds, arguments in COMMANDS:
        seconds = (
            min(time_command(arguments, directory) for _ in range(1 if allotted_seconds else 2))
            - allotted_seconds
        )
        print(f"{seconds:8.2f} s   {arguments.replace(f'{DATA}/', '')}", flush=True)

chess, player = load_game("chess"), Player("chess")
long_game = " ".join(["g1f3 g8f6 f3g1 f6g8"] * 1000)
time_function("Player()", lambda: Player("chess"), 5)
time_function(
    "Position.parse, a FEN", lambda: Position.parse(chess, str(Position.start(chess))), 500
)
time_function("Position.parse, 4,000 plies", lambda: Position.parse(chess, long_game), 3)
for name, position in ("the start", "startpos"), ("4,000 plies", long_game):
    root = Position.parse(chess, position)
    time_function(
        f"search, 1 node, {name}", lambda root=root: player.search(root, Limits(nodes=1)), 300
    )
time_function("Position.play", lambda: root.play("e2e4"), 500)
