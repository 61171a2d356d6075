"""The root of a self-play search: noise before it, and a policy, a value and a move after it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.config.schema import SelfPlaySettings
from zugzero.search.gumbel import (
    compute_improved_logits,
    select_halving_winner,
    start_sequential_halving,
)
from zugzero.search.parameters import SearchParameters
from zugzero.search.proofs import UNPROVEN, get_proven_value, select_best_root_edge
from zugzero.search.selection import MIN_SCORE, softmax
from zugzero.search.stack import SearchStack
from zugzero.search.tree import Tree, get_child_range
from zugzero_games.jit import Float32Array, MoveArray, inline, noinline

POLICY_WEIGHT_SCALE = 65_535  # the recorded weight of a probability of 1
MAX_TREE_OVERLOAD = 1.5  # a tree serves fewer than this many times the simulations of its size
_FORCED_MOVE_SIMULATIONS = 8  # with one legal move, the search only has to estimate a value


class RootParameters(NamedTuple):
    """The fields of `SelfPlaySettings` that apply to one search."""

    simulations: int
    dirichlet_fraction: float = 0.0
    dirichlet_total_alpha: float = 1.0
    dirichlet_alpha: float = 0.0


def create_root_parameters(settings: SelfPlaySettings) -> RootParameters:
    """Convert each field to its declared type, so that all settings share one compilation."""
    field_types = RootParameters.__annotations__.items()
    return RootParameters._make(convert(getattr(settings, name)) for name, convert in field_types)


@inline
def _add_dirichlet_noise(tree: Tree, parameters: RootParameters, noise: Float32Array) -> None:
    first, count = get_child_range(tree, tree.root)
    alpha, total = parameters.dirichlet_alpha or parameters.dirichlet_total_alpha / count, 1e-30
    for index in range(count):
        noise[index] = np.random.standard_gamma(alpha)
        total += noise[index]
    for index in range(count):
        prior = tree.prior[first + index]
        tree.prior[first + index] += parameters.dirichlet_fraction * (noise[index] / total - prior)


@noinline
def prepare_root(
    tree: Tree,
    stack: SearchStack,
    parameters: SearchParameters,
    root_parameters: RootParameters,
    is_sampled: bool,
) -> int:
    """Add noise to a root that has had one simulation. Return the number that remain to run."""
    if parameters.gumbel_moves:
        start_sequential_halving(tree, stack, parameters, is_sampled)
    else:
        _add_dirichlet_noise(tree, root_parameters, stack.noise)
    budget, is_forced = root_parameters.simulations - 1, get_child_range(tree, tree.root)[1] == 1
    return min(budget, _FORCED_MOVE_SIMULATIONS) if is_forced else budget


@inline
def _compute_visit_policy(tree: Tree, policy: Float32Array, greedy_edge: int) -> int:
    """Write each root move's fraction of the visits, and return an edge sampled from those."""
    first, count = get_child_range(tree, tree.root)
    total = 0.0
    for index in range(count):
        # The prior matters only if every visited move is a proven loss.
        visits = tree.visits[first + index] + 1e-6 * tree.prior[first + index]
        policy[index] = visits if tree.proof[first + index] >= UNPROVEN else 0
        total += policy[index]
    sampled_edge, remainder = greedy_edge, np.random.random()
    for index in range(count):
        policy[index] /= max(total, 1e-30)
        if 0 <= remainder < policy[index]:
            sampled_edge = first + index
        remainder -= policy[index]
    return sampled_edge


@inline
def _compute_proven_policy(tree: Tree, policy: Float32Array) -> int:
    """Write a uniform policy over the moves with the best proof, and return one of their edges."""
    first, count = get_child_range(tree, tree.root)
    best_edge = select_best_root_edge(tree)
    for index in range(count):
        policy[index] = 0 if tree.proof[first + index] == tree.proof[best_edge] else MIN_SCORE
    softmax(policy, count, 1.0, policy)
    return best_edge


@noinline
def compute_root_output(
    tree: Tree, stack: SearchStack, parameters: SearchParameters, is_sampled: bool
) -> tuple[int, float]:
    """Return the edge to play and the root's value, and write the policy to `stack.logits`.

    Under `lcb_weight` the value is the best move's Q; otherwise it is the policy's mean Q.
    """
    policy = stack.logits
    if tree.proof[tree.root] != UNPROVEN:
        return _compute_proven_policy(tree, policy), -get_proven_value(tree.proof[tree.root])
    first, count = get_child_range(tree, tree.root)
    if parameters.gumbel_moves:
        edge = select_halving_winner(tree, stack, parameters)
        compute_improved_logits(tree, parameters, policy)
        softmax(policy, count, 1.0, policy)
    else:
        greedy_edge = select_best_root_edge(tree, parameters.lcb_weight)
        sampled_edge = _compute_visit_policy(tree, policy, greedy_edge)
        edge = sampled_edge if is_sampled else greedy_edge
        if parameters.lcb_weight and tree.visits[greedy_edge] > 0:
            return edge, float(tree.value[greedy_edge])
    value_sum, weight_sum = -1e-9 * tree.value[tree.root], 1e-9  # for a root with no visited move
    for index in range(count):
        if tree.visits[first + index] > 0:
            value_sum += policy[index] * tree.value[first + index]
            weight_sum += policy[index]
    return edge, value_sum / weight_sum


@inline
def record_policy(
    tree: Tree, policy: Float32Array, moves: MoveArray, weights: NDArray[np.uint16], top_k: int
) -> None:
    """Write the `top_k` most probable root moves in order, padded with zeros. Destroys `policy`."""
    first, count = get_child_range(tree, tree.root)
    for rank in range(count, top_k):
        moves[rank] = weights[rank] = 0
    for rank in range(min(top_k, count)):
        best_index, max_probability = 0, policy[0]
        for index in range(1, count):
            if policy[index] > max_probability:
                best_index, max_probability = index, policy[index]
        moves[rank] = tree.move[first + best_index]
        weights[rank] = min(max_probability * POLICY_WEIGHT_SCALE + 0.5, POLICY_WEIGHT_SCALE)
        policy[best_index] = -1
