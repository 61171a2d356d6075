"""Divides one search's node budget into rounds, and runs them on the workers' threads."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from zugzero.search.limits import Signal
from zugzero.search.parameters import SearchParameters
from zugzero.search.tree import EPOCH_STRIDE, IDLE_EPOCH
from zugzero.search.workers import SearchWorker

INITIAL_ROUND_NODES = 64
FIXED_ROUND_NODES = 1024
_BACKOFF_SECONDS = 0.0002


class RoundScheduler:
    """A round is one call of a worker. Thread 0 is the caller's; the others are helper threads."""

    def __init__(
        self,
        workers: Sequence[SearchWorker],
        parameters: SearchParameters,
        signal: Signal,
        max_nodes: float,
        max_seconds: float,
    ) -> None:
        self._workers, self._tree, self._parameters = workers, workers[0].tree, parameters
        self._signal, self._max_nodes, self._max_seconds = signal, max_nodes, max_seconds
        self._lock = threading.Lock()
        self._reserved_count = 0  # finished or in-flight simulations
        self.node_count = 0  # finished simulations
        self.slice_end = math.inf  # a further limit on `node_count`, for MultiPV
        self.is_timed = max_seconds < math.inf or max_nodes == math.inf
        self.has_helpers = False  # whether helper threads are running
        self.helper_errors: list[Exception] = []
        self._tree.thread_epochs[::EPOCH_STRIDE] = IDLE_EPOCH

    def run_round(self, thread_index: int, max_count: int) -> int:
        """Run up to `max_count` simulations within the node limits, and return how many ran."""
        with self._lock:
            max_nodes = math.inf if self._signal.clock_start is None else self._max_nodes
            remaining_count = min(max_nodes, self.slice_end) - self._reserved_count
            budget = int(max(min(max_count, (remaining_count - 1) / len(self._workers) + 1), 0))
            self._reserved_count += budget
        simulation_count = self._workers[thread_index].run_simulations(self._parameters, budget)
        with self._lock:
            self.node_count += simulation_count
            self._reserved_count -= budget - simulation_count
        return simulation_count

    def run_rounds(self, thread_index: int, is_done: Callable[[], bool]) -> None:
        """Run rounds until `is_done`, each sized by the speed of the previous one.

        A round's end truncates multivisits, so a search that is limited only by nodes uses rounds
        of a fixed size, and is reproducible.
        """
        round_nodes = INITIAL_ROUND_NODES if self.is_timed else FIXED_ROUND_NODES
        round_seconds = min(self._workers[thread_index].round_seconds, self._max_seconds / 8)
        try:
            while not is_done():
                start_time = time.perf_counter()
                simulation_count = self.run_round(thread_index, round_nodes)
                if not simulation_count:
                    time.sleep(_BACKOFF_SECONDS)  # a slower thread blocks allocation
                elif self.is_timed:
                    growth = round_seconds / (time.perf_counter() - start_time + 1e-9)
                    round_nodes = 1 + int(simulation_count * min(growth, 8))
        finally:
            self._tree.thread_epochs[thread_index * EPOCH_STRIDE] = IDLE_EPOCH

    def _run_helper(self, thread_index: int, done: threading.Event) -> None:
        try:
            self.run_rounds(thread_index, done.is_set)
        except Exception as error:  # ends the search, and is raised on the calling thread
            self.helper_errors.append(error)

    @contextmanager
    def start_helpers(self) -> Iterator[None]:
        """Run rounds on the helper threads until the block exits; then raise their first error."""
        done, thread_count = threading.Event(), len(self._workers)
        self._tree.thread_epochs[: thread_count * EPOCH_STRIDE : EPOCH_STRIDE] = self._tree.head[0]
        threads = [
            threading.Thread(target=self._run_helper, args=(index, done), daemon=True)
            for index in range(1, thread_count)
        ]
        for thread in threads:
            thread.start()
        self.has_helpers = bool(threads)
        try:
            yield
        finally:
            done.set()
            for thread in threads:
                thread.join()
            self.has_helpers = False
        if self.helper_errors:
            raise self.helper_errors[0]
