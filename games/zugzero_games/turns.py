"""The turn order of a user's game: whether its players always alternate.

Alternation is inferred from random games, and then checked on every move, so a wrong inference is
an error and never a wrong value.
"""

import functools
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import numpy as np

from zugzero_games.bits import mix_bits, shift_down, to_int64
from zugzero_games.game import (
    ONGOING,
    Game,
    RuleError,
    State,
    always_alternates,
    compute_value_sign,
    current_player,
    format_violation,
    legal_moves,
    outcome,
    play,
    repetition_key,
)
from zugzero_games.jit import MoveArray, create_callee, kernel, register_factory
from zugzero_games.jit.diagnostics import COMPILE_ERRORS
from zugzero_games.jit.pointers import as_pointers

_SAMPLE_PLIES = 10_000


class _TurnOrder(Enum):
    ALTERNATING = auto()
    FREE = auto()  # a player may move twice
    NOT_COMPILED = auto()  # `side_to_move` is plain Python; the conformance suite checks it


@kernel
def _find_repeated_turn(start: State, max_plies: int, moves: MoveArray) -> bool:
    """Return whether a player moves twice in a fixed sequence of random games."""
    state, ply = start, 0
    for step in range(_SAMPLE_PLIES):
        count = legal_moves(state, as_pointers(moves))
        if ply >= max_plies or outcome(state, count) != ONGOING:
            state, ply = start, 0
            continue
        next_state = play(state, to_int64(moves[shift_down(mix_bits(step + 1), 1) % count]))
        if current_player(next_state) == current_player(state):
            return True
        state, ply = next_state, ply + 1
    return False


def _infer_turn_order(game: Game) -> _TurnOrder:
    if game.may_move_twice:
        return _TurnOrder.FREE
    try:
        moves = np.empty(game.max_moves, np.uint16)
        is_free = _find_repeated_turn(game.start, int(game.max_plies), moves)
    except COMPILE_ERRORS:
        return _TurnOrder.NOT_COMPILED
    except Exception:  # it recurs, and is reported with its position, when the game is played
        return _TurnOrder.ALTERNATING
    return _TurnOrder.FREE if is_free else _TurnOrder.ALTERNATING


def _compare_players(state: State, next_state: State) -> int:
    return 1 if current_player(state) == current_player(next_state) else -1


def register_turn_order(game: Game) -> None:
    """Register the generic functions that depend on the turn order, which is inferred lazily."""
    message = format_violation(
        game.name, "a player moved twice, which random games did not show: set may_move_twice=True"
    )
    get_board_key = create_callee(game.repetition_key)

    def check_alternation(state: State, next_state: State) -> int:
        if current_player(state) == current_player(next_state):
            raise RuleError(message)
        return -1

    def compute_key_with_player(state: State) -> int:
        """The state is relative to the side to move, so its key may not identify that side."""
        return get_board_key(state) ^ mix_bits(to_int64(current_player(state)))

    free_order: dict[Any, Callable[..., Any]] = {
        compute_value_sign: _compare_players,
        always_alternates: lambda _state: False,
        repetition_key: game.repetition_key if game.reads_history else compute_key_with_player,
    }
    implementations: dict[_TurnOrder, dict[Any, Callable[..., Any]]] = {
        _TurnOrder.NOT_COMPILED: {},
        _TurnOrder.ALTERNATING: {compute_value_sign: check_alternation},
        _TurnOrder.FREE: free_order,
    }
    get_turn_order = functools.cache(lambda: _infer_turn_order(game))

    def select(function: Any) -> Callable[..., Any]:
        default = game.repetition_key if function is repetition_key else function.__wrapped__
        return implementations[get_turn_order()].get(function, default)

    for function in implementations[_TurnOrder.FREE]:
        register_factory(function, type(game.start), functools.partial(select, function))
