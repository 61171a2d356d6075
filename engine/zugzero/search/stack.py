"""The path, scratch buffers and counters of one thread, or of one slot of a minibatch."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero_games.game import State
from zugzero_games.jit import Float32Array, Int64Array, MoveArray
from zugzero_games.jit.simd import LANES
from zugzero_games.position import MAX_HISTORY

MAX_DEPTH = 192
DRAW_SCALE = 1 << 16  # a draw probability of 1 in `SearchCounters.draw_sum`
_PADDING = 32  # elements; keeps different threads' small arrays on different cache lines


class SearchCounters:
    """The int64 fields of `SearchStack.counters`, a NumPy record that compiled code can write."""

    root_ply: int  # the root's index in `SearchStack.keys`
    thread_index: int
    thread_count: int
    leaf_depth: int  # of the leaf that awaits a batched evaluation
    candidate_count: int  # root moves in the next phase of sequential halving
    max_depth: int
    draw_sum: int  # the sum of the leaves' draw probabilities, times DRAW_SCALE
    chunk_start: int  # the next free address among the edges that this thread has reserved
    chunk_end: int


_COUNTER_FIELDS = [(name, np.int64) for name in SearchCounters.__annotations__]
_COUNTERS_DTYPE = np.dtype((np.record, [*_COUNTER_FIELDS, ("padding", np.int64, _PADDING)]))


class SearchStack(NamedTuple):
    """The state of one descent. Depth 0 is the root."""

    path: Int64Array  # [depth] edges
    pending_visits: Int64Array  # [depth] simulations assigned to the edge and not yet run
    completed_visits: Int64Array  # [depth] simulations run and not yet backed up through it
    value_sums: NDArray[np.float64]  # [depth] the sum of their values, for the edge's mover
    states: Int64Array  # [depth, field]
    keys: Int64Array  # [ply] repetition keys: the game's up to `root_ply`, then the path's
    position_keys: Int64Array  # [depth], written only under the setting `value_cache`
    moves: MoveArray  # [max_moves] scratch
    logits: Float32Array  # [max_moves] scratch
    noise: Float32Array  # [max_moves] Gumbel or Dirichlet samples at the root
    halving_visits: Int64Array  # [max_moves] by root move: pending, or run under `full_gumbel`
    counters: SearchCounters


SearchStacks = Any  # a `SearchStack` whose fields have a leading slot axis, `counters` included


def create_stack(
    state_prototype: State,
    max_moves: int,
    *,
    max_plies: int = 0,
    thread_index: int = 0,
    thread_count: int = 1,
) -> SearchStack:
    """Return an empty stack. `max_plies` extends `keys`, for rollouts and self-play games."""
    depth_count = MAX_DEPTH + _PADDING
    counters = np.zeros(1, _COUNTERS_DTYPE)[0]
    counters.thread_index, counters.thread_count = thread_index, thread_count
    return SearchStack(
        path=np.zeros(depth_count, np.int64),
        pending_visits=np.zeros(depth_count, np.int64),
        completed_visits=np.zeros(depth_count, np.int64),
        value_sums=np.zeros(depth_count),
        states=np.zeros((depth_count, len(state_prototype)), np.int64),
        keys=np.zeros(MAX_HISTORY + depth_count + max_plies, np.int64),
        position_keys=np.zeros(depth_count, np.int64),
        moves=np.zeros(max_moves + _PADDING, np.uint16),
        logits=np.zeros(max_moves + LANES + _PADDING, np.float32),
        noise=np.zeros(max_moves + _PADDING, np.float32),
        halving_visits=np.zeros(max_moves + _PADDING, np.int64),
        counters=counters,
    )


def reset_counters(counters: Any) -> None:
    """Zero the statistics and release the reserved edges, in a record or an array of them."""
    for name in "max_depth", "draw_sum", "chunk_start", "chunk_end":
        counters[name] = 0
