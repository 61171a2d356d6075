"""The board of the play screen, with its players, clocks, arrows and mouse input."""

import time

import pygame
from pygame import Rect
from pygame.event import Event

from zugzero.gui.boards import get_view_class
from zugzero.gui.boards.base import ARROW_COLORS, MoveHighlight, Scene
from zugzero.gui.canvas import Point
from zugzero.gui.model.analysis import Analysis
from zugzero.gui.model.clock import LOW_TIME_SECONDS, format_clock
from zugzero.gui.model.engine import EngineController
from zugzero.gui.model.preferences import Mode
from zugzero.gui.model.result import PLAYER_TAGS
from zugzero.gui.model.review import RetryExercise, RetryState
from zugzero.gui.model.session import Session, toggle_arrow
from zugzero.gui.screens.analysis_panel import draw_evaluation_bar
from zugzero.gui.screens.base import Navigator
from zugzero.gui.screens.move_tree import get_assessment, get_assessment_color
from zugzero.gui.screens.review_panel import draw_side_marker
from zugzero.gui.theme import ON_ACCENT, SMALL
from zugzero.gui.widgets import Ui, is_button_press, is_button_release
from zugzero.levels import get_level_rating
from zugzero.networks.network import SHIPPED
from zugzero_games.game_tree import Arrow, format_nags
from zugzero_games.position import Position

PLAYER_ROW_HEIGHT, EVALUATION_BAR_WIDTH = 44, 22
_GREEN, _RED, _BLUE = (ARROW_COLORS[name] for name in ("green", "red", "blue"))
_MAX_HIGHLIGHT_LOSS = 0.25  # of the win chance, against the best line


def _get_arrow_color() -> str:
    """Return the color for the held modifier keys, as on Lichess."""
    modifiers = pygame.key.get_mods()
    has_shift = bool(modifiers & (pygame.KMOD_SHIFT | pygame.KMOD_CTRL))
    return ("green", "red", "blue", "yellow")[has_shift + 2 * bool(modifiers & pygame.KMOD_ALT)]


def _get_line_highlights(analysis: Analysis, line_count: int) -> list[MoveHighlight]:
    """Return the first move of each line, weaker in proportion to its loss, the best one last."""
    highlights = []
    for index, line in enumerate(analysis.lines[:line_count]):
        loss = abs(analysis.lines[0].evaluation.value - line.evaluation.value)
        if loss < _MAX_HIGHLIGHT_LOSS:
            weight = 0.35 * (1 - loss / _MAX_HIGHLIGHT_LOSS) if index else 0.8
            highlights.append(MoveHighlight(analysis.position, line.moves[0], _BLUE, weight))
    return highlights[::-1]


def _get_exercise_highlights(exercise: RetryExercise) -> list[MoveHighlight]:
    error = exercise.error
    if exercise.can_move:
        return [MoveHighlight(error.position, error.move, _RED, 0.6)]
    if exercise.state == RetryState.SOLUTION_SHOWN:
        return [MoveHighlight(error.position, error.best_line[0], _GREEN)]
    return []


class BoardPanel:
    def __init__(self, navigator: Navigator, session: Session, engine: EngineController) -> None:
        self._navigator, self._session, self._engine = navigator, session, engine
        setup = session.setup
        self.view = get_view_class(setup.game)(self.play_move)
        self.view.is_flipped = self.view.can_flip and setup.is_bot(0) and not setup.is_bot(1)
        self.is_engine_shown = False
        self._shown_position, self._animation_start = session.node.position, 0.0
        self._bar_value = 0.0
        self._arrow_tail: int | None = None  # while the right button is held
        self._temporary_arrows: list[Arrow] = []  # in a live game or an exercise; never stored

    @property
    def _has_temporary_arrows(self) -> bool:
        return self._session.is_live or self._engine.exercise is not None

    def play_move(self, move: int, animate: bool) -> None:
        if exercise := self._engine.exercise:
            exercise.try_move(move)
        else:
            self._session.play_user_move(move)
        self._update_position(animate)

    def _get_highlights(self) -> list[MoveHighlight]:
        engine, node, highlights = self._engine, self._session.node, list[MoveHighlight]()
        if self.is_engine_shown and engine.analysis and engine.analysis.position is node.position:
            line_count = self._navigator.preferences.line_count
            highlights += _get_line_highlights(engine.analysis, line_count)
        if engine.review and (error := engine.review.snapshot.errors.get(node)):
            highlights.append(MoveHighlight(error.position, error.best_line[0], _GREEN))
        if engine.hint is not None:
            highlights = [MoveHighlight(node.position, engine.hint, _GREEN)]
        return highlights

    def get_scene(self) -> Scene:
        session, exercise = self._session, self._engine.exercise
        progress = min((time.monotonic() - self._animation_start) / self.view.animation_seconds, 1)
        if exercise:
            highlights = tuple(_get_exercise_highlights(exercise))
            return Scene(exercise.position, exercise.can_move, None, highlights, progress)
        is_playing = session.is_live and session.node is session.end
        side = session.setup.side if is_playing and session.setup.mode == Mode.USER_VS_BOT else None
        highlights = tuple(self._get_highlights())
        return Scene(session.node.position, session.can_move, side, highlights, progress)

    def _update_position(self, animate: bool = True) -> None:
        """Start the animation and the sound if the position has advanced by one move."""
        exercise = self._engine.exercise
        position = exercise.position if exercise else self._session.node.position
        if position is self._shown_position:
            return
        is_forward = position.previous is self._shown_position
        self._animation_start = time.monotonic() if is_forward and animate else 0.0
        self._shown_position, self._temporary_arrows = position, []
        if is_forward:
            self._navigator.play_sound(self.view.get_sound(position))
        if not (is_forward and self._session.is_live):  # a premove outlasts the bot's move
            self.view.cancel_input()

    def update_state(self) -> object:
        """Advance the animations, and return a value whose change requires a redraw."""
        self._update_position()
        self.view.update_input(self.get_scene())
        if self.is_engine_shown and (evaluation := self._engine.get_evaluation()):
            difference = evaluation.value - self._bar_value
            self._bar_value += difference if abs(difference) < 0.004 else difference / 4
        clock = self._session.clock
        return self.get_scene(), self._bar_value, clock and list(map(format_clock, clock.remaining))

    def _get_dragged_arrow(self, mouse: Point) -> Arrow | None:
        tail, head = self._arrow_tail, self.view.find_cell_index(mouse, self._shown_position.game)
        return None if tail is None or head is None else Arrow(tail, head, _get_arrow_color())

    def handle_event(self, event: Event, mouse: Point) -> None:
        if is_button_press(event):
            self._temporary_arrows = []
            self.view.handle_press(mouse, self.get_scene())
        elif is_button_release(event):
            self.view.handle_release(mouse, self.get_scene())
        elif is_button_press(event, pygame.BUTTON_RIGHT) and not self.view.cancel_input():
            self._arrow_tail = self.view.find_cell_index(mouse, self._shown_position.game)
        elif is_button_release(event, pygame.BUTTON_RIGHT):
            arrow, self._arrow_tail = self._get_dragged_arrow(mouse), None
            if arrow and self._has_temporary_arrows:
                self._temporary_arrows = toggle_arrow(self._temporary_arrows, arrow)
            elif arrow:
                self._session.set_arrows(toggle_arrow(self._session.node.arrows, arrow))

    def _get_rating(self, side: int) -> str:
        setup = self._session.setup
        if setup.is_bot(side) and setup.net == SHIPPED:
            return str(get_level_rating(setup.game, setup.level) or "")
        return self._session.tree.tags.get(f"{PLAYER_TAGS[side]}Elo", "").strip("?-")

    def _draw_player(self, ui: Ui, rect: Rect, side: int, position: Position) -> None:
        session, colors = self._session, ui.colors
        seconds = session.get_clock_seconds(side)
        if seconds is not None and not self._engine.exercise:
            face = ui.inset_rect(ui.cut_right(rect, 96, 8), 0, 6)
            is_running = session.clock and session.clock.running_side == side
            fill, color = colors.panel, colors.text
            if seconds == 0 or (is_running and session.node is session.end):
                fill, color = (
                    colors.error if seconds < LOW_TIME_SECONDS else colors.accent,
                    ON_ACCENT,
                )
            ui.draw_box(face, fill)
            ui.draw_text(format_clock(seconds), face, color, 19, "center", bold=True)
        draw_side_marker(ui, ui.cut_left(rect, 16, 8), self.view, side)
        name = session.get_player_name(side) or self.view.side_names[side]
        rect = ui.draw_text(name, rect, bold=True)
        if (rating := self._get_rating(side)) and rect.width > ui.to_pixels(50):
            rect = ui.draw_text(f"  {rating}", rect, colors.muted, SMALL)
        self.view.draw_material(ui, ui.inset_rect(rect, 10), position, side)

    def _draw_assessment(self, ui: Ui) -> None:
        """Draw the last move's symbol, such as "??", on the corner of its target cell."""
        node = self._session.node
        nag = get_assessment(node, self._engine.review)
        if not (nag and node.parent) or node.move is None:
            return
        if cell := self.view.get_move_cell(node.parent.position, node.move):
            corner = ui.inset_rect(self.view.get_cell_rect(cell), 7, 7).topright
            badge = ui.create_rect(28, 28, corner).clamp(self.view.rect)
            ui.draw_disc(badge, get_assessment_color(ui.colors, nag))
            ui.draw_text(format_nags([nag]), badge, ON_ACCENT, 15, "center", bold=True)

    def draw(self, ui: Ui, area: Rect, preview: Position | None) -> None:
        """Draw the current position, or `preview`, which is a position in an engine line."""
        view, scene = self.view, Scene(preview) if preview else self.get_scene()
        ui.cut_left(area, EVALUATION_BAR_WIDTH)
        bounds = view.update_layout(ui.inset_rect(area, 0, PLAYER_ROW_HEIGHT))
        rows, bottom_side = ui.inset_rect(bounds, 0, -PLAYER_ROW_HEIGHT), int(view.is_flipped)
        self._draw_player(ui, ui.cut_top(rows, PLAYER_ROW_HEIGHT), 1 - bottom_side, scene.position)
        self._draw_player(ui, ui.cut_bottom(rows, PLAYER_ROW_HEIGHT), bottom_side, scene.position)
        if self.is_engine_shown:
            bar = ui.cut_left(
                view.rect.move(
                    bounds.left - view.rect.left - ui.to_pixels(EVALUATION_BAR_WIDTH), 0
                ),
                13,
            )
            draw_evaluation_bar(ui, bar, view, self._bar_value)
        view.draw(ui, scene)
        if preview:
            pygame.draw.rect(ui.surface, ui.colors.accent, view.rect, ui.to_pixels(3))
            return
        stored_arrows = [] if self._engine.exercise else self._session.node.arrows
        for arrow in *stored_arrows, *self._temporary_arrows, self._get_dragged_arrow(ui.mouse):
            if arrow:
                view.draw_user_arrow(ui, arrow)
        if not self._engine.exercise:
            self._draw_assessment(ui)
