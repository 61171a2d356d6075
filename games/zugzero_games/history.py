"""Rules of a user's game that read the history of repetition keys, such as superko."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from zugzero_games.game import ONGOING, State, check_ply
from zugzero_games.jit import Int64Array, MoveArray, create_callee, inline
from zugzero_games.jit.arrays import create_readonly_view
from zugzero_games.jit.pointers import as_pointers, offset_pointer
from zugzero_games.position import MAX_HISTORY

_NO_KEYS = np.zeros(1, np.int64)


def takes_history(function: Callable[..., int]) -> bool:
    """Return whether a user's `legal_moves` or `outcome` has a third required parameter."""
    parameters = inspect.signature(function).parameters.values()
    return sum(parameter.default is parameter.empty for parameter in parameters) == 3


def ignore_history(function: Callable[..., int]) -> Callable[..., int]:
    """Return `function` with a third parameter, which it ignores."""
    callee = create_callee(function)
    wrapper: Any = lambda state, argument, _history: callee(state, argument)  # noqa: E731
    wrapper.user_function = getattr(function, "user_function", function)
    return wrapper  # type: ignore[no-any-return]


@inline
def _get_history(keys: Int64Array, ply: int) -> Int64Array:
    """Return the last MAX_HISTORY of `keys[:ply + 1]`."""
    length = min(ply + 1, MAX_HISTORY)
    history: Int64Array = create_readonly_view(
        offset_pointer(as_pointers(keys), ply + 1 - length), length
    )
    return history


def define_history_rules(
    user_legal_moves: Callable[..., int], user_outcome: Callable[..., int]
) -> dict[str, Callable[..., Any]]:
    """Return implementations of generic functions, by name, from two that take the history."""
    list_moves, get_outcome = create_callee(user_legal_moves), create_callee(user_outcome)

    def list_legal_moves(state: State, moves: MoveArray, keys: Int64Array, ply: int) -> int:
        return list_moves(state, moves, _get_history(keys, ply))

    def legal_moves(state: State, moves: MoveArray) -> int:
        return list_moves(state, moves, _get_history(_NO_KEYS, -1))

    def outcome(state: State, move_count: int) -> int:
        return get_outcome(state, move_count, _get_history(_NO_KEYS, -1))

    def compute_outcome(
        state: State, move_count: int, keys: Int64Array, ply: int, root_ply: int
    ) -> int:
        result = get_outcome(state, move_count, _get_history(keys, ply))
        if result == ONGOING:
            check_ply(state, ply)
        return result

    return {
        "list_legal_moves": list_legal_moves,
        "count_legal_moves": list_legal_moves,
        "legal_moves": legal_moves,
        "count_moves": legal_moves,
        "outcome": outcome,
        "compute_outcome": compute_outcome,
        # Callers then keep every key, and a search merges no transpositions.
        "reversible_plies": lambda _state: MAX_HISTORY - 1,
    }
