"""Run-time checks around the compiled functions of a game that is not built in.

Kernels index raw pointers with what these functions return. The conformance suite samples only
random games, and a search reaches other positions, so every call is checked.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from zugzero_games import game as generics
from zugzero_games.errors import InputError
from zugzero_games.game import (
    LOSS,
    ONGOING,
    UNUSED,
    FeatureSet,
    Game,
    RuleError,
    State,
    format_violation,
)
from zugzero_games.history import define_history_rules
from zugzero_games.jit import (
    Int32Array,
    Int64Array,
    MoveArray,
    create_callee,
    inline,
    register_implementation,
)
from zugzero_games.jit.buffers import define_buffer
from zugzero_games.jit.integers import cast_to_int
from zugzero_games.turns import register_turn_order

_MAX_MOVE_CODE = 65_534  # a buffer stores 65,535 for any code that does not fit
_Functions = dict[str, Callable[..., Any]]


def _wrap_legal_moves(game: Game) -> _Functions:
    max_moves = game.max_moves
    codes = list(game.actions() if game.actions else range(max_moves))
    if not codes or not 0 <= min(codes) <= max(codes) <= _MAX_MOVE_CODE:
        raise InputError(f"move codes must be from 0 to {_MAX_MOVE_CODE:,}")
    code_count = max(codes) + 1
    is_code = np.isin(np.arange(code_count), codes)
    count_message = format_violation(
        game.name, f"legal_moves must list 0 to {max_moves} moves (see move_codes)"
    )
    code_message = format_violation(
        game.name,
        f"legal_moves lists a move that move_codes does not cover (0 to {code_count - 1})",
    )
    unchecked = create_callee(game.legal_moves)
    create_buffer = define_buffer(RuleError, count_message)

    def legal_moves(state: State, moves: MoveArray, *history: Int64Array) -> int:
        count: int = cast_to_int(unchecked(state, create_buffer(moves, max_moves), *history))
        if not 0 <= count <= max_moves:
            raise RuleError(count_message)
        for index in range(count):
            if moves[index] >= code_count or not is_code[moves[index]]:
                raise RuleError(code_message)
        return count

    # A separate `count_moves` could disagree with `legal_moves`, so it is not used.
    return {"legal_moves": legal_moves, "count_moves": legal_moves}


def _wrap_range(game: Game, name: str, low: int, high: int, rule: str) -> Callable[..., int]:
    """Return the game's function `name`, which must return `low` to `high`."""
    unchecked = create_callee(getattr(game, name))
    message = format_violation(game.name, f"{name} must give {rule}")

    def call_checked(state: State, *arguments: Any) -> int:
        result: int = cast_to_int(unchecked(state, *arguments))
        if not low <= result <= high:
            raise RuleError(message)
        return result

    return call_checked


def _wrap_results(game: Game) -> _Functions:
    kinds, max_plies = game.kinds, game.max_plies
    get_outcome = create_callee(
        _wrap_range(game, "outcome", LOSS, ONGOING, "LOSS, DRAW, WIN or ONGOING")
    )
    move_message = format_violation(
        game.name, "outcome says ONGOING, but there is no legal move: end the game or add a pass"
    )
    ply_message = format_violation(game.name, f"the game is longer than max_plies ({max_plies})")

    def outcome(state: State, move_count: int, *history: Int64Array) -> int:
        result: int = get_outcome(state, move_count, *history)
        if result == ONGOING and move_count == 0:
            raise RuleError(move_message)
        return result

    def check_ply(state: State, ply: int) -> None:
        if ply >= max_plies:
            raise RuleError(ply_message)

    occupant_rule = f"-{kinds} to {kinds}, or set kinds"
    return {
        "outcome": outcome,
        "check_ply": check_ply,
        "occupant": _wrap_range(game, "occupant", -kinds, kinds, occupant_rule),
        "reversible_plies": _wrap_range(game, "reversible_plies", 0, 2**63 - 1, "0 or more"),
    }


def _define_row_check(game: Game, feature_sets: tuple[FeatureSet, ...]) -> Callable[..., None]:
    """Return a compiled check that each row is in the table that holds the used `feature_sets`."""
    sizes = np.array([feature_set.size for feature_set in feature_sets], np.int64)
    message = format_violation(game.name, "a feature index is outside its feature set")

    def check_rows(offsets: Int32Array, rows: Int32Array, count: int) -> None:
        start, end = 1 << 62, 0
        for index in range(len(sizes)):
            if offsets[index] != UNUSED:
                start, end = min(start, offsets[index]), max(end, offsets[index] + sizes[index])
        for index in range(count):
            if not start <= rows[index] < end:
                raise RuleError(message)

    return inline(check_rows)


def _wrap_features(game: Game) -> _Functions:
    max_features, move_set_count = game.max_features, len(game.move_feature_sets)
    count_message = format_violation(
        game.name, f"features must list 0 to max_features ({max_features}) features"
    )
    move_message = format_violation(game.name, "a move set must give one feature per move")
    list_features = create_callee(game.features)
    list_move_features = create_callee(game.move_features)
    create_buffer, create_move_buffer = (
        define_buffer(RuleError, count_message),
        define_buffer(RuleError, move_message),
    )
    check_rows = _define_row_check(game, game.feature_sets)
    check_move_rows = _define_row_check(game, game.move_feature_sets)

    def features(state: State, offsets: Int32Array, rows: Int32Array) -> int:
        count: int = cast_to_int(list_features(state, offsets, create_buffer(rows, max_features)))
        if not 0 <= count <= max_features:
            raise RuleError(count_message)
        check_rows(offsets, rows, count)
        return count

    def move_features(
        state: State, moves: MoveArray, count: int, offsets: Int32Array, rows: Int32Array
    ) -> None:
        row_count = 0
        for index in range(move_set_count):
            row_count += count * (offsets[index] != UNUSED)
        list_move_features(state, moves, count, offsets, create_move_buffer(rows, row_count))
        check_move_rows(offsets, rows, row_count)

    return {"features": features, "move_features": move_features}


def register_checked_rules(game: Game) -> None:
    """Replace the registered functions of a user's `game` by checked ones."""
    if game.piece_labels and len(game.piece_labels) != game.kinds:
        raise InputError(f"piece_labels must have {game.kinds} entries, one for each kind")
    for name in "max_moves", "max_plies", "max_features", "kinds", "symmetries":
        value = getattr(game, name)
        if not isinstance(value, Integral) or int(value) < 1:
            raise InputError(f"{name} must be a positive integer, not {value!r}")
    bodies = _wrap_legal_moves(game) | _wrap_results(game) | _wrap_features(game)
    if game.reads_history:
        bodies |= define_history_rules(bodies["legal_moves"], bodies["outcome"])
    for name, body in bodies.items():
        register_implementation(getattr(generics, name), type(game.start), body)
    register_turn_order(game)
