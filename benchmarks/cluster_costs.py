"""The CPU costs behind the throughput model of docs/cluster.md, on a loopback-only Ray node.

python benchmarks/cluster_costs.py GAME

It plays with a random net of the default size, which costs as much to send as a trained one.
"""

import dataclasses
import pickle
import queue
import statistics
import sys
import time

import numpy as np
import ray

from zugzero import load_game
from zugzero.config.loader import get_default_config
from zugzero.networks.initialization import create_random_network
from zugzero.networks.network import Provenance
from zugzero.selfplay.pool import NetworkPool
from zugzero.selfplay.ray_pool import RemoteWorker, connect
from zugzero.training.learner_factory import create_learner
from zugzero.training.prefetch import create_batch_builder
from zugzero.training.replay import ReplayBuffer
from zugzero.training.team import ThreadTeam

PENDING_CALL_COUNT = 512  # of 256 workers


def measure_cpu_seconds(function, count=10):
    """Return the median CPU time of a call, in all threads of this process, after a warm-up."""
    samples = []
    for _ in range(count + 1):
        start = time.process_time()
        function()
        samples.append(time.process_time() - start)
    return statistics.median(samples[1:])


def broadcast_next_net():
    pool.publish_network(dataclasses.replace(net, provenance=Provenance(steps=next(steps))), map)
    pool.broadcast_net()


def wait_for_result():
    """Wait without polling, so that the CPU time is that of one result."""
    ray.wait(list(pool._calls), num_returns=1)
    pool.collect_results()


name, steps, results = sys.argv[1], iter(range(10**9)), queue.SimpleQueue()
config = get_default_config(name)
net = create_random_network(load_game(name), config.network, 0)
with connect("local", name) as create_pool:
    pool = create_pool(net, config.selfplay, np.random.SeedSequence(0), results)
    broadcast_seconds = measure_cpu_seconds(broadcast_next_net)
    pool._add_workers(ray.remote(num_cpus=ray.cluster_resources()["CPU"])(RemoteWorker))
    for _ in range(6):  # until the calls have their full length
        wait_for_result()
    for _ in range(results.qsize()):
        results.get()
    result_seconds = measure_cpu_seconds(wait_for_result)
    idle_seconds = measure_cpu_seconds(lambda: time.sleep(0.2), 5) / 0.2
    while len(pool._calls) < PENDING_CALL_COUNT:
        pool._submit_call(next(reversed(pool._workers)))
    poll_seconds = measure_cpu_seconds(pool.collect_results)

played = [results.get() for _ in range(results.qsize())]
position_count = sum(result.trajectories.position_count for result in played)
simulation_count = sum(result.simulation_count for result in played)
worker_seconds = sum(result.core_seconds for result in played)
networks, replay, team = (
    NetworkPool(net, config.selfplay),
    ReplayBuffer(net.encoder, config),
    ThreadTeam(),
)
add_seconds = measure_cpu_seconds(lambda: [replay.add(result.trajectories) for result in played], 3)
builder, rng = create_batch_builder(replay, net, config), np.random.default_rng(0)
learner = create_learner(net, config.training, {}, None, "cpu")
step_seconds = measure_cpu_seconds(
    lambda: learner.step(builder.sample_batch(rng), 1e-3, 1.0, team), 30
)
update_seconds = measure_cpu_seconds(lambda: networks.update_network(net))
learner_speed = config.training.batch_size / config.training.replay_ratio / step_seconds
print(f"worker: {simulation_count / worker_seconds:,.0f} simulations per second")
print(f"worker: {position_count / worker_seconds:,.0f} positions per second")
print(f"worker: {1e3 * update_seconds:.2f} ms per new net")
print(f"learner: {learner_speed:,.0f} new positions per second on one core")
print(f"driver: {1e3 * result_seconds:.2f} ms per result, including a second of idling")
print(f"driver: {1e3 * idle_seconds:.2f} ms per second of idling")
print(f"driver: {1e3 * poll_seconds:.2f} ms per poll of {PENDING_CALL_COUNT} calls")
print(f"driver: {1e3 * broadcast_seconds:.2f} ms per broadcast")
print(f"driver: {1e6 * add_seconds / position_count:.2f} microseconds per position")
print(f"net: {sum(tensor.nbytes for tensor in net.tensors.values()) / 1e6:.1f} MB")
print(f"result: {len(pickle.dumps(played)) / position_count:.0f} bytes per position")
