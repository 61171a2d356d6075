"""Gumbel AlphaZero's root search: sequential halving, and the completed-Q policy."""

import math

import numpy as np

from zugzero.search.dynamics import get_node_value
from zugzero.search.evaluators import Evaluator
from zugzero.search.improved_policy import write_improved_logits
from zugzero.search.parameters import SearchParameters
from zugzero.search.proofs import UNPROVEN, select_best_root_edge
from zugzero.search.selection import MAX_SCORE, MIN_SCORE
from zugzero.search.simulation import ANY_MOVE, run_simulations
from zugzero.search.stack import SearchStack
from zugzero.search.tree import Tree, get_child_range
from zugzero_games.game import State
from zugzero_games.jit import Float32Array, inline, noinline

_MAX_VISITS = 1 << 40


@inline
def compute_improved_logits(tree: Tree, parameters: SearchParameters, logits: Float32Array) -> None:
    """Write `logit + sigma(completed Q)` for each root move, or MIN_SCORE if it is lost."""
    first, count = get_child_range(tree, tree.root)
    write_improved_logits(
        tree, first, count, get_node_value(tree, None, tree.root), parameters, logits
    )


@inline
def _keep_top_candidates(noise: Float32Array, logits: Float32Array, count: int, top_k: int) -> int:
    """Set the noise of all but the best `top_k` moves to MIN_SCORE. Return how many remain."""
    while True:
        remaining, worst_index, worst_score = 0, 0, MAX_SCORE
        for index in range(count):
            if noise[index] > MIN_SCORE / 2:
                remaining += 1
                if noise[index] + logits[index] <= worst_score:
                    worst_index, worst_score = index, noise[index] + logits[index]
        if remaining <= top_k:
            return remaining
        noise[worst_index] = MIN_SCORE


@inline
def _get_scheduled_visits(move_count: int, budget: int, index: int) -> int:
    """Return the visits that simulation `index` of `budget` requires of its move, as in mctx."""
    if move_count <= 1:
        return index
    phase_count, visits = math.ceil(math.log2(move_count)), 0
    while True:
        visits_per_move = max(budget // (phase_count * move_count), 1)
        if index < visits_per_move * move_count:
            return visits + index // move_count
        index, visits = index - visits_per_move * move_count, visits + visits_per_move
        move_count = max(move_count // 2, 2)


@noinline
def _select_by_visits(
    tree: Tree, stack: SearchStack, parameters: SearchParameters, visits: int
) -> int:
    """Return the index of the best root move whose `halving_visits` is nearest to `visits`.

    A count equals it unless a proof has removed a candidate. A lower count is then preferred.
    """
    first, count = get_child_range(tree, tree.root)
    compute_improved_logits(tree, parameters, stack.logits)
    best_index, best_distance, best_score = 0, 2 * _MAX_VISITS, MIN_SCORE
    for index in range(count):
        deficit, score = (
            visits - stack.halving_visits[index],
            stack.noise[index] + stack.logits[index],
        )
        distance = deficit if deficit >= 0 else _MAX_VISITS - deficit
        is_better = distance < best_distance or (distance == best_distance and score > best_score)
        if is_better and tree.proof[first + index] >= UNPROVEN:
            best_index, best_distance, best_score = index, distance, score
    return best_index


@inline
def _select_by_schedule(
    tree: Tree, stack: SearchStack, parameters: SearchParameters, budget: int
) -> int:
    """Implement `select_next_candidate` under the setting `full_gumbel`."""
    first, count = get_child_range(tree, tree.root)
    simulation_count = move_count = 0
    for index in range(count):
        simulation_count += stack.halving_visits[index]
        move_count += tree.proof[first + index] >= UNPROVEN
    visits = _get_scheduled_visits(
        min(move_count, stack.counters.candidate_count), simulation_count + budget, simulation_count
    )
    index = _select_by_visits(tree, stack, parameters, visits)
    stack.halving_visits[index] += 1
    return index


@inline
def start_sequential_halving(
    tree: Tree, stack: SearchStack, parameters: SearchParameters, add_noise: bool
) -> None:
    """Sample Gumbel noise for the expanded root. Without `add_noise`, the choice is greedy."""
    for index in range(get_child_range(tree, tree.root)[1]):
        stack.noise[index] = np.random.gumbel(0.0, 1.0) if add_noise else 0.0
        stack.halving_visits[index] = 0
    stack.counters.candidate_count = parameters.gumbel_moves


@noinline
def select_next_candidate(
    tree: Tree, stack: SearchStack, parameters: SearchParameters, budget: int
) -> int:
    """Return the root index for the next of `budget` simulations, or ANY_MOVE when finished."""
    if parameters.full_gumbel:
        return _select_by_schedule(tree, stack, parameters, budget)
    count = get_child_range(tree, tree.root)[1]
    while True:
        for index in range(count):
            if stack.halving_visits[index]:
                stack.halving_visits[index] -= 1
                return index
        compute_improved_logits(tree, parameters, stack.logits)
        remaining = _keep_top_candidates(
            stack.noise, stack.logits, count, min(stack.counters.candidate_count, budget)
        )
        if remaining <= 1:
            return ANY_MOVE
        visits_per_move = max(budget // (math.ceil(math.log2(remaining)) * remaining), 1)
        for index in range(count):
            stack.halving_visits[index] = (
                visits_per_move if stack.noise[index] > MIN_SCORE / 2 else 0
            )
        stack.counters.candidate_count = (remaining + 1) // 2


@noinline
def select_halving_winner(tree: Tree, stack: SearchStack, parameters: SearchParameters) -> int:
    """Return the root edge that sequential halving has selected."""
    first, count = get_child_range(tree, tree.root)
    if parameters.full_gumbel and tree.proof[tree.root] == UNPROVEN:
        return first + _select_by_visits(tree, stack, parameters, _MAX_VISITS)
    compute_improved_logits(tree, parameters, stack.logits)
    _keep_top_candidates(stack.noise, stack.logits, count, 1)
    for index in range(count if tree.proof[tree.root] == UNPROVEN else 0):
        if stack.noise[index] > MIN_SCORE / 2 and tree.proof[first + index] >= UNPROVEN:
            return first + index
    return select_best_root_edge(tree)  # the result is proven, or every candidate has lost


@inline
def run_sequential_halving(
    state: State,
    tree: Tree,
    stack: SearchStack,
    evaluator: Evaluator,
    parameters: SearchParameters,
    budget: int,
) -> int:
    """Run up to `budget` simulations after `start_sequential_halving`, and return how many ran."""
    simulation_count = 0
    while simulation_count < budget and tree.proof[tree.root] == UNPROVEN:
        index = select_next_candidate(tree, stack, parameters, budget - simulation_count)
        if index == ANY_MOVE:
            break
        simulation_count += run_simulations(state, tree, stack, evaluator, parameters, 1, index)
    return simulation_count
