"""Positions from python-chess's PGN reader, and to its boards."""

from typing import NamedTuple

import chess
import chess.pgn

from zugzero_games.chess import GAME
from zugzero_games.chess.notation import from_board, from_move, to_board, to_move
from zugzero_games.errors import InputError
from zugzero_games.position import Position

STANDARD_VARIANTS = {"standard", "chess", "classical", "normal", "from position", ""}


class GameRecord(NamedTuple):
    tags: dict[str, str]
    end: Position


class ValidatingVisitor[T](chess.pgn.BaseVisitor[T]):
    """Collects a game's tags, and raises InputError for a game that cannot be played."""

    def begin_game(self) -> None:
        self.tags = chess.pgn.Headers({})

    def begin_headers(self) -> chess.pgn.Headers:
        return self.tags

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        self.tags[tagname] = tagvalue

    def end_headers(self) -> None:
        variant = self.tags.get("Variant", "")
        if variant.lower() not in STANDARD_VARIANTS and not self.tags.is_chess960():
            raise InputError(f"{variant[:30]} is not supported: only chess and Chess960 are")
        if not variant:
            self.tags.pop("Variant", None)

    def check_move(self, board: chess.Board, move: chess.Move) -> None:
        if not move:
            raise InputError(f"move {board.fullmove_number} is a null move")

    def visit_result(self, result: str) -> None:
        if self.tags.get("Result", "*") == "*":
            self.tags["Result"] = result

    def handle_error(self, error: Exception) -> None:
        raise InputError(str(error)[:200])


class MainLineVisitor(ValidatingVisitor[GameRecord]):
    """Builds a GameRecord, skipping variations and annotations."""

    _end: Position | None = None

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def visit_board(self, board: chess.Board) -> None:
        self._end = self._end or Position.start(GAME, from_board(board))

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        self.check_move(board, move)
        assert self._end is not None
        self._end = self._end.play(from_move(self._end.state, move))

    def result(self) -> GameRecord:
        if self._end is None or not (self.tags or self._end.ply):
            raise InputError("this text is not a PGN game")
        return GameRecord(dict(self.tags), self._end)


def to_game_board(position: Position) -> chess.Board:
    """Return a python-chess board with the whole history on its move stack."""
    history = position.history()
    board = to_board(history[0].state)
    for before, move in zip(history, position.moves_played(), strict=False):
        board.push(to_move(before.state, move, chess960=board.chess960))
    return board
