"""Time allocation and early stopping, as pure functions of the limits and the root's statistics."""

import math
from typing import NamedTuple

import numpy as np

from zugzero.search.limits import Limits
from zugzero_games.jit import Float32Array

MIN_TIMED_NODES = 64  # enough for a score and a move to ponder on
_DEFAULT_MOVES_TO_GO = 24
_MAX_TIME_FACTOR = 3.0
_MAX_MILLISECONDS = 1e300  # keeps `inf - inf` and `0 * inf` out of the allocation


class TimeLimits(NamedTuple):
    """Seconds for one move. Either may be infinite."""

    soft: float  # the time for an average move on a clock
    hard: float  # never exceeded


def compute_time_limits(limits: Limits) -> TimeLimits:
    """Allocate time from `limits.clock`, and cap it by `limits.movetime`."""
    movetime = math.inf if limits.movetime is None else max(limits.movetime, 0) / 1000
    if limits.clock is None:
        return TimeLimits(math.inf, movetime)
    move_count = min(max(limits.moves_to_go or _DEFAULT_MOVES_TO_GO, 1), 2 * _DEFAULT_MOVES_TO_GO)
    increment = min(max(limits.increment, 0), _MAX_MILLISECONDS)
    overhead = min(max(limits.overhead, -_MAX_MILLISECONDS), _MAX_MILLISECONDS)
    available = max(limits.clock - overhead, 0)
    projected = available + (move_count - 1) * (increment - overhead)
    soft = max(projected, available / 4) / move_count / 1000
    max_clock_fraction = 0.8 if move_count == 1 else 0.5
    hard = min(movetime, _MAX_TIME_FACTOR * soft, max_clock_fraction * available / 1000)
    return TimeLimits(soft, hard)


def compute_time_factor(best_visit_fraction: float, has_best_value: bool) -> float:
    """Return the multiple of the soft limit to use, given the most visited move's statistics."""
    return (1.9 - 1.3 * best_visit_fraction) * (1.0 if has_best_value else 1.5)


def is_hard_limit_reached(
    time_limits: TimeLimits, max_nodes: float, elapsed: float | None, node_count: int
) -> bool:
    """Return whether the time or the nodes are used up. `elapsed` is None while pondering."""
    return elapsed is not None and (node_count >= max_nodes or elapsed >= time_limits.hard)


def is_soft_limit_reached(
    time_limits: TimeLimits,
    elapsed: float,
    node_count: int,
    nodes_per_second: float,
    visits: Float32Array,
    values: Float32Array,
) -> bool:
    """Return whether the most visited move cannot be overtaken within the scaled soft limit.

    `visits` and `values` are those of the root moves that are not proven losses.
    """
    if node_count <= MIN_TIMED_NODES:
        return False
    if len(visits) < 2:
        return True
    second, best = np.argsort(visits)[-2:]
    has_best_value = not visits[second] or values[best] >= values[second]
    factor = compute_time_factor(float(visits[best] / max(visits.sum(), 1)), has_best_value)
    remaining_seconds = max(min(time_limits.soft * factor, time_limits.hard) - elapsed, 0)
    return float(visits[best] - visits[second]) >= remaining_seconds * nodes_per_second
