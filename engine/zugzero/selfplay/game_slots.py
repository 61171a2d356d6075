"""Board games in progress, stepped and recorded by compiled code for both kinds of worker."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.search.parameters import SearchParameters
from zugzero.search.root import compute_root_output, record_policy
from zugzero.search.stack import SearchStack
from zugzero.search.tree import Tree, advance_root, clear_tree
from zugzero.selfplay.episode_plan import (
    NO_OPPONENT,
    EpisodeRules,
    sample_episode_plan,
    sample_opening_move,
)
from zugzero.selfplay.trajectories import GameSummaries, SelfPlayResult, Trajectories
from zugzero_games.bits import to_int64
from zugzero_games.game import (
    ONGOING,
    State,
    check_ply,
    compute_outcome,
    compute_value_sign,
    list_legal_moves,
    play,
    repetition_key,
)
from zugzero_games.jit import Float32Array, Int64Array, MoveArray, inline, noinline
from zugzero_games.jit.pointers import get_row_pointers, load_state, store_state
from zugzero_games.position import MAX_HISTORY

NO_GAME = -2  # as `GameStatus.mover`: the slot is empty
OUTPUT_PLIES = 2048  # with more plies in finished games, `take_finished_games` is due


class GameStatus:
    """The fields of a NumPy record."""

    number: int  # games are numbered in the order in which they start
    ply: int
    player: int  # the side to move; 0 moves first
    mover: int  # the index of the past network that is to move, NO_OPPONENT or NO_GAME
    opponent: int  # this and the next three are those of its `EpisodePlan`
    side: int
    opening_plies: int
    adjudication_threshold: float
    result: float  # of a finished game, for `player`


class GameCounters:
    """The fields of a NumPy record."""

    started_count: int
    finished_count: int  # since the last `take_finished_games`
    finished_plies: int  # likewise
    max_ply: int  # of any game so far


class Plies(NamedTuple):
    """The fields of `Trajectories` that have one row for each ply."""

    moves: MoveArray
    values: Float32Array
    policy_moves: MoveArray
    policy_weights: NDArray[np.uint16]


class GameSlots(NamedTuple):
    frames: Int64Array  # [slot, history, field], the current state first
    ages: Int64Array  # [slot]
    statuses: Any  # [slot] of `GameStatus`
    plies: Plies  # [slot * ply_capacity + ply]
    finished_statuses: Any  # [game] of `GameStatus`
    finished_plies: Plies
    counters: Any  # [1] of `GameCounters`
    ply_capacity: int


def _create_records(fields: type, count: int) -> NDArray[Any]:
    types = {int: np.int64, float: np.float64}
    return np.zeros(count, [(name, types[kind]) for name, kind in fields.__annotations__.items()])


def _create_plies(count: int, top_k: int) -> Plies:
    policies = np.zeros((2, count, top_k), np.uint16)
    return Plies(np.zeros(count, np.uint16), np.zeros(count, np.float32), *policies)


def create_game_slots(
    frames: Int64Array, ages: Int64Array, ply_capacity: int, top_k: int
) -> GameSlots:
    """Return empty slots that keep their positions in the caller's `frames` and `ages`.

    The output has room for OUTPUT_PLIES plies, and then for `ply_capacity` more from every slot.
    """
    slot_count = len(ages)
    statuses = _create_records(GameStatus, slot_count)
    statuses["mover"] = NO_GAME
    return GameSlots(
        frames=frames,
        ages=ages,
        statuses=statuses,
        plies=_create_plies(slot_count * ply_capacity, top_k),
        finished_statuses=_create_records(GameStatus, OUTPUT_PLIES + slot_count + 1),
        finished_plies=_create_plies(OUTPUT_PLIES + slot_count * ply_capacity, top_k),
        counters=_create_records(GameCounters, 1),
        ply_capacity=ply_capacity,
    )


def double_ply_capacity(games: GameSlots) -> GameSlots:
    """Return the same games with room for twice the plies. The output must be empty."""
    slot_count, top_k = len(games.ages), games.plies.policy_moves.shape[1]
    larger = create_game_slots(games.frames, games.ages, 2 * games.ply_capacity, top_k)
    for target, source in zip(list[Any](larger.plies), list[Any](games.plies), strict=True):
        target.reshape(slot_count, 2, -1)[:, 0] = source.reshape(slot_count, -1)
    return larger._replace(statuses=games.statuses, counters=games.counters)


def take_finished_games(games: GameSlots, simulation_count: int = 0) -> SelfPlayResult:
    """Remove the finished games from the output, and return them."""
    counters = games.counters[0]
    if not counters["finished_count"]:
        return SelfPlayResult(None, simulation_count)
    statuses = games.finished_statuses[: counters["finished_count"]].copy()
    results, ply_count = statuses["result"].astype(np.float32), counters["finished_plies"]
    plies: Any = [field[:ply_count].copy() for field in games.finished_plies]
    counters["finished_count"] = counters["finished_plies"] = 0
    summaries = GameSummaries(
        numbers=statuses["number"],
        opponents=statuses["opponent"],
        sides=statuses["side"],
        first_player_results=np.where(statuses["player"], -results, results),
    )
    trajectories = Trajectories(statuses["ply"].astype(np.int32), results, *plies)
    return SelfPlayResult(trajectories, simulation_count, summaries=summaries)


@inline
def get_state(state_prototype: State, games: GameSlots, slot: int) -> State:
    """Return the current state of the slot's game."""
    return load_state(state_prototype, get_row_pointers(games.frames, slot), 0)


@inline
def _set_state(games: GameSlots, slot: int, stack: SearchStack, state: State) -> int:
    """Make `state` the root after the slot's plies, and return its outcome."""
    status, frames = games.statuses[slot], get_row_pointers(games.frames, slot)
    for age in range(min(games.frames.shape[1] - 1, status.ply), 0, -1):
        store_state(load_state(state, frames, age - 1), frames, age)
    store_state(state, frames, 0)
    for index in range(MAX_HISTORY - 1 if status.ply >= MAX_HISTORY else 0):
        stack.keys[index] = stack.keys[index + 1]
    root_ply = min(status.ply, MAX_HISTORY - 1)
    stack.keys[root_ply], stack.counters.root_ply = repetition_key(state), root_ply
    games.ages[slot] = status.ply
    games.counters[0].max_ply = max(games.counters[0].max_ply, status.ply)
    status.mover = NO_OPPONENT if status.player == status.side else status.opponent
    move_count = list_legal_moves(state, stack.moves, stack.keys, root_ply)
    outcome = compute_outcome(state, move_count, stack.keys, root_ply, root_ply)
    if outcome == ONGOING:
        check_ply(state, status.ply)
    return outcome


@noinline
def _play_move(
    start: State, games: GameSlots, slot: int, stack: SearchStack, move: int, value: float
) -> int:
    """Record `move` with no policy target, play it, and return the outcome."""
    status, state = games.statuses[slot], get_state(start, games, slot)
    ply = get_row_pointers(games.plies, slot * games.ply_capacity + status.ply)
    ply.moves[0], ply.values[0] = move, value
    for index in range(games.plies.policy_moves.shape[1]):
        ply.policy_moves[index] = ply.policy_weights[index] = 0
    next_state = play(state, move)
    status.player ^= compute_value_sign(state, next_state) < 0
    status.ply += 1
    return _set_state(games, slot, stack, next_state)


@noinline
def start_game(
    start: State, games: GameSlots, rules: EpisodeRules, slot: int, tree: Tree, stack: SearchStack
) -> None:
    """Start the next game and play its opening, unless `rules.game_count` have been started."""
    status, counters = games.statuses[slot], games.counters[0]
    status.mover = NO_GAME
    if counters.started_count >= rules.game_count:
        return
    status.number, attempt = counters.started_count, 0
    counters.started_count += 1
    clear_tree(tree)
    while True:
        plan = sample_episode_plan(rules, status.number, attempt)
        status.ply = status.player = 0
        status.opponent, status.side = plan.opponent, plan.side
        status.opening_plies = plan.opening_plies
        status.adjudication_threshold = plan.adjudication_threshold
        outcome = _set_state(games, slot, stack, start)
        while outcome == ONGOING and status.ply < plan.opening_plies:
            state, root_ply = get_state(start, games, slot), stack.counters.root_ply
            move_count = list_legal_moves(state, stack.moves, stack.keys, root_ply)
            move = to_int64(stack.moves[sample_opening_move(plan, status.ply, move_count)])
            outcome = _play_move(start, games, slot, stack, move, 0.0)
        if outcome == ONGOING or not status.ply:
            return
        attempt += 1


@inline
def _finish_game(games: GameSlots, slot: int, result: float) -> None:
    """Copy the slot's game to the output, and empty the slot."""
    status, counters = games.statuses[slot], games.counters[0]
    status.result, status.mover = result, NO_GAME
    games.finished_statuses[counters.finished_count] = status
    source = get_row_pointers(games.plies, slot * games.ply_capacity)
    target = get_row_pointers(games.finished_plies, counters.finished_plies)
    for ply in range(status.ply):
        target.moves[ply], target.values[ply] = source.moves[ply], source.values[ply]
    for index in range(status.ply * games.plies.policy_moves.shape[1]):
        target.policy_moves[index] = source.policy_moves[index]
        target.policy_weights[index] = source.policy_weights[index]
    counters.finished_count += 1
    counters.finished_plies += status.ply


@noinline
def play_searched_move(
    start: State,
    games: GameSlots,
    rules: EpisodeRules,
    slot: int,
    tree: Tree,
    stack: SearchStack,
    parameters: SearchParameters,
    is_sampled: bool,
) -> None:
    """Act on a finished search: adjudicate the game or play a move, and prepare the next tree.

    If that ends the game, it moves to the output and the slot's `mover` becomes NO_GAME.
    """
    status = games.statuses[slot]
    edge, value = compute_root_output(tree, stack, parameters, is_sampled)
    if abs(value) > status.adjudication_threshold and status.ply > status.opening_plies:
        _finish_game(games, slot, value)
        return
    ply = get_row_pointers(games.plies, slot * games.ply_capacity + status.ply)
    move, has_policy_target = to_int64(tree.move[edge]), status.mover == NO_OPPONENT
    outcome = _play_move(start, games, slot, stack, move, value)
    if has_policy_target:
        top_k = games.plies.policy_moves.shape[1]
        record_policy(tree, stack.logits, ply.policy_moves, ply.policy_weights, top_k)
    if outcome != ONGOING:
        _finish_game(games, slot, outcome)
    elif rules.tree_reuse and status.opponent == NO_OPPONENT:
        advance_root(tree, move)
    else:
        clear_tree(tree)
