"""The check command."""

from pathlib import Path
from typing import Annotated

import typer

from zugzero.cli.common import Json, print_result
from zugzero_games import is_game_file, load_game


def check(
    file: Annotated[str, typer.Argument(help="A game's Python file.")],
    positions: Annotated[int, typer.Option(min=1, help="Positions of random play to test.")] = 5000,
    as_json: Json = False,
) -> None:
    """Test a game file against the game interface, and explain any error."""
    from zugzero_games.loader import check_game_file

    game = load_game(file)
    check_game_file(Path(file if is_game_file(file) else game.name), game, positions)
    text = f"{game.name} compiles, and passes every check over {positions:,} positions."
    print_result(as_json, {"game": game.name, "positions": positions}, text)
