"""Search workers: each runs one thread's simulations, with inline or batched evaluation."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from zugzero.search.batch_evaluator import BatchEvaluator
from zugzero.search.batched import BatchedSearch
from zugzero.search.dynamics import DynamicsBuffers, compute_dynamics_shape, create_dynamics_buffers
from zugzero.search.evaluators import Evaluator
from zugzero.search.gumbel import (
    run_sequential_halving,
    select_halving_winner,
    start_sequential_halving,
)
from zugzero.search.parameters import SearchParameters
from zugzero.search.simulation import ANY_MOVE, run_simulations
from zugzero.search.stack import SearchStack, create_stack, reset_counters
from zugzero.search.tree import EDGE_BYTES, Tree, create_tree
from zugzero_games.game import Game, State
from zugzero_games.jit import kernel
from zugzero_games.jit.pointers import as_pointers
from zugzero_games.position import Position


@kernel
def _run_simulations(
    state: State,
    tree: Tree,
    stack: SearchStack,
    evaluator: Evaluator,
    parameters: SearchParameters,
    budget: int,
) -> int:
    return run_simulations(
        state,
        as_pointers(tree),
        as_pointers(stack),
        as_pointers(evaluator),
        parameters,
        budget,
        ANY_MOVE,
    )


@kernel
def _run_halving(
    state: State,
    tree: Tree,
    stack: SearchStack,
    evaluator: Evaluator,
    parameters: SearchParameters,
    budget: int,
) -> int:
    return run_sequential_halving(
        state, as_pointers(tree), as_pointers(stack), as_pointers(evaluator), parameters, budget
    )


@kernel
def _start_halving(tree: Tree, stack: SearchStack, parameters: SearchParameters) -> None:
    start_sequential_halving(as_pointers(tree), as_pointers(stack), parameters, False)


@kernel
def _select_halving_winner(tree: Tree, stack: SearchStack, parameters: SearchParameters) -> int:
    return select_halving_winner(as_pointers(tree), as_pointers(stack), parameters)


class SearchWorker(ABC):
    """One thread's stack and evaluator, on a tree that all workers share."""

    tree: Tree
    stack: SearchStack  # the first, if there is one for each slot of a minibatch
    counters: Any  # a record, or an array with one for each slot
    uses_rules = True  # below the root; False under a learned model
    round_seconds = 0.002  # the time between two checks of the limits

    @abstractmethod
    def set_root(self, position: Position) -> None:
        """Prepare for a search of `position`, which is the root of the tree."""

    @abstractmethod
    def run_simulations(self, parameters: SearchParameters, budget: int) -> int:
        """Run at most `budget` simulations, and return how many ran."""

    @abstractmethod
    def _run_halving_simulations(self, parameters: SearchParameters, budget: int) -> int: ...

    def run_halving(self, parameters: SearchParameters, budget: int) -> tuple[int, int]:
        """Run sequential halving on the expanded root. Return its edge and the simulation count."""
        _start_halving(self.tree, self.stack, parameters)
        simulation_count = self._run_halving_simulations(parameters, budget)
        return _select_halving_winner(self.tree, self.stack, parameters), simulation_count


class _InlineSearchWorker(SearchWorker):
    def __init__(self, game: Game, tree: Tree, evaluator: Evaluator, **thread_info: int) -> None:
        self.tree, self._evaluator = tree, evaluator
        self.stack = create_stack(
            game.start, game.max_moves, max_plies=game.max_plies, **thread_info
        )
        self.counters = self.stack.counters

    def set_root(self, position: Position) -> None:
        self._state = position.state
        self.stack.keys[: len(position.keys)] = position.keys
        self.stack.counters.root_ply = len(position.keys) - 1
        reset_counters(self.counters)

    def run_simulations(self, parameters: SearchParameters, budget: int) -> int:
        return _run_simulations(
            self._state, self.tree, self.stack, self._evaluator, parameters, budget
        )

    def _run_halving_simulations(self, parameters: SearchParameters, budget: int) -> int:
        return _run_halving(self._state, self.tree, self.stack, self._evaluator, parameters, budget)


class _BatchedSearchWorker(SearchWorker):
    def __init__(
        self,
        tree: Tree,
        dynamics: DynamicsBuffers | None,
        evaluator: BatchEvaluator,
        **thread_info: int,
    ) -> None:
        self.tree, self._evaluator = tree, evaluator
        self._batched_search = BatchedSearch(evaluator, tree, dynamics, **thread_info)
        stacks = self._batched_search.stacks
        self.stack, self.counters = SearchStack._make(field[0] for field in stacks), stacks.counters
        self.uses_rules, self.round_seconds = dynamics is None, evaluator.round_seconds

    def set_root(self, position: Position) -> None:
        self._batched_search.set_root(position)
        reset_counters(self.counters)

    def run_simulations(self, parameters: SearchParameters, budget: int) -> int:
        budgets, deadline = (
            self._batched_search.roots.budgets,
            time.perf_counter() + self.round_seconds,
        )
        budgets[0], simulation_count = budget, 0
        while budgets[0]:
            max_in_flight = 1 + int(
                parameters.multivisit_fraction * self.tree.visits[self.tree.root]
            )
            leaf_count = min(max_in_flight, self._evaluator.batch_size)
            minibatch_count = self._batched_search.run_minibatch(parameters, leaf_count, False)
            simulation_count += minibatch_count
            # A round never truncates a minibatch, so the timing changes no result.
            if not minibatch_count or time.perf_counter() > deadline or budgets[0] < leaf_count:
                break
        return simulation_count

    def _run_halving_simulations(self, parameters: SearchParameters, budget: int) -> int:
        budgets = self._batched_search.roots.budgets
        budgets[0], simulation_count = budget, 0
        while budgets[0]:
            simulation_count += self._batched_search.run_minibatch(parameters, 1, True)
        return simulation_count


def create_search_workers(
    game: Game, evaluators: Sequence[Evaluator | BatchEvaluator], max_bytes: int
) -> list[SearchWorker]:
    """Return a worker for each of `evaluators`, on one new tree of `max_bytes`."""
    thread_count, evaluator = len(evaluators), evaluators[0]
    edge_bytes = EDGE_BYTES + (not game.is_alternating)
    if not isinstance(evaluator, BatchEvaluator):
        tree = create_tree(max_bytes // edge_bytes, game)
        return [
            _InlineSearchWorker(game, tree, inline, thread_index=index, thread_count=thread_count)
            for index, inline in enumerate(evaluators)
        ]
    shape, dynamics = (evaluator.latent_size, len(evaluator.encoder.moves)), None
    if evaluator.latent_size:
        edge_bytes += 4 * (1 + compute_dynamics_shape(*shape)[0])  # float32 rewards and latents
    tree = create_tree(max_bytes // edge_bytes, game)
    if evaluator.latent_size:
        dynamics = create_dynamics_buffers(tree, *shape, evaluator.signed_discount)
    return [
        _BatchedSearchWorker(
            tree, dynamics, evaluator, thread_index=index, thread_count=thread_count
        )
        for index in range(thread_count)
    ]
