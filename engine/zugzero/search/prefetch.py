"""Software prefetching for a loop over thousands of trees, which no CPU cache holds.

It has two stages: the second computes its addresses from the data that the first has fetched.
"""

from zugzero.search.minibatch import Minibatch, Roots
from zugzero.search.stack import SearchStack, SearchStacks
from zugzero.search.tree import Tree, decode_children_pointer
from zugzero_games.jit import Int64Array, inline
from zugzero_games.jit.pointers import get_row_pointers
from zugzero_games.jit.simd import prefetch

_LINE_WORDS, _LINE_FLOATS = 8, 16  # in a cache line
_TYPICAL_DEPTH = 4


@inline
def _prefetch_words(words: Int64Array, count: int) -> None:
    for offset in range(0, count, _LINE_WORDS):
        prefetch(words, offset)


@inline
def _prefetch_edge(tree: Tree, edge: int) -> None:
    prefetch(tree.visits, edge)
    prefetch(tree.value, edge)
    prefetch(tree.prior, edge)
    prefetch(tree.proof, edge)
    prefetch(tree.children_pointer, edge)


@inline
def _prefetch_block(tree: Tree, first: int, count: int) -> None:
    for edge in range(first, first + count + _LINE_FLOATS - 1, _LINE_FLOATS):
        _prefetch_edge(tree, edge)
        prefetch(tree.move, edge)
        prefetch(tree.children_pointer, edge + _LINE_WORDS)


@inline
def _prefetch_headers(tree: Tree, stack: SearchStack, field_count: int) -> None:
    prefetch(stack.counters, 0)
    prefetch(stack.path, 0)
    prefetch(stack.pending_visits, 0)
    prefetch(stack.completed_visits, 0)
    prefetch(stack.value_sums, 0)
    prefetch(stack.moves, 0)
    prefetch(stack.logits, 0)
    prefetch(stack.logits, _LINE_FLOATS)
    _prefetch_words(stack.states, _TYPICAL_DEPTH * field_count)
    prefetch(tree.head, 0)
    prefetch(tree.thread_epochs, 0)
    _prefetch_edge(tree, tree.root)


@inline
def _prefetch_blocks(tree: Tree, stack: SearchStack, move_count: int) -> None:
    """Fetch the root's children, the path that awaits back-up, and its leaf's future block."""
    first, count = decode_children_pointer(tree, tree.children_pointer[tree.root])
    _prefetch_block(tree, first, count)
    prefetch(stack.keys, stack.counters.root_ply)
    for depth in range(2, stack.counters.leaf_depth + 1):
        _prefetch_edge(tree, stack.path[depth])
    _prefetch_block(tree, tree.head[0] % tree.capacity, move_count)


@inline
def prefetch_next_slots(
    trees: Tree, stacks: SearchStacks, roots: Roots, batch: Minibatch, slot: int, end_slot: int
) -> None:
    """Run the first stage three slots after `slot`, and the second on the next slot."""
    if slot + 3 < end_slot:
        tree, stack = get_row_pointers(trees, slot + 3), get_row_pointers(stacks, slot + 3)
        _prefetch_headers(tree, stack, stacks.states.shape[2])
        tree, stack = get_row_pointers(trees, slot + 1), get_row_pointers(stacks, slot + 1)
        _prefetch_blocks(tree, stack, batch.move_counts[slot + 1])
        frame_words = roots.frames.shape[1] * roots.frames.shape[2]
        _prefetch_words(get_row_pointers(roots.frames, slot + 1), frame_words)
