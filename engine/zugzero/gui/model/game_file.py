"""The games that were opened together, which are saved together."""

from pathlib import Path

from zugzero.files import write_atomically
from zugzero.formats.games import Entry, index_file, index_text
from zugzero.formats.registry import get_format
from zugzero.formats.saving import save_tree
from zugzero.gui.model.session import Session
from zugzero_games.game import Game


class GameFile:
    """An opened file or pasted text, or the file that a new game will be saved to."""

    def __init__(
        self, entries: list[Entry] | None = None, data: bytes = b"", path: Path | None = None
    ) -> None:
        self.entries = entries or []
        self.sessions: dict[int, Session] = {}  # of the games opened so far, by entry index
        # A list of chess positions cannot hold a game, so its games are saved separately.
        self._is_writable = all(
            entry.is_pgn == get_format(entry.game).has_chess_notation for entry in self.entries[:1]
        )
        self._data = data if self._is_writable else b""
        self.path = path if self._is_writable else None  # where it was last opened or saved
        self._saved_entries = {self.path: self._get_original_entries()} if self.path else {}

    @classmethod
    def from_path(cls, game: Game, path: Path) -> GameFile:
        return cls(index_file(game, path), path.read_bytes(), path.resolve())

    @classmethod
    def from_text(cls, game: Game, text: str) -> GameFile:
        return cls(index_text(game, text), text.encode(errors="replace"))

    def _get_original_entries(self) -> dict[int, Entry]:
        return dict(enumerate(self.entries)) if self._is_writable else {}

    def is_saved_in(self, path: Path) -> bool:
        """Return whether these games were opened from `path` or saved to it."""
        return path.resolve() in self._saved_entries

    def save_games(self, path: Path, current: Session, *, overwrite: bool) -> None:
        """Write `current` and the other modified games to `path`.

        A new or overwritten file first receives everything that was opened. Any other file keeps
        its games: those opened from it are updated, and `current` is appended if it is not there.
        """
        path = path.resolve()
        if overwrite or not path.exists():
            write_atomically(path, self._data)
            self._saved_entries[path] = self._get_original_entries()
        entries = self._saved_entries.get(path, {})
        for index, session in self.sessions.items():
            if session.revision if index in entries else session is current:
                entries[index] = save_tree(path, session.tree, entries.get(index))
        self.path, self._saved_entries[path] = path, entries
