"""A hash table of searched values, for a leaf whose position occurs elsewhere in the tree.

Only the value is shared, so the draw rules still apply to each path, and any position may be
cached. A slot is one int64, so no write is torn: 32 bits of the position's key, 16 of its visit
count and 16 of its value for the side to move.
"""

from zugzero.search.tree import Tree, get_table_index, mix_generation
from zugzero_games.bits import shift_down
from zugzero_games.jit import inline
from zugzero_games.jit.simd import prefetch

_FIELD_MASK = 0xFFFF
_VALUE_SCALE = _FIELD_MASK // 2  # a stored value is in [0, 2 * _VALUE_SCALE]


@inline
def prefetch_cached_value(tree: Tree, key: int) -> None:
    """Prefetch the slot that `probe_value_cache` reads."""
    prefetch(tree.value_cache, get_table_index(tree, key))


@inline
def probe_value_cache(tree: Tree, key: int) -> tuple[float, int]:
    """Return the cached value of `key` and its visit count, which is 0 on a miss."""
    entry: int = tree.value_cache[get_table_index(tree, key)]
    is_hit = shift_down(entry ^ mix_generation(tree, key) << 32, 32) == 0
    return (entry & _FIELD_MASK) / _VALUE_SCALE - 1, entry >> 16 & _FIELD_MASK if is_hit else 0


@inline
def store_cached_value(tree: Tree, key: int, value: float, visits: int) -> None:
    """Overwrite the slot of `key`, unless it holds the same position with more visits."""
    visits = min(visits, _FIELD_MASK)
    if visits >= max(probe_value_cache(tree, key)[1], 1):
        quantized = int((min(max(value, -1.0), 1.0) + 1) * _VALUE_SCALE + 0.5)
        tree.value_cache[get_table_index(tree, key)] = (
            mix_generation(tree, key) << 32 | visits << 16 | quantized
        )
