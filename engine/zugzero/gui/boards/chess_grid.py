"""The squares and pieces of the chess board and of its editor, without any rules."""

import chess
import chess.svg
from pygame import Rect, Surface

from zugzero.gui.boards.base import BoardView, Cell
from zugzero.gui.canvas import Point
from zugzero.gui.theme import TINY
from zugzero.gui.widgets import Ui


def draw_piece(ui: Ui, piece: chess.Piece, rect: Rect, opacity: float = 1.0) -> None:
    ui.draw_svg(chess.svg.PIECES[piece.symbol()], rect, chess.svg.SQUARE_SIZE, opacity)


class ChessGrid(BoardView):
    column_count = row_count = 8
    can_flip = True
    _cached_squares: tuple[object, Surface] | None = None  # with the key that it was drawn for

    def get_cell(self, cell_index: int) -> Cell:
        return cell_index % 8, cell_index // 8

    def get_square_rect(self, square: int) -> Rect:
        return self.get_cell_rect(self.get_cell(square))

    def find_square(self, point: Point) -> int | None:
        cell = self.find_cell(point)
        return None if cell is None else cell[0] + 8 * cell[1]

    def draw_squares(self, ui: Ui) -> None:
        """Draw the empty board, from a cached image: one blit is faster than 64 fills."""
        key = ui.rect.size, self.rect.size, self.is_flipped, ui.board_colors
        if self._cached_squares and self._cached_squares[0] == key:
            ui.surface.blit(self._cached_squares[1], self.rect)
        else:
            self._render_squares(ui)
            self._cached_squares = key, ui.surface.subsurface(self.rect.clip(ui.rect)).copy()

    def _render_squares(self, ui: Ui) -> None:
        colors = ui.board_colors.dark_square, ui.board_colors.light_square
        for square in chess.SQUARES:
            rect, is_light = self.get_square_rect(square), (square + square // 8) % 2
            ui.surface.fill(colors[is_light], rect)
            (file, rank), color = list(chess.square_name(square)), colors[1 - is_light]
            if rect.left == self.rect.left:
                ui.draw_text(rank, ui.cut_top(ui.inset_rect(rect, 3), 17), color, TINY, bold=True)
            if rect.bottom == self.rect.bottom:
                label_rect = ui.cut_bottom(ui.inset_rect(rect, 3), 17)
                ui.draw_text(file, label_rect, color, TINY, "right", bold=True)

    def tint_square(self, ui: Ui, square: int, color: str, opacity: float) -> None:
        cover = f'<rect x="-2" y="-2" width="104" height="104" fill="{color}"/>'
        ui.draw_svg(cover, self.get_square_rect(square), opacity=opacity)
