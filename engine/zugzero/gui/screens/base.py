"""The interface of a screen, and the interface through which screens navigate."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from pygame.event import Event

from zugzero.gui.canvas import Point
from zugzero.gui.dialogs import Dialog
from zugzero.gui.model.game_file import GameFile
from zugzero.gui.model.library import GameSummary
from zugzero.gui.model.preferences import Mode, Preferences, Setup
from zugzero.gui.model.storage import Storage
from zugzero.gui.sounds import Sound
from zugzero.gui.widgets import Ui
from zugzero_games.position import Position


class Screen:
    def draw(self, ui: Ui) -> None:
        raise NotImplementedError

    def handle_event(self, event: Event, mouse: Point) -> bool:
        """Handle an event that no target took. Return True to withhold it from the shortcuts."""
        return False

    def update_state(self) -> object:
        """Advance by one frame, and return a value whose change causes a redraw."""
        return None

    def suspend(self) -> None:
        """Stop any background task, and store any game, before another job or screen starts."""


class Navigator(Protocol):
    """What a screen may ask of the application."""

    preferences: Preferences
    storage: Storage
    game_names: list[str]

    def update_preferences(self, **changes: Any) -> None: ...
    def update_setup(self, **changes: Any) -> None: ...
    def select_net(self, net: str | Path) -> None: ...
    def select_book(self, path: Path) -> None: ...
    def play_sound(self, sound: Sound) -> None: ...
    def show_notice(self, text: str) -> None: ...
    def show_dialog(self, dialog: Dialog) -> None: ...
    def show_screen(self, screen: Screen) -> None: ...
    def show_start(self) -> None: ...
    def show_library(self) -> None: ...
    def show_editor(self, fen: str | None = None) -> None: ...
    def start_game(self, setup: Setup | None = None, start: Position | None = None) -> None: ...
    def start_from_position(self, start: Position | str, mode: Mode) -> None: ...
    def open_stored_game(self, summary: GameSummary) -> None: ...
    def open_entry(self, file: GameFile, index: int) -> None: ...
    def run_job[Value](
        self, title: str, job: Callable[[], Value], on_result: Callable[[Value], object]
    ) -> None: ...
