"""The transposition table, through which paths to the same position share one block of children.

A slot holds the position's latest children pointer, and its XOR with the position's key (lockless
hashing), so a slot that two threads wrote at once matches no key.

A block's proofs depend on the path that first reached it. So a position is shared only while its
reversible history is too short to hold a repetition, and no threefold repetition can be missed.
"""

from zugzero.search.tree import Tree, get_child_range, get_table_index, mix_generation
from zugzero_games.game import State, hash_state, reversible_plies
from zugzero_games.jit import Int64Array, inline
from zugzero_games.jit.atomics import load_acquire, store_release
from zugzero_games.jit.pointers import offset_pointer
from zugzero_games.jit.simd import (
    LANES,
    create_lane_mask,
    load_floats,
    prefetch,
    reduce_sum,
    splat,
    where,
)

_MAX_REVERSIBLE_PLIES = 3


@inline
def _is_shareable(state: State) -> bool:
    return reversible_plies(state) <= _MAX_REVERSIBLE_PLIES


@inline
def _find_slot(tree: Tree, state: State) -> tuple[Int64Array, int]:
    """Return the slot and the key. The index ignores the generation, for reproducible searches."""
    key = hash_state(state)
    slot = offset_pointer(tree.transposition_table, 2 * get_table_index(tree, key))
    return slot, mix_generation(tree, key)


@inline
def prefetch_transposition(tree: Tree, state: State) -> None:
    """Prefetch the slot that `probe_transposition` reads."""
    if _is_shareable(state):
        prefetch(_find_slot(tree, state)[0], 0)


@inline
def probe_transposition(tree: Tree, state: State) -> int:
    """Return the latest children pointer of `state`, which may have been overwritten, or 0."""
    if not _is_shareable(state):
        return 0
    slot, key = _find_slot(tree, state)
    pointer: int = load_acquire(slot)
    return pointer if slot[1] == pointer ^ key else 0


@inline
def store_transposition(tree: Tree, state: State, pointer: int) -> None:
    """Record `pointer` as the children of `state`, replacing the slot's entry."""
    if _is_shareable(state):
        slot, key = _find_slot(tree, state)
        slot[1] = pointer ^ key
        store_release(slot, pointer)


@inline
def compute_children_mean(tree: Tree, edge: int) -> tuple[float, bool]:
    """Return the visit-weighted mean of the children of `edge`, and whether any is visited."""
    if not tree.children_pointer[edge]:
        return 0.0, False
    first, count = get_child_range(tree, edge)
    visit_sums = value_sums = splat(0.0)
    for offset in range(0, count, LANES):
        visits = where(
            create_lane_mask(count - offset), load_floats(tree.visits, first + offset), 0.0
        )
        visit_sums += visits
        value_sums += where(visits > 0, load_floats(tree.value, first + offset) * visits, 0.0)
    visit_sum = reduce_sum(visit_sums)
    return reduce_sum(value_sums) / max(visit_sum, 1.0), visit_sum > 0
