"""A review's results as annotations of a game tree, and of every game in a file."""

import collections
import itertools
import re
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

from zugzero.evaluation.accuracy import Judgment
from zugzero.evaluation.review import GameReview, MoveReview, Reviewer
from zugzero.formats.games import Entry, ErrorLog, format_replacement, split_segments
from zugzero.formats.registry import get_format
from zugzero.formats.text import read_lines
from zugzero_games import InputError
from zugzero_games.game import Game
from zugzero_games.game_tree import GameNode, GameTree

_MOVE_ASSESSMENT_NAGS = range(1, 7)  # from "!" to "?!"; a move can have only one
_ADVICE = re.compile(rf"({'|'.join(Judgment)})\. \S+ was best\.", re.IGNORECASE)


def _add_advice(node: GameNode, move: MoveReview, judgment: Judgment) -> None:
    if node.nags.isdisjoint(_MOVE_ASSESSMENT_NAGS):
        node.nags.add(judgment.nag)
    best_name = get_format(move.position.game).name_move(move.position, move.best_line[0])
    node.comments.append(f"{judgment.capitalize()}. {best_name} was best.")
    if node.parent and not node.parent.get_variation(move.best_line[0]):
        node.parent.add_line(move.best_line)


def annotate_tree(nodes: Sequence[GameNode], review: GameReview) -> None:
    """Write the results of `review` into `nodes`, the reviewed line from its root on.

    It only adds: an evaluation, a move assessment or an earlier review's advice is kept.
    """
    for ply, node in enumerate(nodes[1:]):
        if move := review.get_move(ply):
            if node.evaluation is None:
                node.evaluation = move.evaluation
            if move.judgment and not _ADVICE.search(node.comment):
                _add_advice(node, move, move.judgment)


def _read_tree(entry: Entry, errors: ErrorLog) -> GameTree | None:
    try:
        return entry.read_tree()
    except InputError as error:
        errors.add_error(entry, error)
        return None


def _format_annotated_entry(entry: Entry, tree: GameTree) -> str:
    text = format_replacement(entry, tree)
    if get_format(entry.game).has_chess_notation and not entry.is_pgn:
        return f"{text}% {entry.text}\n\n"  # the line may have had EPD operations
    return text


def annotate_file(
    game: Game, path: Path, output_path: Path, create_reviewer: Callable[[], Reviewer]
) -> Generator[tuple[Entry, GameReview]]:
    """Copy `path` to the new file `output_path` with each game annotated, yielding each review.

    It holds one game at a time. Unreadable games are copied unchanged, and raise InputError last.
    """
    if output_path.exists(follow_symlinks=False):
        raise InputError(f"{output_path} exists already: give another --out")
    segments, leading_segments = split_segments(game, read_lines(path)), list[Entry | str]()
    for segment in segments:
        leading_segments.append(segment)
        if isinstance(segment, Entry):
            break
    else:
        raise InputError(f"{path} holds no games")
    reviewer, errors, is_line_start = create_reviewer(), ErrorLog(path), True
    with output_path.open("x", encoding="utf-8", errors="replace") as file:
        for segment in itertools.chain(leading_segments, segments):
            text, result = segment if isinstance(segment, str) else segment.source, None
            if isinstance(segment, Entry) and (tree := _read_tree(segment, errors)):
                nodes = tree.root.get_mainline()
                review = GameReview(nodes[-1].position)
                collections.deque(reviewer.run(review), maxlen=0)
                annotate_tree(nodes, review)
                text = "\n\n" * (not is_line_start) + _format_annotated_entry(segment, tree)
                result = segment, review
            print(text, end="", file=file, flush=True)
            is_line_start = text.endswith("\n") if text else is_line_start
            if result:
                yield result
    errors.raise_errors()
