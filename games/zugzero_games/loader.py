"""Runs and checks a user's game file, and reports each error with its line in that file."""

import functools
import hashlib
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from zugzero_games import GAME_NAMES, USER_GAMES
from zugzero_games.bounds import register_checked_rules
from zugzero_games.conformance import ConformanceError, check_game
from zugzero_games.errors import InputError, convert_user_error, format_location
from zugzero_games.game import Game
from zugzero_games.history import takes_history
from zugzero_games.jit import USER_MODULE_PREFIX, include_source, noinline
from zugzero_games.jit.arrays import is_compatible
from zugzero_games.jit.diagnostics import (
    COMPILE_ERRORS,
    describe_compile_error,
    find_error_line,
    infer_return_type,
    is_integer_type,
    is_type_of,
)

MAX_FILE_BYTES = 1 << 20
QUICK_CHECK_POSITIONS = 200
_RESERVED_NAMES = (*GAME_NAMES, "preferences")


def _locate_compile_error(path: Path, game: Game, error: Exception) -> InputError:
    """Compile each of the user's functions alone, to find the one that causes `error`."""
    state = game.unpack_state(game.start) if game.unpack_state else game.start
    arguments_by_name: dict[str, tuple[Any, ...]] = {
        "legal_moves": (state, np.zeros(1, np.uint16)),
        "repetition_key": (state,),
        "reversible_plies": (state,),
        "transform_move": (state, 0, 0),
    } | dict.fromkeys(("play", "outcome", "occupant", "transform"), (state, 0))
    if game.may_move_twice:
        arguments_by_name["side_to_move"] = (state,)
    for name, arguments in arguments_by_name.items():
        function = getattr(game, name)
        function = getattr(function, "user_function", function)
        if function.__module__.startswith(f"{__package__}."):  # a default
            continue
        if name in ("legal_moves", "outcome") and takes_history(function):
            arguments = (*arguments, np.zeros(1, np.int64))
        location = format_location(path, function.__code__.co_firstlineno)
        if function.__code__.co_argcount != len(arguments):
            return InputError(f"{location}: {name} must take {len(arguments)} arguments")
        try:
            return_type = infer_return_type(function, arguments)
        except COMPILE_ERRORS as cause:
            if line := find_error_line(cause, path.name):
                location = format_location(path, line)
            return InputError(
                f"{location}: {name} does not compile: {describe_compile_error(cause)}"
            )
        if name not in ("play", "transform"):
            if not is_integer_type(return_type):
                return InputError(f"{location}: {name} must return an integer on every path")
        elif not (is_compatible if game.unpack_state else is_type_of)(return_type, state):
            fields = (
                "integers and integer arrays, as start is"
                if game.unpack_state
                else "plain integers"
            )
            return InputError(
                f"{location}: {name} must return a {type(state).__qualname__} of {fields}"
            )
    location = format_location(path, find_error_line(error, path.name))
    return InputError(f"{location} does not compile: {describe_compile_error(error)}")


def check_game_file(path: Path, game: Game, positions: int) -> None:
    """Run the conformance suite on `positions` positions. Raises InputError, naming `path`."""
    try:
        check_game(game, positions)
    except ConformanceError as error:
        raise InputError(f"{path}: {error}") from None
    except COMPILE_ERRORS as error:
        raise _locate_compile_error(path, game, error) from None
    except Exception as error:
        raise convert_user_error(path, error) from None


@functools.cache
def _load_source(path: Path, source: bytes) -> Game:
    digest = hashlib.sha256(source).hexdigest()[:16]
    module = sys.modules.setdefault(name := USER_MODULE_PREFIX + digest, ModuleType(name))
    if not hasattr(module, "GAME"):
        module.__file__ = str(path)
        try:
            exec(compile(source, str(path), "exec"), vars(module))
        except Exception as error:
            raise convert_user_error(path, error) from None
        has_arrays = getattr(getattr(module, "GAME", None), "unpack_state", None) is not None
        for function in vars(module).values():  # so that helpers need no decorator
            if inspect.isfunction(function) and function.__module__ == name:
                noinline(function, boundscheck=has_arrays)
        include_source(digest)
    game = getattr(module, "GAME", None)
    if not isinstance(game, Game):
        raise InputError(f"{path} defines no game: end it with GAME = grid_game(...)")
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", game.name) or game.name in _RESERVED_NAMES:
        raise InputError(
            f"{path}: a game's name is a short word in lower case,"
            f" other than {', '.join(_RESERVED_NAMES)}"
        )
    if type(game.start).__module__ == name:
        register_checked_rules(game)  # it may have been constructed without `grid_game`
    check_game_file(path, game, QUICK_CHECK_POSITIONS)
    return game


def load_game_file(path: Path) -> Game:
    """Run the file, check its game and return it. `load_game` then also finds it by name."""
    if not path.is_file():
        raise InputError(f"there is no game file at {path}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB, too large for a game file")
    game = _load_source(path, path.read_bytes())
    USER_GAMES[game.name] = game
    return game
