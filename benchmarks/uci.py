"""The UCI engine, timed from outside.

python benchmarks/uci.py latency
python benchmarks/uci.py speed [--net NET]
python benchmarks/uci.py memory [--minutes M]      (Linux)
python benchmarks/uci.py endgames --opponent STOCKFISH
python benchmarks/uci.py ponder [--games N]        self-play at 1+0.01, both sides pondering
"""

import argparse
import collections
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import chess
import chess.engine

PROGRAM = str(Path(sys.executable).with_name("zugzero-uci"))
MIDDLEGAMES = (
    "r1bq1rk1/pp2bppp/2n1pn2/3p4/2PP4/2N2N2/PP2BPPP/R2QKB1R w KQ - 0 9",
    "r2q1rk1/1b1nbppp/p2ppn2/1p6/3NPP2/1BN1B3/PPP1Q1PP/R4RK1 w - - 0 12",
    "2r2rk1/pp2qppp/2n1pn2/3p4/3P4/2PB1N2/P3QPPP/2R2RK1 b - - 3 16",
)
ENDGAMES = (
    "8/8/8/3k4/8/8/8/{}3K3 w - - 0 1",
    "K7/8/8/8/3k4/8/8/7{} w - - 0 1",
    "8/7{}/8/8/3k4/8/8/K7 w - - 0 1",
)


class Engine:
    def __init__(self, **environment):
        self.start_time = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = subprocess.Popen([PROGRAM], env=os.environ | environment, **pipes)

    def request(self, commands, prefix):
        """Send `commands`, and return the lines up to the one that starts with `prefix`."""
        self.process.stdin.write(commands + "\n")
        lines = []
        while not lines or not lines[-1].startswith(prefix):
            lines.append(next(self.process.stdout))
        return lines

    def get_elapsed_seconds(self):
        return time.perf_counter() - self.start_time


def measure_latency():
    with tempfile.TemporaryDirectory() as cache:
        for launch in "first", "later", "later":
            engine = Engine(NUMBA_CACHE_DIR=cache)
            engine.request("uci", "uciok")
            uciok = engine.get_elapsed_seconds()
            engine.request("isready\nposition startpos\ngo movetime 10", "bestmove")
            print(
                f"{launch} launch: uciok {uciok:.2f} s,"
                f" first move {engine.get_elapsed_seconds():.2f} s"
            )
    for threads in 1, 2:
        engine.request(f"setoption name Threads value {threads}\nisready", "readyok")
        latencies = []
        for index in range(30):
            engine.request(f"position fen {MIDDLEGAMES[index % 3]}\ngo infinite", "info")
            time.sleep(random.random() / 5)
            stop_seconds = engine.get_elapsed_seconds()
            engine.request("stop", "bestmove")
            latencies.append(engine.get_elapsed_seconds() - stop_seconds)
        print(f"stop, {threads} threads: at most {1000 * max(latencies):.1f} ms")


def measure_speed():
    engine, speeds = Engine(), collections.defaultdict(list)
    *errors, _ = engine.request(
        f"setoption name WeightsFile value {arguments.net}\nisready", "readyok"
    )
    if errors:
        sys.exit(errors[-1].strip())
    for fen in MIDDLEGAMES:
        for threads in 1, 2:
            setup = f"setoption name Threads value {threads}\nucinewgame\nposition fen {fen}"
            info = engine.request(f"{setup}\ngo movetime 5000", "bestmove")[-2]
            speeds[threads].append(int(re.search(r"nps (\d+)", info)[1]))
    print(f"nodes/s by threads: {dict(speeds)}, {sum(speeds[2]) / sum(speeds[1]):.2f}x")


def measure_memory():
    engine = Engine()
    engine.request(f"position fen {MIDDLEGAMES[0]}\ngo infinite", "info")
    while engine.get_elapsed_seconds() < 60 * arguments.minutes:
        next(engine.process.stdout)
    print(engine.request("stop", "bestmove")[-2].strip())
    status = Path(f"/proc/{engine.process.pid}/status").read_text()
    print(f"peak {int(re.search(r'VmHWM:.*?([0-9]+)', status)[1]) // 1024} MB with Hash 256")


def start_engine(program):
    """Return an engine that is ready; that may take longer than python-chess's default timeout."""
    engine = chess.engine.SimpleEngine.popen_uci(program, timeout=120)
    engine.ping()
    return engine


def play_endgames():
    with start_engine(PROGRAM) as attacker, start_engine(arguments.opponent) as defender:
        for fen in (fen.format(piece) for piece in "QR" for fen in ENDGAMES):
            board = chess.Board(fen)
            # The defender takes any draw that it can claim. The attacker need not.
            while not board.is_game_over(claim_draw=not board.turn):
                engine = attacker if board.turn else defender
                board.push(engine.play(board, chess.engine.Limit(time=0.1), game=fen).move)
            print(
                f"{fen}: {board.result(claim_draw=True)} in {board.fullmove_number} moves",
                flush=True,
            )


def play_pondering_games():
    """python-chess raises on a crash or an illegal move, and shortens an illegal PV."""
    counts = collections.Counter()
    with start_engine(PROGRAM) as first, start_engine(PROGRAM) as second:
        for game in range(arguments.games):
            board, clocks, rng = chess.Board(), [1.0, 1.0], random.Random(game)
            for _ in range(4):
                board.push(rng.choice(list(board.legal_moves)))
            while not board.is_game_over(claim_draw=True) and min(clocks) > 0:
                limit = chess.engine.Limit(
                    white_clock=clocks[1], black_clock=clocks[0], white_inc=0.01, black_inc=0.01
                )
                start_time, engine = time.perf_counter(), first if board.turn else second
                played = engine.play(
                    board, limit, ponder=True, game=game, info=chess.engine.INFO_PV
                )
                clocks[board.turn] -= time.perf_counter() - start_time
                clocks[board.turn] += 0.01 * (clocks[board.turn] > 0)
                counts["bad PVs"] += played.info.get("pv", [None])[0] != played.move
                board.push(played.move)
            counts["time losses"] += min(clocks) <= 0
            counts["games"] += 1
    print(dict(counts))


JOBS = {
    "latency": measure_latency,
    "speed": measure_speed,
    "memory": measure_memory,
    "endgames": play_endgames,
    "ponder": play_pondering_games,
}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("job", choices=JOBS)
parser.add_argument("--net", default="default")
parser.add_argument("--minutes", type=float, default=10)
parser.add_argument("--games", type=int, default=50)
parser.add_argument("--opponent", default="stockfish")
arguments = parser.parse_args()
JOBS[arguments.job]()
