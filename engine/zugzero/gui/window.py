"""The operating system's window: the event loop, dialogs, notices and modal jobs."""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import pygame
from pygame import Rect
from pygame.event import Event

from zugzero.gui.canvas import clear_render_caches
from zugzero.gui.dialogs import Dialog, MessageDialog, ProgressDialog
from zugzero.gui.model.executor import BackgroundExecutor
from zugzero.gui.model.preferences import Preferences
from zugzero.gui.screens.base import Screen
from zugzero.gui.theme import BOARD_COLORS, PALETTES
from zugzero.gui.widgets import Ui
from zugzero_games import InputError

MIN_SIZE = (800, 600)
FRAME_SECONDS = 1 / 60
_NOTICE_SECONDS = 3.0
_PROGRESS_DELAY_SECONDS = 0.25  # a shorter job shows no dialog
_PROGRESS_FRAME_RATE = 20  # low, because each frame takes the GIL from the job
_NO_MOUSE = -1, -1


class _ModalJob(NamedTuple):
    future: Future[Any]
    on_result: Callable[[Any], object]
    dialog: ProgressDialog


def _open_display() -> pygame.Window:
    message = "there is no display to open a window on: play with --terminal"
    is_driver_set = bool(os.environ.get("SDL_VIDEODRIVER"))
    has_server = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    if sys.platform == "linux" and not (is_driver_set or has_server):
        raise InputError(message)
    os.environ.setdefault("SDL_WINDOWS_DPI_AWARENESS", "permonitorv2")
    try:
        pygame.display.init()
    except pygame.error as error:
        raise InputError(f"{message} ({error})") from None
    if not is_driver_set and pygame.display.get_driver() in ("offscreen", "dummy"):
        raise InputError(message)
    if pygame.display.get_driver() == "x11":  # shared memory is faster than software OpenGL
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
    pygame.font.init()
    width, height = pygame.display.get_desktop_sizes()[0]
    height = max(min(height * 4 // 5, width * 5 // 9), MIN_SIZE[1])
    size = max(min(height * 8 // 5, width), MIN_SIZE[0]), height
    window = pygame.Window("Zugzero", size, resizable=True, allow_high_dpi=True)
    window.minimum_size = MIN_SIZE
    pygame.key.set_repeat(350, 45)
    return window


def _describe_error(error: Exception) -> str:
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
    return text[:1].upper() + text[1:]


class Window:
    def __init__(self, preferences: Preferences) -> None:
        self.window, self.preferences = _open_display(), preferences
        self.executor = BackgroundExecutor()
        self.screen = Screen()
        self.dialog: Dialog | None = None
        self.is_open = True
        self.ui = self._create_ui()
        self.notice, self._notice_deadline = "", 0.0
        self._job: _ModalJob | None = None
        self._drawn_state: object = None
        self._drawn_dialog: Dialog | None = None

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def _create_ui(self) -> Ui:
        colors = PALETTES[self.preferences.theme], BOARD_COLORS[self.preferences.board_style]
        return Ui(self.window.get_surface(), *colors, _NO_MOUSE)

    def show_screen(self, screen: Screen) -> None:
        self.screen.suspend()
        self.screen = screen

    def show_dialog(self, dialog: Dialog) -> None:
        self.dialog = dialog
        self.ui.targets.clear()

    def show_notice(self, text: str) -> None:
        self.notice, self._notice_deadline = text, time.monotonic() + _NOTICE_SECONDS

    def show_error(self, error: Exception) -> None:
        self.show_dialog(MessageDialog("Error", _describe_error(error)))

    def run_job[Value](
        self, title: str, job: Callable[[], Value], on_result: Callable[[Value], object]
    ) -> None:
        """Run `job` in the background while input is ignored, then call `on_result`."""
        self.screen.suspend()
        dialog = ProgressDialog(title, "The first launch or a large file takes longer.")
        self._job = _ModalJob(self.executor.submit(job), on_result, dialog)

    def handle_shortcut(self, event: Event) -> None:
        """Handle an event that the screen left to the application."""

    def _dispatch_event(self, event: Event) -> None:
        if hasattr(event, "pos"):  # in points, which are larger than pixels on a dense display
            scale = self.ui.rect.width / self.window.size[0]
            self.ui.mouse = round(event.pos[0] * scale), round(event.pos[1] * scale)
        if event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
            self.is_open = False
        elif self._job or self.ui.dispatch_click(event):
            return
        elif self.dialog and self.dialog.is_open:
            # The key that opened a dialog also produces text, before the dialog is first drawn.
            if event.type != pygame.TEXTINPUT or self.dialog is self._drawn_dialog:
                self.dialog.handle_event(event, self.ui.mouse)
        elif not self.screen.handle_event(event, self.ui.mouse):
            self.handle_shortcut(event)

    def _update_state(self, events: list[Event]) -> object:
        screen_state: object = None
        try:
            for event in events:
                self._dispatch_event(event)
            if (job := self._job) and job.future.done():
                self._job = None
                job.on_result(job.future.result())
            if self._job:
                screen_state = int(_PROGRESS_FRAME_RATE * time.monotonic())
            else:
                screen_state = self.screen.update_state()
        except (InputError, OSError) as error:
            self.show_error(error)
        if self.dialog and not self.dialog.is_open:
            self.dialog = None
        if time.monotonic() > self._notice_deadline:
            self.notice = ""
        return self.screen, self.dialog, self.notice, screen_state

    def run_frame(self) -> bool:
        """Handle the pending events, draw if anything changed, and return whether it drew."""
        events = pygame.event.get()
        state = self._update_state(events)
        if not events and state == self._drawn_state:
            return False
        self._drawn_state, self._drawn_dialog = state, self.dialog
        self._draw()
        self.window.flip()
        return True

    def _draw(self) -> None:
        mouse, dialog, previous_size = self.ui.mouse, self.dialog, self.ui.rect.size
        if self._job and time.monotonic() > self._job.dialog.start_time + _PROGRESS_DELAY_SECONDS:
            dialog = self._job.dialog
        ui = self.ui = self._create_ui()
        if ui.rect.size != previous_size:
            clear_render_caches()
        ui.mouse = _NO_MOUSE if dialog else mouse
        ui.surface.fill(ui.colors.background)
        self.screen.draw(ui)
        if dialog:
            ui.mouse = mouse
            ui.targets.clear()
            if dialog.dims_screen:
                ui.surface.fill("#808080", special_flags=pygame.BLEND_RGB_MULT)
            dialog.draw(ui)
        ui.draw_tooltip()
        if self.notice:
            width = min(ui.measure_text(self.notice), ui.rect.width - ui.to_pixels(80))
            rect = Rect(0, ui.to_pixels(60), width, ui.to_pixels(38))
            rect.centerx = ui.rect.centerx
            ui.draw_box(ui.inset_rect(rect, -20), ui.colors.text, 19)
            ui.draw_text(self.notice, rect, ui.colors.panel)

    def run_event_loop(self) -> None:
        while self.is_open:
            start_time = time.monotonic()
            self.run_frame()
            time.sleep(max(start_time + FRAME_SECONDS - time.monotonic(), 0))

    def close(self) -> None:
        self.screen.suspend()
        self.executor.shutdown()
        clear_render_caches()
        self.window.destroy()
