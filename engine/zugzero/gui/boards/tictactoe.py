"""The tic-tac-toe board."""

from pygame import Rect

from zugzero.gui.boards.base import BoardView, Cell, Scene
from zugzero.gui.widgets import Ui
from zugzero_games.position import Position
from zugzero_games.tictactoe import CELLS, LINES

_SYMBOLS = 'path d="M28 28 72 72M72 28 28 72"', 'circle cx="50" cy="50" r="24"'
_STROKE_STYLE = 'fill="none" stroke-width="9" stroke-linecap="round"'


class TicTacToeView(BoardView):
    title = "Tic-tac-toe"
    side_names = ("X", "O")
    side_colors = ("#4f9fe8", "#f0994a")
    column_count = row_count = 3

    def get_move_cell(self, position: Position, move: int) -> Cell:
        return self.get_cell(move)

    def _draw_symbol(self, ui: Ui, rect: Rect, side: int, opacity: float) -> None:
        element = f'<{_SYMBOLS[side]} stroke="{self.side_colors[side]}" {_STROKE_STYLE}/>'
        ui.draw_svg(element, rect, opacity=opacity)

    def draw(self, ui: Ui, scene: Scene) -> None:
        position, hovered_move = scene.position, self.find_move(ui.mouse, scene)
        occupied, opponent = sum(position.state), position.state[1]
        winning_line = next((line for line in LINES if opponent & line == line), 0)
        for index in range(CELLS):
            rect = self.get_cell_rect(self.get_cell(index))
            color = ui.colors.selection if winning_line >> index & 1 else ui.colors.panel
            ui.draw_box(ui.inset_rect(rect, 4, 4), color, 14)
            if occupied >> index & 1:
                opacity = scene.animation_progress if index == position.last_move else 1
                self._draw_symbol(ui, rect, position.side_to_move ^ opponent >> index & 1, opacity)
                continue
            label_rect = ui.cut_top(ui.inset_rect(rect, 16, 12), 20)
            ui.draw_text(str(index + 1), label_rect, ui.colors.disabled)
            if index == hovered_move:
                self._draw_symbol(ui, rect, position.side_to_move, 0.3)
        self.draw_highlights(ui, scene)
