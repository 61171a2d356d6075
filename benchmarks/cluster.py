"""Training on two Ray nodes on loopback, compared with two threads. It requires two idle cores.

python benchmarks/cluster.py GAME DIRECTORY [SECONDS]

The trainer has the head node and one core, and a worker node has the other. Then that node is
killed, and a new one joins.
"""

import sys
from pathlib import Path

from ray.cluster_utils import Cluster

from zugzero import train
from zugzero.selfplay.ray_local import restrict_to_loopback

game, directory, seconds = sys.argv[1], Path(sys.argv[2]), float([*sys.argv, 40][3])
STORE_OPTIONS = {"object_store_memory": 200 << 20}


class SpeedMeter:
    """A progress callback that measures speeds for `seconds`, once `worker_count` have joined."""

    def __init__(self, worker_count):
        self.worker_count, self.first, self.speeds = worker_count, None, None

    def __call__(self, progress):
        if self.first is None and progress.workers == self.worker_count and progress.elapsed > 8:
            self.first = progress
        if self.first and progress.elapsed >= self.first.elapsed + seconds:
            counts = [
                (end.simulations_per_second * end.elapsed, end.steps)
                for end in (self.first, progress)
            ]
            interval = progress.elapsed - self.first.elapsed
            self.speeds = [(last - first) / interval for first, last in zip(*counts, strict=True)]
            raise KeyboardInterrupt


def train_until_interrupted(name, on_progress, **options):
    try:
        train(game, directory / name, minutes=10, on_progress=on_progress, **options)
    except KeyboardInterrupt:
        return
    sys.exit(f"the {name} run ended before its measurement")


def kill_and_replace_node(progress):
    if not events and progress.workers:
        cluster.remove_node(node, allow_graceful=False)
    elif len(events) == 1 and not progress.workers:
        cluster.add_node(num_cpus=1, **STORE_OPTIONS)
    elif len(events) != 2 or not progress.workers:
        return
    events.append(
        f"{progress.workers} workers at {progress.elapsed:.0f} s and {progress.games:,} games"
    )
    if len(events) == 3:
        raise KeyboardInterrupt


local, remote, events = SpeedMeter(0), SpeedMeter(1), []
train_until_interrupted("local", local, threads=2)
with restrict_to_loopback():
    head = {"num_cpus": 0, "include_dashboard": False, **STORE_OPTIONS}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        node = cluster.add_node(num_cpus=1, **STORE_OPTIONS)
        train_until_interrupted("ray", remote, ray=cluster.address)
        for name, ray_speed, thread_speed in zip(
            ("simulations", "steps"), remote.speeds, local.speeds, strict=True
        ):
            print(f"{name} per second: {ray_speed:,.1f} with Ray, {thread_speed:,.1f} without")
        train_until_interrupted("ray", kill_and_replace_node, ray=cluster.address)
        print("A node was killed and replaced:", "; ".join(events))
    finally:
        cluster.shutdown()
