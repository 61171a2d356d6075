"""The annotate command."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import zugzero
from zugzero.cli.common import (
    ConfigFile,
    GameName,
    Json,
    ModelPath,
    NetName,
    create_limits,
    print_result,
)
from zugzero_games import load_game

if TYPE_CHECKING:
    from zugzero.evaluation.review import GameReview, MoveReview
    from zugzero.formats.games import Entry


def _get_move_fields(move: MoveReview) -> dict[str, object]:
    return {
        "move": move.position.move_name(move.move),
        "best": move.position.move_name(move.best_line[0]),
        "value": move.evaluation.value * (-1 if move.position.side_to_move else 1),
        "loss": move.loss,
        "judgment": move.judgment,
    }


def _print_review(entry: Entry, review: GameReview, as_json: bool) -> None:
    from zugzero.evaluation.accuracy import Judgment

    moves = list(filter(None, map(review.get_move, range(len(review.positions)))))
    counts = Counter((move.position.side_to_move, move.judgment) for move in moves)
    accuracies, lines = review.compute_accuracy(), [f"{entry.number}: {entry.title}"]
    for side, accuracy in enumerate(accuracies):
        if accuracy is not None:
            judgments = "".join(f"  {name} {counts[side, name]}" for name in Judgment)
            lines.append(f"  {entry.game.sides[side]:<7}accuracy {accuracy:3.0f}%{judgments}")
    fields = {"number": entry.number, "accuracy": accuracies}
    print_result(as_json, fields | {"moves": list(map(_get_move_fields, moves))}, "\n".join(lines))


def annotate(
    game_name: GameName,
    file: Annotated[Path, typer.Argument(help="PGN, or one game's moves on each line.")],
    out: Annotated[Path, typer.Option(help="The annotated copy. It must not exist yet.")],
    net: NetName = "default",
    model: ModelPath = None,
    nodes: Annotated[int | None, typer.Option(min=1, help="Simulations per position.")] = None,
    movetime: Annotated[
        float | None, typer.Option(min=0, help="Milliseconds per position.")
    ] = None,
    threads: Annotated[int | None, typer.Option(help="Every core by default.")] = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Review every game in a file, and write a copy with evaluations and better lines."""
    from zugzero.evaluation.annotation import annotate_file
    from zugzero.evaluation.review import REVIEW_HASH_MB, Reviewer

    game, limits = load_game(game_name), create_limits(nodes, movetime)

    def create_player() -> zugzero.Player:
        return zugzero.Player(game, net, model=model, hash_mb=REVIEW_HASH_MB, config=config)

    reviews = annotate_file(game, file, out, lambda: Reviewer(create_player, threads, limits))
    with closing(reviews):
        for entry, review in reviews:
            _print_review(entry, review, as_json)
