"""Root move selection and masking for a search of several principal variations."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from zugzero.search.proofs import DRAWN, EXCLUDED, UNPROVEN
from zugzero.search.tree import ROOT_SIGN, Tree, get_child_range

_MIN_VISIT_FRACTION = 0.5  # of the highest visit count; values with fewer visits are not compared


def get_root_slice(tree: Tree) -> slice:
    """Return the root's child edges, which move whenever a search copies their block."""
    first, count = get_child_range(tree, tree.root)
    return slice(first, first + count)


def select_variation(tree: Tree, selected: list[int]) -> int:
    """Return the index of the best root move that is not in `selected`."""
    edges = get_root_slice(tree)
    visits, proofs = tree.visits[edges], tree.proof[edges].copy()
    proofs[selected] = EXCLUDED
    is_unproven, is_drawn = proofs == UNPROVEN, proofs == DRAWN
    if proofs.max() > DRAWN or not is_unproven.any():
        return int(proofs.argmax())
    min_visits = max(_MIN_VISIT_FRACTION * visits[is_unproven].max(), 1)
    is_comparable = is_drawn | is_unproven & (visits >= min_visits)
    if not is_comparable.any():
        return int(np.where(is_unproven, tree.prior[edges], -np.inf).argmax())
    values = np.where(is_drawn, 0, tree.value[edges])
    return int(np.where(is_comparable, values, -np.inf).argmax())


def get_root_moves(tree: Tree) -> NDArray[np.uint16]:
    """Return the move code of each root edge."""
    return tree.move[get_root_slice(tree)]


@contextmanager
def mask_root_moves(tree: Tree, indices: list[int]) -> Iterator[None]:
    """Exclude the root moves at `indices`. No thread may be searching on entry or on exit."""
    edges = get_root_slice(tree)
    best_edge = edges.start + select_variation(tree, indices)
    if tree.visits[best_edge]:  # first-play urgency must not depend on the excluded moves
        tree.value[tree.root] = ROOT_SIGN * tree.value[best_edge]
    saved_proofs = tree.proof[edges][indices]
    tree.proof[edges][indices] = EXCLUDED
    tree.proof[tree.root] = UNPROVEN  # the next simulation recomputes it from the remaining moves
    try:
        yield
    finally:
        tree.proof[get_root_slice(tree)][indices] = saved_proofs  # the block may have been copied
        tree.proof[tree.root] = UNPROVEN
