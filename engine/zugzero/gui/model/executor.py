"""A background thread for work that must not delay a frame."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class BackgroundExecutor:
    """Runs one job at a time, on a daemon thread so that exit never waits for a compilation."""

    def __init__(self) -> None:
        self._jobs = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]()
        threading.Thread(target=self._run_jobs, daemon=True).start()

    def _run_jobs(self) -> None:
        while job := self._jobs.get():
            function, future = job
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
            del job, function, future  # releases the job's search tree while the queue is empty

    def submit[Value](self, function: Callable[[], Value]) -> Future[Value]:
        future = Future[Value]()
        self._jobs.put((function, future))
        return future

    def shutdown(self) -> None:
        """End the thread after the jobs submitted so far, without waiting for them."""
        self._jobs.put(None)
