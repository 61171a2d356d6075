"""Expert games, streamed from PGN or from lines of moves."""

import enum
import itertools
import logging
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import chess
import chess.pgn
import numpy as np

from zugzero.formats import pgn
from zugzero.formats.games import Entry, split_entries
from zugzero.formats.text import read_lines
from zugzero_games import InputError
from zugzero_games.chess import notation
from zugzero_games.chess.pgn import STANDARD_VARIANTS
from zugzero_games.game import Game
from zugzero_games.jit import MoveArray

_BATCH_CHARACTERS, _BATCH_LINES = 1 << 17, 1000
_MAX_LOGGED_GAMES = 10
_SUFFIXES = (".pgn", ".txt")
_logger = logging.getLogger(__name__)


class SkipReason(enum.StrEnum):
    """Why a game is not imported. The values are stored in runs, and shown in their output."""

    ILLEGAL_MOVE = "an illegal or unreadable move"
    NULL_MOVE = "a null move"
    OTHER_GAME = "another game's name"
    NO_MOVES = "no moves"
    SET_UP_POSITION = "a set-up position"
    VARIANT = "a variant"


type _ParseResult = list[int] | SkipReason  # the main line's move codes, if the game is usable

_LOGGED_REASONS = SkipReason.ILLEGAL_MOVE, SkipReason.NULL_MOVE, SkipReason.OTHER_GAME


class ExpertBatch(NamedTuple):
    games: list[MoveArray]
    skipped: Counter[str]  # by `SkipReason`
    errors: list[str]  # the location and reason of each unreadable game


def _check_tags(tags: Mapping[str, str]) -> SkipReason | None:
    if tags.get("Variant", "").lower() not in STANDARD_VARIANTS:
        return SkipReason.VARIANT
    is_set_up = "FEN" in tags and tags["FEN"].split()[:3] != chess.STARTING_FEN.split()[:3]
    return SkipReason.SET_UP_POSITION if is_set_up else None


class _MoveCodeVisitor(chess.pgn.BaseVisitor[_ParseResult]):
    def begin_game(self) -> None:
        self._codes: list[int] = []
        self._skip_reason: SkipReason | None = None

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        if not move:
            self._skip_reason = self._skip_reason or SkipReason.NULL_MOVE
        self._codes.append(notation.from_board_move(board, move))

    def handle_error(self, error: Exception) -> None:
        self._skip_reason = self._skip_reason or SkipReason.ILLEGAL_MOVE

    def result(self) -> _ParseResult:
        return self._skip_reason or self._codes or SkipReason.NO_MOVES


def _parse_pgn(game: pgn.GameText) -> _ParseResult:
    if skip_reason := _check_tags(game.tags):
        return skip_reason
    if not (names := pgn.list_plain_moves(game)):
        return pgn.parse_game(game, _MoveCodeVisitor)
    board, codes = chess.Board(), []
    try:
        for name in names:
            move = board.parse_san(name)
            codes.append(notation.from_board_move(board, move))
            board.push(move)
    except ValueError:
        return SkipReason.ILLEGAL_MOVE
    return codes


def _parse_line(entry: Entry) -> _ParseResult:
    try:
        entry.check_game_name()
    except InputError:
        return SkipReason.OTHER_GAME
    try:
        end = entry.read().end
    except InputError:
        return SkipReason.ILLEGAL_MOVE
    if not end.ply:
        return SkipReason.NO_MOVES
    is_set_up = end.history()[0].state != entry.game.start
    return SkipReason.SET_UP_POSITION if is_set_up else end.moves_played()


def _create_batch(results: Iterable[tuple[str, _ParseResult]]) -> ExpertBatch:
    """`results` holds each game's location and parse result."""
    batch = ExpertBatch([], Counter(), [])
    for location, result in results:
        if isinstance(result, SkipReason):
            batch.skipped[result] += 1
            if result in _LOGGED_REASONS:
                batch.errors.append(f"{location}: skipped for {result}")
        else:
            batch.games.append(np.array(result, np.uint16))
    return batch


def _parse_pgn_batch(games: list[tuple[str, pgn.GameText]]) -> ExpertBatch:
    return _create_batch((location, _parse_pgn(game)) for location, game in games)


def _batch_pgn_games(game: Game, paths: list[Path]) -> Iterator[list[tuple[str, pgn.GameText]]]:
    """Yield batches of (location, game text), of about `_BATCH_CHARACTERS` each."""
    batch, size = [], 0
    for path in paths:
        for entry in split_entries(game, read_lines(path)):
            batch.append((f"{path}, {entry.location}", entry.pgn_text))
            size += len(entry.text)
            if size >= _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _read_line_batches(game: Game, path: Path) -> Iterator[ExpertBatch]:
    entries = split_entries(game, read_lines(path))
    for batch in itertools.batched(entries, _BATCH_LINES, strict=False):
        yield _create_batch((f"{path}, {entry.location}", _parse_line(entry)) for entry in batch)


def list_expert_files(path: Path) -> list[Path]:
    """Return `path` if it is a file, or else the game files in that directory; at least one."""
    paths = (
        sorted(child for child in path.iterdir() if child.suffix.lower() in _SUFFIXES)
        if path.is_dir()
        else [path]
    )
    if not paths or not paths[0].is_file():
        raise InputError(f"there are no expert games at {path}")
    return paths


def _is_pgn(game: Game, path: Path) -> bool:
    first_entry = next(split_entries(game, read_lines(path)), None)
    return first_entry is not None and first_entry.is_pgn


def read_expert_games(game: Game, path: Path, process_count: int) -> Generator[ExpertBatch]:
    """Yield the games at `path` that begin at the start position, parsing PGN in parallel."""
    paths = list_expert_files(path)
    pgn_paths = [file_path for file_path in paths if _is_pgn(game, file_path)]
    if sum(file_path.stat().st_size for file_path in pgn_paths) < 4 * _BATCH_CHARACTERS:
        process_count = 1
    import joblib  # a slow import, which only this function needs

    with joblib.Parallel(
        process_count, return_as="generator", batch_size=1, max_nbytes=None
    ) as pool:
        batches = itertools.chain(
            pool(map(joblib.delayed(_parse_pgn_batch), _batch_pgn_games(game, pgn_paths))),
            *(_read_line_batches(game, other) for other in paths if other not in pgn_paths),
        )
        logged_count = 0
        for batch in batches:
            for message in batch.errors[: _MAX_LOGGED_GAMES - logged_count]:
                _logger.warning("%s", message)
                logged_count += 1
            yield batch
