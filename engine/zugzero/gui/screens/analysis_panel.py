"""The engine's output: the evaluation bar, the score and the principal variations."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from pygame import Rect

from zugzero.gui.boards.base import BoardView
from zugzero.gui.model.analysis import Analysis, AnalysisLine, format_evaluation
from zugzero.gui.theme import SMALL
from zugzero.gui.widgets import Action, Ui
from zugzero_games.game_tree import Evaluation
from zugzero_games.position import Position

HEADER_HEIGHT, LINE_HEIGHT = 36, 23


class LineStyle(NamedTuple):
    as_win_chance: bool
    has_search_details: bool


def format_count(count: int) -> str:
    if count >= 1e6:
        return f"{count / 1e6:.1f}M"
    return f"{count / 1e3:.0f}k" if count >= 1e4 else str(count)


def draw_evaluation_bar(ui: Ui, rect: Rect, view: BoardView, value: float) -> None:
    """Draw `value`, from -1 to 1 for side 0, which is at the bottom unless the board is flipped."""
    bottom_side = int(view.is_flipped)
    fraction = (1 + (-value if bottom_side else value)) / 2
    ui.draw_box(ui.inset_rect(rect, -1, -1), ui.colors.disabled, 5)
    ui.draw_box(rect, view.side_colors[1 - bottom_side], 4)
    ui.surface.set_clip(rect.move_to(top=rect.bottom - round(fraction * rect.height)))
    ui.draw_box(rect, view.side_colors[bottom_side], 4)
    ui.surface.set_clip(None)
    ui.surface.fill(ui.colors.accent, rect.move_to(height=ui.to_pixels(2), centery=rect.centery))


def draw_engine_header(
    ui: Ui, rect: Rect, score: str | None, caption: str, toggle_engine: Action
) -> None:
    """Draw the engine's switch, which is off if `score` is None."""
    ui.draw_switch(ui.cut_left(rect, 52), "Engine", score is not None, toggle_engine)
    if score:
        rect = ui.draw_text(score, rect, size=20, bold=True)
    ui.draw_text(caption, ui.inset_rect(rect, 10), ui.colors.muted, SMALL, "right")


def _draw_score(ui: Ui, rect: Rect, evaluation: Evaluation, style: LineStyle) -> None:
    text = format_evaluation(evaluation, as_win_chance=style.as_win_chance)
    ui.draw_text(text, rect, size=SMALL, align="right", bold=True)


def _draw_line(
    ui: Ui,
    row: Rect,
    line: AnalysisLine,
    style: LineStyle,
    play_line: Callable[[list[int]], object] | None,
    name: str,
) -> Position | None:
    _draw_score(ui, ui.cut_left(row, 50, 6), line.evaluation, style)
    if style.has_search_details:
        details = f"{format_count(line.visits)} \N{MIDDLE DOT} {line.prior:.0%} "
        row = ui.draw_text(details, row, ui.colors.muted, 12, "right")
    hovered_position = None
    for ply, label in enumerate(line.labels):
        span = row.move_to(width=ui.measure_text(label, SMALL) + 2 * ui.to_pixels(3))
        if span.right > row.right:
            break
        action = play_line and functools.partial(play_line, list(line.moves[: ply + 1]))
        if action:
            ui.add_target(f"{name}, ply {ply + 1}", span, action)
        if span.collidepoint(ui.mouse):
            ui.draw_box(span, ui.colors.selection, 4)
            hovered_position = line.positions[ply]
        ui.draw_text(label, span, ui.colors.muted if ply else ui.colors.text, SMALL, "center")
        row.update(span.right, row.top, row.right - span.right, row.height)
    return hovered_position


def draw_lines(
    ui: Ui,
    rect: Rect,
    analysis: Analysis,
    line_count: int,
    style: LineStyle,
    play_line: Callable[[list[int]], object] | None,
) -> Position | None:
    """Draw the best lines, and return the position after the move under the mouse."""
    hovered_position = None
    for index, line in enumerate(analysis.lines[:line_count]):
        row, name = ui.cut_top(rect, LINE_HEIGHT), f"Line {index + 1}"
        hovered_position = _draw_line(ui, row, line, style, play_line, name) or hovered_position
    return hovered_position
