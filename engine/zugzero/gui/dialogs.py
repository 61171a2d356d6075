"""Modal dialogs and pop-up menus."""

import functools
import time
from collections.abc import Callable, Sequence

import pygame
from pygame import Rect
from pygame.event import Event

from zugzero.gui.canvas import Point
from zugzero.gui.text_field import TextField
from zugzero.gui.theme import LARGE, SMALL
from zugzero.gui.widgets import (
    ENTER_KEYS,
    GAP,
    ROW_HEIGHT,
    Action,
    Button,
    Ui,
    is_key_press,
)

_MARGIN, _HEADING_HEIGHT, _LINE_HEIGHT, _MENU_ITEM_HEIGHT = 22, 30, 22, 28
_MAX_MESSAGE_CHARACTERS = 600


def _do_nothing() -> None:
    pass


def create_close_button(label: str) -> Button:
    """Return a dialog button whose only effect is to close the dialog."""
    return Button(label, _do_nothing)


class Dialog:
    """Escape closes a dialog, and Enter presses its last button. Every button closes it."""

    dims_screen = True

    def __init__(self, title: str, buttons: Sequence[Button]) -> None:
        self.title, self.buttons, self.is_open = title, buttons, True

    def close(self, action: Action | None = None) -> None:
        self.is_open = False
        if action:
            action()

    def _draw_frame(self, ui: Ui, width: float, body_height: float) -> Rect:
        """Draw the background, the title and the buttons, and return the space between them."""
        frame_height = 2 * _MARGIN + _HEADING_HEIGHT + 12 + (ROW_HEIGHT + 14) * bool(self.buttons)
        frame = ui.create_rect(width, frame_height + body_height, ui.rect.center)
        ui.draw_outlined_box(frame, ui.colors.panel, ui.colors.hover, 12)
        body = ui.inset_rect(frame, _MARGIN, _MARGIN)
        ui.draw_text(self.title, ui.cut_top(body, _HEADING_HEIGHT, 12), size=LARGE, bold=True)
        if self.buttons:
            row = ui.cut_bottom(body, ROW_HEIGHT, 14)
            for index, button in enumerate(reversed(self.buttons)):
                action = functools.partial(self.close, button.action)
                ui.draw_button(ui.cut_right(row, 110, GAP), Button(button.label, action, not index))
        return body

    def draw(self, ui: Ui) -> None:
        raise NotImplementedError

    def handle_event(self, event: Event, mouse: Point) -> None:
        if is_key_press(event, pygame.K_ESCAPE):
            self.close()
        elif is_key_press(event, *ENTER_KEYS) and self.buttons:
            self.close(self.buttons[-1].action)


class MessageDialog(Dialog):
    def __init__(self, title: str, text: str, buttons: Sequence[Button] = ()) -> None:
        super().__init__(title, buttons or [create_close_button("OK")])
        self.text = text

    def draw(self, ui: Ui) -> None:
        lines = ui.wrap_text(self.text[:_MAX_MESSAGE_CHARACTERS], ui.to_pixels(470 - 2 * _MARGIN))
        body = self._draw_frame(ui, 480, _LINE_HEIGHT * len(lines))
        for line in lines:
            ui.draw_text(line, ui.cut_top(body, _LINE_HEIGHT), ui.colors.muted)


class ProgressDialog(Dialog):
    """An indeterminate progress bar."""

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, [])
        self._text, self.start_time = text, time.monotonic()

    def draw(self, ui: Ui) -> None:
        body, elapsed = self._draw_frame(ui, 480, 44), time.monotonic() - self.start_time
        row = ui.cut_top(body, _LINE_HEIGHT, 14)
        row = ui.draw_text(f"{elapsed:.0f} s", row, ui.colors.muted, align="right")
        ui.draw_text(self._text, row, ui.colors.muted)
        start = 0.75 * abs(elapsed % 2 - 1)
        ui.draw_progress_bar(body, start, start + 0.25)


class HelpDialog(Dialog):
    def __init__(self, shortcuts: Sequence[tuple[str, str]]) -> None:
        super().__init__("Keyboard and mouse", [create_close_button("Close")])
        self._shortcuts = shortcuts

    def draw(self, ui: Ui) -> None:
        row_count = -(-len(self._shortcuts) // 2)
        columns = ui.split_columns(self._draw_frame(ui, 720, 29 * row_count), 2, 20)
        for index, (shortcut, description) in enumerate(self._shortcuts):
            row = ui.cut_top(columns[index // row_count], 24, 5)
            key_rect = ui.cut_left(row, 92, 12)
            ui.draw_box(key_rect, ui.colors.button, 5)
            ui.draw_text(shortcut, key_rect, size=SMALL, align="center")
            ui.draw_text(description, row, ui.colors.muted, 14)


class TextInputDialog(Dialog):
    """Asks for text. If `submit` raises ValueError, the dialog stays open and shows its message."""

    def __init__(
        self,
        title: str,
        hint: str,
        text: str,
        submit: Callable[[str], object],
        *,
        is_multiline: bool = False,
    ) -> None:
        super().__init__(title, [create_close_button("Cancel"), Button("OK", self._submit_text)])
        self.field = TextField("", text, is_multiline=is_multiline)
        self._hint, self._submit, self._field_height = hint, submit, 166 if is_multiline else 34
        self.error = ""
        if not is_multiline:
            self.field.select_range(0, len(text))

    def _submit_text(self) -> None:
        try:
            self._submit(self.field.text.strip())
        except ValueError as error:
            self.is_open, self.error = True, str(error)

    def draw(self, ui: Ui) -> None:
        body = self._draw_frame(ui, 560, self._field_height + 28)
        self.field.draw(ui, ui.cut_top(body, self._field_height, 8))
        color = ui.colors.error if self.error else ui.colors.muted
        ui.draw_text(self.error or self._hint, body, color, SMALL)

    def handle_event(self, event: Event, mouse: Point) -> None:
        self.field.handle_event(event, mouse)
        super().handle_event(event, mouse)


class Menu(Dialog):
    """A pop-up menu at the mouse position. A click outside it closes it."""

    dims_screen = False

    def __init__(self, items: Sequence[Button]) -> None:
        super().__init__("", [])
        self._items = items
        self._anchor: Point | None = None

    def draw(self, ui: Ui) -> None:
        self._anchor = self._anchor or ui.mouse
        frame = ui.create_rect(250, _MENU_ITEM_HEIGHT * len(self._items) + 12, (0, 0))
        frame = frame.move_to(topleft=self._anchor).clamp(ui.inset_rect(ui.rect, 8, 8))
        ui.add_target("Close menu", ui.rect, self.close, self.close)
        ui.draw_outlined_box(frame, ui.colors.panel, ui.colors.disabled, 8)
        body = ui.inset_rect(frame, 6, 6)
        for item in self._items:
            row = ui.cut_top(body, _MENU_ITEM_HEIGHT)
            action = functools.partial(self.close, item.action)
            if item.action and ui.add_target(item.label, row, action):
                ui.draw_box(row, ui.colors.selection, 4)
            row = ui.draw_text(item.caption, ui.inset_rect(row, 8), ui.colors.muted, SMALL, "right")
            ui.draw_text(item.label, row, None if item.action else ui.colors.disabled, 14)


class FormDialog(Dialog):
    """Labeled rows of buttons, which `get_rows` returns for each frame."""

    def __init__(
        self, title: str, get_rows: Callable[[], Sequence[tuple[str, Sequence[Button]]]]
    ) -> None:
        super().__init__(title, [create_close_button("Close")])
        self._get_rows = get_rows

    def draw(self, ui: Ui) -> None:
        rows = self._get_rows()
        body = self._draw_frame(ui, 640, (ROW_HEIGHT + 10) * len(rows))
        for label, buttons in rows:
            row = ui.cut_top(body, ROW_HEIGHT, 10)
            ui.draw_text(label, ui.cut_left(row, 190), ui.colors.muted)
            ui.draw_buttons(row, buttons)
