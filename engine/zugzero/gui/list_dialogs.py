"""Dialogs that choose from a list: a game in a file, or a file."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from pygame.event import Event

from zugzero.gui.canvas import Point
from zugzero.gui.dialogs import Dialog, create_close_button
from zugzero.gui.text_field import TextField
from zugzero.gui.theme import SMALL
from zugzero.gui.widgets import ROW_HEIGHT, Button, ScrollList, Ui


class _ListDialog(Dialog):
    """A list above a text field."""

    def __init__(self, title: str, buttons: Sequence[Button], placeholder: str) -> None:
        super().__init__(title, buttons)
        self.field, self._list, self._caption = TextField(placeholder), ScrollList(), ""

    def _count_rows(self) -> int:
        raise NotImplementedError

    def _get_label(self, row_index: int) -> str:
        raise NotImplementedError

    def _select_row(self, row_index: int) -> None:
        raise NotImplementedError

    def draw(self, ui: Ui) -> None:
        body = self._draw_frame(ui, 720, 420)
        ui.draw_text(self._caption, ui.cut_top(body, 20, 8), ui.colors.muted, SMALL)
        self.field.draw(ui, ui.cut_bottom(body, ROW_HEIGHT, 10))
        ui.draw_box(body, ui.colors.inset)
        content = ui.inset_rect(body, 5, 5)
        for index, row in self._list.layout_rows(ui, content, self._count_rows(), 28):
            label = self._get_label(index)
            if ui.add_target(label, row, functools.partial(self._select_row, index)):
                ui.draw_box(row, ui.colors.button, 4)
            ui.draw_text(label, ui.inset_rect(row, 8))

    def handle_event(self, event: Event, mouse: Point) -> None:
        self.field.handle_event(event, mouse)
        self._list.handle_event(event, mouse)
        super().handle_event(event, mouse)


class GameListDialog(_ListDialog):
    def __init__(self, titles: Sequence[str], select: Callable[[int], object]) -> None:
        super().__init__("Choose a game", [create_close_button("Cancel")], "Type to filter")
        self._titles, self._select = titles, select
        self._filter_titles()

    def _filter_titles(self) -> None:
        query, titles = self.field.text.lower(), self._titles
        self._matches = [index for index, title in enumerate(titles) if query in title.lower()]
        self._caption = f"{len(self._matches):,} of {len(titles):,}"

    def _count_rows(self) -> int:
        return len(self._matches)

    def _get_label(self, row_index: int) -> str:
        index = self._matches[row_index]
        return f"{index + 1}.  {self._titles[index]}"

    def _select_row(self, row_index: int) -> None:
        self.close(functools.partial(self._select, self._matches[row_index]))

    def handle_event(self, event: Event, mouse: Point) -> None:
        previous_query = self.field.text
        super().handle_event(event, mouse)
        if self.field.text != previous_query:
            self._filter_titles()


class FileDialog(_ListDialog):
    def __init__(
        self,
        title: str,
        directory: Path,
        suffixes: tuple[str, ...],
        select: Callable[[Path], object],
        save_name: str | None = None,
    ) -> None:
        """With `save_name` the dialog saves, and a click on a file only copies its name."""
        self._is_saving = save_name is not None
        submit = Button("Save" if self._is_saving else "Open", self._submit_path)
        super().__init__(title, [create_close_button("Cancel"), submit], "File name or path")
        self._suffixes, self._select, self._default_name = suffixes, select, save_name or ""
        self._enter_directory(directory)
        self._reset_name()

    def _reset_name(self) -> None:
        self.field.reset_text(self._default_name)
        self.field.select_range(0, len(Path(self._default_name).stem))

    def _enter_directory(self, directory: Path) -> None:
        self._directory, self._list.first_row = directory.resolve(), 0
        self._caption = str(self._directory)
        directories, files = list[str](), list[str]()
        try:
            for path in self._directory.iterdir():
                if path.name.startswith("."):
                    continue
                if path.is_dir():
                    directories.append(f"{path.name}/")
                elif path.suffix.lower() in self._suffixes:
                    files.append(path.name)
        except OSError as error:
            self._caption += f": {error.strerror}"
        self._names = ["../", *sorted(directories, key=str.lower), *sorted(files, key=str.lower)]

    def _count_rows(self) -> int:
        return len(self._names)

    def _get_label(self, row_index: int) -> str:
        return self._names[row_index]

    def _select_row(self, row_index: int) -> None:
        name = self._names[row_index]
        if name.endswith("/"):
            self._enter_directory(self._directory / name)
        else:
            self.field.reset_text(name)
            if not self._is_saving:
                self.close(self._submit_path)

    def _submit_path(self) -> None:
        # Path.expanduser raises for an unknown user name.
        path = self._directory / os.path.expanduser(self.field.text.strip())  # noqa: PTH111
        if path.is_dir():
            self.is_open = True
            self._enter_directory(path)
            self._reset_name()
        else:
            self._select(path)
