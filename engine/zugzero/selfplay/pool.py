"""Pools of self-play workers, and the networks that they play with."""

import functools
import queue
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Protocol

import numpy as np

from zugzero.config.schema import SelfPlaySettings
from zugzero.networks.evaluators import InferenceNetwork
from zugzero.networks.family import get_family
from zugzero.networks.network import Net
from zugzero.networks.sparse.inference import ParallelMap
from zugzero.selfplay.reanalysis import ReanalysisSource
from zugzero.selfplay.trajectories import SelfPlayResult
from zugzero.selfplay.worker import create_worker

type ResultQueue = queue.SimpleQueue[SelfPlayResult]

_MAX_PAST_NETWORKS = 8
_PAST_NETWORK_INTERVAL = 256  # learner steps


class NetworkPool:
    """The latest network and, if the settings use them, earlier ones as opponents."""

    def __init__(self, net: Net, settings: SelfPlaySettings, device: str | None = None) -> None:
        """`device` is a torch device name. None selects the fastest for `net`."""
        self._create_network = functools.partial(
            get_family(net.architecture).create_inference_network, device=device
        )
        self.latest, self.steps = self._create_network(net), net.provenance.steps
        self.past = deque[InferenceNetwork](maxlen=_MAX_PAST_NETWORKS)
        self._keeps_past = settings.past_opponent_fraction > 0

    def update_network(self, net: Net, parallel_map: ParallelMap = map) -> None:
        """Make `net` the latest network, and periodically also a past one."""
        steps = net.provenance.steps
        if self._keeps_past and (
            steps // _PAST_NETWORK_INTERVAL > self.steps // _PAST_NETWORK_INTERVAL
        ):
            self.add_opponent(net)
        self.latest, self.steps = self._create_network(net, self.latest, parallel_map), steps

    def add_opponent(self, net: Net) -> None:
        self.past.append(self._create_network(net))


class WorkerPool(Protocol):
    """Workers that put their games on a `ResultQueue`."""

    worker_count: int  # that have played, and are not known to be dead
    simulation_count: int  # per move; another thread may set it at any time

    def publish_network(self, net: Net, parallel_map: ParallelMap) -> None:
        """Have the workers play with `net` from now on. May be called during `run`."""

    def run(self, stop: threading.Event) -> None:
        """Keep the workers playing until `stop` is set. Raise a worker's error."""


type WorkerPoolFactory = Callable[
    [Net, SelfPlaySettings, np.random.SeedSequence, ResultQueue], WorkerPool
]


class LocalWorkerPool:
    """One worker for each thread. The first is the caller's, which runs it through `play_turn`."""

    def __init__(
        self,
        net: Net,
        settings: SelfPlaySettings,
        seeds: np.random.SeedSequence,
        results: ResultQueue,
        *,
        thread_count: int,
        device: str | None,
        replay: ReanalysisSource,
        between_turns: Callable[[threading.Event], None],
    ) -> None:
        """Each of the pool's own threads calls `between_turns(stop)`, which may block."""
        self.networks, self._results = NetworkPool(net, settings, device), results
        self.worker_count, self.simulation_count = thread_count, settings.simulations
        self._between_turns = between_turns
        self._workers = [
            create_worker(
                net, self.networks.latest, settings, seed, replay, thread_count=thread_count
            )
            for seed in seeds.spawn(thread_count)
        ]

    def publish_network(self, net: Net, parallel_map: ParallelMap) -> None:
        self.networks.update_network(net, parallel_map)

    def play_turn(self, index: int = 0) -> None:
        """Let worker `index` play for a fraction of a second, and queue its result."""
        networks, worker = self.networks, self._workers[index]
        self._results.put(worker.play(networks.latest, list(networks.past), self.simulation_count))

    def run(self, stop: threading.Event) -> None:
        def keep_playing(index: int) -> None:
            self._between_turns(stop)
            while not stop.is_set():
                self.play_turn(index)
                self._between_turns(stop)

        with ThreadPoolExecutor(self.worker_count) as executor:
            jobs = [executor.submit(keep_playing, index) for index in range(1, self.worker_count)]
            try:
                for job in as_completed(jobs):
                    job.result()
            except BaseException:
                stop.set()
                raise
