"""The review: its graph, each side's accuracy, the better move, and the retry exercise."""

import functools
import itertools
from collections import Counter

import pygame
from pygame import Rect

from zugzero.evaluation.accuracy import Judgment
from zugzero.evaluation.review import MoveReview
from zugzero.formats.registry import format_line, get_format
from zugzero.gui.boards.base import BoardView
from zugzero.gui.model.engine import EngineController
from zugzero.gui.model.review import LineReview, RetryExercise, RetryState
from zugzero.gui.model.session import Session
from zugzero.gui.screens.commands import Command, CommandActions, create_buttons
from zugzero.gui.screens.move_tree import get_assessment_color
from zugzero.gui.theme import SMALL, TINY
from zugzero.gui.widgets import GAP, Button, Ui
from zugzero_games.game_tree import format_nags

REVIEW_HEIGHT = 178
_MAX_GRAPH_POINTS = 200
_COLUMN_TITLES = "Inacc.", "Mistakes", "Blunders"


def _name_move(review: MoveReview, move: int) -> str:
    return get_format(review.position.game).name_move(review.position, move)


@functools.lru_cache(maxsize=8)
def _format_best_line(error: MoveReview) -> str:
    return format_line(error.position, error.best_line)


class ReviewPanel:
    def __init__(self, session: Session, engine: EngineController, view: BoardView) -> None:
        self._session, self._engine, self._view = session, engine, view

    def _draw_graph(self, ui: Ui, rect: Rect, review: LineReview) -> None:
        """Draw side 0's win chance over the game. A click selects the move below the mouse."""
        colors, last_ply, snapshot = ui.colors, len(review.nodes) - 1, review.snapshot
        plot = ui.inset_rect(rect, 4, 4)

        def get_point(ply: int, value: float) -> tuple[float, float]:
            return plot.left + plot.width * ply / last_ply, plot.centery - plot.height / 2 * value

        def select_clicked_node() -> None:
            ply = round((ui.mouse[0] - plot.left) / plot.width * last_ply)
            self._session.select_node(review.nodes[min(max(ply, 0), last_ply)])

        ui.add_target("Graph", rect, select_clicked_node)
        curve = [
            get_point(ply, evaluation.value)
            for ply in range(0, last_ply + 1, 1 + last_ply // _MAX_GRAPH_POINTS)
            if (evaluation := snapshot.evaluations.get(review.nodes[ply]))
        ]
        if len(curve) > 1:
            baseline = [(curve[-1][0], plot.centery), (curve[0][0], plot.centery)]
            pygame.draw.polygon(ui.surface, colors.selection, curve + baseline)
        ui.surface.fill(colors.hover, (plot.left, plot.centery, plot.width, ui.to_pixels(1)))
        line_width = ui.to_pixels(1.4)
        for start, end in itertools.pairwise(curve):
            pygame.draw.aaline(ui.surface, colors.accent_text, start, end, line_width)
        x, _ = get_point(review.find_ply(self._session.node), 0)
        ui.surface.fill(colors.muted, (x, plot.top, ui.to_pixels(1), plot.height))
        for node, error in snapshot.errors.items():
            assert error.judgment
            point = get_point(review.find_ply(node), error.evaluation.value)
            color = get_assessment_color(colors, error.judgment.nag)
            pygame.draw.aacircle(ui.surface, color, point, ui.to_pixels(3))

    def _start_exercise(self, review: LineReview, side: int) -> None:
        self._engine.exercise = RetryExercise(review.list_errors(side))
        self._view.is_flipped = self._view.can_flip and side == 1

    def _stop_exercise(self) -> None:
        if exercise := self._engine.exercise:
            self._session.select_node(exercise.node)
        self._engine.exercise = None

    def _draw_summary(self, ui: Ui, body: Rect, review: LineReview) -> None:
        def split_row(row: Rect) -> tuple[Rect, list[Rect], Rect]:
            return ui.cut_left(row, 20), ui.split_columns(row, 5)[:4], ui.cut_right(row, 56)

        colors = ui.colors
        _, cells, _ = split_row(ui.cut_top(body, 16))
        for title, cell in zip(("Accuracy", *_COLUMN_TITLES), cells, strict=True):
            ui.draw_text(title, cell, colors.muted, TINY, "center")
        for side, accuracy in enumerate(review.snapshot.accuracies):
            marker, (accuracy_cell, *cells), button_rect = split_row(ui.cut_top(body, 22, 2))
            draw_side_marker(ui, marker, self._view, side)
            text = "\N{EN DASH}" if accuracy is None else f"{accuracy:.0f}%"
            ui.draw_text(text, accuracy_cell, size=14, align="center", bold=True)
            counts = Counter(error.judgment for _, error in review.list_errors(side))
            for judgment, cell in zip(Judgment, cells, strict=True):
                color = get_assessment_color(colors, judgment.nag)
                count = counts[judgment]
                ui.draw_text(str(count), cell, color if count else colors.muted, 14, "center")
            start = functools.partial(self._start_exercise, review, side)
            ui.draw_button(
                button_rect, Button("Retry", start if counts and review.is_complete else None), 12
            )

    def _play_best_line(self, error: MoveReview) -> None:
        if parent := self._session.node.parent:
            self._session.select_node(parent)
            self._session.play_line(list(error.best_line))
            self._session.select_node(parent.add_variation(error.best_line[0]))

    def _draw_advice(self, ui: Ui, rect: Rect, review: LineReview) -> None:
        colors, error = ui.colors, review.snapshot.errors.get(self._session.node)
        if error and error.judgment:
            row, color = ui.cut_top(rect, 19), get_assessment_color(colors, error.judgment.nag)
            row = ui.draw_text(f"{error.judgment.capitalize()}. ", row, color, SMALL, bold=True)
            ui.draw_text(f"{_name_move(error, error.best_line[0])} was best.", row, size=SMALL)
            row = ui.cut_top(rect, 19)
            if ui.add_target("Best line", row, functools.partial(self._play_best_line, error)):
                ui.draw_box(row, colors.selection, 4)
            ui.draw_text(_format_best_line(error), row, colors.accent_text, SMALL)
        elif review.is_complete:
            text = "Step through the mistakes" if review.snapshot.errors else "No mistakes found"
            ui.draw_text(text, rect, colors.muted, SMALL)
        else:
            progress = review.results.progress
            ui.draw_text(f"Reviewing, {progress:.0%}", ui.cut_top(rect, 24), colors.muted, SMALL)
            ui.draw_progress_bar(ui.cut_top(rect, 6), 0, progress)

    def draw_review(self, ui: Ui, rect: Rect, review: LineReview, actions: CommandActions) -> None:
        ui.draw_box(rect, ui.colors.inset)
        body = ui.inset_rect(rect, 8, 6)
        self._draw_graph(ui, ui.cut_top(body, 58, 2), review)
        advice = ui.cut_bottom(body, 38)
        buttons = create_buttons(actions, Command.PREVIOUS_ERROR, Command.NEXT_ERROR)
        ui.draw_buttons(ui.inset_rect(ui.cut_right(advice, 56, GAP), 0, 6), buttons)
        self._draw_advice(ui, advice, review)
        self._draw_summary(ui, body, review)

    def _describe_exercise(self, ui: Ui, exercise: RetryExercise) -> tuple[str, str, str]:
        """Return a heading, its color and a detail line."""
        error, colors, attempt = exercise.error, ui.colors, exercise.attempt
        assert error.judgment
        best_name = _name_move(error, error.best_line[0])
        move = attempt.last_move if attempt else None
        tried_name = "" if move is None else _name_move(error, move)
        match exercise.state:
            case RetryState.AWAITING_MOVE:
                played_name = _name_move(error, error.move) + format_nags([error.judgment.nag])
                side_name = self._view.side_names[error.position.side_to_move]
                color = get_assessment_color(colors, error.judgment.nag)
                return f"{played_name} was played", color, f"Find a better move for {side_name}."
            case RetryState.EVALUATING:
                return f"Checking {tried_name}", colors.text, ""
            case RetryState.REJECTED:
                return f"{tried_name} is not good enough", colors.error, "Try another move."
            case RetryState.SOLVED:
                quality = "the best move" if move == error.best_line[0] else "a good move"
                return f"{tried_name} is {quality}", colors.success, _format_best_line(error)
            case RetryState.SOLUTION_SHOWN:
                return f"{best_name} was best", colors.text, _format_best_line(error)
            case RetryState.FINISHED:
                score = f"You solved {exercise.solved_count} of {len(exercise.errors)}."
                return "Finished", colors.text, score

    def draw_exercise(self, ui: Ui, rect: Rect, exercise: RetryExercise) -> None:
        rect = rect.move_to(height=ui.to_pixels(232))
        ui.draw_box(rect, ui.colors.inset)
        body, count = ui.inset_rect(rect, 14, 14), len(exercise.errors)
        is_finished = exercise.state == RetryState.FINISHED
        row = ui.cut_top(body, 20, 8)
        ui.draw_text(f"{exercise.index + 1} of {count}", row, ui.colors.muted, SMALL, "right")
        ui.draw_text("Retry your mistakes", row, ui.colors.muted, SMALL)
        ui.draw_progress_bar(ui.cut_top(body, 6, 16), 0, (exercise.index + is_finished) / count)
        heading, color, detail = self._describe_exercise(ui, exercise)
        ui.draw_text(heading, ui.cut_top(body, 28, 6), color, 19, bold=True)
        for line in ui.wrap_text(detail, body.width, 14)[:3]:
            ui.draw_text(line, ui.cut_top(body, 21), ui.colors.muted, 14)
        is_answered = exercise.state in (RetryState.SOLVED, RetryState.SOLUTION_SHOWN)
        buttons = [
            Button("Close", self._stop_exercise, is_finished),
            Button("Solution", exercise.show_solution if exercise.can_move else None),
            Button(
                "Next" if is_answered else "Skip",
                None if is_finished else exercise.select_next_error,
                is_answered,
            ),
        ]
        ui.draw_buttons(ui.cut_bottom(body, 32), buttons, 14)


def draw_side_marker(ui: Ui, rect: Rect, view: BoardView, side: int) -> None:
    """Draw a small disc in the color of `side`, in the middle of `rect`."""
    disc = ui.create_rect(16, 16, rect.center)
    ui.draw_disc(disc, ui.colors.disabled)
    ui.draw_disc(disc, view.side_colors[side], 40)
