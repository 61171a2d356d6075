"""Parses and dispatches UCI commands.

The reading thread answers those that cannot wait. The rest run in order on a worker thread.
"""

import re
from collections.abc import Callable
from importlib import metadata
from typing import TYPE_CHECKING

from zugzero.protocols.stdio import MAX_LINE_LENGTH, CommandQueue
from zugzero.protocols.uci.go_command import GoCommand
from zugzero.protocols.uci.options import OPTIONS, find_option
from zugzero_games import InputError

if TYPE_CHECKING:
    from zugzero.protocols.uci.engine import Engine
    from zugzero.protocols.uci.tiered import TieredEngine

_SETOPTION = re.compile(r"setoption\s+name\s+(.+?)(?:\s+value(?:\s+(.*))?)?$", re.IGNORECASE)
_IGNORED_COMMANDS = ("debug", "register")
_MAX_SETOPTION_LENGTH = 8192
_MAX_SKIPPED_TOKENS = 100
_QUIT_TIMEOUT_SECONDS = 30  # the longest wait for pending responses


class UciSession:
    """With `use_fallback`, `isready` and timed searches do not wait for a compilation."""

    def __init__(self, send: Callable[[str], None], *, use_fallback: bool = False) -> None:
        self._send, self._use_fallback = send, use_fallback
        self._tiered_engine: TieredEngine | None = None
        self._queue = CommandQueue(self._create_engine, self._send_error)
        self._pending_searches: list[GoCommand] = []  # iterate over a copy: the worker removes them

    def _send_error(self, message: str) -> None:
        self._send(f"info string {' '.join(message.split())}")

    def _create_engine(self) -> Engine:
        from zugzero.protocols.uci.engine import Engine
        from zugzero.protocols.uci.tiered import TieredEngine

        run_job = self._queue.run_and_report_errors
        if self._use_fallback:
            self._tiered_engine = TieredEngine(self._send, self._send_error, run_job)
        engine = self._tiered_engine or Engine(self._send, self._send_error)
        run_job(engine.load_player)
        return engine

    def handle_line(self, line: str) -> bool:
        """Handle one command, skipping unknown tokens before it. Return False on `quit`."""
        tokens = line.split()
        for index, token in enumerate(tokens[:_MAX_SKIPPED_TOKENS]):
            if token == "quit":
                return False
            if token in _IGNORED_COMMANDS or self._dispatch(token, tokens[index + 1 :], line):
                break
        self._queue.start_worker()
        return True

    def drop_line(self, prefix: str) -> None:
        """Report an overlong line. If it sets a position, the previous one becomes invalid."""
        self._send_error(f"a line of over {MAX_LINE_LENGTH:,} characters was dropped")
        if prefix.split(maxsplit=1)[:1] == ["position"]:
            self.handle_line("position")

    def _dispatch(self, command: str, tokens: list[str], line: str) -> bool:
        """Return whether `command` is a UCI command."""
        match command:
            case "uci":
                self._send(f"id name Zugzero {metadata.version('zugzero')}")
                self._send("id author the Zugzero developers")
                for option in OPTIONS:
                    self._send(option.format_declaration())
                self._send("uciok")
            case "isready" if self._pending_searches:
                self._send("readyok")
            case "isready":
                self._queue.enqueue_request(lambda engine: self._send(engine.answer_isready()))
            case "setoption":
                self._queue.run_and_report_errors(self._set_option, line)
            case "ucinewgame":
                self._queue.enqueue_job(lambda engine: engine.start_new_game())
            case "position":
                self._queue.enqueue_job(lambda engine: engine.set_position(tokens))
            case "go":
                self._enqueue_search(GoCommand.parse(tokens))
            case "perft":
                self._enqueue_search(GoCommand.parse([command, *tokens]))
            case "bench":
                self._queue.enqueue_request(lambda engine: self._send(engine.answer_bench()))
            case "stop":
                for search in self._pending_searches.copy():
                    search.stop()
            case "ponderhit":
                for search in self._pending_searches.copy():
                    search.ponder_hit()
            case _:
                return False
        return True

    def _enqueue_search(self, command: GoCommand) -> None:
        """Queue `command`. Even if it fails, it gets one `bestmove`, unless it is a perft."""

        def run_search(engine: Engine) -> None:
            response = self._queue.run_and_report_errors(engine.answer_go, command)
            if not command.is_perft:
                command.may_respond.wait()
                response = response or "bestmove (none)"
            self._pending_searches.remove(command)
            if response:
                self._send(response)

        for search in self._pending_searches.copy():
            if search.is_unbounded:
                search.stop()
        self._pending_searches.append(command)
        self._queue.enqueue_request(run_search)

    def _set_option(self, line: str) -> None:
        match = _SETOPTION.search(line.strip()[:_MAX_SETOPTION_LENGTH])
        if not match:
            raise InputError("expected: setoption name NAME value VALUE")
        option = find_option(match[1])
        value = option.parse_value(match[2] or "")
        self._queue.enqueue_job(lambda engine: engine.set_option(option, value))

    def close(self, *, wait_for_compilation: bool = False) -> None:
        """Stop every search, and wait for its `bestmove`. A perft runs to its end."""
        for search in self._pending_searches.copy():
            if not search.is_perft:
                search.stop()
        self._queue.wait_for_requests(_QUIT_TIMEOUT_SECONDS)
        if self._tiered_engine and wait_for_compilation:
            self._tiered_engine.wait_for_compilation()
            self._queue.wait_for_requests(_QUIT_TIMEOUT_SECONDS)  # delayed by the compilation
