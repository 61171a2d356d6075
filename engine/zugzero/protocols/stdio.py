"""What every line-based engine protocol needs: a line reader, a writer and a command queue.

It imports nothing heavy, so that a protocol can answer its first command at once.
"""

import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple, TextIO

from zugzero_games import InputError

MAX_LINE_LENGTH = 1 << 20  # characters; the longest possible chess game takes a tenth of this


class InputLine(NamedTuple):
    text: str
    is_truncated: bool  # the line had MAX_LINE_LENGTH characters or more, and the rest is dropped


def detach_standard_input() -> TextIO:
    """Return a reader of a duplicate of standard input, and redirect the original to `os.devnull`.

    On Windows, a DLL such as NumPy's queries the standard handles when it is loaded, and the query
    blocks while another thread reads from that pipe (https://github.com/numpy/numpy/issues/24290).
    """
    descriptor = os.dup(sys.stdin.fileno())
    null_descriptor = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null_descriptor, sys.stdin.fileno())
    os.close(null_descriptor)
    return os.fdopen(descriptor, encoding="utf-8-sig", errors="surrogateescape")


def read_lines(stream: TextIO) -> Iterator[InputLine]:
    """Yield each line of `stream` as it arrives, in bounded memory."""
    while text := stream.readline(MAX_LINE_LENGTH):
        chunk, is_truncated = text, False
        while len(chunk) == MAX_LINE_LENGTH and not chunk.endswith("\n"):
            chunk, is_truncated = stream.readline(MAX_LINE_LENGTH), True
        yield InputLine(text, is_truncated)


def detach_standard_output() -> Callable[[str], None]:
    """Return a thread-safe function that sends a line, and exits if the client has disconnected.

    `sys.stdout` is redirected to standard error, so that no library's output reaches the client.
    """
    output, lock = sys.stdout.buffer, threading.Lock()
    sys.stdout = sys.stderr

    def send_line(line: str) -> None:
        with lock:
            try:
                output.write(line.encode(errors="replace") + b"\n")
                output.flush()
            except OSError:
                os._exit(1)

    return send_line


class CommandQueue[Engine]:
    """Runs jobs in order on one worker thread, which first calls `create_engine`.

    An exception in a job is passed to `report_error` as text, and later jobs still run.
    """

    def __init__(
        self, create_engine: Callable[[], Engine], report_error: Callable[[str], None]
    ) -> None:
        self._create_engine, self._report_error = create_engine, report_error
        self._jobs: queue.SimpleQueue[Callable[[Engine], object]] = queue.SimpleQueue()
        self._condition = threading.Condition()
        self._pending_request_count = 0
        self._thread = threading.Thread(target=self._run_jobs, daemon=True)

    def start_worker(self) -> None:
        """Start the worker thread, unless it is running."""
        if not self._thread.ident:
            self._thread.start()

    def _run_jobs(self) -> None:
        engine = self._create_engine()
        while True:
            self.run_and_report_errors(self._jobs.get(), engine)

    def run_and_report_errors[Value](
        self, job: Callable[..., Value], *arguments: object
    ) -> Value | None:
        """Return `job(*arguments)`, called on this thread, or None after reporting an exception."""
        try:
            return job(*arguments)
        except Exception as error:  # the engine must survive any error, and keep answering
            is_expected = isinstance(error, InputError | OSError)
            self._report_error(str(error) if is_expected else repr(error))
            return None

    def enqueue_job(self, job: Callable[[Engine], object]) -> None:
        """Queue a job that sends no response."""
        self._jobs.put(job)

    def enqueue_request(self, job: Callable[[Engine], object]) -> None:
        """Queue a job whose response the client waits for; see `wait_for_requests`."""

        def run_request(engine: Engine) -> None:
            self.run_and_report_errors(job, engine)
            with self._condition:
                self._pending_request_count -= 1
                self._condition.notify_all()

        with self._condition:
            self._pending_request_count += 1
        self._jobs.put(run_request)

    def wait_for_requests(self, timeout_seconds: float) -> None:
        """Block until every queued request has finished, or until the timeout."""
        with self._condition:
            self._condition.wait_for(lambda: not self._pending_request_count, timeout_seconds)
