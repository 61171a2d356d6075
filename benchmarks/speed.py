"""One-thread speeds beside Stockfish and OpenSpiel, and self-play with the reference nets.

python benchmarks/speed.py STOCKFISH DIRECTORY    (needs `pip install open-spiel`)

DIRECTORY keeps the reference nets, which are first trained for 1,000 steps. Each figure is the best
of several rounds, and ours and the peer's alternate.
"""

import subprocess
import sys
import time
from pathlib import Path

import pyspiel

from zugzero import Limits, Player, Position, load_game, perft, train
from zugzero.networks.loader import load_net
from zugzero.networks.network import find_net
from zugzero.selfplay.speed import measure_selfplay_speed

ROUND_COUNT = 3
SIZES = {"value_width": 128, "hidden_width": 16, "policy_width": 32}
REFERENCES = {
    "chess": SIZES | {"inputs": ["pieces"], "move_inputs": ["target"]},
    "connect4": SIZES | {"inputs": ["discs"], "move_inputs": ["cell"]},
}
PERFTS = {
    "start": ("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1", 6),
    "Kiwipete": ("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1", 5),
}


def compare_speeds(title, *jobs):
    """Each job returns a speed."""
    rounds = [[job() for job in jobs] for _ in range(ROUND_COUNT)]
    first, second = map(max, zip(*rounds, strict=True))
    print(
        f"{title}: {first:,.0f} against {second:,.0f} per second, {first / second:.2f}x", flush=True
    )


def measure_rate(get_count):
    start_time = time.perf_counter()
    return get_count() / (time.perf_counter() - start_time)


def compare_perft(program, name, fen, depth):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([program], **pipes) as stockfish:

        def run_peer():
            stockfish.stdin.write(f"position fen {fen}\ngo perft {depth}\n")
            return int(next(line for line in stockfish.stdout if "Nodes" in line).split()[-1])

        position = Position.parse(load_game("chess"), fen)
        assert perft(position, depth) == run_peer()
        compare_speeds(
            f"perft, {name}",
            lambda: measure_rate(lambda: perft(position, depth)),
            lambda: measure_rate(run_peer),
        )


def compare_rollouts(name, peer_name, nodes):
    game, player = pyspiel.load_game(peer_name), Player(name, "rollout")
    # c = 1.4 on values in [-1, 1] is our default of 0.7 on [0, 1].
    bot = pyspiel.MCTSBot(
        game, pyspiel.RandomRolloutEvaluator(1, 0), 1.4, nodes, 4096, True, 0, False
    )

    def run_zugzero():
        player.new_game()
        return player.search("startpos", Limits(nodes=nodes)).nodes

    def run_peer():
        return bot.mcts_search(game.new_initial_state()).explore_count

    compare_speeds(
        f"rollout UCT, {name}", lambda: measure_rate(run_zugzero), lambda: measure_rate(run_peer)
    )


def compare_threads(name, directory):
    if not directory.exists():
        train(name, directory, steps=1000, config={"network": REFERENCES[name]})
    net = load_net(load_game(name), find_net(load_game(name), directory))
    title = f"self-play, {name}, two threads and one"
    compare_speeds(
        title, lambda: measure_selfplay_speed(net, 2, 2), lambda: measure_selfplay_speed(net, 2, 1)
    )


for name, (fen, depth) in PERFTS.items():
    compare_perft(sys.argv[1], name, fen, depth)
compare_rollouts("connect4", "connect_four", 100_000)
compare_rollouts("chess", "chess", 1000)
for name in REFERENCES:
    compare_threads(name, Path(sys.argv[2]) / name)
