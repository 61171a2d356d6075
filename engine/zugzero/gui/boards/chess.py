"""The chess board: click and drag input, promotions and premoves."""

import functools
import random
from collections.abc import Callable

import chess
import pygame
from pygame import Rect, Vector2

from zugzero.gui.boards.base import Cell, Scene
from zugzero.gui.boards.chess_grid import ChessGrid, draw_piece
from zugzero.gui.canvas import Point
from zugzero.gui.sounds import Sound
from zugzero.gui.widgets import Ui
from zugzero_games.chess import notation
from zugzero_games.position import Position

_SELECTION_COLOR, _PREMOVE_COLOR = "#14551e", "#141e85"
_MOVE_TARGET_SVG = f'<circle cx="50" cy="50" r="14" fill="{_SELECTION_COLOR}" opacity="0.5"/>'
_CAPTURE_TARGET_SVG = _MOVE_TARGET_SVG.replace(
    'r="14" fill', 'r="45" fill="none" stroke-width="8" stroke'
)
_CHECK_SVG = (
    '<defs><radialGradient id="glow" gradientUnits="userSpaceOnUse" cx="50" cy="50" r="58">'
    '<stop offset="0.3" stop-color="#f00"/><stop offset="1" stop-color="#f00" stop-opacity="0"/>'
    '</radialGradient></defs><rect width="100" height="100" fill="url(#glow)"/>'
)
_PROMOTIONS = (chess.QUEEN, chess.KNIGHT, chess.ROOK, chess.BISHOP)

_get_board = functools.lru_cache(maxsize=256)(notation.to_board)


def _find_legal_code(position: Position, move: chess.Move) -> int | None:
    code = notation.from_move(position.state, move)
    return code if code in position.legal_moves else None


def _get_piece_origins(position: Position) -> dict[int, int]:
    """Return the origin square of each piece that the last move moved, by its target square."""
    if position.previous is None or position.last_move is None:
        return {}
    before = position.previous.state
    move = notation.to_move(before, position.last_move, chess960=True)
    if _get_board(before).color_at(move.to_square) != _get_board(before).turn:
        return {move.to_square: move.from_square}
    rank = move.from_square & 56
    king, rook = (6, 5) if move.to_square > move.from_square else (2, 3)
    return {rank + king: move.from_square, rank + rook: move.to_square}


class ChessView(ChessGrid):
    title = "Chess"
    side_names = ("White", "Black")
    side_colors = ("#f2f2f2", "#4a515c")
    has_editor = has_random_start = has_opening_books = True
    accepts_typed_moves = allows_draw_offers = True

    def __init__(self, play_move: Callable[[int, bool], object]) -> None:
        super().__init__(play_move)
        self._reset_input()

    def cancel_input(self) -> bool:
        had_input = (self._selected_square, self._premove, self._pending_promotion) != (
            None,
            None,
            None,
        )
        self._reset_input()
        return had_input

    def get_move_cell(self, position: Position, move: int) -> Cell:
        return self.get_cell(notation.to_move(position.state, move).to_square)

    def _reset_input(self) -> None:
        self._selected_square: int | None = None
        self._is_dragging = self._deselects_on_release = False
        self._premove: chess.Move | None = None
        self._pending_promotion: chess.Move | None = None

    @staticmethod
    def _get_user_color(scene: Scene) -> bool | None:
        side = scene.position.side_to_move if scene.can_move else scene.premove_side
        return None if side is None else side == 0

    @staticmethod
    def _get_target_squares(scene: Scene, origin: int) -> set[int]:
        board = _get_board(scene.position.state)
        if scene.can_move:
            moves = (
                chess.Move(origin, target, promotion)
                for target in chess.SQUARES
                for promotion in (None, chess.QUEEN)
            )
            return {
                move.to_square
                for move in moves
                if _find_legal_code(scene.position, move) is not None
            }
        # A premove may target any square that the piece reaches on an empty board.
        empty_board = chess.Board(None)
        empty_board.turn = not board.turn
        empty_board.set_piece_at(origin, board.piece_at(origin))
        targets = {move.to_square for move in empty_board.pseudo_legal_moves} | set(
            empty_board.attacks(origin)
        )
        if board.kings >> origin & 1:
            for rook in chess.SquareSet(board.castling_rights & chess.BB_RANKS[origin // 8]):
                targets |= {rook, origin & 56 | (6 if rook > origin else 2)} - {origin}
        return targets

    def _try_move(self, origin: int, target: int, scene: Scene, animate: bool) -> bool:
        if target not in self._get_target_squares(scene, origin):
            return False
        self._reset_input()
        move = chess.Move(origin, target)
        if not scene.can_move:
            self._premove = move
        elif (code := _find_legal_code(scene.position, move)) is not None:
            self._play_move(code, animate)
        else:
            self._pending_promotion = move
        return True

    def _get_promotion_squares(self, move: chess.Move) -> dict[int, int]:
        step = 8 if move.to_square < 8 else -8
        return {
            move.to_square + step * index: piece_type
            for index, piece_type in enumerate(_PROMOTIONS)
        }

    def handle_press(self, point: Point, scene: Scene) -> None:
        square, origin, pending_promotion = (
            self.find_square(point),
            self._selected_square,
            self._pending_promotion,
        )
        self._reset_input()
        if square is None or self._get_user_color(scene) is None:
            return
        if pending_promotion:
            pending_promotion.promotion = self._get_promotion_squares(pending_promotion).get(square)
            if (code := _find_legal_code(scene.position, pending_promotion)) is not None:
                self._play_move(code, False)
        elif origin is not None and self._try_move(origin, square, scene, True):
            return
        elif _get_board(scene.position.state).color_at(square) == self._get_user_color(scene):
            self._selected_square, self._is_dragging = square, True
            self._deselects_on_release = square == origin

    def handle_release(self, point: Point, scene: Scene) -> None:
        square, origin = self.find_square(point), self._selected_square
        if not self._is_dragging or origin is None:
            return
        self._is_dragging = False
        if square == origin and not self._deselects_on_release:
            return
        if square is None or not self._try_move(origin, square, scene, False):
            self._reset_input()

    def update_input(self, scene: Scene) -> None:
        color, move = self._get_user_color(scene), self._premove
        board = _get_board(scene.position.state)
        if color is None or (
            self._selected_square is not None and board.color_at(self._selected_square) != color
        ):
            self._reset_input()
        elif move and scene.can_move:
            self._reset_input()
            for move.promotion in (None, chess.QUEEN):
                if (code := _find_legal_code(scene.position, move)) is not None:
                    self._play_move(code, True)

    def _draw_square_states(self, ui: Ui, scene: Scene, board: chess.Board) -> None:
        for square in next(iter(_get_piece_origins(scene.position).items()), ()):
            self.tint_square(ui, square, ui.board_colors.last_move, 0.41)
        if self._premove:
            for square in self._premove.from_square, self._premove.to_square:
                self.tint_square(ui, square, _PREMOVE_COLOR, 0.4)
        if board.is_check() and (king := board.king(board.turn)) is not None:
            ui.draw_svg(_CHECK_SVG, self.get_square_rect(king))
        if self._selected_square is not None:
            self.tint_square(ui, self._selected_square, _SELECTION_COLOR, 0.5)
            for square in self._get_target_squares(scene, self._selected_square):
                if square == self.find_square(ui.mouse):
                    self.tint_square(ui, square, _SELECTION_COLOR, 0.3)
                else:
                    ui.draw_svg(
                        _CAPTURE_TARGET_SVG if board.piece_at(square) else _MOVE_TARGET_SVG,
                        self.get_square_rect(square),
                    )

    def draw(self, ui: Ui, scene: Scene) -> None:
        position = scene.position
        board = _get_board(position.state)
        self.draw_squares(ui)
        self._draw_square_states(ui, scene, board)
        origins = _get_piece_origins(position) if scene.animation_progress < 1 else {}
        dragged_square = self._selected_square if self._is_dragging else None
        for square, piece in sorted(board.piece_map().items(), key=lambda item: item[0] in origins):
            rect = self.get_square_rect(square)
            if square in origins:
                start = Vector2(self.get_square_rect(origins[square]).topleft)
                x, y = start.smoothstep(rect.topleft, scene.animation_progress)
                rect.topleft = round(x), round(y)
            draw_piece(ui, piece, rect, 0.3 if square == dragged_square else 1.0)
        for highlight in scene.highlights:
            move = notation.to_move(highlight.position.state, highlight.move)
            origin, target = map(self.get_square_rect, (move.from_square, move.to_square))
            if origin != target:
                ui.draw_arrow(origin, target, highlight.color, highlight.opacity)
        if dragged_square is not None and (dragged_piece := board.piece_at(dragged_square)):
            draw_piece(
                ui, dragged_piece, self.get_square_rect(dragged_square).move_to(center=ui.mouse)
            )
        if self._pending_promotion:
            ui.surface.fill("#707070", self.rect, pygame.BLEND_RGB_MULT)
            for square, piece_type in self._get_promotion_squares(self._pending_promotion).items():
                rect = self.get_square_rect(square)
                color = ui.colors.accent_hover if rect.collidepoint(ui.mouse) else "#c9ced6"
                ui.draw_disc(rect, color)
                draw_piece(ui, chess.Piece(piece_type, board.turn), rect.scale_by(0.8))

    def draw_material(self, ui: Ui, rect: Rect, position: Position, side: int) -> None:
        """Draw each piece that `side` has in excess, in the opponent's color."""
        board, color = _get_board(position.state), side == 0
        extra_pieces = [
            chess.Piece(piece_type, not color)
            for piece_type in reversed(chess.PIECE_TYPES)
            for _ in range(
                len(board.pieces(piece_type, color)) - len(board.pieces(piece_type, not color))
            )
        ]
        size = ui.to_pixels(22)
        step = min(ui.to_pixels(16), (rect.width - 2 * size) // max(len(extra_pieces), 1))
        if extra_pieces and step > 0:
            background = Rect(
                rect.left,
                0,
                step * (len(extra_pieces) - 1) + size + ui.to_pixels(8),
                size + ui.to_pixels(4),
            )
            background.centery = rect.centery
            ui.draw_box(background, ui.colors.disabled)
            for index, piece in enumerate(extra_pieces):
                piece_rect = Rect(
                    background.left + ui.to_pixels(4) + index * step,
                    background.top + ui.to_pixels(2),
                    size,
                    size,
                )
                draw_piece(ui, piece, piece_rect)

    @staticmethod
    def get_sound(position: Position) -> Sound:
        before, after = (
            _get_board(step.state) for step in (position.previous or position, position)
        )
        is_capture = after.occupied.bit_count() < before.occupied.bit_count()
        return Sound.CAPTURE if is_capture else Sound.MOVE

    @staticmethod
    def can_win(position: Position, side: int) -> bool:
        return not _get_board(position.state).has_insufficient_material(side == 0)

    @staticmethod
    def sample_start() -> str:
        return chess.Board.from_chess960_pos(random.randrange(960)).shredder_fen()
