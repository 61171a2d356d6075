"""The threads that currently work for the learner."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future

_POLL_SECONDS = 0.005  # an idle helper checks the target size this often


class ThreadTeam:
    """One leader thread, and helper threads that join and leave between jobs.

    The leader can finish every job alone, so a helper that is late or absent delays nothing.
    """

    def __init__(self) -> None:
        self.size = 1  # the leader and the helpers that have joined
        self._changed = threading.Condition()
        self._job: Callable[[], object] | None = None
        self._job_count = 0

    def run(self, job: Callable[[], object]) -> None:
        """Call `job` on this thread, and at the same time on each helper that is free.

        The calls must share the work among themselves, and the leader's must return last.
        """
        if self.size > 1:
            with self._changed:
                self._job, self._job_count = job, self._job_count + 1
                self._changed.notify_all()
        try:
            job()
        finally:
            self._job = None

    def map[Item, Value](
        self, function: Callable[[Item], Value], items: Iterable[Item]
    ) -> list[Value]:
        """Return `function` of each item, computed in parallel. It should release the GIL."""
        if self.size == 1:
            return list(map(function, items))
        tasks = [(item, Future[Value]()) for item in items]
        pending = iter(tasks)

        def run_tasks() -> None:
            for item, future in pending:
                try:
                    future.set_result(function(item))
                except Exception as error:
                    future.set_exception(error)

        self.run(run_tasks)
        return [future.result() for _, future in tasks]

    def assist(
        self, get_target_size: Callable[[], int], do_background_work: Callable[[], bool]
    ) -> None:
        """If the team is below its target size, work as a helper until it is above it.

        Between jobs, `do_background_work` is called until it returns False.
        """
        with self._changed:
            if self.size >= get_target_size():
                return
            self.size += 1
        last_job_count = 0
        while True:
            with self._changed:
                if self.size > get_target_size():
                    self.size -= 1
                    return
            seen_job_count = self._job_count
            if do_background_work():
                continue
            with self._changed:
                if self._job_count == seen_job_count == last_job_count:
                    self._changed.wait(_POLL_SECONDS)
                job = self._job if self._job_count != last_job_count else None
                last_job_count = self._job_count
            if job:
                job()
