"""Child selection: PUCT, UCT, first-play urgency (FPU) and forced visits."""

import math

from zugzero.search.dynamics import VALUE_RANGE
from zugzero.search.parameters import SearchParameters
from zugzero.search.proofs import DRAWN, UNPROVEN
from zugzero.search.tree import Tree, decode_children_pointer
from zugzero_games.bits import lowest_index
from zugzero_games.jit import Float32Array, inline
from zugzero_games.jit.simd import (
    LANES,
    Vector,
    create_lane_mask,
    exp_negative,
    load_floats,
    mask_to_bits,
    maximum,
    prefetch,
    reduce_max,
    reduce_sum,
    splat,
    sqrt,
    store_floats,
    where,
)

MIN_SCORE, MAX_SCORE = -1e30, 1e30
_FORCED_VISIT_SCORE = MAX_SCORE / 2
_HALF_BONUS_DEFICIT = 0.1  # the deficit that gets half of `fpu_deficit_bonus`
_REFERENCE_PRIOR_NORM = 0.4  # the L2 norm of the priors at which exploration is not scaled


@inline
def softmax(logits: Float32Array, count: int, temperature: float, out: Float32Array) -> None:
    """Write `count` probabilities. `logits` is overwritten, up to a multiple of LANES."""
    maxima, sums = splat(MIN_SCORE), splat(0.0)
    for offset in range(0, count, LANES):
        mask = create_lane_mask(count - offset)
        maxima = maximum(maxima, where(mask, load_floats(logits, offset), MIN_SCORE))
    max_logit = reduce_max(maxima)
    for offset in range(0, count, LANES):
        weights = exp_negative((load_floats(logits, offset) - max_logit) * (1 / temperature))
        weights = where(create_lane_mask(count - offset), weights, 0.0)
        store_floats(logits, offset, weights, create_lane_mask(LANES))
        sums += weights
    scale = 1 / reduce_sum(sums)
    for offset in range(0, count, LANES):
        mask = create_lane_mask(count - offset)
        store_floats(out, offset, load_floats(logits, offset) * scale, mask)


@inline
def compute_fpu(
    parameters: SearchParameters, node_value: float, q_center: float, q_range: float
) -> float:
    """Return the Q of an unvisited move. `node_value` is for the side to move."""
    base = node_value if parameters.fpu_from_parent else q_center
    return base - q_range * parameters.fpu_reduction


@inline
def compute_fpu_deficit_bonus(parameters: SearchParameters, deficit: float) -> float:
    """Return the FPU bonus of a player whose value has fallen by `deficit` since the root.

    As in alpha-beta, one good reply refutes a line, but the refuted side must try every move.
    """
    max_bonus = VALUE_RANGE * parameters.fpu_deficit_bonus
    return max_bonus * deficit / (abs(deficit) + _HALF_BONUS_DEFICIT)


@inline
def _compute_puct_weight(parameters: SearchParameters, visit_sum: float) -> float:
    ratio = (visit_sum + 1) / parameters.cpuct_base
    log_term = math.log(1 + ratio) if ratio > 0.03 else ratio - ratio * ratio / 2  # within 1e-5
    return (parameters.cpuct + parameters.cpuct_factor * log_term) * math.sqrt(visit_sum)


@inline
def _compute_puct_scores(
    values: Vector, priors: Vector, visits: Vector, weight: float, fpu: float
) -> Vector:
    return where(visits > 0, values, fpu) + priors / (1 + visits) * weight


@inline
def _compute_uct_weight(parameters: SearchParameters, visit_sum: float) -> float:
    return parameters.uct_exploration * math.sqrt(math.log(visit_sum))


@inline
def _compute_uct_scores(values: Vector, visits: Vector, weight: float) -> Vector:
    return where(visits > 0, values + sqrt(1 / visits) * weight, MAX_SCORE)


@inline
def needs_forced_visit(visits: Vector, prior: Vector, scale: float) -> Vector:
    """Return whether `visits + 1 < scale * sqrt(prior)`, for vectors or scalars."""
    return prior * (scale * scale) > (visits + 1) * (visits + 1)


@inline
def _prefetch_edges(tree: Tree, edge: int) -> None:
    """In a large tree each field is a cache miss; prefetching overlaps them."""
    prefetch(tree.value, edge)
    prefetch(tree.proof, edge)
    prefetch(tree.move, edge)
    prefetch(tree.children_pointer, edge)
    prefetch(tree.children_pointer, edge + LANES // 2)


@inline
def prefetch_children(tree: Tree, edge: int) -> None:
    """Prefetch the fields that `select_child` reads first among the children of `edge`."""
    first = decode_children_pointer(tree, tree.children_pointer[edge])[0]
    for child in first, first + LANES, first + 2 * LANES:
        prefetch(tree.visits, child)
        prefetch(tree.prior, child)


@inline
def select_child(
    tree: Tree, first: int, count: int, parameters: SearchParameters, fpu: float, q_range: float
) -> int:
    """Return the edge of a block with the highest score, skipping proven losses.

    A proven win is always selected: a transposition may have proven it, unknown to this path.
    The formulas take Q in [0, 1]; exploration is multiplied by `q_range` instead of dividing Q.
    """
    visit_sums = squared_priors = splat(0.0)
    for offset in range(0, count, LANES):
        mask = create_lane_mask(count - offset)
        visit_sums += where(mask, load_floats(tree.visits, first + offset), 0.0)
        priors = where(mask, load_floats(tree.prior, first + offset), 0.0)
        squared_priors += priors * priors
        _prefetch_edges(tree, first + offset)
    _prefetch_edges(tree, first + count - 1)
    visit_sum = max(reduce_sum(visit_sums), 1.0)
    if parameters.uct:
        weight = _compute_uct_weight(parameters, visit_sum)
    else:
        weight = _compute_puct_weight(parameters, visit_sum)
    if parameters.cpuct_prior_norm_weight:
        relative_norm = math.sqrt(reduce_sum(squared_priors)) / _REFERENCE_PRIOR_NORM
        weight *= 1 + parameters.cpuct_prior_norm_weight * (relative_norm - 1)
    weight *= q_range
    forced_visit_scale = parameters.forced_visit_factor * visit_sum
    best_index, best_score = 0, MIN_SCORE
    for offset in range(0, count, LANES):
        edge = first + offset
        values, visits = load_floats(tree.value, edge), load_floats(tree.visits, edge)
        priors = load_floats(tree.prior, edge)
        if parameters.uct:
            scores = _compute_uct_scores(values, visits, weight)
        else:
            scores = _compute_puct_scores(values, priors, visits, weight, fpu)
        if forced_visit_scale > 1:
            is_forced = needs_forced_visit(visits, priors, forced_visit_scale)
            scores = where(is_forced, _FORCED_VISIT_SCORE, scores)
        proofs = load_floats(tree.proof, edge)
        scores = where(proofs > DRAWN, MAX_SCORE, where(proofs >= UNPROVEN, scores, MIN_SCORE))
        scores = where(create_lane_mask(count - offset), scores, MIN_SCORE)
        max_score = reduce_max(scores)
        if max_score > best_score:
            best_index = offset + lowest_index(mask_to_bits(scores >= max_score))
            best_score = max_score
    return first + min(best_index, count - 1)
