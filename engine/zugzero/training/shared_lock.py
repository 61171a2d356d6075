"""A readers-writer lock."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class SharedLock:
    """A waiting writer blocks new readers, so it cannot starve. It is not reentrant."""

    def __init__(self) -> None:
        self._entry_lock, self._changed = threading.Lock(), threading.Condition()
        self._reader_count = 0

    @contextmanager
    def acquire_shared(self) -> Iterator[None]:
        with self._entry_lock, self._changed:
            self._reader_count += 1
        try:
            yield
        finally:
            with self._changed:
                self._reader_count -= 1
                self._changed.notify()

    @contextmanager
    def acquire_exclusive(self) -> Iterator[None]:
        with self._entry_lock:
            with self._changed:
                self._changed.wait_for(lambda: not self._reader_count)
            yield
