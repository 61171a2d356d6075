"""A plain board for any game: discs on its grid, and buttons for moves that are not cells."""

import functools
import string
from collections.abc import Iterable

from pygame import Rect

from zugzero.gui.boards.base import BoardView, Cell, Scene
from zugzero.gui.canvas import ELLIPSIS
from zugzero.gui.widgets import GAP, Button, Ui
from zugzero_games.game import Game
from zugzero_games.grid import format_cell_name
from zugzero_games.position import Position, get_occupants

_CELL_COLOR = "#4f7a62"
_MAX_BUTTON_COUNT = 8  # below the board; with more moves, the last button shows the next page


class _GridView(BoardView):
    side_colors = ("#23262b", "#f0eee9")
    _page_index = 0

    def update_layout(self, area: Rect) -> Rect:
        row_height = area.height // 13
        board = super().update_layout(area.move_to(height=area.height - row_height))
        width = max(board.width, area.width * 3 // 4)
        self._button_row = Rect(0, 0, width, row_height).move_to(midtop=board.midbottom)
        return board.union(self._button_row)

    def get_move_cell(self, position: Position, move: int) -> Cell | None:
        is_in_grid = move < self.row_count * self.column_count
        is_cell = is_in_grid and position.move_name(move) == format_cell_name(
            position.game.grid, move
        )
        return self.get_cell(move) if is_cell else None

    def draw_highlights(self, ui: Ui, scene: Scene) -> None:
        """Outline the cells, which leaves their pieces and labels visible."""
        for highlight in scene.highlights:
            if cell := self.get_move_cell(highlight.position, highlight.move):
                outlines = (
                    f'<rect x="7" y="7" width="86" height="86" rx="8" fill="none" stroke="{color}" '
                    f'stroke-width="{width}"/>'
                    for color, width in (("#ffffff", 10), (highlight.color, 7))
                )
                ui.draw_svg(
                    "".join(outlines), self.get_cell_rect(cell), opacity=highlight.opacity + 0.2
                )

    def _show_next_page(self) -> None:
        self._page_index += 1

    def _draw_move_buttons(self, ui: Ui, scene: Scene, moves: list[int]) -> None:
        best = scene.highlights[-1] if scene.highlights else None
        buttons = [
            Button(
                scene.position.move_name(move),
                functools.partial(self._play_move, move, True) if scene.can_move else None,
                best is not None and (best.position, best.move) == (scene.position, move),
            )
            for move in moves
        ]
        if len(buttons) > _MAX_BUTTON_COUNT:
            page_size = _MAX_BUTTON_COUNT - 1
            start = self._page_index % -(-len(buttons) // page_size) * page_size
            buttons = [*buttons[start : start + page_size], Button(ELLIPSIS, self._show_next_page)]
        row = self._button_row.copy()
        ui.cut_top(row, GAP)
        ui.draw_buttons(row, buttons)

    def _draw_pieces(self, ui: Ui, position: Position) -> None:
        labels = position.game.piece_labels or string.ascii_uppercase
        font_size = 32 * self.get_cell_rect((0, 0)).width / ui.to_pixels(100)
        for index, piece in enumerate(get_occupants(position.game, position.state).tolist()):
            rect = self.get_cell_rect(self.get_cell(index))
            ui.draw_box(ui.inset_rect(rect, 1, 1), _CELL_COLOR, 4)
            if piece:
                side = position.side_to_move ^ (piece < 0)
                ui.draw_disc(rect, self.side_colors[side], 40)
                if position.game.kinds > 1:
                    label, color = labels[abs(piece) - 1], self.side_colors[1 - side]
                    ui.draw_text(label, rect, color, font_size, "center", bold=True)

    def _draw_legal_cells(self, ui: Ui, position: Position, cells: Iterable[Cell]) -> None:
        """Draw a dot on each empty cell of `cells`, and a ring around each occupied one."""
        color, pieces = (
            self.side_colors[position.side_to_move],
            get_occupants(position.game, position.state),
        )
        occupied_cells = set(map(self.get_cell, pieces.nonzero()[0].tolist()))
        ring = f'<circle cx="50" cy="50" r="44" fill="none" stroke="{color}" stroke-width="3"/>'
        for cell in cells:
            if cell in occupied_cells:
                ui.draw_svg(ring, self.get_cell_rect(cell), opacity=0.5)
            else:
                ui.draw_disc(self.get_cell_rect(cell), color, 9, 0.4)

    def draw(self, ui: Ui, scene: Scene) -> None:
        position, hovered_move = scene.position, self.find_move(ui.mouse, scene)
        self._draw_pieces(ui, position)
        if position.previous and position.last_move is not None and position.game.kinds == 1:
            last_cell = self.get_move_cell(position.previous, position.last_move)
            if last_cell:
                ui.draw_disc(self.get_cell_rect(last_cell), ui.colors.accent, 7)
        cells = {move: self.get_move_cell(position, move) for move in position.legal_moves}
        if scene.can_move:
            self._draw_legal_cells(ui, position, filter(None, cells.values()))
        if hovered_move is not None and (cell := cells[hovered_move]):
            ui.draw_disc(self.get_cell_rect(cell), self.side_colors[position.side_to_move], 40, 0.4)
        self.draw_highlights(ui, scene)
        if other_moves := sorted(move for move, cell in cells.items() if cell is None):
            self._draw_move_buttons(ui, scene, other_moves)


@functools.cache
def create_grid_view_class(game: Game) -> type[BoardView]:
    class GridView(_GridView):
        title = game.name.capitalize()
        side_names = game.sides
        row_count, column_count = game.grid

    return GridView
