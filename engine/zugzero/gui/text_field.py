"""A text field with the usual keyboard, mouse and clipboard editing."""

import bisect
import contextlib
import itertools
from collections.abc import Callable

import pygame
from pygame import Rect
from pygame.event import Event

from zugzero.gui.canvas import Point
from zugzero.gui.model.text_buffer import TextBuffer
from zugzero.gui.theme import NORMAL
from zugzero.gui.widgets import Ui, has_command_modifier, is_button_press, is_button_release

_LINE_HEIGHT = 22
_MAX_VISIBLE_CHARACTERS = 250  # in a single-line field


def read_clipboard() -> str:
    with contextlib.suppress(pygame.error, UnicodeError):
        return pygame.scrap.get_text()
    return ""


class TextField(TextBuffer):
    """A field scrolls horizontally, or wraps and scrolls vertically if `is_multiline`."""

    def __init__(
        self,
        placeholder: str,
        text: str = "",
        *,
        is_multiline: bool = False,
        font_size: float = NORMAL,
    ) -> None:
        super().__init__(text)
        self._placeholder, self._is_multiline, self._font_size = (
            placeholder,
            is_multiline,
            font_size,
        )
        self.rect, self._content = Rect(0, 0, 0, 0), Rect(0, 0, 0, 0)
        # The layout of the last frame, which mouse events and vertical movement refer to.
        self._measure_text: Callable[[str], int] = len
        self._line_starts, self._line_height, self._first_line = [0], 1, 0
        self._is_dragging = False

    def _get_line_index(self) -> int:
        return max(bisect.bisect_right(self._line_starts, self.cursor) - 1, 0)

    def _get_line_range(self, line_index: int) -> tuple[int, int]:
        bounds = [*self._line_starts, len(self.text)]
        return bounds[line_index], bounds[line_index + 1]

    def _find_index(self, line_index: int, x: int) -> int:
        """Return the text index nearest to `x` pixels from the start of a line."""
        if not 0 <= line_index < len(self._line_starts):
            return 0 if line_index < 0 else len(self.text)
        start, end = self._get_line_range(line_index)
        if x < 0 and not self._is_multiline:
            return start - 1
        end -= line_index + 1 < len(self._line_starts)  # that index belongs to the next line

        def measure_to_middle(index: int) -> int:
            return sum(self._measure_text(self.text[start : index + n]) for n in (0, 1)) // 2

        return start + bisect.bisect_left(range(start, end), x, key=measure_to_middle)

    def _handle_mouse(self, event: Event, mouse: Point) -> None:
        is_press = is_button_press(event) and self.rect.collidepoint(mouse)
        self._is_dragging = is_press or (self._is_dragging and not is_button_release(event))
        if not self._is_dragging:
            return
        row = (mouse[1] - self._content.top) // self._line_height if self._is_multiline else 0
        index = self._find_index(self._first_line + row, mouse[0] - self._content.left)
        click_count = getattr(event, "clicks", 1)
        is_extended = not is_press or bool(pygame.key.get_mods() & pygame.KMOD_SHIFT)
        self.move_cursor(index, extend_selection=is_extended)
        if click_count == 2:
            self.select_word(index)
        elif click_count > 2:
            self.select_range(0, len(self.text))
        self._is_dragging = click_count < 2

    def _find_key_target(self, event: Event, by_word: bool) -> int | None:
        """Return the index that a navigation key moves the cursor to."""
        line_index = self._get_line_index()
        match event.key:
            case pygame.K_LEFT | pygame.K_RIGHT:
                is_right = event.key == pygame.K_RIGHT
                if self.selected_text and not (by_word or event.mod & pygame.KMOD_SHIFT):
                    return self.selection[is_right]
                return self.find_boundary(1 if is_right else -1, by_word=by_word)
            case pygame.K_HOME | pygame.K_END if self._is_multiline and not by_word:
                return self._find_index(line_index, 0 if event.key == pygame.K_HOME else 1 << 30)
            case pygame.K_HOME | pygame.K_END:
                return 0 if event.key == pygame.K_HOME else len(self.text)
            case pygame.K_UP | pygame.K_DOWN:
                x = self._measure_text(self.text[self._line_starts[line_index] : self.cursor])
                return self._find_index(line_index + (1 if event.key == pygame.K_DOWN else -1), x)
        return None

    def _handle_key(self, event: Event) -> bool:
        has_shift = bool(event.mod & pygame.KMOD_SHIFT)
        by_word = has_command_modifier(event) or bool(event.mod & pygame.KMOD_ALT)
        if (index := self._find_key_target(event, by_word)) is not None:
            self.move_cursor(index, extend_selection=has_shift)
        elif event.key in (pygame.K_BACKSPACE, pygame.K_DELETE):
            self.delete_text(1 if event.key == pygame.K_DELETE else -1, by_word=by_word)
        elif not has_command_modifier(event) or event.mod & pygame.KMOD_ALT:  # AltGr types text
            return False
        elif event.key == pygame.K_a:
            self.select_range(0, len(self.text))
        elif event.key in (pygame.K_c, pygame.K_x) and self.selected_text:
            pygame.scrap.put_text(self.selected_text)
            if event.key == pygame.K_x:
                self.replace_selection("")
        elif event.key == pygame.K_v:
            self.replace_selection(read_clipboard().strip("\r\n"))
        elif event.key == pygame.K_y or (event.key == pygame.K_z and has_shift):
            self.redo_edit()
        elif event.key == pygame.K_z:
            self.undo_edit()
        else:
            return False
        return True

    def handle_event(self, event: Event, mouse: Point) -> bool:
        """Apply `event`, and return whether it was an editing key or typed text."""
        if event.type == pygame.TEXTINPUT:
            self.replace_selection(event.text)
            return True
        if event.type == pygame.KEYDOWN:
            return self._handle_key(event)
        if hasattr(event, "pos"):
            self._handle_mouse(event, mouse)
        return False

    def _update_layout(self, ui: Ui) -> range:
        """Scroll the cursor into view, and return the indices of the visible lines."""
        width = self._content.width
        if not self._is_multiline:
            start = max(self._line_starts[0], self.cursor - _MAX_VISIBLE_CHARACTERS)
            start = min(start, self.cursor)
            while self._measure_text(self.text[start : self.cursor]) > width:
                start += 1
            while start and self._measure_text(self.text[start - 1 :]) <= width:
                start -= 1
            self._line_starts = [start]
            return range(1)
        lines = ui.wrap_text(self.text, width, self._font_size)
        self._line_starts = [0, *itertools.accumulate(map(len, lines[:-1]))]
        line_index, visible_count = (
            self._get_line_index(),
            self._content.height // self._line_height,
        )
        self._first_line = min(max(self._first_line, line_index - visible_count + 1), line_index)
        return range(self._first_line, min(self._first_line + visible_count, len(lines)))

    def draw(self, ui: Ui, rect: Rect, *, has_focus: bool = True) -> None:
        colors, size = ui.colors, self._font_size
        ui.draw_outlined_box(rect, colors.inset, colors.accent if has_focus else colors.hover)
        self.rect, self._content = rect.copy(), ui.inset_rect(rect, 10, 6)
        self._measure_text = lambda text: ui.measure_text(text, size)
        self._line_height = ui.to_pixels(_LINE_HEIGHT)
        row = self._content.move_to(height=self._line_height)
        if not self._is_multiline:
            row.centery = rect.centery
        if not self.text:
            ui.draw_text(self._placeholder, row, colors.disabled, size)
        ui.surface.set_clip(ui.inset_rect(rect, 8, 1))
        for line_index in self._update_layout(ui):
            start, end = self._get_line_range(line_index)
            line = self.text[start : min(end, start + _MAX_VISIBLE_CHARACTERS)]
            left, right, caret = (
                row.left + self._measure_text(line[: max(index - start, 0)])
                for index in (*self.selection, self.cursor)
            )
            if has_focus and left < right:
                ui.surface.fill(colors.selection, (left, row.top, right - left, row.height))
            ui.draw_text(line, row.move_to(width=1 << 20), size=size)
            if has_focus and line_index == self._get_line_index():
                ui.surface.fill(colors.text, ui.create_rect(1, 18, (caret, row.centery)))
            row.y += self._line_height
        ui.surface.set_clip(None)
