"""The steps of `simulation`, split at the leaf so that one network call evaluates many leaves.

A slot is one descent, with its own `SearchStack`. Either each slot has its own tree, or all slots
share one. In a shared tree, virtual visits direct later slots to other leaves. A slot that still
collides with another's leaf evaluates nothing, and its virtual visits are removed.
"""

from typing import Any, NamedTuple

from zugzero.search.batch_evaluator import NetworkOutput
from zugzero.search.dynamics import DynamicsBuffers, get_latent_pointer, reset_bounds
from zugzero.search.gumbel import select_next_candidate
from zugzero.search.parameters import SearchParameters
from zugzero.search.proofs import UNPROVEN, update_root_proof
from zugzero.search.simulation import (
    ANY_MOVE,
    add_virtual_visits,
    back_up,
    expand_node,
    record_leaf_value,
    record_proven_leaf,
    select_leaf,
)
from zugzero.search.stack import SearchStack, SearchStacks
from zugzero.search.tree import (
    ALLOCATION_FAILED,
    AllocationBounds,
    Tree,
    add_visits,
    allocate_edges,
    refresh_allocation_bounds,
    set_value_sign,
)
from zugzero_games.game import State, list_legal_moves
from zugzero_games.jit import Float32Array, Int32Array, Int64Array, MoveArray, inline, kernel
from zugzero_games.jit.atomics import load_acquire, store_release
from zugzero_games.jit.pointers import (
    as_pointers,
    get_row_pointers,
    load_state,
    offset_pointer,
    store_state,
)

NO_LEAF = -1  # as `leaf_depth`
NO_ACTION = -1  # in `Minibatch.actions`, for a root
Dynamics = Any  # `DynamicsBuffers` or None; Numba removes the branches that None cannot reach


class Roots(NamedTuple):
    """One row for each tree."""

    budgets: Int64Array  # [tree] the simulations that remain to be started
    frames: Int64Array  # [tree, history, field]; empty under a learned model
    ages: Int64Array  # [tree]
    moves: MoveArray  # [tree, move] the legal moves, only under a learned model
    move_counts: Int64Array  # [tree]


class Minibatch(NamedTuple):
    """The inputs of one network call. Leaves occupy consecutive rows, in the order of slots."""

    move_counts: Int64Array  # [slot] the number of its leaf's moves; 0 if the slot has no row
    frames: Int64Array  # [row, history, field]; empty under a learned model
    ages: Int64Array  # [row]
    logit_indices: Int32Array  # `row * action_count + action` for each legal move of each row
    latents: Float32Array  # [row, latent_size] the parent's
    actions: Int64Array  # [row] the action from the parent
    # The constants of the encoder and the network.
    actions_by_move: Int32Array  # [move code]
    moves: MoveArray  # [move_count] a move code for each action that has one
    move_count: int
    action_count: int
    history: int
    latent_size: int


class Cursor(NamedTuple):
    """The next row of a batch, and the offset of that row's first logit."""

    row: int
    logit_offset: int


@inline
def refresh_slot_bounds(tree: Tree, stack: SearchStack) -> AllocationBounds:
    """Return bounds with `chunk_size` 0; otherwise each slot would reserve a chunk of edges."""
    counters = stack.counters
    bounds = refresh_allocation_bounds(tree, counters.thread_index, counters.thread_count)
    return AllocationBounds(bounds.oldest_pointer, bounds.stale_pointer, bounds.max_address, 0)


@inline
def load_root(
    state_prototype: State, tree: Tree, dynamics: Dynamics, stack: SearchStack, root: Roots
) -> None:
    """Prepare `tree` and `stack` for descents from the position in `root`."""
    update_root_proof(tree)
    if dynamics is None:
        store_state(load_state(state_prototype, root.frames, 0), stack.states, 0)


@inline
def select_unevaluated_leaf(
    state_prototype: State,
    tree: Tree,
    dynamics: Dynamics,
    stack: SearchStack,
    root: Roots,
    parameters: SearchParameters,
    bounds: AllocationBounds,
    use_halving: bool,
) -> int:
    """Descend until a leaf needs the network, and set `leaf_depth`.

    That is NO_LEAF if the search has ended, in which case the budget is 0, or if an allocation
    failed. Return the number of simulations that ended at proven edges meanwhile.
    """
    stack.counters.leaf_depth, simulation_count = NO_LEAF, 0
    while root.budgets[0] > 0 and tree.proof[tree.root] == UNPROVEN:
        root_index = ANY_MOVE
        if use_halving:
            root_index = select_next_candidate(tree, stack, parameters, root.budgets[0])
            if root_index == ANY_MOVE:
                break
        is_new = add_virtual_visits(tree, stack, 0, tree.root, 1, 0.0)
        state = load_state(state_prototype, stack.states, 0)
        _, depth, is_allocated, proof = select_leaf(
            state, tree, dynamics, stack, None, parameters, bounds, 0, is_new, root_index
        )
        if is_allocated and proof == UNPROVEN:
            stack.counters.leaf_depth = depth
            return simulation_count
        if is_allocated:
            record_proven_leaf(tree, dynamics, stack, depth, proof)
        back_up(tree, dynamics, stack, parameters, depth, not is_allocated)
        if not is_allocated:
            return simulation_count
        root.budgets[0] -= 1
        simulation_count += 1
    root.budgets[0] = 0
    return simulation_count


@inline
def append_leaf(
    state_prototype: State,
    tree: Tree,
    dynamics: Dynamics,
    stack: SearchStack,
    root: Roots,
    batch: Minibatch,
    slot: int,
    cursor: Cursor,
) -> Cursor:
    """Write the selected leaf to `batch` at `cursor`, charge the budget, and advance the cursor."""
    depth, row = stack.counters.leaf_depth, cursor.row
    root.budgets[0] -= 1
    if dynamics is None:
        batch.ages[row] = root.ages[0] + depth
        for step in range(batch.history):
            source = stack.states if step <= depth else root.frames
            state = load_state(state_prototype, source, abs(depth - step))
            store_state(state, batch.frames, row * batch.history + step)
        state = load_state(state_prototype, stack.states, depth)
        count = list_legal_moves(state, stack.moves, stack.keys, stack.counters.root_ply + depth)
        for index in range(count):
            action = batch.actions_by_move[stack.moves[index]]
            batch.logit_indices[cursor.logit_offset + index] = row * batch.action_count + action
        batch.move_counts[slot] = count
        return Cursor(row + 1, cursor.logit_offset + count)
    batch.actions[row], batch.move_counts[slot] = NO_ACTION, root.move_counts[0]
    if depth:
        parent = stack.path[depth - 1]
        pointer = load_acquire(offset_pointer(tree.children_pointer, parent))
        latent = get_latent_pointer(tree, dynamics, parent, pointer)
        for index in range(batch.latent_size):
            batch.latents[row * batch.latent_size + index] = latent[index]
        batch.actions[row] = batch.actions_by_move[tree.move[stack.path[depth]]]
        batch.move_counts[slot] = dynamics.child_count
    return Cursor(row + 1, cursor.logit_offset + batch.action_count)


@inline
def _select_top_moves(
    stack: SearchStack, batch: Minibatch, logits: Float32Array, top_k: int
) -> None:
    """Write the `top_k` moves with the highest `logits` to `stack.moves`, in any order."""
    worst = 0
    for index in range(batch.move_count):
        logit = logits[batch.actions_by_move[batch.moves[index]]]
        if index < top_k or logit > stack.logits[worst]:
            target = index if index < top_k else worst
            stack.moves[target], stack.logits[target] = batch.moves[index], logit
            for other in range(top_k if top_k - 1 <= index < batch.move_count - 1 else 0):
                worst = other if stack.logits[other] < stack.logits[worst] else worst


@inline
def back_up_leaf(
    tree: Tree,
    dynamics: Dynamics,
    stack: SearchStack,
    root: Roots,
    batch: Minibatch,
    slot: int,
    cursor: Cursor,
    output: NetworkOutput,
    parameters: SearchParameters,
    bounds: AllocationBounds,
) -> Cursor:
    """Expand the slot's leaf from `output` at `cursor` and back it up. Return the next cursor."""
    depth, row, count = stack.counters.leaf_depth, cursor.row, batch.move_counts[slot]
    edge, logits = stack.path[depth], offset_pointer(output.logits, cursor.logit_offset)
    batch.move_counts[slot] = 0
    if dynamics is None:
        logit_count = count
        for index in range(count):
            stack.logits[index] = logits[index]
    else:
        logit_count = batch.action_count
        if depth:
            dynamics.reward[edge] = output.rewards[row]
            set_value_sign(tree, edge, 1 if output.extra_turn_logits[row] > 0 else -1)
            _select_top_moves(stack, batch, logits, count)
        else:
            reset_bounds(dynamics)
            for index in range(count):
                stack.moves[index] = root.moves[index]
                stack.logits[index] = logits[batch.actions_by_move[root.moves[index]]]
    if load_acquire(offset_pointer(tree.children_pointer, edge)) < bounds.oldest_pointer:
        pointer = allocate_edges(tree, bounds, count, stack.counters)
        if pointer != ALLOCATION_FAILED:
            expand_node(tree, stack, pointer, parameters.policy_temperature)
            if dynamics is not None:
                latent = get_latent_pointer(tree, dynamics, edge, pointer)
                for index in range(batch.latent_size):
                    latent[index] = output.latents[row * batch.latent_size + index]
            store_release(offset_pointer(tree.children_pointer, edge), pointer)
    record_leaf_value(tree, dynamics, stack, depth, output.values[row], output.draws[row])
    back_up(tree, dynamics, stack, parameters, depth, False)
    return Cursor(row + 1, cursor.logit_offset + logit_count)


@inline
def _has_collided(stacks: SearchStacks, slot: int) -> bool:
    """Return whether an earlier slot has selected the same leaf as `slot`."""
    edge = stacks.path[slot, stacks.counters[slot].leaf_depth]
    for other in range(slot):
        depth = stacks.counters[other].leaf_depth
        if depth != NO_LEAF and stacks.path[other, depth] == edge:
            return True
    return False


@kernel
def gather_minibatch(
    state_prototype: State,
    trees: Tree,
    all_dynamics: DynamicsBuffers | None,
    stacks: SearchStacks,
    roots: Roots,
    minibatch: Minibatch,
    parameters: SearchParameters,
    slot_count: int,
    use_halving: bool,
) -> tuple[int, int, int]:
    """Select up to `slot_count` leaves of one shared tree.

    Return the numbers of rows and of logits, and that of the simulations started.
    """
    tree, dynamics, root = as_pointers(trees), as_pointers(all_dynamics), as_pointers(roots)
    batch, cursor, proven_count = as_pointers(minibatch), Cursor(0, 0), 0
    bounds = refresh_slot_bounds(tree, get_row_pointers(stacks, 0))
    for slot in range(slot_count):
        stack = get_row_pointers(stacks, slot)
        load_root(state_prototype, tree, dynamics, stack, root)
        proven_count += select_unevaluated_leaf(
            state_prototype, tree, dynamics, stack, root, parameters, bounds, use_halving
        )
        batch.move_counts[slot] = 0
        if stack.counters.leaf_depth != NO_LEAF and not _has_collided(stacks, slot):
            cursor = append_leaf(state_prototype, tree, dynamics, stack, root, batch, slot, cursor)
    return cursor.row, cursor.logit_offset, cursor.row + proven_count


@inline
def _add_path_visits(tree: Tree, stack: SearchStack, change: int) -> None:
    for depth in range(stack.counters.leaf_depth + 1):
        add_visits(tree, stack.path[depth], change, stack.counters.thread_count)


@kernel
def back_up_minibatch(
    trees: Tree,
    all_dynamics: DynamicsBuffers | None,
    stacks: SearchStacks,
    roots: Roots,
    minibatch: Minibatch,
    parameters: SearchParameters,
    slot_count: int,
    network_output: NetworkOutput,
) -> None:
    """Expand the leaves of `gather_minibatch`, and back up their values."""
    tree, dynamics, root = as_pointers(trees), as_pointers(all_dynamics), as_pointers(roots)
    batch, output, cursor = as_pointers(minibatch), as_pointers(network_output), Cursor(0, 0)
    bounds = refresh_slot_bounds(tree, get_row_pointers(stacks, 0))
    for slot in range(slot_count):  # so that each mean is over completed visits only
        _add_path_visits(tree, get_row_pointers(stacks, slot), -1)
    for slot in range(slot_count):
        if batch.move_counts[slot]:
            stack = get_row_pointers(stacks, slot)
            _add_path_visits(tree, stack, 1)
            cursor = back_up_leaf(
                tree, dynamics, stack, root, batch, slot, cursor, output, parameters, bounds
            )
