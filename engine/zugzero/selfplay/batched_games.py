"""Many board games whose searches share network calls, with one kernel call for each batch."""

import itertools
from collections.abc import Iterator

import numpy as np

from zugzero.config.schema import SelfPlaySettings
from zugzero.search.batch_evaluator import EMPTY_OUTPUT, BatchEvaluator, NetworkOutput
from zugzero.search.minibatch import Cursor
from zugzero.search.multi_root import (
    FINISHED,
    IDLE,
    STARTING,
    MultiRootSearch,
    Slots,
    advance_slot,
    back_up_slot,
)
from zugzero.search.parameters import SearchParameters
from zugzero.search.prefetch import prefetch_next_slots
from zugzero.search.root import RootParameters, create_root_parameters
from zugzero.search.stack import SearchStack
from zugzero.selfplay.episode_plan import EpisodeRules, is_move_sampled
from zugzero.selfplay.game_slots import (
    NO_GAME,
    OUTPUT_PLIES,
    GameSlots,
    create_game_slots,
    double_ply_capacity,
    get_state,
    play_searched_move,
    start_game,
    take_finished_games,
)
from zugzero.selfplay.trajectories import SelfPlayResult
from zugzero_games.game import Game, State, list_legal_moves
from zugzero_games.jit import Int64Array, inline, kernel
from zugzero_games.jit.borrowing import borrow_arrays
from zugzero_games.jit.pointers import as_pointers, get_row_pointers
from zugzero_games.jit.specialize import specialize

_INITIAL_PLY_CAPACITY = 256  # beyond the longest opening


@inline
def _advance_game(
    start: State,
    games: GameSlots,
    rules: EpisodeRules,
    slots: Slots,
    stack: SearchStack,
    slot: int,
    parameters: SearchParameters,
) -> None:
    """Play the move of a FINISHED search, and start a game if the slot is then empty."""
    tree, status = get_row_pointers(slots.trees, slot), games.statuses[slot]
    if status.mover != NO_GAME:
        is_sampled = slots.is_sampled[slot]
        play_searched_move(start, games, rules, slot, tree, stack, parameters, is_sampled)
    if status.mover == NO_GAME:
        start_game(start, games, rules, slot, tree, stack)
    slots.is_sampled[slot] = is_move_sampled(rules, status.ply)
    root, state = get_row_pointers(slots.roots, slot), get_state(start, games, slot)
    root.move_counts[0] = list_legal_moves(state, root.moves, stack.keys, stack.counters.root_ply)


@kernel
def _advance_games(
    start: State,
    games: GameSlots,
    rules: EpisodeRules,
    is_lockstep: bool,
    state_prototype: State,
    slots: Slots,
    parameters: SearchParameters,
    root_parameters: RootParameters,
    first_slot: int,
    end_slot: int,
    seed: int,
    network_output: NetworkOutput,
) -> tuple[int, int, int, bool]:
    """Back up one batch, play at most one move in each game, and gather the next batch.

    Return the numbers of its rows and logits, the number of simulations started, and whether
    `games` must be emptied or enlarged before the next call.
    """
    np.random.seed(seed)
    games, slots = borrow_arrays(games), borrow_arrays(slots)
    output, simulation_count = as_pointers(network_output), 0
    read_cursor = write_cursor = Cursor(0, 0)
    for slot in range(first_slot, end_slot):
        stack, can_move = get_row_pointers(slots.stacks, slot), slot < len(games.ages)
        prefetch_next_slots(slots.trees, slots.stacks, slots.roots, slots.minibatch, slot, end_slot)
        read_cursor = back_up_slot(slots, stack, slot, parameters, output, read_cursor)
        while True:
            write_cursor, count = advance_slot(
                state_prototype, slots, stack, slot, parameters, root_parameters, write_cursor
            )
            simulation_count += count
            if slots.phases[slot] != FINISHED or not can_move:
                break
            _advance_game(start, games, rules, slots, stack, slot, parameters)
            is_idle = is_lockstep or games.statuses[slot].mover == NO_GAME
            slots.phases[slot], can_move = IDLE if is_idle else STARTING, False
    counters = games.counters[0]
    is_full = counters.finished_plies > OUTPUT_PLIES or counters.max_ply >= games.ply_capacity
    return write_cursor.row, write_cursor.logit_offset, simulation_count, is_full


class BatchedGames(MultiRootSearch):
    """The first `episode_count` slots play games; the others search the caller's roots.

    A game starts its next search at once, so that every batch is full. But one batch cannot mix
    networks, nor MuZero's roots with its other nodes: in those cases the games move in lockstep.
    """

    def __init__(
        self,
        evaluator: BatchEvaluator,
        game: Game,
        settings: SelfPlaySettings,
        rules: EpisodeRules,
        episode_count: int,
        slot_count: int,
        group_count: int,
    ) -> None:
        top_k = min(settings.policy_top_k, game.max_moves)
        root_parameters = create_root_parameters(settings)
        super().__init__(
            evaluator, slot_count, settings.search, root_parameters, top_k, group_count
        )
        self._start, self._rules, self._first_caller_slot = game.start, rules, episode_count
        self._is_lockstep = self.has_dynamics or settings.past_opponent_fraction > 0
        ply_capacity = min(settings.random_plies + _INITIAL_PLY_CAPACITY, game.max_plies + 1)
        frames, ages = self.frames[:episode_count], self.roots.ages[:episode_count]
        self._games = create_game_slots(frames, ages, ply_capacity, top_k)
        self._results: list[SelfPlayResult] = []
        self._advance_games, self._has_started = specialize(_advance_games), False

    def begin_round(self, opponent_count: int) -> Int64Array:
        """Return each game's `GameStatus.mover`."""
        self._rules = self._rules._replace(opponent_count=opponent_count)
        if not self._has_started:  # the kernel starts a game in each empty FINISHED slot
            slots, is_lockstep = slice(0, len(self._games.ages)), self._is_lockstep
            self.slots.phases[slots], self._is_lockstep = FINISHED, True
            self._advance_group(slots, EMPTY_OUTPUT)
            self._has_started, self._is_lockstep = True, is_lockstep
        movers: Int64Array = self._games.statuses["mover"].copy()
        return movers

    def _advance_group(self, group: slice, output: NetworkOutput) -> tuple[int, int, int]:
        row_count, logit_count, simulation_count, is_full = self._advance_games(
            self._start,
            self._games,
            self._rules,
            self._is_lockstep,
            self.state_prototype,
            self.slots,
            self._parameters,
            self._root_parameters,
            group.start,
            group.stop,
            self._get_next_seed(),
            output,
        )
        if is_full:
            self._results.append(take_finished_games(self._games))
            if self._games.counters["max_ply"][0] >= self._games.ply_capacity:
                self._games = double_ply_capacity(self._games)
        return row_count, logit_count, simulation_count

    def search_roots(
        self, evaluator: BatchEvaluator, slots: Int64Array, rng: np.random.Generator
    ) -> Iterator[int]:
        """Play one move in each game of `slots`; or, unless in lockstep, one on average."""
        if slots[-1] >= self._first_caller_slot:
            return super().search_roots(evaluator, slots, rng)
        batch_count = self._root_parameters.simulations * len(self._groups)
        batches = self._run_batches(evaluator, slots, rng)
        return batches if self._is_lockstep else itertools.islice(batches, batch_count)

    def end_round(self) -> list[SelfPlayResult]:
        """Return the games that have finished since the last call."""
        results, self._results = self._results, []
        return [*results, take_finished_games(self._games)]
