"""An engine that compiles in the background, and meanwhile answers with a fallback search."""

import sys
import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any

from zugzero.protocols.uci.engine import Engine
from zugzero.protocols.uci.fallback import FallbackEngine, load_evaluator
from zugzero.protocols.uci.go_command import GoCommand
from zugzero.protocols.uci.options import Option
from zugzero.protocols.uci.precompile import compile_in_subprocess
from zugzero_games.jit.cache import CacheMissError, get_cache_root, raise_on_cache_miss

_POLL_SECONDS = 0.005
_SWITCH_INTERVAL_SECONDS = 0.0005  # the longest that the compiler keeps another thread from the GIL


class TieredEngine(Engine):
    """Commands that may compile run on the background thread, as do commands that follow them.

    The others run on the calling thread while that one is idle, so no two run concurrently.
    `run_job` calls its first argument with the rest, and reports any exception to the client.
    """

    def __init__(
        self,
        send: Callable[[str], None],
        send_error: Callable[[str], None],
        run_job: Callable[..., object],
    ) -> None:
        super().__init__(send, send_error)
        self._run_job, self._executor = run_job, futures.ThreadPoolExecutor(1)
        self._background_thread = self._executor.submit(threading.current_thread).result()
        self._last_job: futures.Future[object] = self._executor.submit(lambda: None)
        self._compilation_started = threading.Event()  # since the thread was last idle
        self._fallback, self._fallback_tokens = FallbackEngine(send, send_error), ["startpos"]

    def _run_with_compilation(
        self, option_changes: dict[str, Any], job: Callable[..., object], *arguments: object
    ) -> None:
        """Run `job`. After a cache miss, fill the cache and run it again."""
        try:
            with raise_on_cache_miss():
                job(*arguments)
                return
        except CacheMissError:
            self._compilation_started.set()
        compile_in_subprocess(self._options | option_changes, get_cache_root())
        switch_interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
        try:
            job(*arguments)  # compiles on this thread if the cache is not writable
        finally:
            sys.setswitchinterval(switch_interval)

    def _submit_job(self, job: Callable[..., object], *arguments: object) -> None:
        if self._last_job.done():
            self._compilation_started.clear()
        self._last_job = self._executor.submit(self._run_job, job, *arguments)

    def _run_in_order(self, job: Callable[..., object], *arguments: object) -> None:
        if self._last_job.done():
            job(*arguments)
        else:
            self._submit_job(job, *arguments)

    def _wait_until_idle(self, timeout: float | None = _POLL_SECONDS) -> bool:
        return not futures.wait([self._last_job], timeout).not_done

    def _wait_unless_compiling(self) -> bool:
        """Return True once the background thread is idle, or False once it has a cache miss."""
        while not self._wait_until_idle():
            if self._compilation_started.is_set():
                return False
        return True

    def load_player(self) -> None:
        self._submit_job(self._run_with_compilation, {}, super().load_player)

    def set_option(self, option: Option, value: Any) -> None:
        self._fallback.set_option(option, value)
        changes = {option.name: value}
        self._submit_job(self._run_with_compilation, changes, super().set_option, option, value)

    def start_new_game(self) -> None:
        self._run_in_order(super().start_new_game)

    def set_position(self, tokens: list[str]) -> None:
        if threading.current_thread() is self._background_thread:  # called by `Engine.load_player`
            super().set_position(tokens)
        else:
            self._fallback_tokens = tokens
            self._run_in_order(super().set_position, tokens)

    def answer_isready(self) -> str:
        if self._wait_unless_compiling():
            return super().answer_isready()
        load_evaluator()  # before the clock starts
        return "readyok"

    def answer_go(self, command: GoCommand) -> str:
        if not command.is_perft and not self._wait_unless_compiling():
            response = self._fallback.answer_go_or_defer(
                command, self._fallback_tokens, self._wait_until_idle
            )
            if response:
                return response
        self._wait_until_idle(None)
        return super().answer_go(command)

    def answer_bench(self) -> str:
        self._wait_until_idle(None)
        return super().answer_bench()

    def wait_for_compilation(self) -> None:
        """Block until the background thread is idle."""
        self._wait_until_idle(None)
