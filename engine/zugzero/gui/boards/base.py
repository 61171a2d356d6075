"""The interface of a board view, and the scene that it draws."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from pygame import Rect

from zugzero.gui.canvas import Point
from zugzero.gui.sounds import Sound
from zugzero.gui.widgets import Ui
from zugzero_games.game import Game
from zugzero_games.game_tree import Arrow
from zugzero_games.position import Position

Cell = tuple[int, int]  # the column from the left, and the row from the bottom

# By the names that `Arrow.color` takes.
ARROW_COLORS = {"green": "#15781b", "red": "#b02020", "blue": "#1f5fb0", "yellow": "#e68f00"}


class MoveHighlight(NamedTuple):
    """A suggested move, in the scene's position or in the one before it."""

    position: Position
    move: int
    color: str
    weight: float = 1.0  # from 0 to 1

    @property
    def opacity(self) -> float:
        return 0.2 + 0.6 * self.weight


class Scene(NamedTuple):
    position: Position
    can_move: bool = False
    premove_side: int | None = None  # the user's side, while the bot is to move
    highlights: tuple[MoveHighlight, ...] = ()  # in drawing order
    animation_progress: float = 1.0  # of the last move, from 0 to 1


class BoardView:
    title: ClassVar[str]
    side_names: ClassVar[tuple[str, str]]
    side_colors: ClassVar[tuple[str, str]]
    column_count: ClassVar[int]
    row_count: ClassVar[int]
    animation_seconds: ClassVar[float] = 0.18
    can_flip: ClassVar[bool] = False
    has_editor: ClassVar[bool] = False
    accepts_typed_moves: ClassVar[bool] = False  # in a text field; otherwise a digit is a move
    allows_draw_offers: ClassVar[bool] = False
    has_random_start: ClassVar[bool] = False
    has_opening_books: ClassVar[bool] = False

    def __init__(self, play_move: Callable[[int, bool], object]) -> None:
        """`play_move` receives a move code, and whether to animate the move."""
        self._play_move = play_move
        self.rect = Rect(0, 0, self.column_count, self.row_count)
        self.is_flipped = False

    def flip_board(self) -> None:
        self.is_flipped = not self.is_flipped

    def update_layout(self, area: Rect) -> Rect:
        """Center the board in `area` with whole-pixel cells, and return the rect that it uses."""
        size = max(min(area.width // self.column_count, area.height // self.row_count), 1)
        self.rect = Rect(0, 0, self.column_count * size, self.row_count * size)
        self.rect.center = area.center
        return self.rect

    def _orient_cell(self, cell: Cell) -> Cell:
        """Convert between screen order (from the top left) and board order, in either direction."""
        column, row = cell
        if self.is_flipped:
            return self.column_count - 1 - column, row
        return column, self.row_count - 1 - row

    def get_cell_rect(self, cell: Cell) -> Rect:
        size, (x, y) = self.rect.width // self.column_count, self._orient_cell(cell)
        return Rect(self.rect.left + x * size, self.rect.top + y * size, size, size)

    def find_cell(self, point: Point) -> Cell | None:
        if not self.rect.collidepoint(point):
            return None
        size = self.rect.width // self.column_count
        x, y = (point[0] - self.rect.left) // size, (point[1] - self.rect.top) // size
        return self._orient_cell((x, y))

    def get_cell(self, cell_index: int) -> Cell:
        """Return the cell that the game numbers `cell_index`; by default from the top left."""
        return cell_index % self.column_count, self.row_count - 1 - cell_index // self.column_count

    def find_cell_index(self, point: Point, game: Game) -> int | None:
        cell, indices = self.find_cell(point), range(game.grid[0] * game.grid[1])
        return next((index for index in indices if self.get_cell(index) == cell), None)

    def get_move_cell(self, position: Position, move: int) -> Cell | None:
        """Return the cell on which `move` puts a piece, if there is one."""
        raise NotImplementedError

    def find_move(self, point: Point, scene: Scene) -> int | None:
        """Return the move that a click at `point` plays."""
        cell, position = self.find_cell(point), scene.position
        moves = position.legal_moves if cell and scene.can_move else ()
        return next((move for move in moves if self.get_move_cell(position, move) == cell), None)

    def handle_press(self, point: Point, scene: Scene) -> None:
        if (move := self.find_move(point, scene)) is not None:
            self._play_move(move, True)

    def handle_release(self, point: Point, scene: Scene) -> None:
        """Handle the release of the left mouse button."""

    def update_input(self, scene: Scene) -> None:
        """Play or discard pending input, such as a premove. Called in every frame."""

    def cancel_input(self) -> bool:
        """Discard a partly entered move, and return whether there was one."""
        return False

    def draw(self, ui: Ui, scene: Scene) -> None:
        raise NotImplementedError

    def draw_highlights(self, ui: Ui, scene: Scene) -> None:
        for highlight in scene.highlights:
            if cell := self.get_move_cell(highlight.position, highlight.move):
                radius, color = round(8 + 12 * highlight.weight), highlight.color
                ui.draw_disc(self.get_cell_rect(cell), "#ffffff", radius + 2, highlight.opacity)
                ui.draw_disc(self.get_cell_rect(cell), color, radius, highlight.opacity + 0.2)

    def draw_user_arrow(self, ui: Ui, arrow: Arrow) -> None:
        """Draw a user's arrow, or a ring if it starts and ends on one cell."""
        start, end = (
            self.get_cell_rect(self.get_cell(index)) for index in (arrow.tail, arrow.head)
        )
        color = ARROW_COLORS[arrow.color]
        if start == end:
            ring = f'<circle cx="50" cy="50" r="46" fill="none" stroke="{color}" stroke-width="7"/>'
            ui.draw_svg(ring, start, opacity=0.8)
        else:
            ui.draw_arrow(start, end, color, 0.8)

    def draw_material(self, ui: Ui, rect: Rect, position: Position, side: int) -> None:
        """Draw the material advantage of `side`, beside its player's name."""

    @staticmethod
    def get_sound(position: Position) -> Sound:
        """Return the sound of the move that led to `position`."""
        return Sound.MOVE

    @staticmethod
    def can_win(position: Position, side: int) -> bool:
        """Return whether any sequence of moves lets `side` win."""
        return True

    @staticmethod
    def sample_start() -> str:
        """Return the text of a random start position, if `has_random_start`."""
        return "startpos"
