"""A limit on the CPU time of a background thread."""

import threading
import time
from collections.abc import Callable

_POLL_SECONDS = 0.1


class Throttle:
    """Limits the work of the thread that creates it, as measured by `clock`.

    The work is at most `cpu_fraction` of the process's CPU time, which grows with the cores that
    the process really gets, and at most `max_duty_cycle` of the elapsed time.
    """

    def __init__(
        self,
        stop: threading.Event,
        cpu_fraction: float,
        max_duty_cycle: float = 1.0,
        clock: Callable[[], float] = time.thread_time,
    ) -> None:
        self._stop, self._cpu_fraction, self._max_duty_cycle = stop, cpu_fraction, max_duty_cycle
        self._start_cpu_seconds, self._start_time = time.process_time(), time.monotonic()
        self._clock, self._last_reading = clock, clock()
        self.busy_seconds = 0.0

    def _compute_budget(self) -> float:
        return min(
            self._cpu_fraction * (time.process_time() - self._start_cpu_seconds),
            self._max_duty_cycle * (time.monotonic() - self._start_time),
        )

    def pause(self, min_seconds: float = 0.0) -> bool:
        """Sleep until the work so far is within the limits. Return whether `stop` is set."""
        self.busy_seconds += self._clock() - self._last_reading
        is_stopped = self._stop.wait(max(min_seconds, 0))
        while not is_stopped and self.busy_seconds > self._compute_budget():
            is_stopped = self._stop.wait(_POLL_SECONDS)
        self._last_reading = self._clock()
        return is_stopped
