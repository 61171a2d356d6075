"""The rules of Zugzero's games. Importing this package alone is light."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from zugzero_games.errors import InputError

if TYPE_CHECKING:
    from zugzero_games.environment import Environment
    from zugzero_games.game import Game

__all__ = ["GAME_NAMES", "InputError", "load_game", "load_task"]

GAME_NAMES = ("chess", "connect4", "tictactoe")
GYM_PREFIX = "gym:"
USER_GAMES: "dict[str, Game]" = {}  # those whose files this process has loaded, by name


def is_game_file(name: str) -> bool:
    return name.lower().endswith(".py")


def load_game(name: str) -> "Game":
    """Return the game called `name`, in any letter case; or that of a Python file, which is run."""
    if is_game_file(name):
        from zugzero_games.loader import load_game_file

        return load_game_file(Path(name).expanduser())
    if name.lower() in USER_GAMES:
        return USER_GAMES[name.lower()]
    if name.lower().startswith(GYM_PREFIX):
        raise InputError(f"{name} is a task for one player: only train and evaluate take it")
    if name.lower() not in GAME_NAMES:
        raise InputError(f"unknown game {name!r}: give {', '.join(GAME_NAMES)} or a .py file")
    game: Game = importlib.import_module(f"{__name__}.{name.lower()}").GAME
    return game


def load_task(name: str) -> "Game | Environment":
    """Return a game, or the Gymnasium environment `gym:ENV_ID`."""
    if not name.lower().startswith(GYM_PREFIX):
        return load_game(name)
    from zugzero_games.environment import Environment

    return Environment(name[len(GYM_PREFIX) :])
