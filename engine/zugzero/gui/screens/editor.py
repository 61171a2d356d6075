"""The chess position editor."""

import functools

import chess
import pygame
from pygame import Rect
from pygame.event import Event

from zugzero.gui.boards.chess_grid import ChessGrid, draw_piece
from zugzero.gui.canvas import Point
from zugzero.gui.model.preferences import Mode
from zugzero.gui.screens.base import Navigator, Screen
from zugzero.gui.theme import LARGE, SMALL
from zugzero.gui.widgets import (
    GAP,
    ROW_HEIGHT,
    Button,
    Ui,
    create_radio_buttons,
    is_button_press,
    is_button_release,
    is_key_press,
)

_CASTLING_ROOKS = [
    ("White O-O", chess.H1),
    ("White O-O-O", chess.A1),
    ("Black O-O", chess.H8),
    ("Black O-O-O", chess.A8),
]


class EditorScreen(Screen):
    def __init__(self, navigator: Navigator, fen: str | None, previous_screen: Screen) -> None:
        self._navigator = navigator
        self._close = functools.partial(navigator.show_screen, previous_screen)
        self.view = ChessGrid(lambda _move, _animate: None)
        self._board = chess.Board(fen or chess.STARTING_FEN, chess960=True)
        self._board.chess960 = self._board.has_chess960_castling_rights()
        self._selected_piece: chess.Piece | None = None  # placed by a click; if None, clicks drag
        self._dragged_piece: chess.Piece | None = None

    def _start_game(self, mode: Mode) -> None:
        board = self._board.copy()
        board.ep_square, board.halfmove_clock = None, 0
        self._navigator.start_from_position(board.fen(), mode)

    def _select_piece(self, piece: chess.Piece) -> None:
        self._selected_piece = None if piece == self._selected_piece else piece
        self._dragged_piece = self._selected_piece

    def _toggle_castling(self, rook_square: int) -> None:
        self._board.castling_rights ^= 1 << rook_square

    def handle_event(self, event: Event, mouse: Point) -> bool:
        square, board = self.view.find_square(mouse), self._board
        if is_key_press(event, pygame.K_ESCAPE):
            self._close()
        elif is_button_release(event) and self._dragged_piece:
            if square is not None:
                board.set_piece_at(square, self._dragged_piece)
                self._selected_piece = None
            self._dragged_piece = None
        elif square is not None and is_button_press(event, pygame.BUTTON_RIGHT):
            board.remove_piece_at(square)
        elif square is not None and is_button_press(event):
            piece = board.remove_piece_at(square)
            if self._selected_piece is None:
                self._dragged_piece = piece
            elif piece != self._selected_piece:
                board.set_piece_at(square, self._selected_piece)
        return False

    def _create_castling_buttons(self) -> list[Button]:
        board = self._board.copy()
        board.castling_rights = chess.BB_CORNERS
        possible_rights = board.clean_castling_rights()
        return [
            Button(
                label,
                functools.partial(self._toggle_castling, rook)
                if possible_rights >> rook & 1
                else None,
                bool(self._board.castling_rights >> rook & 1),
            )
            for label, rook in _CASTLING_ROOKS
        ]

    def _draw_panel(self, ui: Ui, body: Rect) -> None:
        def cut_row(caption: str = "", height: int = ROW_HEIGHT) -> Rect:
            if caption:
                ui.draw_text(caption, ui.cut_top(body, 30), ui.colors.muted, SMALL)
            return ui.cut_top(body, height, GAP)

        board, castling_buttons = self._board, self._create_castling_buttons()
        ui.draw_text("Edit position", cut_row(), size=LARGE, bold=True)
        captions = "Select or drag a piece; right-click to remove", ""
        for color, caption in zip(chess.COLORS, captions, strict=True):
            cells = ui.split_columns(cut_row(caption, 47), 6, GAP)
            for piece_type, cell in zip(chess.PIECE_TYPES, cells, strict=True):
                piece = chess.Piece(piece_type, color)
                ui.add_target(piece.symbol(), cell, functools.partial(self._select_piece, piece))
                is_selected = piece == self._selected_piece
                ui.draw_box(cell, ui.colors.accent_hover if is_selected else ui.colors.disabled)
                draw_piece(ui, piece, cell.move_to(height=cell.width))
        turns = [("White", chess.WHITE), ("Black", chess.BLACK)]
        set_turn = functools.partial(setattr, board, "turn")
        ui.draw_buttons(cut_row("To move"), create_radio_buttons(turns, board.turn, set_turn))
        ui.draw_buttons(cut_row("Castling"), castling_buttons[:2])
        ui.draw_buttons(cut_row(), castling_buttons[2:])
        reset, clear = Button("Reset", board.reset), Button("Clear", board.clear_board)
        ui.draw_buttons(cut_row("Board"), [reset, clear, Button("Flip", self.view.flip_board)])
        analyze = Button("Analyse", functools.partial(self._start_game, Mode.ANALYSIS))
        ui.draw_buttons(
            ui.cut_bottom(body, ROW_HEIGHT, GAP), [Button("Cancel", self._close), analyze]
        )
        play = functools.partial(self._start_game, Mode.USER_VS_BOT)
        ui.draw_button(ui.cut_bottom(body, 40), Button("Play from here", play, True))

    def draw(self, ui: Ui) -> None:
        view, area = self.view, ui.inset_rect(ui.rect, 20, 20)
        area.inflate_ip(min(area.height + ui.to_pixels(360) - area.width, 0), 0)
        panel = ui.cut_right(area, 340, 20)
        view.update_layout(area)
        view.draw_squares(ui)
        for square, piece in self._board.piece_map().items():
            draw_piece(ui, piece, view.get_square_rect(square))
        ui.draw_box(panel, ui.colors.panel, 10)
        self._draw_panel(ui, ui.inset_rect(panel, 14, 14))
        if self._dragged_piece:
            draw_piece(ui, self._dragged_piece, view.get_square_rect(0).move_to(center=ui.mouse))
