"""Arguments and output that several commands share."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

import zugzero
from zugzero_games import InputError, load_game

if TYPE_CHECKING:
    from zugzero.evaluation.rating import MatchStatistics

GameName = Annotated[
    str,
    typer.Argument(
        metavar="GAME", help="chess, connect4, tictactoe, a game's .py file, or gym:ENV_ID."
    ),
]
NetName = Annotated[
    str, typer.Option("--net", metavar="NET", help="A net file, a run directory, or rollout.")
]
ModelPath = Annotated[
    Path | None, typer.Option("--model", metavar="FILE.py", help="The model file of a custom net.")
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings, or a preset.")
]
Json = Annotated[bool, typer.Option("--json", help="Write one JSON object per line.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of all random choices.")]
PositionText = Annotated[
    list[str] | None,
    typer.Argument(metavar="[POSITION]", help="startpos, a FEN, or the moves played."),
]
PositionFile = Annotated[
    Path | None, typer.Option("--file", help="One position per line, or an EPD or PGN file.")
]

progress_console = Console(stderr=True, markup=False, highlight=False)


def read_position_arguments(
    game_name: str, words: list[str] | None, path: Path | None
) -> Iterable[zugzero.Position]:
    """Return the position in `words`, or those in the file at `path`."""
    if path is None:
        return [zugzero.Position.parse(load_game(game_name), " ".join(words or ()))]
    if words:
        raise InputError("give a position or --file, not both")
    from zugzero.formats.games import read_positions

    return read_positions(load_game(game_name), path)


def create_limits(nodes: int | None, movetime: float | None) -> zugzero.Limits | None:
    """Return the limits of `--nodes` and `--movetime`, or None if neither is given."""
    return None if nodes is movetime is None else zugzero.Limits(nodes=nodes, movetime=movetime)


def format_match_statistics(statistics: MatchStatistics) -> str:
    """Return the result, score and Elo difference on one line."""
    return (
        f"+{statistics.wins} ={statistics.draws} -{statistics.losses}  score {statistics.score:.1%}"
        f"  Elo {statistics.elo:+.0f} +/- {statistics.elo_error:.0f} (95%)"
    )


def print_progress(message: str) -> None:
    """Write `message` to stderr as one line."""
    progress_console.print(message, soft_wrap=True)


def print_result(as_json: bool, fields: Mapping[str, object], text: str) -> None:
    """Write `fields` as one line of JSON to stdout if `as_json`, and otherwise `text`."""
    print(json.dumps(fields) if as_json else text, flush=True)
