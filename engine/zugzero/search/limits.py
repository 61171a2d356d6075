"""The caller's limits on a search, and the signal that stops it from another thread."""

import math
import threading
import time
from dataclasses import dataclass
from decimal import Decimal

from zugzero_games import InputError

NODES_PER_DEPTH = 1.9  # MCTS has no uniform depth; the nominal one is a logarithm to this base
_MAX_DEPTH_LIMIT = 100  # a higher `depth` is no limit
_MAX_INTEGER = 10**300  # larger integers overflow in float arithmetic


def _is_huge_integer(value: float) -> bool:
    return isinstance(value, int) and abs(value) > _MAX_INTEGER


def format_number(value: float) -> str:
    """Format `value` for an error message; an integer may exceed the range of a float."""
    return f"{Decimal(value):.3g}" if _is_huge_integer(value) else f"{value:g}"


def compute_nominal_depth(nodes: int) -> int:
    """Return the depth that is reported for a search of `nodes` simulations."""
    return 1 + int(math.log(max(nodes, 1), NODES_PER_DEPTH) + 1e-9)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The first limit that is reached ends the search; with none, only a `Signal` or a proof does.

    Times are in milliseconds. `math.inf` is no limit. A clock at or below zero means "move now".
    """

    nodes: int | None = None
    movetime: float | None = None
    depth: int | None = None  # see `compute_nominal_depth`
    mate: int | None = None  # stop when a win within this many moves is found or ruled out
    clock: float | None = None  # the mover's remaining time
    increment: float = 0.0
    moves_to_go: int | None = None  # until the next time control
    overhead: float = 10.0  # lost on each move outside the search

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None:
                continue
            if _is_huge_integer(value) or math.isnan(value):
                raise InputError(
                    f"{name} must be a number of magnitude at most 1e300, or infinity,"
                    f" not {format_number(value)}"
                )
            if name in ("nodes", "depth", "mate") and value < 1:
                raise InputError(f"{name} must be at least 1, not {format_number(value)}")

    def get_max_nodes(self) -> float:
        """Return the node limit that `nodes` and `depth` imply, which may be infinite."""
        max_nodes = self.nodes or math.inf
        if self.depth and self.depth <= _MAX_DEPTH_LIMIT:
            return min(max_nodes, math.ceil(NODES_PER_DEPTH ** (self.depth - 1)))
        return max_nodes


DEFAULT_LIMITS = Limits(movetime=1000)


class Signal:
    """Lets another thread stop one search, or start its clock."""

    def __init__(self, *, pondering: bool = False) -> None:
        self.stopped = threading.Event()
        # When the mover's clock started. While pondering it has not, and no limit applies.
        self.clock_start: float | None = None if pondering else time.perf_counter()

    def stop(self) -> None:
        """End the search as soon as it has a move."""
        self.stopped.set()

    def ponder_hit(self) -> None:
        """Start the clock, unless it is running."""
        if self.clock_start is None:
            self.clock_start = time.perf_counter()

    def get_elapsed_seconds(self) -> float | None:
        """Return the time on the mover's clock, or None while pondering."""
        return None if self.clock_start is None else time.perf_counter() - self.clock_start
