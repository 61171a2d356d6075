"""The `go` command: its limits, and the events that end it."""

import contextlib
import threading
import time
from dataclasses import dataclass, field

from zugzero.search.limits import Limits, Signal

_COUNT_KEYWORDS = "nodes", "depth", "mate"
_TIME_KEYWORDS = "wtime", "btime", "winc", "binc", "movestogo", "movetime"
_KEYWORDS = {*_COUNT_KEYWORDS, *_TIME_KEYWORDS, "perft", "searchmoves", "infinite", "ponder"}
_MAX_VALUE = 2**62
_DEFAULT_MOVETIME = 1000


@dataclass(eq=False)
class GoCommand:
    """One search, from the line that requests it until its `bestmove`."""

    values: dict[str, int]  # by keyword
    keywords: set[str]
    search_moves: list[str]
    signal: Signal = field(default_factory=lambda: Signal(pondering=True))
    may_respond: threading.Event = field(default_factory=threading.Event)
    arrival_time: float = field(default_factory=time.perf_counter)

    @classmethod
    def parse(cls, tokens: list[str]) -> GoCommand:
        """Parse the tokens after `go`. Numbers are clamped, and unknown tokens are skipped."""
        command, keyword = cls({}, set(), []), ""
        for token in tokens:
            if token in _KEYWORDS:
                keyword = token
                command.keywords.add(token)
            elif keyword == "searchmoves":
                command.search_moves.append(token)
            else:
                with contextlib.suppress(ValueError):
                    value = int(min(max(float(token), -_MAX_VALUE), _MAX_VALUE))
                    command.values.setdefault(keyword, value)
        if not command.keywords & {"infinite", "ponder"}:
            command.may_respond.set()
        return command

    @property
    def is_perft(self) -> bool:
        return "perft" in self.keywords

    @property
    def is_unbounded(self) -> bool:
        """Whether it may never end without another command."""
        return not self.may_respond.is_set() or self.keywords <= {"searchmoves"}

    def stop(self) -> None:
        """End the search, and allow its `bestmove`."""
        self.signal.stop()
        self.may_respond.set()

    def ponder_hit(self) -> None:
        """Start the clock, and allow `bestmove` unless the search is infinite."""
        self.signal.ponder_hit()
        if "infinite" not in self.keywords:
            self.may_respond.set()

    def get_limits(self, side: int, overhead: int) -> Limits:
        """Return the limits of `side`, 0 for White. A missing clock defaults to the opponent's."""
        if "infinite" in self.keywords or self.keywords <= {"searchmoves"}:
            return Limits()
        values = self.values
        own_prefix, opponent_prefix = ("b", "w") if side else ("w", "b")
        clock = values.get(f"{own_prefix}time", values.get(f"{opponent_prefix}time"))
        counts = {name: max(values[name], 1) for name in _COUNT_KEYWORDS if name in values}
        movetime = values.get("movetime")
        if clock is None and movetime is None and not counts:
            movetime = _DEFAULT_MOVETIME
        return Limits(
            **counts,
            movetime=movetime,
            clock=clock,
            increment=values.get(f"{own_prefix}inc", 0),
            moves_to_go=values.get("movestogo"),
            overhead=overhead,
        )
