"""A sampling profiler for the time that more cores would not shorten."""

import sys
import threading
import time
from collections.abc import Collection
from types import CodeType, FrameType, TracebackType

_INTERVAL_SECONDS = 0.001


def _count_context_switches() -> int:
    if sys.platform != "linux":
        raise NotImplementedError
    import resource

    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


class GilSampler:
    """Samples the calling thread between `__enter__` and `__exit__`. It needs Linux.

    A sleep that ends while the GIL is free costs one voluntary context switch. If another thread
    holds the GIL, waiting for it costs a second one.
    """

    def __init__(self, parallel_code: Collection[CodeType] = ()) -> None:
        """Time without the GIL counts as parallel inside the functions of `parallel_code`."""
        self._parallel_code = parallel_code
        self._total_seconds = self._gil_seconds = self._serial_seconds = 0.0
        self._stop, self._thread_id = threading.Event(), threading.get_ident()
        self._thread = threading.Thread(target=self._take_samples, daemon=True)

    @property
    def gil_fraction(self) -> float | None:
        """The fraction of the time in which any thread held the GIL; None with no samples."""
        return self._gil_seconds / self._total_seconds if self._total_seconds else None

    @property
    def serial_fraction(self) -> float | None:
        """`gil_fraction`, plus the time that the thread spent outside parallel code."""
        return self._serial_seconds / self._total_seconds if self._total_seconds else None

    def _is_in_parallel_code(self, frame: FrameType | None) -> bool:
        while frame and frame.f_code not in self._parallel_code:
            frame = frame.f_back
        return frame is not None

    def _take_samples(self) -> None:
        while sys.platform == "linux" and not self._stop.is_set():
            start_time, switch_count = time.perf_counter(), _count_context_switches()
            time.sleep(_INTERVAL_SECONDS)
            was_held = _count_context_switches() - switch_count > 1
            seconds = time.perf_counter() - start_time
            frame = sys._current_frames()[self._thread_id]
            self._total_seconds += seconds
            self._gil_seconds += seconds * was_held
            self._serial_seconds += seconds * (was_held or not self._is_in_parallel_code(frame))

    def __enter__(self) -> GilSampler:
        self._thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self._stop.set()
        self._thread.join()
