"""Opening, pasting and saving games, with their dialogs."""

import datetime
import functools
from collections.abc import Callable
from pathlib import Path

from zugzero.formats.registry import get_format
from zugzero.gui.dialogs import MessageDialog, create_close_button
from zugzero.gui.list_dialogs import FileDialog, GameListDialog
from zugzero.gui.model.game_file import GameFile
from zugzero.gui.model.session import Session
from zugzero.gui.screens.base import Navigator
from zugzero.gui.text_field import read_clipboard
from zugzero.gui.widgets import Button
from zugzero_games import load_game
from zugzero_games.game import Game


class FileActions:
    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator

    @property
    def _game(self) -> Game:
        return load_game(self._navigator.preferences.setup.game)

    def choose_entry(self, file: GameFile) -> None:
        """Open the only game in `file`, or ask which one to open."""
        open_entry = functools.partial(self._navigator.open_entry, file)
        if len(file.entries) == 1:
            open_entry(0)
        else:
            titles = [entry.title for entry in file.entries]
            self._navigator.show_dialog(GameListDialog(titles, open_entry))

    def paste_games(self) -> None:
        read_games = functools.partial(GameFile.from_text, self._game, read_clipboard())
        self._navigator.run_job("Reading", read_games, self.choose_entry)

    def open_path(self, path: Path) -> None:
        read_games = functools.partial(GameFile.from_path, self._game, path)
        self._navigator.run_job("Reading", read_games, self.choose_entry)

    def prompt_path(
        self,
        title: str,
        suffixes: tuple[str, ...],
        select: Callable[[Path], object],
        save_path: Path | None = None,
    ) -> None:
        """Show a file dialog. A relative `save_path` is in the directory that was used last."""
        navigator = self._navigator

        def select_path(path: Path) -> None:
            navigator.update_preferences(last_directory=str(path.parent))
            select(path)

        directory = Path(
            navigator.preferences.last_directory, save_path.parent if save_path else ""
        )
        directory = directory if directory.is_dir() else Path()
        name = save_path.name if save_path else None
        navigator.show_dialog(FileDialog(title, directory, suffixes, select_path, name))

    def prompt_open(self) -> None:
        self.prompt_path("Open a game", get_format(self._game).suffixes, self.open_path)

    def prompt_save(self, file: GameFile, session: Session) -> None:
        navigator, suffixes = self._navigator, get_format(self._game).suffixes

        def write_games(path: Path, overwrite: bool = False) -> None:
            job = functools.partial(file.save_games, path, session, overwrite=overwrite)
            navigator.run_job("Saving", job, lambda _: navigator.show_notice(f"Saved {path.name}."))

        def confirm_path(path: Path) -> None:
            if not file.is_saved_in(path) and path.suffix.lower() != suffixes[0]:
                path = path.with_name(path.name + suffixes[0])
            if file.is_saved_in(path) or not path.exists():
                write_games(path)
                return
            buttons = [
                Button("Replace", functools.partial(write_games, path, True)),
                Button("Add game", functools.partial(write_games, path)),
                create_close_button("Cancel"),
            ]
            text = f"Replace the contents of {path}, or add this game to them?"
            navigator.show_dialog(MessageDialog("The file exists", text, buttons))

        name = f"{self._game.name}-{datetime.datetime.now():%Y%m%d-%H%M}{suffixes[0]}"
        self.prompt_path("Save", suffixes[:1], confirm_path, file.path or Path(name))
