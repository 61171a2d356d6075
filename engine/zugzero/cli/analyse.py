"""The analyse command."""

from typing import TYPE_CHECKING, Annotated

import typer

import zugzero
from zugzero.cli.common import (
    ConfigFile,
    GameName,
    Json,
    ModelPath,
    NetName,
    PositionFile,
    PositionText,
    create_limits,
    print_result,
    read_position_arguments,
)

if TYPE_CHECKING:
    from zugzero import Candidate, Position, Result

_DEFAULT_MOVETIME = 1000
_MIN_TABLE_ROWS, _MAX_LINE_PLIES = 8, 10


def _format_score(move: Candidate, has_centipawns: bool) -> str:
    from zugzero.search.results import convert_to_centipawns

    if has_centipawns and move.value is not None and not move.proven:
        return f"{convert_to_centipawns(move.value):+d} cp"
    return move.value_text


def _format_table(position: Position, result: Result, multipv: int) -> str:
    from zugzero.formats.registry import format_line, get_format

    if not result.moves:
        return f"{position}\nThe game is over: {position.end_reason}."
    game_format, best = get_format(position.game), result.moves[0]
    rows = [
        f"{position}",
        f"best {game_format.name_move(position, best.code)}"
        f"  score {_format_score(best, game_format.has_chess_notation)}"
        f"  {result.nodes:,} nodes in {result.seconds:.2f} s",
        f"{'move':<8}{'visits':>11}{'prior':>7}{'score':>11}  line",
    ]
    for move in result.moves[: max(_MIN_TABLE_ROWS, multipv)]:
        name = game_format.name_move(position, move.code)
        score = _format_score(move, game_format.has_chess_notation)
        line = format_line(position, move.line[: min(len(move.pv), _MAX_LINE_PLIES)])
        rows.append(f"{name:<8}{move.visits:>11,}{move.prior:>7.1%}{score:>11}  {line}")
    return "\n".join(rows)


def analyse(
    game: GameName,
    position_words: PositionText = None,
    file: PositionFile = None,
    net: NetName = "default",
    model: ModelPath = None,
    nodes: Annotated[int | None, typer.Option(min=1, help="Simulations per position.")] = None,
    movetime: Annotated[
        float | None,
        typer.Option(min=0, help="Milliseconds per position; 1000 if no limit is set."),
    ] = None,
    multipv: Annotated[int, typer.Option(min=1, help="Lines that share the search.")] = 1,
    threads: Annotated[int, typer.Option(help="Threads that share the tree.")] = 1,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Find the best move in a position, or in each one of a file."""
    positions = read_position_arguments(game, position_words, file)
    limits = create_limits(nodes, movetime) or zugzero.Limits(movetime=_DEFAULT_MOVETIME)
    player = zugzero.Player(game, net, model=model, threads=threads, config=config)
    for position in positions:
        player.new_game()
        result = player.search(position, limits, multipv=multipv)
        fields = {
            "position": str(position),
            "best": result.best,
            "value": result.value if position.outcome is None else float(position.outcome),
            "nodes": result.nodes,
            "seconds": result.seconds,
            "pv": result.pv,
            "plies_to_end": result.moves[0].plies_to_end if result.moves else None,
            "moves": [
                {"move": move.move, "visits": move.visits, "prior": move.prior, "value": move.value}
                for move in result.moves
            ],
        }
        print_result(as_json, fields, "" if as_json else _format_table(position, result, multipv))
