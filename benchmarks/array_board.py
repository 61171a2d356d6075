"""Self-play speed of Gomoku on a NumPy board and on bitboards, with the default sparse net.

python benchmarks/array_board.py

Each figure is the best of five rounds, in simulations per second of one thread's CPU time.
"""

import time
from pathlib import Path

import numpy as np

from zugzero import load_game
from zugzero.config.loader import get_default_config
from zugzero.networks.family import get_family
from zugzero.networks.initialization import create_random_network
from zugzero.selfplay.worker import create_worker

ROOT = Path(__file__).parents[1]


def create_timer(path):
    game = load_game(str(ROOT / path))
    config = get_default_config(game.name)
    net = create_random_network(game, config.network, 0)
    network = get_family(net.architecture).create_inference_network(net)
    worker = create_worker(net, network, config.selfplay, np.random.SeedSequence(0))
    worker.play(network, [])

    def measure_speed():
        start_time, simulation_count = time.thread_time(), 0
        while time.thread_time() - start_time < 0.5:
            simulation_count += worker.play(network, []).simulation_count
        return simulation_count / (time.thread_time() - start_time)

    return measure_speed


timers = [create_timer("examples/gomoku.py"), create_timer("benchmarks/packed_gomoku.py")]
array_speed, packed_speed = np.max([[timer() for timer in timers] for _ in range(5)], axis=0)
print(f"array {array_speed:,.0f}, packed {packed_speed:,.0f}: {array_speed / packed_speed:.2f}x")
