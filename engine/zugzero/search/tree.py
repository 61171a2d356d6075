"""The search tree: edges in fixed-size arrays that are used as a ring buffer.

An edge is a move, and its value is for the player who makes it. The child edges of a node form a
contiguous block. Blocks are allocated at increasing addresses, modulo the capacity. A block that
the search visits in the older half of the ring is copied to the head; any other is eventually
overwritten, and its node is expanded again on the next visit. So a full tree needs no garbage
collection pause, and moving the root takes constant time.

Threads share the tree without locks. Visit counts are updated atomically. A race can lose updates
of a mean, or those made to a block while another thread copies or replaces it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.search.stack import SearchCounters
from zugzero_games.bits import mix_bits, shift_down
from zugzero_games.encoding import Task
from zugzero_games.game import Game
from zugzero_games.jit import Float32Array, Int64Array, MoveArray, inline
from zugzero_games.jit.atomics import fetch_add, fetch_add_float, load_acquire, store_release
from zugzero_games.jit.pointers import offset_pointer
from zugzero_games.jit.simd import LANES, create_lane_mask, store_floats

EDGE_BYTES = 24
COUNT_BITS = 16  # a children pointer is `address << COUNT_BITS | child count`
ALLOCATION_FAILED = -1
MAX_THREADS = 256
IDLE_EPOCH = 2**62  # the epoch of a thread that is not searching
EPOCH_STRIDE = 16  # elements; gives each thread its own cache lines
ROOT_SIGN = -1  # the root edge counts as a move by the opponent of the side to move
_PAGE_BYTES = 4096
_MAX_CHUNK_SIZE = 4096
_SEGMENT_COUNT = 16  # a thread may allocate one segment of the ring ahead of the slowest thread

# [edge] whether its mover also moves next. None, in an alternating game, compiles to constants.
type ExtraTurns = NDArray[np.bool_] | None


class Tree(NamedTuple):
    move: MoveArray  # [edge]
    prior: Float32Array  # [edge]
    visits: Float32Array  # [edge], including in-flight visits
    value: Float32Array  # [edge] the mean return, in [-1, 1] in a game; undefined with no visits
    proof: NDArray[np.int16]  # [edge], see proofs.py
    children_pointer: Int64Array  # [edge] the block of child edges, or 0
    extra_turns: ExtraTurns
    head: Int64Array  # [2] the next free address, and the generation: the number of clears
    transposition_table: Int64Array  # [slot * 2], see transpositions.py
    value_cache: Int64Array  # [slot], see value_cache.py
    thread_epochs: Int64Array  # [thread * EPOCH_STRIDE] the head when its last descent began
    capacity: int  # edges
    root: int  # the edge that leads to the root position; it lies outside the ring


class AllocationBounds(NamedTuple):
    """The part of the ring that one thread may use during one descent from the root."""

    oldest_pointer: int  # children pointers below this may have been overwritten
    stale_pointer: int  # blocks below this pointer are copied to the head before use
    max_address: int  # no block may extend past this address
    chunk_size: int  # edges to reserve at a time


@inline
def count_table_slots(capacity: int) -> int:
    """Return the size of both hash tables. They take at most 6 MB, to stay in the CPU cache."""
    return min(capacity // 8, 1 << 18)


@inline
def get_table_index(tree: Tree, key: int) -> int:
    """Return the hash table slot of `key`, which depends only on its top 30 bits."""
    return shift_down(key, 34) * count_table_slots(tree.capacity) >> 30


@inline
def mix_generation(tree: Tree, key: int) -> int:
    """Return a key that changes with each `clear_tree`, so the hash tables need no clearing."""
    return key ^ mix_bits(tree.head[1])


def create_tree(edge_count: int, task: Task, max_threads: int = MAX_THREADS) -> Tree:
    """Return an empty tree of at least `edge_count` edges. Pages are committed on first use."""
    min_segment_size = task.max_moves * (4 if max_threads > 1 else 1)
    capacity = max(edge_count, _SEGMENT_COUNT * min_segment_size)
    root = capacity + task.max_moves + LANES  # a block or a vector load may pass the ring's end
    has_extra_turns = isinstance(task, Game) and not task.is_alternating
    return Tree(
        move=np.zeros(root + 1, np.uint16),
        prior=np.zeros(root + 1, np.float32),
        visits=np.zeros(root + 1, np.float32),
        value=np.zeros(root + 1, np.float32),
        proof=np.zeros(root + 1, np.int16),
        children_pointer=np.zeros(root + 1, np.int64),
        extra_turns=np.zeros(root + 1, np.bool_) if has_extra_turns else None,
        head=np.array([capacity, 0], np.int64),
        transposition_table=np.zeros(2 * count_table_slots(capacity), np.int64),
        value_cache=np.zeros(count_table_slots(capacity), np.int64),
        thread_epochs=np.full(max_threads * EPOCH_STRIDE, IDLE_EPOCH, np.int64),
        capacity=capacity,
        root=root,
    )


def create_selfplay_tree(simulations: int, task: Task) -> Tree:
    """Return a tree for `simulations` a move, small enough to share the CPU cache with the net."""
    return create_tree(2 * (simulations + 8) * min(task.max_moves, 64), task, max_threads=1)


def prefault_pages(tree: Tree, max_bytes: int) -> None:
    """Commit the first `max_bytes` now; page faults can stall a search for tens of milliseconds."""
    edge_count = max_bytes // EDGE_BYTES
    for array in (field for field in tree if isinstance(field, np.ndarray)):
        pages = array[: edge_count : _PAGE_BYTES // array.itemsize]
        pages += 0


@inline
def clear_tree(tree: Tree) -> None:
    """Discard every node and hash table entry, in constant time."""
    tree.head[0] = tree.capacity
    tree.head[1] += 1
    tree.visits[tree.root] = tree.proof[tree.root] = tree.children_pointer[tree.root] = 0


@inline
def _load_sign(extra_turns: ExtraTurns, edge: int) -> int:
    if extra_turns is None:  # Numba prunes only a test of an argument
        return -1
    return 1 if extra_turns[edge] else -1


@inline
def _store_sign(extra_turns: ExtraTurns, edge: int, sign: int) -> None:
    if extra_turns is not None:
        extra_turns[edge] = sign > 0


@inline
def get_value_sign(tree: Tree, edge: int) -> int:
    """Return the factor from a value for the side to move after `edge` to one for its mover."""
    return _load_sign(tree.extra_turns, edge)


@inline
def set_value_sign(tree: Tree, edge: int, sign: int) -> None:
    """Store what `get_value_sign` returns. It is undefined until the edge's first visit."""
    _store_sign(tree.extra_turns, edge, sign)


@inline
def add_visits(tree: Tree, edge: int, change: int, thread_count: int) -> float:
    """Add `change` to the visit count of `edge`, and return the previous count.

    With a separate load and store, a thread that is preempted between them would overwrite every
    visit that other threads add meanwhile.
    """
    previous: float = tree.visits[edge]
    if change and thread_count > 1:
        previous = fetch_add_float(offset_pointer(tree.visits, edge), np.float32(change))
    elif change:
        tree.visits[edge] = previous + np.float32(change)
    return previous


@inline
def get_oldest_pointer(tree: Tree) -> int:
    """Return the lowest children pointer whose block cannot have been overwritten."""
    return int(tree.head[0] - tree.capacity + tree.capacity // _SEGMENT_COUNT) << COUNT_BITS


@inline
def decode_children_pointer(tree: Tree, pointer: int) -> tuple[int, int]:
    """Return the first edge and the edge count of the block at `pointer`."""
    return (pointer >> COUNT_BITS) % tree.capacity, pointer & (1 << COUNT_BITS) - 1


@inline
def get_child_range(tree: Tree, edge: int) -> tuple[int, int]:
    """Return the first child of `edge` and the child count, which is 0 if it is not expanded."""
    pointer = int(tree.children_pointer[edge])
    return decode_children_pointer(tree, pointer if pointer >= get_oldest_pointer(tree) else 0)


@inline
def advance_root(tree: Tree, move: int) -> None:
    """Make the position after `move` the root, and keep its subtree."""
    first, count = get_child_range(tree, tree.root)
    tree.visits[tree.root] = tree.proof[tree.root] = tree.children_pointer[tree.root] = 0
    for edge in range(first, first + count):
        if tree.move[edge] == move:
            tree.visits[tree.root] = tree.visits[edge]
            tree.value[tree.root] = ROOT_SIGN * get_value_sign(tree, edge) * tree.value[edge]
            tree.children_pointer[tree.root] = tree.children_pointer[edge]


@inline
def refresh_allocation_bounds(tree: Tree, thread_index: int, thread_count: int) -> AllocationBounds:
    """Publish this thread's epoch, and return the bounds for its next descent."""
    head = min_epoch = load_acquire(tree.head)
    store_release(offset_pointer(tree.thread_epochs, thread_index * EPOCH_STRIDE), head)
    for other_index in range(thread_count):
        epoch = load_acquire(offset_pointer(tree.thread_epochs, other_index * EPOCH_STRIDE))
        min_epoch = min(min_epoch, epoch)
    segment_size = tree.capacity // _SEGMENT_COUNT
    # Threads that disagree on what is stale lose updates, so that bound moves by whole segments.
    stale_address = head - head % segment_size - tree.capacity // 2
    oldest_address = head - tree.capacity + segment_size
    chunk_size = min(_MAX_CHUNK_SIZE, segment_size // (4 * thread_count)) if thread_count > 1 else 0
    return AllocationBounds(
        oldest_address << COUNT_BITS,
        stale_address << COUNT_BITS,
        min_epoch + segment_size,
        chunk_size,
    )


@inline
def allocate_edges(
    tree: Tree, bounds: AllocationBounds, count: int, counters: SearchCounters
) -> int:
    """Return a children pointer to `count` uninitialized edges, or ALLOCATION_FAILED.

    Each thread allocates from a chunk of its own, which `counters` holds. Blocks of different
    threads would otherwise interleave, and cause false sharing.
    """
    address = counters.chunk_start
    if address + count > counters.chunk_end or address << COUNT_BITS < bounds.stale_pointer:
        size = max(count, bounds.chunk_size)
        address = fetch_add(tree.head, size)
        if address + size > bounds.max_address:
            return ALLOCATION_FAILED
        counters.chunk_end = address + size
    counters.chunk_start = address + count
    return address << COUNT_BITS | count


@inline
def clear_edges(tree: Tree, first: int, count: int) -> None:
    """Mark the edges of a block as unvisited, unproven and unexpanded."""
    for offset in range(0, count, LANES):
        mask = create_lane_mask(count - offset)
        store_floats(tree.visits, first + offset, 0, mask)
        store_floats(tree.proof, first + offset, 0, mask)
        store_floats(tree.children_pointer, first + offset, 0, mask)


@inline
def copy_block(tree: Tree, source_pointer: int, target_pointer: int) -> None:
    """Copy a block of edges. Their subtrees are shared, not copied."""
    source, count = decode_children_pointer(tree, source_pointer)
    target, _ = decode_children_pointer(tree, target_pointer)
    while count:
        count -= 1
        tree.move[target + count] = tree.move[source + count]
        tree.prior[target + count] = tree.prior[source + count]
        tree.visits[target + count] = tree.visits[source + count]
        tree.value[target + count] = tree.value[source + count]
        tree.proof[target + count] = tree.proof[source + count]
        tree.children_pointer[target + count] = load_acquire(
            offset_pointer(tree.children_pointer, source + count)
        )
        set_value_sign(tree, target + count, get_value_sign(tree, source + count))
