"""Gumbel's improved policy at a node, and the selection below the root that follows it."""

import math

from zugzero.search.dynamics import VALUE_RANGE
from zugzero.search.parameters import SearchParameters
from zugzero.search.proofs import DRAWN, UNPROVEN
from zugzero.search.selection import MAX_SCORE, MIN_SCORE
from zugzero.search.tree import Tree
from zugzero_games.jit import Float32Array, noinline


@noinline
def write_improved_logits(
    tree: Tree,
    first: int,
    count: int,
    node_value: float,
    parameters: SearchParameters,
    logits: Float32Array,
) -> None:
    """Write `logit + sigma(completed Q)` for each edge of a block, or MIN_SCORE if it is lost.

    `node_value` is for the node's side to move.
    """
    visit_sum = max_visits = prior_sum = weighted_q_sum = 0.0
    min_q, max_q = MAX_SCORE, MIN_SCORE
    raw_value, has_unvisited = node_value, False
    for edge in range(first, first + count):
        if tree.visits[edge] > 0 and tree.proof[edge] >= UNPROVEN:
            visit_sum += tree.visits[edge]
            max_visits = max(max_visits, tree.visits[edge])
            prior_sum += tree.prior[edge]
            weighted_q_sum += tree.prior[edge] * tree.value[edge]
            min_q, max_q = min(min_q, tree.value[edge]), max(max_q, tree.value[edge])
            # The net's value is not stored, but recovered from the mean that includes it. The
            # rounding error grows with `visit_sum`, and `mixed_value` divides by that.
            raw_value += tree.visits[edge] * (node_value - tree.value[edge])
        has_unvisited |= tree.visits[edge] <= 0
    value_estimate = raw_value if parameters.full_gumbel else node_value
    q_sum = visit_sum * weighted_q_sum / max(prior_sum, 1e-30)
    mixed_value = (q_sum + value_estimate) / (1 + visit_sum)
    if has_unvisited or not parameters.full_gumbel:
        min_q, max_q = min(min_q, mixed_value), max(max_q, mixed_value)
    q_range = max(max_q - min_q, VALUE_RANGE * parameters.gumbel_min_q_range)
    scale = (parameters.gumbel_visits + max_visits) * parameters.gumbel_value_scale / q_range
    # Any `base` gives the same policy. One within the Qs' range keeps a large `scale` precise.
    base = min_q if parameters.full_gumbel else mixed_value
    for index in range(count):
        edge = first + index
        value = tree.value[edge] if tree.visits[edge] > 0 else mixed_value
        logit = math.log(tree.prior[edge]) + scale * (value - base)
        logits[index] = logit if tree.proof[edge] >= UNPROVEN else MIN_SCORE


@noinline
def select_by_improved_policy(
    tree: Tree,
    first: int,
    count: int,
    node_value: float,
    parameters: SearchParameters,
    scratch: Float32Array,
) -> int:
    """Return a proven win, or the edge that maximizes `policy - visits / (1 + visit sum)`."""
    write_improved_logits(tree, first, count, node_value, parameters, scratch)
    max_logit, visit_sum, weight_sum = MIN_SCORE, 0.0, 0.0
    for index in range(count):
        max_logit = max(max_logit, scratch[index])
        visit_sum += tree.visits[first + index]
    for index in range(count):
        scratch[index] = math.exp(scratch[index] - max_logit)
        weight_sum += scratch[index]
    best_edge, best_score = first, MIN_SCORE
    for edge in range(first, first + count):
        if tree.proof[edge] > DRAWN:
            return edge
        score = scratch[edge - first] / weight_sum - tree.visits[edge] / (1 + visit_sum)
        if score > best_score and tree.proof[edge] >= UNPROVEN:
            best_edge, best_score = edge, score
    return best_edge
