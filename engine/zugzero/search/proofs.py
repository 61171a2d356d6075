"""MCTS-Solver: proven outcomes, and the greedy move choice that respects them.

Like a value, a proof is for the edge's mover. A win in n plies, counting that move, is `MATE - n`,
and a loss is `n - MATE`. So a larger proof is better: the shortest win, a draw, the longest loss.
"""

import math

from zugzero.search.dynamics import VALUE_RANGE
from zugzero.search.tree import Tree, get_child_range, get_value_sign
from zugzero_games.jit import inline

UNPROVEN, DRAWN = 0, 1
MATE = 32_000
EXCLUDED = -MATE - 1  # a root move that the caller has ruled out
_MIN_LCB_VISIT_FRACTION = 0.1  # of the highest visit count


@inline
def get_terminal_proof(outcome: int) -> int:
    """Return the proof of a move that ends the game with `outcome` for its mover."""
    return outcome * (MATE - 1) if outcome else DRAWN


@inline
def get_proven_value(proof: int) -> float:
    """Return 1, 0 or -1 for a proven win, draw or loss."""
    return 1.0 if proof > DRAWN else -1.0 if proof < UNPROVEN else 0.0


@inline
def compute_edge_proof(tree: Tree, edge: int, first: int, count: int) -> int:
    """Return the proof of `edge`, given its `count` children from `first`."""
    best_proof, has_unproven = EXCLUDED, count == 0
    for child in range(first, first + count):
        best_proof = max(best_proof, int(tree.proof[child]))
        has_unproven |= tree.proof[child] == UNPROVEN
    if best_proof > DRAWN:
        return get_value_sign(tree, edge) * (best_proof - 1)
    if has_unproven:
        return UNPROVEN
    return DRAWN if best_proof == DRAWN else get_value_sign(tree, edge) * (best_proof + 1)


@inline
def compute_root_proof(tree: Tree) -> int:
    """Return the proof of the root edge, which is for the opponent of the side to move."""
    first, count = get_child_range(tree, tree.root)
    return compute_edge_proof(tree, tree.root, first, count)


@inline
def update_root_proof(tree: Tree) -> None:
    """Recompute the root's proof, which moving the root or masking a move invalidates."""
    tree.proof[tree.root] = compute_root_proof(tree)


@inline
def compute_sort_key(tree: Tree, edge: int) -> float:
    """Return a key that orders proven wins first, then moves by visits, then proven losses."""
    proof = int(tree.proof[edge])
    if proof < UNPROVEN:
        return float(proof)
    if proof > DRAWN:
        return 1e13 + proof
    visits, value = float(tree.visits[edge]), float(tree.value[edge])
    return 2.0 * visits + value / (2 + 2 * abs(value)) if visits else float(tree.prior[edge])


@inline
def _select_by_lcb(tree: Tree, first: int, count: int, most_visited: int, lcb_weight: float) -> int:
    """Return the unproven edge with the highest lower confidence bound, or else `most_visited`."""
    best_edge, best_bound = most_visited, -1e30
    min_visits = _MIN_LCB_VISIT_FRACTION * tree.visits[most_visited]
    for edge in range(first, first + count):
        if tree.proof[edge] == UNPROVEN and tree.visits[edge] > min_visits:
            bound = tree.value[edge] - VALUE_RANGE * lcb_weight / math.sqrt(tree.visits[edge])
            if bound > best_bound:
                best_edge, best_bound = edge, bound
    return best_edge


@inline
def select_best_edge(tree: Tree, first: int, count: int, lcb_weight: float) -> int:
    """Return the greedy choice in a block. A proven draw is preferred to a negative value."""
    best_edge, drawn_edge = first, -1
    for edge in range(first, first + count):
        if compute_sort_key(tree, edge) > compute_sort_key(tree, best_edge):
            best_edge = edge
        if tree.proof[edge] == DRAWN:
            drawn_edge = edge
    if lcb_weight and UNPROVEN <= tree.proof[best_edge] <= DRAWN:
        best_edge = _select_by_lcb(tree, first, count, best_edge, lcb_weight)
    is_losing = tree.proof[best_edge] == UNPROVEN and tree.value[best_edge] < 0
    return drawn_edge if drawn_edge >= 0 and is_losing else best_edge


@inline
def select_best_root_edge(tree: Tree, lcb_weight: float = 0.0) -> int:
    """Return the greedy choice among the root's children."""
    first, count = get_child_range(tree, tree.root)
    return select_best_edge(tree, first, count, lcb_weight)


def get_plies_to_end(proof: int) -> int | None:
    """Return the distance of a proven win, the negated distance of a proven loss, or None."""
    if proof in (UNPROVEN, DRAWN):
        return None
    return MATE - proof if proof > 0 else -MATE - proof
