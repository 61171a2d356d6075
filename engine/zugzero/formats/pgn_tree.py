"""Whole game trees to and from PGN, through python-chess."""

import contextlib
import functools

import chess
import chess.pgn

from zugzero.formats.movetext import TreeBuilder, format_annotations, format_movetext
from zugzero.formats.pgn import RESULTS
from zugzero_games import InputError
from zugzero_games.chess import GAME, notation
from zugzero_games.chess.board import Chess
from zugzero_games.chess.pgn import ValidatingVisitor
from zugzero_games.game_tree import GameTree
from zugzero_games.position import Position

_MAX_MOVE_STACK = 64  # python-chess copies the move stack for each variation


class TreeVisitor(ValidatingVisitor[GameTree]):
    """Builds a GameTree. From a null or illegal move on, a variation is kept as text."""

    def begin_game(self) -> None:
        super().begin_game()
        self._builder: TreeBuilder | None = None
        self._unplayable_tokens: list[str] = []
        self._unplayable_depth = 0  # of the variations that are open in those tokens

    @property
    def builder(self) -> TreeBuilder:
        assert self._builder is not None
        return self._builder

    def visit_board(self, board: chess.Board) -> None:
        if self._builder is None:
            self._builder = TreeBuilder(Position.start(GAME, notation.from_board(board)))

    def begin_parse_san(self, board: chess.Board, san: str) -> chess.pgn.SkipType | None:
        if len(board.move_stack) > _MAX_MOVE_STACK:
            board.clear_stack()
        if not self.builder.depth:
            return None
        if not self._unplayable_tokens:
            with contextlib.suppress(ValueError):
                if board.parse_san(san):
                    return None
            self._unplayable_tokens += format_annotations(*self.builder.pop_starting_annotations())
        self._unplayable_tokens.append(f"{_format_move_number(board)} {san}")
        board.push(chess.Move.null())
        return chess.pgn.SKIP

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        self.check_move(board, move)
        self.builder.add_move(notation.from_move(self.builder.node.position.state, move))

    def visit_comment(self, comment: str | list[str]) -> None:
        assert isinstance(comment, str)  # `read_game` passes one comment at a time
        if self._unplayable_tokens:
            self._unplayable_tokens += format_annotations([comment])
        else:
            self.builder.add_comment(comment)

    def visit_nag(self, nag: int) -> None:
        if self._unplayable_tokens:
            self._unplayable_tokens += format_annotations(nags=[nag])
        else:
            self.builder.add_nag(nag)

    def begin_variation(self) -> None:
        if self._unplayable_tokens:
            self._unplayable_tokens.append("(")
            self._unplayable_depth += 1
        else:
            self.builder.begin_variation()

    def end_variation(self) -> None:
        if self._unplayable_depth:
            self._unplayable_tokens.append(")")
            self._unplayable_depth -= 1
            return
        if self._unplayable_tokens:
            self.builder.node.unplayable_variations += (" ".join(self._unplayable_tokens),)
            self._unplayable_tokens = []
        self.builder.end_variation()

    def result(self) -> GameTree:
        if self._builder is None or not (self.tags or self._builder.root.variations):
            raise InputError("this text is not a PGN game")
        return GameTree(self._builder.root, dict(self.tags))


def _format_move_number(board: chess.Board) -> str:
    return f"{board.fullmove_number}{'.' if board.turn else '...'}"


@functools.lru_cache(maxsize=8192)  # the window formats the same moves again and again
def _format_move(state: Chess, move: int) -> tuple[str, str]:
    board = notation.to_board(state)
    return _format_move_number(board), board.san(notation.to_move(state, move))


def format_san(position: Position, move: int) -> str:
    """Return `move` in standard algebraic notation."""
    return _format_move(position.state, move)[1]


def format_numbered_san(position: Position, move: int, is_resumed: bool) -> str:
    """Return `move` in SAN, after its number if it is White's or if `is_resumed`."""
    number, san = _format_move(position.state, move)
    return san if position.side_to_move and not is_resumed else f"{number} {san}"


def _create_headers(tree: GameTree) -> chess.pgn.Headers:
    """Return the seven required tags and those of `tree`, with set-up tags that fit its root."""
    game, start = chess.pgn.Game(), tree.root.position.state
    game.headers.update({name: " ".join(value.splitlines()) for name, value in tree.tags.items()})
    with contextlib.suppress(ValueError):
        if notation.from_board(game.board()) == start:
            return game.headers
    game.setup(notation.to_board(start))
    return game.headers


def format_pgn(tree: GameTree) -> str:
    """Return `tree` as one PGN game that ends with a newline."""
    exporter, headers = chess.pgn.StringExporter(), _create_headers(tree)
    for name, value in headers.items():
        exporter.visit_header(name, value)
    exporter.end_headers()
    for token in format_movetext(tree.root, format_numbered_san):
        exporter.write_token(f"{token} ")
    exporter.visit_result(headers["Result"] if headers["Result"] in RESULTS else "*")
    return f"{exporter.result()}\n"
