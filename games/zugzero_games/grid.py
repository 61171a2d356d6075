"""`grid_game`, which derives a complete game from the rules of a game on a grid."""

import string
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

from zugzero_games.array_state import StateLayout, has_arrays
from zugzero_games.bounds import register_checked_rules
from zugzero_games.errors import InputError
from zugzero_games.game import (
    DRAW,
    LOSS,
    ONGOING,
    WIN,
    FeatureSet,
    Game,
    State,
    select_feature_sets,
)
from zugzero_games.grid_features import define_features
from zugzero_games.history import ignore_history, takes_history
from zugzero_games.position import get_occupants
from zugzero_games.symmetries import define_symmetries

__all__ = ["DRAW", "LOSS", "ONGOING", "WIN", "FeatureSet", "grid_game"]

MAX_SIDE, MAX_KINDS, MAX_MOVES, MAX_PLIES = 26, 26, 8192, 20_000

# The fields of `Game` whose first parameter is a state.
_STATE_FUNCTIONS = ("play", "transform")
_INTEGER_FUNCTIONS = (
    "legal_moves",
    "outcome",
    "occupant",
    "side_to_move",
    "repetition_key",
    "reversible_plies",
    "position_key",
    "transform_move",
)
_PYTHON_FUNCTIONS = ("move_name", "diagram", "end_reason", "read_move", "write_state", "format_svg")


def format_cell_name(grid: tuple[int, int], move: int) -> str:
    """Return a move's default name: a1 is the top left cell, and the code after the last a pass."""
    row, column = divmod(move, grid[1])
    if row < grid[0]:
        return f"{string.ascii_lowercase[column]}{row + 1}"
    return "pass" if move == grid[0] * grid[1] else f"m{move}"


def _format_diagram(game: Game, state: State) -> str:
    kinds = game.kinds
    first, second = ("X", "O") if kinds == 1 else (string.ascii_uppercase, string.ascii_lowercase)
    symbols = "." + first[:kinds] + second[:kinds][::-1]
    pieces = get_occupants(game, state).reshape(game.grid) * (1 - 2 * game.side_to_move(state))
    lines = [
        f"{number:>2} " + " ".join(symbols[piece] for piece in row)
        for number, row in enumerate(pieces, 1)
    ]
    return "\n".join(["   " + " ".join(string.ascii_lowercase[: game.grid[1]]), *lines])


def _check_range(label: str, value: object, maximum: int) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) <= maximum:
        raise InputError(f"{label} must be an integer from 1 to {maximum:,}, not {value!r}")


def _check_planes(game: Game) -> None:
    for feature_set in select_feature_sets(game.feature_sets, game.planes):
        if feature_set.shape[-2:] != game.grid:
            raise InputError(
                f"planes needs feature sets whose shape ends with the grid {game.grid},"
                f" but {feature_set.name} has the shape {feature_set.shape}"
            )


def _wrap_for_arrays(fields: dict[str, Any], layout: StateLayout) -> dict[str, Any]:
    """Return replacements for those of `fields` that take or give the user's state."""
    wrapped = {
        "start": layout.pack(fields["start"]),
        "pack_state": layout.pack,
        "unpack_state": layout.unpack,
    }
    for name, function in fields.items():
        if name in _PYTHON_FUNCTIONS and function:
            wrapped[name] = layout.wrap_python(function)
        elif name in _STATE_FUNCTIONS + _INTEGER_FUNCTIONS and function:
            returns_state = name in _STATE_FUNCTIONS
            wrapped[name] = layout.wrap_compiled(
                fields["name"], name, function, returns_state=returns_state
            )
    return wrapped


def grid_game(
    *,
    name: str,
    start: State,
    grid: tuple[int, int],
    max_plies: int,
    legal_moves: Callable[..., int],
    play: Callable[..., State],
    outcome: Callable[..., int],
    occupant: Callable[..., int],
    side_to_move: Callable[[State], int],
    sides: tuple[str, str] = ("Black", "White"),
    kinds: int = 1,
    move_codes: int | None = None,
    symmetries: int | str = 1,
    extra_features: Mapping[FeatureSet, Callable[..., int]] | None = None,
    planes: Sequence[str] = (),
    **options: Any,
) -> Game:
    """Return a game whose compiled functions are checked on every call; see docs/own-game.md.

    `options` are any other fields of `Game`. Raises InputError for an invalid argument.
    """
    rows, columns = grid = tuple(grid)  # type: ignore[assignment]
    for side in grid:
        _check_range("a side of the grid", side, MAX_SIDE)
    move_codes = rows * columns + 1 if move_codes is None else move_codes
    _check_range("kinds", kinds, MAX_KINDS)
    _check_range("move_codes", move_codes, MAX_MOVES)
    _check_range("max_plies", max_plies, MAX_PLIES)
    history_readers = {"legal_moves": takes_history(legal_moves), "outcome": takes_history(outcome)}
    reads_history = any(history_readers.values())
    if reads_history and "repetition_key" not in options:
        raise InputError(
            "legal_moves or outcome takes a third argument, the history: give repetition_key"
        )

    fields: dict[str, Any] = {
        "name": name,
        "start": start,
        "sides": sides,
        "max_moves": move_codes,
        "max_plies": max_plies,
        "grid": grid,
        "legal_moves": legal_moves,
        "play": play,
        "outcome": outcome,
        "occupant": occupant,
        "side_to_move": side_to_move,
        "kinds": kinds,
        "symmetries": symmetries,
        "planes": (planes,) if isinstance(planes, str) else tuple(planes),
        "reads_history": reads_history,
        **options,
    }
    extra_features = dict(extra_features or {})
    layout = StateLayout(start) if has_arrays(start) else None
    if layout:
        fields |= _wrap_for_arrays(fields, layout)
        for feature_set, function in extra_features.items():
            extra_features[feature_set] = layout.wrap_compiled(
                name, getattr(feature_set, "name", ""), function
            )
    for field, is_reader in history_readers.items():
        if reads_history and not is_reader:
            fields[field] = ignore_history(fields[field])
    defaults: dict[str, Any] = {
        "move_name": lambda _state, move: format_cell_name(grid, move),
        "diagram": lambda state: _format_diagram(game, state),
        "end_reason": lambda _state, _count: "the game is over",
        **define_features(name, rows * columns, kinds, move_codes, extra_features),
    }
    if isinstance(symmetries, str):
        defaults |= define_symmetries(grid, fields.pop("symmetries"), layout)
    game: Game = Game(**defaults | fields)
    _check_planes(game)
    register_checked_rules(game)
    return game
