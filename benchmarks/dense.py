"""The speed of the batched search and of batched self-play, with random weights.

python benchmarks/dense.py [THREAD_COUNT]

A ResNet runs on a GPU if there is one. "Bare" is the net alone, at the batch size of self-play.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from zugzero import Limits, Player, load_game
from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.evaluation.bench import generate_benchmark_positions
from zugzero.networks.family import create_batch_evaluator
from zugzero.networks.initialization import create_random_network
from zugzero.selfplay.batched import compute_gpu_batch_size
from zugzero.selfplay.speed import measure_selfplay_speed

SECONDS = 3
THREAD_COUNT = int(sys.argv[1]) if sys.argv[1:] else 1
CASES = {
    "chess, 6x64 ResNet": ("chess", "resnet", False, {"blocks": 6, "width": 64}),
    "connect4, 3x32 ResNet": ("connect4", "resnet", False, {"blocks": 3, "width": 32}),
    "connect4, MuZero, 64-wide MLP": ("connect4", "mlp", True, {"blocks": 1, "width": 64}),
}


def measure_bare_speed(net, settings):
    evaluator = create_batch_evaluator(net)
    size = (
        compute_gpu_batch_size(net.game, settings, THREAD_COUNT)
        if evaluator.is_on_gpu
        else settings.batch
    )
    frames, zeros = net.encoder.create_frame_buffer(size), np.zeros(size, np.int64)
    latents = evaluator.submit_initial_inference(frames, zeros, None)().latents

    def submit_batch():
        if evaluator.latent_size:
            return evaluator.submit_recurrent_inference(latents, zeros)
        return evaluator.submit_initial_inference(frames, zeros, zeros.astype(np.int32))

    def measure_thread_speed(_thread_index):
        for _ in range(2):  # the first round captures CUDA graphs
            start_time, batch_count, pending = time.perf_counter(), 0, submit_batch()
            while time.perf_counter() - start_time < SECONDS / 2:
                pending, previous = submit_batch(), pending
                previous()
                batch_count += 1
            pending()
        return (batch_count + 1) * size / (time.perf_counter() - start_time)

    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        return sum(executor.map(measure_thread_speed, range(THREAD_COUNT)))


def measure_search_speed(net):
    player = Player(net.game, net, threads=THREAD_COUNT)
    positions = generate_benchmark_positions(net.game)
    results = [player.search(position, Limits(movetime=500)) for position in positions]
    return sum(result.nodes for result in results) / sum(result.seconds for result in results)


for title, (game_name, kind, has_dynamics, sizes) in CASES.items():
    config = apply_overrides(get_default_config(game_name, kind, has_dynamics), {"network": sizes})
    net = create_random_network(load_game(game_name), config.network, 0)
    search, bare = measure_search_speed(net), measure_bare_speed(net, config.selfplay)
    selfplay = measure_selfplay_speed(net, SECONDS, THREAD_COUNT)
    print(
        f"{title}: search {search:,.0f}, self-play {selfplay:,.0f}, bare {bare:,.0f} per second;"
        f" self-play is {selfplay / bare:.0%} of bare",
        flush=True,
    )
