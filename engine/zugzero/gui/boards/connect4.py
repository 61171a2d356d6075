"""The connect-four board. An extra top row shows the disc that is about to drop."""

from zugzero.gui.boards.base import BoardView, Cell, Scene
from zugzero.gui.canvas import Point
from zugzero.gui.theme import SMALL
from zugzero.gui.widgets import Ui
from zugzero_games.connect4 import BITS, COLUMNS, HEIGHT, LINES
from zugzero_games.position import Position

_FRAME_COLOR = "#2a5db0"
_RIM_COLORS = ("#c23f3a", "#d9a521")
_HOLE_PATH = "M10 50a40 40 0 1 0 80 0a40 40 0 1 0-80 0Z"
_CELL_PATH = "M-2-2H102V102H-2Z"
_CORNER_PATHS = {
    (0, HEIGHT - 1): "M0 16Q0 0 16 0H102V102H0Z",
    (COLUMNS - 1, HEIGHT - 1): "M-2 0H84Q100 0 100 16V102H-2Z",
    (0, 0): "M0-2H102V100H16Q0 100 0 84Z",
    (COLUMNS - 1, 0): "M-2-2H100V84Q100 100 84 100H-2Z",
}


def _get_highest_cell(bitboard: int) -> Cell:
    return divmod(bitboard.bit_length() - 1, 8)


class Connect4View(BoardView):
    title = "Connect four"
    side_names = ("Red", "Yellow")
    side_colors = ("#e5534b", "#f5c93f")
    column_count, row_count = COLUMNS, HEIGHT + 1
    animation_seconds = 0.32

    def get_cell(self, cell_index: int) -> Cell:
        return cell_index % COLUMNS, cell_index // COLUMNS

    def get_move_cell(self, position: Position, move: int) -> Cell:
        return move, (sum(position.state) >> 8 * move & 0xFF).bit_count()

    def find_move(self, point: Point, scene: Scene) -> int | None:
        cell = self.find_cell(point)
        is_legal = cell and scene.can_move and cell[0] in scene.position.legal_moves
        return cell[0] if cell and is_legal else None

    def _draw_disc(self, ui: Ui, cell: Cell, side: int, drop_fraction: float = 1.0) -> None:
        rect, start_y = self.get_cell_rect(cell), self.rect.top
        rect.y = round(start_y + (rect.y - start_y) * drop_fraction)
        circle = '<circle cx="50" cy="50" r="{}" fill="{}"/>'
        rim, face = circle.format(42, _RIM_COLORS[side]), circle.format(33, self.side_colors[side])
        ui.draw_svg(rim + face, rect)

    def _draw_frame(self, ui: Ui) -> None:
        for column in range(COLUMNS):
            for row in range(HEIGHT):
                path = _CORNER_PATHS.get((column, row), _CELL_PATH) + _HOLE_PATH
                element = f'<path d="{path}" fill="{_FRAME_COLOR}" fill-rule="evenodd"/>'
                ui.draw_svg(element, self.get_cell_rect((column, row)))

    def draw_highlights(self, ui: Ui, scene: Scene) -> None:
        super().draw_highlights(ui, scene)
        for highlight in scene.highlights:
            rect = self.get_cell_rect((highlight.move, HEIGHT))
            color = highlight.color
            arrow = f'<path d="M42 22H58V46H72L50 74 28 46H42Z" fill="{color}"/>'
            ui.draw_svg(arrow, rect, opacity=highlight.opacity + 0.2)

    def _draw_winning_line(self, ui: Ui, line: int) -> None:
        first, last = (self.get_cell_rect(_get_highest_cell(end)) for end in (line & -line, line))
        bounds = first.union(last)
        points = (
            f"{end.centerx - bounds.left} {end.centery - bounds.top}" for end in (first, last)
        )
        style = f'stroke="#fff" stroke-width="{first.width / 8}" stroke-linecap="round"'
        ui.draw_svg(f'<path d="M{" ".join(points)}" {style}/>', bounds, bounds.width)

    def draw(self, ui: Ui, scene: Scene) -> None:
        position = scene.position
        occupied, opponent = sum(position.state), position.state[1]
        last_disc = occupied ^ sum(position.previous.state) if position.previous else 0
        for column in range(COLUMNS):
            label_rect = ui.cut_bottom(self.get_cell_rect((column, HEIGHT)), 22)
            ui.draw_text(str(column + 1), label_rect, ui.colors.muted, SMALL, "center")
        for bit in range(BITS):
            if occupied >> bit & 1:
                drop_fraction = scene.animation_progress**2 if last_disc >> bit & 1 else 1
                side = position.side_to_move ^ opponent >> bit & 1
                self._draw_disc(ui, divmod(bit, 8), side, drop_fraction)
        self._draw_frame(ui)
        if scene.animation_progress < 1:
            return
        self.draw_highlights(ui, scene)
        if (move := self.find_move(ui.mouse, scene)) is not None:
            self._draw_disc(ui, (move, HEIGHT), position.side_to_move)
        winning_lines = [line for line in LINES if opponent & line == line]
        if last_disc and not winning_lines:
            ui.draw_disc(self.get_cell_rect(_get_highest_cell(last_disc)), "#000000", 7, 0.3)
        for line in winning_lines:
            self._draw_winning_line(ui, line)
