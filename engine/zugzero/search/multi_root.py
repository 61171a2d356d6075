"""Independent searches of many positions, each with a small tree and one leaf in every batch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.config.schema import SearchSettings
from zugzero.search.batch_evaluator import (
    EMPTY_OUTPUT,
    BatchEvaluator,
    NetworkOutput,
    PendingOutput,
)
from zugzero.search.batched import BatchBuffers
from zugzero.search.dynamics import create_dynamics_buffers
from zugzero.search.minibatch import (
    NO_LEAF,
    Cursor,
    Dynamics,
    Minibatch,
    Roots,
    append_leaf,
    back_up_leaf,
    load_root,
    refresh_slot_bounds,
    select_unevaluated_leaf,
)
from zugzero.search.parameters import SearchParameters, create_search_parameters
from zugzero.search.prefetch import prefetch_next_slots
from zugzero.search.proofs import update_root_proof
from zugzero.search.root import (
    MAX_TREE_OVERLOAD,
    RootParameters,
    compute_root_output,
    prepare_root,
    record_policy,
)
from zugzero.search.stack import SearchStack, SearchStacks
from zugzero.search.tree import Tree, clear_tree, create_selfplay_tree
from zugzero_games.game import State
from zugzero_games.jit import Float32Array, Int64Array, MoveArray, inline, kernel
from zugzero_games.jit.borrowing import borrow_arrays
from zugzero_games.jit.pointers import as_pointers, get_row_pointers, stack_arrays
from zugzero_games.jit.specialize import specialize

# The phases of a slot's search. The first simulation expands the root, before noise is added.
IDLE, STARTING, FIRST_SIMULATION, SEARCHING, FINISHED = range(5)
_MAX_TREE_BYTES = 1 << 30  # of all slots; beyond it, more simulations reuse the oldest edges


class PolicyOutput(NamedTuple):
    moves: MoveArray  # [slot] the move to play
    values: Float32Array  # [slot] for the side to move
    policy_moves: MoveArray  # [slot, top_k]
    policy_weights: NDArray[np.uint16]  # [slot, top_k]


class Slots(NamedTuple):
    """The arrays of all searches. Each has a leading slot axis, except in `minibatch`."""

    trees: Tree
    dynamics: Dynamics
    stacks: SearchStacks
    roots: Roots
    minibatch: Minibatch
    phases: Int64Array
    is_sampled: NDArray[np.bool_]  # whether the move is sampled from the policy, or greedy


@inline
def advance_slot(
    state_prototype: State,
    slots: Slots,
    stack: SearchStack,
    slot: int,
    parameters: SearchParameters,
    root_parameters: RootParameters,
    cursor: Cursor,
) -> tuple[Cursor, int]:
    """Continue a search until it appends a leaf at `cursor`, or is FINISHED.

    Return the new cursor, and the number of simulations started.
    """
    tree, dynamics = get_row_pointers(slots.trees, slot), get_row_pointers(slots.dynamics, slot)
    root, phase = get_row_pointers(slots.roots, slot), get_row_pointers(slots.phases, slot)
    simulation_count = 0
    while IDLE < phase[0] < FINISHED:
        if phase[0] == STARTING:
            load_root(state_prototype, tree, dynamics, stack, root)
            root.budgets[0], phase[0] = 1, FIRST_SIMULATION
        elif not root.budgets[0] and phase[0] == FIRST_SIMULATION:
            is_sampled = slots.is_sampled[slot]
            update_root_proof(tree)
            root.budgets[0] = prepare_root(tree, stack, parameters, root_parameters, is_sampled)
            phase[0] = SEARCHING
        elif not root.budgets[0]:
            phase[0] = FINISHED
        else:
            bounds = refresh_slot_bounds(tree, stack)
            use_halving = phase[0] == SEARCHING and parameters.gumbel_moves > 0
            simulation_count += select_unevaluated_leaf(
                state_prototype, tree, dynamics, stack, root, parameters, bounds, use_halving
            )
            if stack.counters.leaf_depth != NO_LEAF:
                batch = as_pointers(slots.minibatch)
                cursor = append_leaf(
                    state_prototype, tree, dynamics, stack, root, batch, slot, cursor
                )
                return cursor, simulation_count + 1
    return cursor, simulation_count


@inline
def back_up_slot(
    slots: Slots,
    stack: SearchStack,
    slot: int,
    parameters: SearchParameters,
    output: NetworkOutput,
    cursor: Cursor,
) -> Cursor:
    """Back up the slot's leaf, if it has one, from `output` at `cursor`. Return the new cursor."""
    tree, dynamics = get_row_pointers(slots.trees, slot), get_row_pointers(slots.dynamics, slot)
    root, batch = get_row_pointers(slots.roots, slot), as_pointers(slots.minibatch)
    if not batch.move_counts[slot]:
        return cursor
    bounds = refresh_slot_bounds(tree, stack)
    return back_up_leaf(
        tree, dynamics, stack, root, batch, slot, cursor, output, parameters, bounds
    )


@kernel
def _advance_searches(
    state_prototype: State,
    slots: Slots,
    parameters: SearchParameters,
    root_parameters: RootParameters,
    first_slot: int,
    end_slot: int,
    seed: int,
    network_output: NetworkOutput,
) -> tuple[int, int, int]:
    """Back up one batch and gather the next. Return its rows and logits, and the simulations."""
    np.random.seed(seed)
    slots, output, simulation_count = borrow_arrays(slots), as_pointers(network_output), 0
    read_cursor = write_cursor = Cursor(0, 0)
    for slot in range(first_slot, end_slot):
        stack = get_row_pointers(slots.stacks, slot)
        prefetch_next_slots(slots.trees, slots.stacks, slots.roots, slots.minibatch, slot, end_slot)
        read_cursor = back_up_slot(slots, stack, slot, parameters, output, read_cursor)
        write_cursor, count = advance_slot(
            state_prototype, slots, stack, slot, parameters, root_parameters, write_cursor
        )
        simulation_count += count
    return write_cursor.row, write_cursor.logit_offset, simulation_count


@kernel
def _write_policy_output(
    slots: Slots, parameters: SearchParameters, seed: int, policy_output: PolicyOutput
) -> None:
    """Write the result of each FINISHED slot, clear its tree, and make it IDLE."""
    np.random.seed(seed)
    top_k = policy_output.policy_moves.shape[1]
    for slot in range(len(slots.phases)):
        if slots.phases[slot] == FINISHED:
            tree, stack = get_row_pointers(slots.trees, slot), get_row_pointers(slots.stacks, slot)
            output = get_row_pointers(policy_output, slot)
            edge, value = compute_root_output(tree, stack, parameters, slots.is_sampled[slot])
            output.moves[0], output.values[0] = tree.move[edge], value
            record_policy(tree, stack.logits, output.policy_moves, output.policy_weights, top_k)
            clear_tree(tree)
            slots.phases[slot] = IDLE


class MultiRootSearch(BatchBuffers):
    """Callers write the roots to `frames`, `roots.ages` and `slots.is_sampled`.

    The slots form `group_count` equal groups, each with its own batches. With two, one group is
    searched while a GPU evaluates the other.
    """

    _first_caller_slot = 0  # a subclass writes the roots before it, and their legal moves

    def __init__(
        self,
        evaluator: BatchEvaluator,
        slot_count: int,
        settings: SearchSettings,
        root_parameters: RootParameters,
        top_k: int = 1,
        group_count: int = 1,
    ) -> None:
        """`evaluator` provides only the shapes. `top_k` moves of each policy are kept."""
        super().__init__(evaluator, slot_count, slot_count)
        self._parameters, self._root_parameters = (
            create_search_parameters(settings),
            root_parameters,
        )
        self._signed_discount, self._seed = evaluator.signed_discount, 0
        self.slots = Slots(
            *self._create_trees(root_parameters.simulations),
            stacks=self.stacks,
            roots=self.roots,
            minibatch=self.minibatch,
            phases=np.full(slot_count, IDLE, np.int64),
            is_sampled=np.zeros(slot_count, bool),
        )
        policies = np.zeros((2, slot_count, top_k), np.uint16)
        self.policy_output = PolicyOutput(
            np.zeros(slot_count, np.uint16), np.zeros(slot_count, np.float32), *policies
        )
        edges = [slot_count * group // group_count for group in range(group_count + 1)]
        self._groups = [slice(edges[group], edges[group + 1]) for group in range(group_count)]
        self._pending: list[PendingOutput | None] = [None] * group_count
        self._advance_searches = specialize(_advance_searches)
        self._write_policy_output = specialize(_write_policy_output)

    def _create_trees(self, max_simulations: int) -> tuple[Tree, Dynamics]:
        encoder, slot_count = self._encoder, len(self.frames)
        tree, dynamics = create_selfplay_tree(max_simulations, encoder.task), None
        if self.has_dynamics:
            shape = self.minibatch.latent_size, len(encoder.moves)
            dynamics = create_dynamics_buffers(tree, *shape, self._signed_discount)
        fields = [field for field in (*tree, *(dynamics or ())) if isinstance(field, np.ndarray)]
        self._tree_bytes = slot_count * sum(field.nbytes for field in fields)
        self._max_simulations = max_simulations
        return stack_arrays(tree, slot_count), dynamics and stack_arrays(dynamics, slot_count)

    def set_simulation_count(self, simulation_count: int) -> None:
        """Set the budget of the searches that start from now on.

        If the trees are much too small, they are replaced, and the searches in flight restart.
        """
        self._root_parameters = self._root_parameters._replace(simulations=simulation_count)
        max_scale = _MAX_TREE_BYTES / self._tree_bytes
        if (scale := min(simulation_count / self._max_simulations, max_scale)) < MAX_TREE_OVERLOAD:
            return
        for pending_output in filter(None, self._pending):
            pending_output()
        self._pending = [None] * len(self._groups)
        trees, dynamics = self._create_trees(int(self._max_simulations * scale))
        self.slots = self.slots._replace(trees=trees, dynamics=dynamics)
        self.minibatch.move_counts[:] = 0
        self.slots.phases[self.slots.phases != IDLE] = STARTING

    def _get_next_seed(self) -> int:
        self._seed = (self._seed + 1) % 2**32
        return self._seed

    def _advance_group(self, group: slice, output: NetworkOutput) -> tuple[int, int, int]:
        return self._advance_searches(
            self.state_prototype,
            self.slots,
            self._parameters,
            self._root_parameters,
            group.start,
            group.stop,
            self._get_next_seed(),
            output,
        )

    def _run_batches(
        self, evaluator: BatchEvaluator, slots: Int64Array, rng: np.random.Generator
    ) -> Iterator[int]:
        """Start the IDLE ones of `slots`, and run until no batch is pending."""
        self._seed, phases, pending = int(rng.integers(2**32)), self.slots.phases, self._pending
        phases[slots] = np.maximum(phases[slots], STARTING)
        while True:
            for index, group in enumerate(self._groups):
                pending_output, pending[index] = pending[index], None
                output = pending_output() if pending_output else EMPTY_OUTPUT
                row_count, logit_count, simulation_count = self._advance_group(group, output)
                if row_count:
                    pending[index] = self.submit_minibatch(evaluator, group, row_count, logit_count)
                yield simulation_count
            if not any(pending):
                return

    def search_roots(
        self, evaluator: BatchEvaluator, slots: Int64Array, rng: np.random.Generator
    ) -> Iterator[int]:
        """Search the roots of `slots`, and write their rows of `policy_output`.

        Yield the number of simulations started after each batch.
        """
        if self.has_dynamics:  # the only use of the rules under a learned model
            roots, rows = self.roots, slice(self._first_caller_slot, None)
            self._encoder.list_moves(self.frames[rows], roots.moves[rows], roots.move_counts[rows])
        yield from self._run_batches(evaluator, slots, rng)
        seed = self._get_next_seed()
        self._write_policy_output(self.slots, self._parameters, seed, self.policy_output)
