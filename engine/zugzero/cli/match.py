"""The match command."""

import math
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zugzero.cli.common import (
    GameName,
    Json,
    Seed,
    format_match_statistics,
    print_progress,
    print_result,
)
from zugzero_games import InputError, load_game

if TYPE_CHECKING:
    from zugzero.evaluation.agents import Clocks
    from zugzero.evaluation.rating import Sprt

PlayerSpecification = Annotated[
    str,
    typer.Argument(
        metavar="PLAYER",
        help="random, NET[,nodes=N][,movetime=MS] or uci:PATH[,Option=value]; 100 ms by default.",
    ),
]
_DEFAULT_GAMES, _DEFAULT_SPRT_GAMES = 20, 20_000


def _parse_number_pair(text: str, separator: str, usage: str) -> tuple[float, float]:
    first, _, second = text.partition(separator)
    try:
        numbers = float(first), float(second or 0)
    except ValueError:
        numbers = math.nan, math.nan
    if not all(abs(number) < 1e6 for number in numbers):
        raise InputError(f"expected {usage}, got {text!r}")
    return numbers


def _parse_clocks(text: str) -> Clocks:
    from zugzero.evaluation.agents import Clocks

    seconds, increment = _parse_number_pair(text, "+", "--clock SECONDS+INCREMENT")
    if seconds <= 0 or increment < 0:
        raise InputError(f"--clock requires SECONDS > 0 and INCREMENT >= 0, got {text!r}")
    return Clocks((seconds, seconds), increment)


def _parse_sprt(text: str) -> Sprt:
    from zugzero.evaluation.rating import Sprt

    low, high = _parse_number_pair(text, ",", "--sprt LOW,HIGH")
    if not -1000 <= low < high <= 1000:
        raise InputError(f"--sprt requires -1000 <= LOW < HIGH <= 1000, got {text!r}")
    return Sprt(low, high)


def _print_summary(points: list[float], sprt: Sprt | None, as_json: bool) -> None:
    from zugzero.evaluation.rating import compute_match_statistics

    statistics = compute_match_statistics(points)
    fields, text = asdict(statistics), format_match_statistics(statistics)
    if sprt:
        fields |= {"llr": sprt.llr, "sprt": sprt.accepted_hypothesis}
        conclusions = {
            "H0": f"{sprt.low_elo:g} Elo or less",
            "H1": f"{sprt.high_elo:g} Elo or more",
            None: "undecided",
        }
        text += f"  SPRT: {conclusions[sprt.accepted_hypothesis]}"
    print_result(as_json, fields, text)


def match(
    game_name: GameName,
    first: PlayerSpecification,
    second: PlayerSpecification,
    games: Annotated[
        int | None,
        typer.Option(min=1, help="20 by default. Each opening is played from both sides."),
    ] = None,
    openings: Annotated[
        Path | None, typer.Option(help="A file of positions; a few random moves by default.")
    ] = None,
    clock: Annotated[
        str | None, typer.Option(help="Seconds and increment, such as 10+0.1.")
    ] = None,
    sprt_bounds: Annotated[
        str | None,
        typer.Option("--sprt", metavar="LOW,HIGH", help="Stop once one of two Elo gains is shown."),
    ] = None,
    pgn: Annotated[Path | None, typer.Option(help="Append the games to this file.")] = None,
    parallel: Annotated[
        int | None, typer.Option(help="Concurrent games; one per core by default.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Play paired games, and rate the first player against the second."""
    from zugzero.evaluation.agent_factory import sets_thread_count
    from zugzero.evaluation.match import play_match, read_openings
    from zugzero.formats.games import ErrorLog, format_tree
    from zugzero.search.searcher import resolve_thread_count

    game, specifications = load_game(game_name), (first, second)
    clocks = None if clock is None else _parse_clocks(clock)
    sprt = None if sprt_bounds is None else _parse_sprt(sprt_bounds)
    game_count = games or (_DEFAULT_SPRT_GAMES if sprt else _DEFAULT_GAMES)
    error_log, book = None, []
    if openings:
        error_log = ErrorLog(openings)
        book = read_openings(game, openings, game_count, error_log)
        if 2 * len(book) < game_count:
            print_progress(
                f"{openings} has distinct openings for {2 * len(book):,} games;"
                " later games add random moves to them."
            )
    if parallel is None and any(map(sets_thread_count, specifications)):
        parallel = 1  # the players use the cores themselves
    played_games = play_match(
        game,
        specifications,
        game_count,
        openings=book,
        clocks=clocks,
        parallel=resolve_thread_count(parallel),
        seed=seed,
    )
    points: list[float] = []
    with ExitStack() as stack:
        file = (
            stack.enter_context(pgn.open("a", encoding="utf-8", errors="replace")) if pgn else None
        )
        for played in stack.enter_context(closing(played_games)):
            points.append(played.points)
            if file:
                text = format_tree(played.create_tree(specifications, len(points)))
                print("\n" + text if file.tell() else text, file=file, flush=True)
            if sprt and len(points) % 2 == 0:
                sprt.add_pair(sum(points[-2:]) / 2)
            print_progress(
                f"{len(points)}/{game_count}: {('loss', 'draw', 'win')[int(2 * played.points)]}"
                f" as {game.sides[played.first_side]} after {played.end.ply} plies"
                f" ({played.reason})" + (f"  LLR {sprt.llr:+.2f}" if sprt else "")
            )
            if sprt and sprt.accepted_hypothesis:
                break
    if len(points) < game_count and not (sprt and sprt.accepted_hypothesis):
        print_progress(
            f"Stopped after {len(points):,} of {game_count:,} games: no distinct openings are left."
        )
    _print_summary(points, sprt, as_json)
    if error_log:
        error_log.raise_errors()
