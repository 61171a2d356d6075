"""Immediate-mode buttons, switches and lists: each frame registers its clickable targets."""

import functools
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import pygame
from pygame import Rect, Surface
from pygame.event import Event

from zugzero.gui.canvas import Canvas, Point
from zugzero.gui.theme import NORMAL, ON_ACCENT, SMALL, BoardColors, Palette

Action = Callable[[], object]
ROW_HEIGHT, GAP = 34, 6
ENTER_KEYS = pygame.K_RETURN, pygame.K_KP_ENTER
_ICON_STYLE = 'fill="none" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"'


class Icon(StrEnum):
    """SVG path data on a 24 by 24 grid."""

    FIRST = "M16 6 10 12 16 18M7 6V18"
    PREVIOUS = "M15 6 9 12 15 18"
    NEXT = "M9 6 15 12 9 18"
    LAST = "M8 6 14 12 8 18M17 6V18"
    MENU = "M5 7H19M5 12H19M5 17H19"
    SETTINGS = "M4 8H20M4 16H20M9 5V11M15 13V19"
    FLIP = "M8 19V5M5 8 8 5 11 8M16 5V19M13 16 16 19 19 16"
    DELETE = "M5 7H19M10 4H14M7 7 8 20H16L17 7"


class Button(NamedTuple):
    label: str  # the tooltip, if there is an icon
    action: Action | None  # None disables the button
    is_highlighted: bool = False
    icon: Icon | None = None
    caption: str = ""  # a second line of text, or a menu item's shortcut


class Target(NamedTuple):
    label: str
    rect: Rect
    action: Action
    context_action: Action | None  # for a right click


def has_command_modifier(event: Event) -> bool:
    return bool(event.mod & (pygame.KMOD_CTRL | pygame.KMOD_META))


def is_key_press(event: Event, *keys: int) -> bool:
    return event.type == pygame.KEYDOWN and event.key in keys


def is_button_press(event: Event, button: int = pygame.BUTTON_LEFT) -> bool:
    return event.type == pygame.MOUSEBUTTONDOWN and event.button == button


def is_button_release(event: Event, button: int = pygame.BUTTON_LEFT) -> bool:
    return event.type == pygame.MOUSEBUTTONUP and event.button == button


class Ui(Canvas):
    """The canvas of one frame, with the mouse position and the targets drawn so far."""

    def __init__(
        self, surface: Surface, colors: Palette, board_colors: BoardColors, mouse: Point
    ) -> None:
        super().__init__(surface, colors)
        self.board_colors, self.mouse = board_colors, mouse
        self.targets: list[Target] = []
        self._tooltip: tuple[str, Rect] | None = None

    def add_target(
        self, label: str, rect: Rect, action: Action, context_action: Action | None = None
    ) -> bool:
        """Make `rect` clickable, and return whether the mouse is over it."""
        self.targets.append(Target(label, rect.copy(), action, context_action))
        return rect.collidepoint(self.mouse)

    def dispatch_click(self, event: Event) -> bool:
        """Run the topmost target's action if `event` is a click on it; return whether it was."""
        is_left, is_right = is_button_press(event), is_button_press(event, pygame.BUTTON_RIGHT)
        for target in reversed(self.targets) if is_left or is_right else ():
            action = target.action if is_left else target.context_action
            if action and target.rect.collidepoint(self.mouse):
                self.targets.clear()  # the action may invalidate them before the next frame
                action()
                return True
        return False

    def draw_icon(self, icon: Icon, center: Point, color: str) -> None:
        path = f'<path d="{icon}" stroke="{color}" {_ICON_STYLE}/>'
        self.draw_svg(path, self.create_rect(21, 21, center), 24)

    def draw_button(self, rect: Rect, button: Button, size: float = NORMAL) -> None:
        colors = self.colors
        is_hovered = bool(button.action and self.add_target(button.label, rect, button.action))
        if button.is_highlighted and button.action:
            fill, color = colors.accent_hover if is_hovered else colors.accent, ON_ACCENT
        else:
            fill = colors.hover if is_hovered else colors.button
            color = colors.text if button.action else colors.disabled
        self.draw_box(rect, fill)
        if button.icon:
            self.draw_icon(button.icon, rect.center, color)
            if is_hovered:
                self._tooltip = button.label, rect.copy()
            return
        content = self.inset_rect(rect, 2)
        if button.caption:
            content = self.inset_rect(content, 0, 3)
            self.draw_text(button.caption, self.cut_bottom(content, 14), color, 11, "center")
        self.draw_text(button.label, content, color, size, "center")

    def draw_buttons(self, rect: Rect, buttons: Sequence[Button], size: float = NORMAL) -> None:
        for cell, button in zip(self.split_columns(rect, len(buttons), GAP), buttons, strict=True):
            self.draw_button(cell, button, size)

    def draw_switch(self, rect: Rect, label: str, is_on: bool, toggle: Action) -> None:
        """Draw an on/off switch in the middle of `rect`, with `label` as its tooltip."""
        track = self.create_rect(34, 18, rect.center)
        if self.add_target(label, rect, toggle):
            self._tooltip = label, rect.copy()
        self.draw_box(track, self.colors.success if is_on else self.colors.disabled, 9)
        knob = track.move_to(width=track.height)
        self.draw_disc(knob.move_to(right=track.right) if is_on else knob, ON_ACCENT, 38)

    def draw_progress_bar(self, rect: Rect, start: float, end: float) -> None:
        """Fill `rect` between the fractions `start` and `end` of its width."""
        self.draw_box(rect, self.colors.button)
        left, width = rect.left + round(start * rect.width), round((end - start) * rect.width)
        self.draw_box(Rect(left, rect.top, width, rect.height), self.colors.accent)

    def draw_tooltip(self) -> None:
        if self._tooltip:
            text, anchor = self._tooltip
            size = self.measure_text(text, SMALL) + self.to_pixels(16), self.to_pixels(24)
            rect = Rect((0, 0), size).move_to(midbottom=anchor.midtop).move(0, -self.to_pixels(4))
            if rect.top < 0:
                rect.top = anchor.bottom + self.to_pixels(4)
            rect.clamp_ip(self.rect)
            self.draw_box(rect, self.colors.text, 4)
            self.draw_text(text, rect, self.colors.panel, SMALL, "center")


def create_radio_buttons[Value](
    options: Sequence[tuple[str, Value]], selected: Value, select: Callable[[Value], object] | None
) -> list[Button]:
    """Return a button for each (label, value), all disabled if `select` is None."""
    return [
        Button(label, select and functools.partial(select, value), value == selected)
        for label, value in options
    ]


class ScrollList:
    """The scroll state of a list of equally tall rows, of which only the visible are drawn."""

    def __init__(self) -> None:
        self.first_row = 0
        self._rect, self._scrollbar = Rect(0, 0, 0, 0), Rect(0, 0, 0, 0)
        self._row_count = self._visible_count = 0
        self._is_dragging = False

    def layout_rows(
        self, ui: Ui, rect: Rect, row_count: int, row_height: float, reveal_row: int | None = None
    ) -> Iterator[tuple[int, Rect]]:
        """Draw the scrollbar, and yield the index and the rect of each visible row."""
        height = ui.to_pixels(row_height)
        visible_count = max(rect.height // height, 1)
        self._rect, self._row_count, self._visible_count = rect.copy(), row_count, visible_count
        if reveal_row is not None:
            margin = min(2, (visible_count - 1) // 2)
            self.first_row = max(self.first_row, reveal_row + margin - visible_count + 1)
            self.first_row = min(self.first_row, reveal_row - margin)
        self.first_row = max(min(self.first_row, row_count - visible_count), 0)
        content = rect.copy()
        self._scrollbar = ui.cut_right(content, 10)
        if row_count > visible_count:
            length = max(rect.height * visible_count // row_count, ui.to_pixels(24))
            top = rect.top + (rect.height - length) * self.first_row // (row_count - visible_count)
            thumb = Rect(0, top, ui.to_pixels(5), length).move_to(right=rect.right)
            ui.draw_box(thumb, ui.colors.disabled)
        for offset in range(min(visible_count, row_count - self.first_row)):
            row = Rect(content.left, content.top + offset * height, content.width, height)
            yield self.first_row + offset, row

    def handle_event(self, event: Event, mouse: Point) -> None:
        if event.type == pygame.MOUSEWHEEL and self._rect.collidepoint(mouse):
            self.first_row -= 3 * event.y
        elif is_key_press(event, pygame.K_PAGEUP, pygame.K_PAGEDOWN):
            self.first_row += self._visible_count * (1 if event.key == pygame.K_PAGEDOWN else -1)
        elif is_button_press(event) or is_button_release(event):
            self._is_dragging = is_button_press(event) and self._scrollbar.collidepoint(mouse)
        if self._is_dragging:
            fraction = (mouse[1] - self._rect.top) / max(self._rect.height, 1)
            self.first_row = round(fraction * self._row_count - self._visible_count / 2)
