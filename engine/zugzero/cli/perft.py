"""The perft command."""

import time
from typing import Annotated

import typer

import zugzero
from zugzero.cli.common import (
    GameName,
    Json,
    PositionFile,
    PositionText,
    print_result,
    read_position_arguments,
)


def perft(
    game: GameName,
    depth: Annotated[int, typer.Option(help="The length of the sequences, in plies.")],
    position_words: PositionText = None,
    file: PositionFile = None,
    as_json: Json = False,
) -> None:
    """Count the legal move sequences of a given length."""
    for position in read_position_arguments(game, position_words, file):
        zugzero.perft(position, min(depth, 2))  # compiles before the timing starts
        start_time = time.perf_counter()
        node_count = zugzero.perft(position, depth)
        seconds = time.perf_counter() - start_time
        fields = {"position": str(position), "nodes": node_count, "seconds": seconds}
        print_result(as_json, fields, str(node_count))
