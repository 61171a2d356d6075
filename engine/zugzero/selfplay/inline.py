"""Self-play with a sparse net: whole games in one kernel call."""

from collections.abc import Sequence

import numpy as np

from zugzero.config.schema import SelfPlaySettings
from zugzero.networks.sparse.inference import SparseEvaluator, allocate_thread_buffers
from zugzero.search.evaluators import Evaluator
from zugzero.search.gumbel import run_sequential_halving
from zugzero.search.parameters import SearchParameters, create_search_parameters
from zugzero.search.root import (
    MAX_TREE_OVERLOAD,
    RootParameters,
    create_root_parameters,
    prepare_root,
)
from zugzero.search.simulation import ANY_MOVE, run_simulations
from zugzero.search.stack import SearchStack, create_stack
from zugzero.search.tree import Tree, create_selfplay_tree
from zugzero.selfplay.episode_plan import (
    NO_OPPONENT,
    EpisodeRules,
    create_episode_rules,
    is_move_sampled,
)
from zugzero.selfplay.game_slots import (
    NO_GAME,
    OUTPUT_PLIES,
    GameSlots,
    create_game_slots,
    get_state,
    play_searched_move,
    start_game,
    take_finished_games,
)
from zugzero.selfplay.trajectories import SelfPlayResult
from zugzero_games.bits import to_int64
from zugzero_games.game import Game, State
from zugzero_games.jit import kernel, noinline
from zugzero_games.jit.borrowing import borrow_arrays
from zugzero_games.jit.pointers import as_pointers
from zugzero_games.jit.specialize import specialize

_SIMULATIONS_PER_CALL = 50_000  # about 50 ms, after which the worker gets the latest network


@noinline
def _search_root(
    state: State,
    tree: Tree,
    stack: SearchStack,
    evaluator: Evaluator,
    parameters: SearchParameters,
    root_parameters: RootParameters,
    is_sampled: bool,
) -> int:
    """Search one position, and return the number of simulations that ran."""
    count = run_simulations(state, tree, stack, evaluator, parameters, 1, ANY_MOVE)
    budget = prepare_root(tree, stack, parameters, root_parameters, is_sampled)
    if parameters.gumbel_moves:
        return count + run_sequential_halving(state, tree, stack, evaluator, parameters, budget)
    return count + run_simulations(state, tree, stack, evaluator, parameters, budget, ANY_MOVE)


@kernel
def _play_games(
    start: State,
    games: GameSlots,
    rules: EpisodeRules,
    tree_arrays: Tree,
    stack_arrays: SearchStack,
    latest: SparseEvaluator,
    opponent: SparseEvaluator,
    parameters: SearchParameters,
    root_parameters: RootParameters,
    seed: int,
) -> int:
    """Play a few games in slot 0, never half of a pair. Return the number of simulations."""
    tree, stack, games = as_pointers(tree_arrays), as_pointers(stack_arrays), borrow_arrays(games)
    latest_pointers, opponent_pointers = as_pointers(latest), as_pointers(opponent)
    status, counters, simulation_count = games.statuses[0], games.counters[0], 0
    np.random.seed(seed)
    while counters.started_count < rules.game_count:
        start_game(start, games, rules, to_int64(0), tree, stack)
        while status.mover != NO_GAME:
            evaluator = latest_pointers if status.mover == NO_OPPONENT else opponent_pointers
            state, is_sampled = get_state(start, games, 0), is_move_sampled(rules, status.ply)
            simulation_count += _search_root(
                state, tree, stack, evaluator, parameters, root_parameters, is_sampled
            )
            play_searched_move(
                start, games, rules, to_int64(0), tree, stack, parameters, is_sampled
            )
        is_due = simulation_count >= _SIMULATIONS_PER_CALL or counters.finished_plies > OUTPUT_PLIES
        if is_due and (status.opponent == NO_OPPONENT or status.number & 1):
            break
    return simulation_count


class InlineSelfPlayWorker:
    """One thread's tree and buffers."""

    def __init__(
        self,
        game: Game,
        settings: SelfPlaySettings,
        seed: np.random.SeedSequence,
        game_count: int | None = None,
    ) -> None:
        self._game, self._rng = game, np.random.default_rng(seed)
        self._rules = create_episode_rules(
            settings, False, int(self._rng.integers(2**62)), game_count
        )
        self._parameters = create_search_parameters(settings.search)
        self._root_parameters = create_root_parameters(settings)
        self._create_tree(settings.simulations)
        self._stack = create_stack(game.start, game.max_moves)
        self._games = create_game_slots(
            frames=np.zeros((1, 1, len(game.start)), np.int64),
            ages=np.zeros(1, np.int64),
            ply_capacity=2 * (game.max_plies + 1),  # so that the output has room for a pair
            top_k=min(settings.policy_top_k, game.max_moves),
        )
        self._play_games = specialize(_play_games)

    def _create_tree(self, max_simulations: int) -> None:
        self._tree = create_selfplay_tree(max_simulations, self._game)
        self._max_simulations = max_simulations

    def play(
        self, net: SparseEvaluator, past: Sequence[SparseEvaluator], simulation_count: int = 0
    ) -> SelfPlayResult:
        """Play a few whole games. Those with an opponent all use the same one of `past`."""
        root_parameters = self._root_parameters
        if simulation_count:
            root_parameters = root_parameters._replace(simulations=simulation_count)
        if root_parameters.simulations >= MAX_TREE_OVERLOAD * self._max_simulations:
            self._create_tree(root_parameters.simulations)
        seed = int(self._rng.integers(2**32))
        latest = allocate_thread_buffers(net, self._game)
        opponent = allocate_thread_buffers(past[seed % len(past)], self._game) if past else latest
        simulation_count = self._play_games(
            self._game.start,
            self._games,
            self._rules._replace(opponent_count=min(len(past), 1)),
            self._tree,
            self._stack,
            latest,
            opponent,
            self._parameters,
            root_parameters,
            seed,
        )
        result = take_finished_games(self._games, simulation_count)
        if past and result.summaries:
            result.summaries.opponents[result.summaries.opponents == 0] = seed % len(past)
        return result
