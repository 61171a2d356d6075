"""Each game's file format and move notation."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from zugzero.formats.move_list import format_move_list, format_move_name
from zugzero.formats.movetext import MoveFormatter
from zugzero.formats.pgn_tree import format_numbered_san, format_pgn, format_san
from zugzero_games.chess import GAME as CHESS
from zugzero_games.game import Game
from zugzero_games.game_tree import GameTree
from zugzero_games.position import Position


class GameFormat(NamedTuple):
    suffixes: tuple[str, ...]  # of the files that may hold games; the first is used for saving
    format_tree: Callable[[GameTree], str]
    name_move: Callable[[Position, int], str]  # for display: SAN in chess
    format_numbered_move: MoveFormatter
    has_chess_notation: bool  # PGN, EPD, puzzle CSV, centipawns and UCI apply


_FORMATS = {
    CHESS: GameFormat(
        (".pgn", ".epd", ".fen", ".txt"), format_pgn, format_san, format_numbered_san, True
    )
}
_MOVE_LIST_FORMAT = GameFormat(
    (".txt",), format_move_list, format_move_name, format_move_name, False
)


def get_format(game: Game) -> GameFormat:
    """Return the format of `game`; move lists, unless it has its own."""
    return _FORMATS.get(game, _MOVE_LIST_FORMAT)


def format_line(position: Position, moves: Iterable[int]) -> str:
    """Return `moves`, played from `position`, for display: `12... Nf6 13. e5` in chess."""
    format_move, names = get_format(position.game).format_numbered_move, list[str]()
    for move in moves:
        names.append(format_move(position, move, not names))
        position = position.play(move)
    return " ".join(names)
