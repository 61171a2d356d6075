"""Batches that helper threads build ahead of the learner."""

import functools
import threading
from collections import deque
from typing import Protocol

import numpy as np

from zugzero.config.schema import Config
from zugzero.networks.network import Net
from zugzero.training.batches import AlphaZeroBatch, AlphaZeroBatchBuilder
from zugzero.training.muzero_batches import MuZeroBatch, MuZeroBatchBuilder
from zugzero.training.replay import ReplayBuffer

type Batch = AlphaZeroBatch | MuZeroBatch


class BatchBuilder(Protocol):
    def sample_batch(self, rng: np.random.Generator) -> Batch:
        """Return a random batch, which is valid until the next call."""


def create_batch_builder(replay: ReplayBuffer, net: Net, config: Config) -> BatchBuilder:
    if config.network.dynamics:
        return MuZeroBatchBuilder(replay, config)
    return AlphaZeroBatchBuilder(replay, net, config.training.batch_size)


class BatchPrefetcher:
    """The learner's thread calls `take_batch`, and any other may call `prefetch_batch`."""

    def __init__(
        self, replay: ReplayBuffer, net: Net, config: Config, seeds: np.random.SeedSequence
    ) -> None:
        self._create_builder = functools.partial(create_batch_builder, replay, net, config)
        self._seeds, self._lock = seeds, threading.Lock()
        self._idle: list[tuple[BatchBuilder, np.random.Generator]] = []
        self._ready: deque[tuple[Batch, tuple[BatchBuilder, np.random.Generator]]] = deque()
        self._in_use: list[tuple[BatchBuilder, np.random.Generator]] = []  # by the learner
        self._pending_count = 0  # batches that are ready or being built

    def prefetch_batch(self, depth: float) -> bool:
        """Build a batch, unless `depth` are ready or being built. Return whether it built one."""
        with self._lock:
            if self._pending_count >= depth:
                return False
            self._pending_count += 1
            if not self._idle:
                rng = np.random.default_rng(self._seeds.spawn(1)[0])
                self._idle.append((self._create_builder(), rng))
            builder, rng = self._idle.pop()
        self._ready.append((builder.sample_batch(rng), (builder, rng)))
        return True

    def take_batch(self) -> Batch:
        """Return the oldest batch, building one if none is ready. It is valid until the next."""
        with self._lock:
            self._idle += self._in_use
            self._in_use = []
        if not self._ready:
            self.prefetch_batch(np.inf)
        with self._lock:
            batch, buffers = self._ready.popleft()
            self._in_use, self._pending_count = [buffers], self._pending_count - 1
        return batch
