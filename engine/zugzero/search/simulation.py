"""One MCTS simulation: selection, expansion, evaluation and back-up.

A node is evaluated on its first visit and expanded on its second, so most nodes never need a policy
or any edges.

One more visit hardly changes the selection of a much-visited edge, so such an edge is assigned
several simulations at once: a multivisit. They all start from that edge, and their sum is backed up
when the last one ends. That skips most of each descent, and reduces cache line contention. Assigned
simulations count as visits at once, which directs other threads to other edges.
"""

import numpy as np

from zugzero.search.dynamics import (
    DynamicsBuffers,
    compute_edge_return,
    copy_dynamics_block,
    get_node_value,
    get_q_range,
    update_q_bounds,
)
from zugzero.search.evaluators import Evaluator, evaluate_state, score_moves
from zugzero.search.improved_policy import select_by_improved_policy
from zugzero.search.parameters import SearchParameters
from zugzero.search.proofs import (
    DRAWN,
    UNPROVEN,
    compute_edge_proof,
    get_proven_value,
    get_terminal_proof,
    update_root_proof,
)
from zugzero.search.selection import (
    compute_fpu,
    compute_fpu_deficit_bonus,
    needs_forced_visit,
    prefetch_children,
    select_child,
    softmax,
)
from zugzero.search.stack import DRAW_SCALE, MAX_DEPTH, SearchStack
from zugzero.search.transpositions import (
    compute_children_mean,
    prefetch_transposition,
    probe_transposition,
    store_transposition,
)
from zugzero.search.tree import (
    ALLOCATION_FAILED,
    ROOT_SIGN,
    AllocationBounds,
    Tree,
    add_visits,
    allocate_edges,
    clear_edges,
    copy_block,
    decode_children_pointer,
    get_child_range,
    get_value_sign,
    refresh_allocation_bounds,
    set_value_sign,
)
from zugzero.search.value_cache import prefetch_cached_value, probe_value_cache, store_cached_value
from zugzero_games.bits import to_int64
from zugzero_games.game import (
    ONGOING,
    State,
    compute_outcome,
    compute_value_sign,
    count_legal_moves,
    list_legal_moves,
    play,
    position_key,
    repetition_key,
)
from zugzero_games.jit import inline, noinline
from zugzero_games.jit.atomics import load_acquire, store_release
from zugzero_games.jit.pointers import load_state, offset_pointer, store_state

ANY_MOVE = -1
_MAX_MULTIVISIT = 64  # plus 2**-16 of the visits; otherwise a float32 count would stop growing
_RECENCY_VISITS = 200  # far below this visit count, Q is an unweighted mean


@inline
def add_virtual_visits(
    tree: Tree,
    stack: SearchStack,
    depth: int,
    edge: int,
    max_count: int,
    multivisit_fraction: float,
) -> bool:
    """Push `edge` at `depth` with 1 to `max_count` simulations. Return whether it was unvisited."""
    visits = tree.visits[edge]
    extra_count = int(min(visits * multivisit_fraction, _MAX_MULTIVISIT + visits * 2.0**-16))
    count = min(1 + extra_count, max_count)
    visits = add_visits(tree, edge, count, stack.counters.thread_count)
    stack.path[depth], stack.pending_visits[depth] = edge, count
    stack.completed_visits[depth], stack.value_sums[depth] = 0, 0.0
    return bool(visits <= 0)


@inline
def expand_node(tree: Tree, stack: SearchStack, pointer: int, temperature: float) -> None:
    """Initialize the block at `pointer` from `stack.moves` and `stack.logits`."""
    first, count = decode_children_pointer(tree, pointer)
    clear_edges(tree, first, count)
    softmax(stack.logits, count, temperature, offset_pointer(tree.prior, first))
    for index in range(count):
        tree.move[first + index] = stack.moves[index]


@inline
def record_leaf_value(
    tree: Tree,
    dynamics: DynamicsBuffers | None,
    stack: SearchStack,
    depth: int,
    value: float,
    draw_probability: float,
) -> None:
    """Complete one simulation at the leaf at `depth`, whose side to move has `value`."""
    stack.value_sums[depth] += compute_edge_return(tree, dynamics, stack.path[depth], value, 1)
    stack.completed_visits[depth] += 1
    stack.pending_visits[depth] -= 1
    stack.counters.draw_sum += int(draw_probability * DRAW_SCALE)
    stack.counters.max_depth = max(stack.counters.max_depth, depth)


@inline
def _evaluate_proof(tree: Tree, edge: int, proof: int) -> tuple[float, float]:
    """Return the value and draw probability after `edge`, as `evaluate_state` does."""
    return get_value_sign(tree, edge) * get_proven_value(proof), 1.0 * (proof == DRAWN)


@inline
def record_proven_leaf(
    tree: Tree, dynamics: DynamicsBuffers | None, stack: SearchStack, depth: int, proof: int
) -> None:
    """Complete one simulation at the edge at `depth`, which has `proof`."""
    value, draw_probability = _evaluate_proof(tree, stack.path[depth], proof)
    record_leaf_value(tree, dynamics, stack, depth, value, draw_probability)


@inline
def back_up(
    tree: Tree,
    dynamics: DynamicsBuffers | None,
    stack: SearchStack,
    parameters: SearchParameters,
    depth: int,
    cancel_pending: bool,
) -> int:
    """Back up each finished multivisit from `depth` upwards.

    Return the depth at which simulations are still pending, or -1 if none are.
    """
    while depth >= 0:
        edge = stack.path[depth]
        completed, pending = stack.completed_visits[depth], stack.pending_visits[depth]
        proof = tree.proof[edge]
        if pending and proof == UNPROVEN and not cancel_pending:
            break
        visits = add_visits(tree, edge, -pending, stack.counters.thread_count) - pending
        visits = max(visits, completed)
        value_sum = stack.value_sums[depth]
        if proof != UNPROVEN:
            tree.value[edge] = get_proven_value(proof)
        elif completed:
            recency = parameters.recency_weight * (visits - completed) / (visits + _RECENCY_VISITS)
            tree.value[edge] += (1 + recency) / visits * (value_sum - completed * tree.value[edge])
            update_q_bounds(tree, dynamics, edge)
        depth -= 1
        if depth >= 0:
            parent = stack.path[depth]
            forced_visit_scale = parameters.forced_visit_factor * tree.visits[parent]
            if needs_forced_visit(visits - completed, tree.prior[edge], forced_visit_scale):
                # A forced visit must not lower the value of the node that it was forced from.
                value_sum = max(value_sum, completed * get_node_value(tree, dynamics, parent))
            stack.value_sums[depth] += compute_edge_return(
                tree, dynamics, parent, value_sum, completed
            )
            stack.completed_visits[depth] += completed
            stack.pending_visits[depth] -= completed
            if proof != UNPROVEN:
                first, count = get_child_range(tree, parent)
                tree.proof[parent] = compute_edge_proof(tree, parent, first, count)
    return depth


@inline
def _compute_path_sign(tree: Tree, stack: SearchStack, depth: int) -> int:
    """Return 1 if the side to move at `depth` is the root's, else -1."""
    extra_turn_count = 0
    for index in range(1, depth + 1):  # LLVM removes this loop in an alternating game
        extra_turn_count += get_value_sign(tree, stack.path[index]) > 0
    return -1 if (depth - extra_turn_count) & 1 else 1


@inline
def select_leaf(
    state: State,
    tree: Tree,
    dynamics: DynamicsBuffers | None,
    stack: SearchStack,
    evaluator: Evaluator | None,
    parameters: SearchParameters,
    bounds: AllocationBounds,
    depth: int,
    is_first_visit: bool,
    forced_root_index: int,
) -> tuple[State, int, bool, int]:
    """Descend from `depth`, whose position is `state`, to an unvisited, terminal or proven edge.

    Return its state, its depth, whether every allocation succeeded, and its proof. Without the
    setting `solver`, a terminal edge's proof is returned but not stored.

    With no `evaluator`, stop at any unexpanded edge, for a minibatch to expand it.
    """
    root_ply = stack.counters.root_ply
    while True:
        edge = stack.path[depth]
        is_leaf = is_first_visit or depth == MAX_DEPTH
        needs_children = depth == 0 or not is_leaf
        pointer = load_acquire(offset_pointer(tree.children_pointer, edge)) if needs_children else 0
        if pointer < bounds.oldest_pointer:
            if evaluator is not None and parameters.transpositions:
                prefetch_transposition(tree, state)
            if needs_children:
                count = list_legal_moves(state, stack.moves, stack.keys, root_ply + depth)
            else:
                count = count_legal_moves(state, stack.moves, stack.keys, root_ply + depth)
            # The root is searched even when a rule has drawn it, since some clients play on.
            outcome = compute_outcome(state, count, stack.keys, root_ply + depth, root_ply)
            if outcome != ONGOING and depth:
                proof = get_terminal_proof(get_value_sign(tree, edge) * outcome)
                if parameters.solver:
                    tree.proof[edge] = proof
                return state, depth, True, proof
            if evaluator is not None and parameters.transpositions and depth:
                pointer = probe_transposition(tree, state)
                if pointer >= bounds.oldest_pointer:
                    store_release(offset_pointer(tree.children_pointer, edge), pointer)
                    first, count = decode_children_pointer(tree, pointer)
                    tree.proof[edge] = compute_edge_proof(tree, edge, first, count)
                    if tree.proof[edge] != UNPROVEN:
                        break
            if not needs_children or evaluator is None:
                break
        else:
            count = decode_children_pointer(tree, pointer)[1]
        if pointer < bounds.stale_pointer or pointer < bounds.oldest_pointer:
            old_pointer = pointer
            pointer = allocate_edges(tree, bounds, count, stack.counters)
            if pointer == ALLOCATION_FAILED:
                return state, depth, False, UNPROVEN
            if old_pointer >= bounds.oldest_pointer:
                copy_block(tree, old_pointer, pointer)
                copy_dynamics_block(tree, dynamics, old_pointer, pointer)
            elif evaluator is not None:
                score_moves(evaluator, state, stack.moves, count, stack.logits)
                expand_node(tree, stack, pointer, parameters.policy_temperature)
            store_release(offset_pointer(tree.children_pointer, edge), pointer)
            if parameters.transpositions:
                store_transposition(tree, state, pointer)
        if is_leaf:
            break

        first, count = decode_children_pointer(tree, pointer)
        q_center, q_range = get_q_range(dynamics, parameters)
        node_value = get_node_value(tree, dynamics, edge)
        fpu = compute_fpu(parameters, node_value, q_center, q_range)
        if dynamics is None:  # a learned model's values exclude the rewards since the root
            root_value = _compute_path_sign(tree, stack, depth) * ROOT_SIGN * tree.value[tree.root]
            fpu += compute_fpu_deficit_bonus(parameters, float(np.float32(root_value - node_value)))
        if depth == 0 and forced_root_index != ANY_MOVE:
            edge = first + forced_root_index
        elif parameters.full_gumbel and depth:
            edge = select_by_improved_policy(
                tree, first, count, node_value, parameters, stack.logits
            )
        else:
            edge = select_child(tree, first, count, parameters, fpu, q_range)
        prefetch_children(tree, edge)
        max_count = stack.pending_visits[depth]
        depth += 1
        is_first_visit = add_virtual_visits(
            tree, stack, depth, edge, max_count, parameters.multivisit_fraction
        )
        if tree.proof[edge] != UNPROVEN:
            break
        if is_first_visit:
            tree.value[edge] = fpu  # what other threads read until it is evaluated
        next_state = play(state, to_int64(tree.move[edge]))
        if dynamics is None:  # otherwise the dynamics function predicts the sign
            set_value_sign(tree, edge, compute_value_sign(state, next_state))
        state = next_state
        store_state(state, stack.states, depth)
        stack.keys[root_ply + depth] = repetition_key(state)
        if evaluator is not None and parameters.value_cache:
            stack.position_keys[depth] = position_key(state)
            prefetch_cached_value(tree, stack.position_keys[depth])
    return state, depth, True, tree.proof[edge]


@inline
def _find_transposed_value(
    tree: Tree, stack: SearchStack, parameters: SearchParameters, depth: int
) -> tuple[float, bool]:
    """Return the leaf's value from other paths to its position, and whether there is one."""
    value, is_found = compute_children_mean(tree, stack.path[depth])
    if parameters.value_cache and depth and not is_found:
        value, visits = probe_value_cache(tree, stack.position_keys[depth])
        is_found = visits > 0
    return value, is_found


@inline
def _cache_path_values(tree: Tree, stack: SearchStack, min_depth: int, max_depth: int) -> None:
    """Proven values are skipped, because a proof may depend on one path's repetitions."""
    for depth in range(max(min_depth, 1), max_depth + 1):
        edge = stack.path[depth]
        if tree.proof[edge] == UNPROVEN:
            value = get_node_value(tree, None, edge)
            store_cached_value(tree, stack.position_keys[depth], value, int(tree.visits[edge]))


@noinline
def run_simulations(
    state: State,
    tree: Tree,
    stack: SearchStack,
    evaluator: Evaluator,
    parameters: SearchParameters,
    budget: int,
    forced_root_index: int,
) -> int:
    """Run `budget` simulations from `state`, which has legal moves, and return how many ran.

    Fewer run if the root is proven, or if a slower thread blocks allocation. All start with the
    root move at `forced_root_index`, unless that is ANY_MOVE. Arrays come from `as_pointers`.
    """
    counters = stack.counters
    update_root_proof(tree)
    store_state(state, stack.states, 0)
    simulation_count, draw_probability = 0, 0.0
    while simulation_count < budget and tree.proof[tree.root] == UNPROVEN:
        bounds = refresh_allocation_bounds(tree, counters.thread_index, counters.thread_count)
        if load_acquire(tree.head) >= bounds.max_address:
            break
        is_first_visit = add_virtual_visits(
            tree, stack, 0, tree.root, budget - simulation_count, parameters.multivisit_fraction
        )
        depth = 0
        while depth >= 0:
            state, leaf_depth, is_allocated, proof = select_leaf(
                load_state(state, stack.states, depth),
                tree,
                None,
                stack,
                evaluator,
                parameters,
                bounds,
                depth,
                is_first_visit,
                forced_root_index,
            )
            if is_allocated:
                value, is_transposed = _find_transposed_value(tree, stack, parameters, leaf_depth)
                if proof != UNPROVEN:
                    value, draw_probability = _evaluate_proof(tree, stack.path[leaf_depth], proof)
                elif not is_transposed:  # a transposed leaf reuses the last `draw_probability`
                    ply = counters.root_ply + leaf_depth
                    value, draw_probability = evaluate_state(evaluator, state, stack.keys, ply)
                record_leaf_value(tree, None, stack, leaf_depth, value, draw_probability)
            is_first_visit = False
            depth = back_up(tree, None, stack, parameters, leaf_depth, not is_allocated)
            if parameters.value_cache:
                _cache_path_values(tree, stack, depth + 1, leaf_depth - (proof != UNPROVEN))
        simulation_count += stack.completed_visits[0]
    return simulation_count
