"""Self-play on a Ray cluster, with one worker process for each CPU, through Ray's public API."""

import functools
import logging
import math
import os
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from unittest import mock

import numpy as np

from zugzero.config.schema import SelfPlaySettings
from zugzero.networks.network import Net
from zugzero.networks.sparse.inference import ParallelMap
from zugzero.selfplay.pool import NetworkPool, ResultQueue, WorkerPoolFactory
from zugzero.selfplay.ray_local import LOCAL_OPTIONS, check_ray_version, restrict_to_loopback
from zugzero.selfplay.trajectories import SelfPlayResult, concatenate_results
from zugzero.selfplay.worker import SelfPlayWorker, create_worker
from zugzero_games import InputError, is_game_file, load_task
from zugzero_games.errors import require_extra

if TYPE_CHECKING:
    from ray import ObjectRef
    from ray.actor import ActorHandle

LOCAL = "local"
# A call lasts longer on a large cluster, which bounds the driver's work and the network traffic.
_MIN_CALL_SECONDS, _MAX_RESULTS_PER_SECOND, _CALLS_PER_BROADCAST = 1.0, 64, 2
# A worker's first calls are short, so that the simulation count adapts before games pile up.
_FIRST_CALL_SECONDS = 0.05
_CALLS_IN_FLIGHT = 2  # per worker, so that it never waits for the driver
_POLL_SECONDS, _CONNECT_TIMEOUT_SECONDS = 0.2, 5


class GameSource(NamedTuple):
    """What a worker process needs to load the driver's game."""

    name: str
    file_contents: bytes | None  # of a user's game
    zugzero_version: str


class Broadcast(NamedTuple):
    """A net in Ray's object store, which copies it once to each node."""

    steps: int
    net_fields: ObjectRef[dict[str, Any]]  # all but `game`


class RemoteWorker:
    """The Ray actor around one `SelfPlayWorker`."""

    def __init__(
        self, game: GameSource, settings: SelfPlaySettings, seed: np.random.SeedSequence
    ) -> None:
        if (version := metadata.version("zugzero")) != game.zugzero_version:
            raise InputError(f"it has Zugzero {version}, and the trainer {game.zugzero_version}")
        with tempfile.TemporaryDirectory() as directory:
            name = game.name
            if game.file_contents is not None:
                Path(name := f"{directory}/game.py").write_bytes(game.file_contents)
            self._task = load_task(name)
        self._settings, self._seed, self._max_seconds = settings, seed, _FIRST_CALL_SECONDS
        self._player: tuple[SelfPlayWorker, NetworkPool] | None = None

    def _fetch_net(self, broadcast: Broadcast) -> Net:
        import ray

        return Net(self._task, **ray.get(broadcast.net_fields))

    def play(self, broadcast: Broadcast, simulation_count: int, seconds: float) -> SelfPlayResult:
        """Play for at most about `seconds`. The net is fetched only if it has changed."""
        start_cpu_seconds = time.process_time()
        if not self._player:
            net = self._fetch_net(broadcast)
            networks = NetworkPool(net, self._settings, "cpu")
            self._player = create_worker(net, networks.latest, self._settings, self._seed), networks
        worker, networks = self._player
        if broadcast.steps != networks.steps:
            networks.update_network(self._fetch_net(broadcast))
        seconds = min(seconds, self._max_seconds)
        results: list[SelfPlayResult] = []
        end_time, self._max_seconds = time.monotonic() + seconds, 2 * seconds
        while not results or time.monotonic() < end_time:
            results.append(worker.play(networks.latest, networks.past, simulation_count))
        result = concatenate_results(results)
        return result._replace(core_seconds=time.process_time() - start_cpu_seconds)


def _fetch_result(call: ObjectRef[SelfPlayResult]) -> SelfPlayResult | None:
    """Return None if the worker has died. Raise its own errors, which a new one would repeat."""
    import ray

    try:
        result: SelfPlayResult = ray.get(call)
    except ray.exceptions.RayError as error:
        is_lost = isinstance(getattr(error, "cause", error), ray.exceptions.RayError)
        if getattr(error, "actor_init_failed", False) or not is_lost:
            cause = str(error).strip().splitlines()[-1]
            raise InputError(f"a Ray worker failed: {cause}") from None
        return None
    return result


class RayWorkerPool:
    """A `WorkerPool` that keeps a worker on each CPU of the cluster, as nodes join and leave."""

    def __init__(
        self,
        game: str,
        net: Net,
        settings: SelfPlaySettings,
        seeds: np.random.SeedSequence,
        results: ResultQueue,
    ) -> None:
        file_contents = Path(game).expanduser().read_bytes() if is_game_file(game) else None
        self._game = GameSource(game, file_contents, metadata.version("zugzero"))
        self._net, self._settings, self._seeds, self._results = net, settings, seeds, results
        self.worker_count, self.simulation_count = 0, settings.simulations
        self._workers: dict[ActorHandle[RemoteWorker], bool] = {}  # whether each has played
        self._calls: dict[ObjectRef[SelfPlayResult], ActorHandle[RemoteWorker]] = {}  # in flight
        self._broadcast: Broadcast | None = None

    @property
    def _call_seconds(self) -> float:
        return max(_MIN_CALL_SECONDS, len(self._workers) / _MAX_RESULTS_PER_SECOND)

    def publish_network(self, net: Net, parallel_map: ParallelMap) -> None:
        self._net = net

    def broadcast_net(self) -> None:
        """Put the latest net in the object store, unless it is there."""
        import ray

        net = self._net
        if not self._broadcast or self._broadcast.steps != net.provenance.steps:
            names = (field.name for field in fields(net) if field.name != "game")
            net_fields = ray.put({name: getattr(net, name) for name in names})
            self._broadcast = Broadcast(net.provenance.steps, net_fields)

    def _submit_call(self, worker: ActorHandle[RemoteWorker]) -> None:
        call = worker.play.remote(self._broadcast, self.simulation_count, self._call_seconds)
        self._calls[call] = worker

    def _add_workers(self, actor_class: Any) -> None:
        import ray

        for _ in range(int(ray.cluster_resources().get("CPU", 0)) - len(self._workers)):
            worker = actor_class.remote(self._game, self._settings, self._seeds.spawn(1)[0])
            self._workers[worker] = False
            for _ in range(_CALLS_IN_FLIGHT):
                self._submit_call(worker)

    def collect_results(self) -> None:
        """Queue the result of each finished call, and submit another. Remove dead workers."""
        import ray

        calls = list(self._calls)
        for call in ray.wait(calls, num_returns=len(calls), timeout=0)[0] if calls else ():
            worker, result = self._calls.pop(call), _fetch_result(call)
            if result:
                self._results.put(result)
            if result and worker in self._workers:
                self._workers[worker] = True
                self._submit_call(worker)
            elif self._workers.pop(worker, None) is not None:
                ray.kill(worker)
        self.worker_count = sum(self._workers.values())

    def run(self, stop: threading.Event) -> None:
        import ray

        actor_class, broadcast_time = ray.remote(num_cpus=1)(RemoteWorker), -math.inf
        try:
            while not stop.wait(_POLL_SECONDS):
                if time.monotonic() - broadcast_time >= _CALLS_PER_BROADCAST * self._call_seconds:
                    broadcast_time = time.monotonic()
                    self.broadcast_net()
                    self._add_workers(actor_class)
                self.collect_results()
        finally:
            for worker in self._workers:
                ray.kill(worker)
            self._workers, self._calls = {}, {}


def check_address(address: str) -> None:
    """Raise InputError unless `address` can be used. Ray itself would retry for minutes."""
    host, _, port = address.rpartition(":")
    is_keyword, is_port = address in (LOCAL, "auto"), port.isdecimal() and len(port) < 6
    if not is_keyword and not (host and "/" not in host and is_port and int(port) < 65_536):
        raise InputError(f"--ray must be HOST:PORT, auto or local, got {address[:80]!r}")
    require_extra("--ray (Python 3.14 only)", "ray", "ray")
    if address == LOCAL:
        check_ray_version()
    if is_keyword:
        return
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"no Ray cluster answers at {address}: {cause}") from None


@contextmanager
def connect(address: str, game: str) -> Iterator[WorkerPoolFactory]:
    """Connect to the cluster at `address`, or start a local one. Yield a factory of its pools."""
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        if address == LOCAL:
            stack.enter_context(restrict_to_loopback())
            options |= LOCAL_OPTIONS
        import ray

        try:
            ray.init(address, **options)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"cannot use Ray at {address}: {cause}") from None
        stack.callback(ray.shutdown)
        yield functools.partial(RayWorkerPool, game)
