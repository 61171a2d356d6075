"""Deferring Ctrl-C to a point at which a run can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_interrupt() -> Iterator[list[int]]:
    """Yield the list of received interrupt signals, and raise KeyboardInterrupt after the block.

    An immediate exception could leave a step half applied, or a library could replace it with
    another error. A second signal raises at once. A caller's own handlers are left in place.
    """
    received_signals: list[int] = []
    is_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main_thread and signal.getsignal(number) is signal.default_int_handler
    ]

    def record_signal(number: int, _frame: object) -> None:
        if received_signals:
            raise KeyboardInterrupt
        received_signals.append(number)

    try:
        for number in signal_numbers:
            signal.signal(number, record_signal)
        yield received_signals
    finally:
        for number in signal_numbers:
            signal.signal(number, signal.default_int_handler)
    if received_signals:
        raise KeyboardInterrupt
