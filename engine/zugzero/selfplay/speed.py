"""The speed of self-play with no learner beside it."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.config.loader import get_default_config
from zugzero.config.schema import SelfPlaySettings
from zugzero.networks.backends.base import (
    GPU_BATCH_SIZE,
    AsynchronousBackend,
    BackendAttributes,
    PendingArrays,
)
from zugzero.networks.dense.evaluator import DenseEvaluator
from zugzero.networks.evaluators import InferenceNetwork
from zugzero.networks.family import get_family
from zugzero.networks.initialization import create_random_network
from zugzero.networks.network import Net
from zugzero.selfplay import batched
from zugzero.selfplay.worker import SelfPlayWorker, create_worker
from zugzero_games.encoding import ObservationEncoder
from zugzero_games.game import Game
from zugzero_games.jit import Float32Array, Int32Array, Int64Array

_WARMUP_CALL_COUNT = 3  # compilation and graph capture make the first calls slow


def _play_for(worker: SelfPlayWorker, network: InferenceNetwork, seconds: float) -> int:
    """Return the number of simulations, which is at least one."""
    deadline, simulation_count = time.perf_counter() + seconds, 0
    while not simulation_count or time.perf_counter() < deadline:
        simulation_count += worker.play(network, []).simulation_count
    return simulation_count


def measure_selfplay_speed(
    net: Net, seconds: float, thread_count: int = 1, settings: SelfPlaySettings | None = None
) -> float:
    """Return the simulations per second of all threads, by default under the default settings."""
    architecture = net.architecture
    network = get_family(architecture).create_inference_network(net)
    config = get_default_config(net.game.name, architecture.kind, architecture.dynamics)
    workers = [
        create_worker(net, network, settings or config.selfplay, seed, thread_count=thread_count)
        for seed in np.random.SeedSequence(0).spawn(thread_count)
    ]
    for worker in [workers[0]] * _WARMUP_CALL_COUNT + workers[1:]:
        worker.play(network, [])
    with ThreadPoolExecutor(thread_count) as executor:
        start_time = time.perf_counter()
        total = sum(executor.map(lambda worker: _play_for(worker, network, seconds), workers))
        return total / (time.perf_counter() - start_time)


class ConstantBackend(AsynchronousBackend):
    """Does the host's part of a GPU backend's work, and returns equal logits and a value of 0."""

    attributes = BackendAttributes("constant", GPU_BATCH_SIZE)

    def __init__(self, encoder: ObservationEncoder, max_batch_size: int) -> None:
        frames, ages = (
            encoder.create_frame_buffer(max_batch_size),
            np.zeros(max_batch_size, np.int64),
        )
        indices = np.zeros(max_batch_size * encoder.task.max_moves, np.int32)
        self._staging_arrays = *encoder.pack_frames(frames, ages), indices  # as pinned memory
        self._values = np.full((max_batch_size, 3), 1 / 3, np.float32)
        self._logits = np.zeros(len(indices), np.float32)
        self.leaf_count = self.byte_count = 0  # the bytes of inputs and outputs together

    def submit_initial_inference(
        self, observations: Sequence[NDArray[Any]], logit_indices: Int32Array | None
    ) -> PendingArrays:
        assert logit_indices is not None
        inputs, leaf_count = (*observations, logit_indices), len(observations[0])
        for staging_array, array in zip(self._staging_arrays, inputs, strict=True):
            staging_array[: len(array)] = array
            self.byte_count += array.nbytes
        outputs = self._values[:leaf_count].copy(), self._logits[: len(logit_indices)].copy()
        self.leaf_count += leaf_count
        self.byte_count += outputs[0].nbytes + outputs[1].nbytes
        return lambda: outputs

    def submit_recurrent_inference(
        self, latents: Float32Array, actions: Int64Array
    ) -> PendingArrays:
        raise NotImplementedError("the constant backend has no dynamics function")

    def update_weights(self, net: Net) -> ConstantBackend:
        return self


class ConstantBackendSpeed(NamedTuple):
    simulations_per_second: float  # of the thread's CPU time
    bytes_per_leaf: float  # to the device and back


class ConstantBackendBenchmark:
    """One thread's supply of leaves to a GPU: ResNet self-play with an infinitely fast network."""

    def __init__(self, game: Game) -> None:
        """Compile the kernels and warm up, so that a profiler can wrap `measure_speed` alone."""
        config = get_default_config(game.name, "resnet")
        net = create_random_network(game, config.network, 0)
        batch_size = batched.compute_gpu_batch_size(game, config.selfplay, 1)
        self._backend = ConstantBackend(net.encoder, batch_size)
        self._network = DenseEvaluator(net, self._backend)
        self._worker = create_worker(net, self._network, config.selfplay, np.random.SeedSequence(0))
        for _ in range(_WARMUP_CALL_COUNT):
            self._worker.play(self._network, [])

    def measure_speed(self, seconds: float) -> ConstantBackendSpeed:
        """Play on the calling thread for `seconds`."""
        start_time = time.thread_time()
        simulation_count = _play_for(self._worker, self._network, seconds)
        return ConstantBackendSpeed(
            simulation_count / (time.thread_time() - start_time),
            self._backend.byte_count / self._backend.leaf_count,
        )
