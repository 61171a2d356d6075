import io

import pytest

from helpers.uci_client import TIMEOUT_SECONDS
from zugzero import InputError
from zugzero.protocols import stdio


@pytest.mark.parametrize("length", [7, 8, 15, 16, 23, 30])
def test_an_overlong_line_does_not_consume_the_next(length, monkeypatch):
    monkeypatch.setattr(stdio, "MAX_LINE_LENGTH", 8)
    line = "x" * length + "\n"
    lines = list(stdio.read_lines(io.StringIO(f"{line}next\n")))
    assert lines == [(line[:8], length >= 8), ("next\n", False)]


def test_jobs_run_in_order_and_errors_are_reported():
    def fail(_):
        raise InputError("invalid")

    events = []
    command_queue = stdio.CommandQueue(lambda: "engine", events.append)
    command_queue.enqueue_job(fail)
    command_queue.enqueue_request(lambda _: 1 / 0)
    command_queue.enqueue_request(events.append)
    command_queue.start_worker()
    command_queue.wait_for_requests(TIMEOUT_SECONDS)
    assert events == ["invalid", "ZeroDivisionError('division by zero')", "engine"]
