"""The play command."""

from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import zugzero
from zugzero.cli.common import ConfigFile, ModelPath
from zugzero_games import InputError, load_game

_DEFAULT_TERMINAL_LEVEL = 5


class Side(StrEnum):
    FIRST = "first"
    SECOND = "second"


def play(
    game: Annotated[
        str | None, typer.Argument(help="chess, connect4, tictactoe, or a .py file.")
    ] = None,
    file: Annotated[Path | None, typer.Argument(help="A file of games to open.")] = None,
    net: Annotated[
        str | None, typer.Option("--net", metavar="NET", help="A net file, a run, or rollout.")
    ] = None,
    level: Annotated[int | None, typer.Option(min=1, max=10, help="10 is full strength.")] = None,
    side: Annotated[Side | None, typer.Option(case_sensitive=False, help="Your side.")] = None,
    terminal: Annotated[bool, typer.Option("--terminal", help="Play with no window.")] = False,
    config: ConfigFile = None,
    model: ModelPath = None,
) -> None:
    """Play against the bot, or open a file of games."""
    side_index = None if side is None else list(Side).index(side)
    if terminal:
        from zugzero.cli.terminal import play_in_terminal

        if file:
            raise InputError("FILE opens in the window, so it cannot be used with --terminal")
        player = zugzero.Player(game or "chess", net or "default", model=model, config=config)
        strength = zugzero.Level(level or _DEFAULT_TERMINAL_LEVEL, vary_openings=level != 10)
        play_in_terminal(player, strength, side_index or 0)
    else:
        from zugzero.gui.app import App

        game_name = load_game(game).name if game else None
        with closing(App(config)) as app:
            app.apply_arguments(game_name, net, level, side_index, file, model)
            app.run_event_loop()
