"""The user's games in an SQLite database, which several windows may share.

A transaction makes each write atomic under a crash. If two windows change the same game, the
second writer's version is stored as a new game, so neither is lost.
"""

import hashlib
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from zugzero.gui.model.preferences import Mode, Setup
from zugzero.gui.model.result import UNFINISHED
from zugzero_games import InputError

FORMAT_VERSION = 2
_LOCK_TIMEOUT_SECONDS = 10
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS games (
    id TEXT PRIMARY KEY, revision INTEGER, game TEXT, played_at REAL, first_player TEXT,
    second_player TEXT, result TEXT, ply_count INTEGER, mode TEXT, side INTEGER, level INTEGER,
    is_rated INTEGER, state BLOB
);
CREATE INDEX IF NOT EXISTS games_by_time ON games (game, played_at);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class GameSummary(NamedTuple):
    """The columns that the list of games shows."""

    id: str
    game: str
    played_at: float  # Unix time
    first_player: str
    second_player: str
    result: str  # as in PGN's Result tag
    ply_count: int
    mode: str
    side: int
    level: int
    is_rated: bool

    @property
    def players(self) -> tuple[str, str]:
        return self.first_player, self.second_player

    @property
    def is_resumable(self) -> bool:
        return self.result == UNFINISHED and self.mode in (Mode.USER_VS_BOT, Mode.TWO_USERS)


class SavedGame(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The state of a game. Format 1 has `start` and `moves` in place of `text`."""

    format: int
    setup: Setup
    clocks: list[float]  # the seconds remaining, or empty
    start_ply: int = 0  # where play began
    text: str = ""  # the tree, as in a saved file
    start: str = ""
    moves: list[int] = []


@dataclass
class GameHandle:
    """Identifies the row of a game, and the revision of it that this window has seen."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    revision: int = 0


_COLUMNS = ", ".join(GameSummary._fields)
_INSERT = (
    f"INTO games ({_COLUMNS}, revision, state) VALUES ({'?, ' * len(GameSummary._fields)}?, ?)"
)


def _decode_game(data: bytes, source: Path) -> SavedGame:
    try:
        saved = msgspec.json.decode(data, type=SavedGame)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InputError(f"cannot read a game in {source}: {error}") from None
    if saved.format > FORMAT_VERSION:
        raise InputError(f"{source} holds a game in format {saved.format}: upgrade Zugzero")
    return saved


class Library:
    """Each method is one transaction, and raises InputError or OSError if it fails."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / "library.sqlite3"

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_SECONDS)) as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise InputError(f"{self._path} has format {version}: upgrade Zugzero")
                if not version:
                    database.executescript(_SCHEMA)
                with database:
                    yield database
        except sqlite3.Error as error:
            raise InputError(f"cannot use the library {self._path}: {error}") from None

    def save_game(self, handle: GameHandle, summary: GameSummary, saved: SavedGame) -> None:
        """Store a game and update `handle`, whose id takes the place of `summary.id`."""
        with self._open_transaction() as database:
            cursor = database.execute(
                "DELETE FROM games WHERE id = ? AND revision = ?", (handle.id, handle.revision)
            )
            game_id = handle.id if cursor.rowcount else GameHandle().id
            values = *summary._replace(id=game_id), handle.revision + 1, msgspec.json.encode(saved)
            database.execute(f"INSERT {_INSERT}", values)
        handle.id, handle.revision = game_id, handle.revision + 1

    def load_game(self, game_id: str) -> tuple[GameHandle, SavedGame]:
        with self._open_transaction() as database:
            query = "SELECT revision, state FROM games WHERE id = ?"
            row = database.execute(query, (game_id,)).fetchone()
        if row is None:
            raise InputError("this game was deleted in another window")
        return GameHandle(game_id, row[0]), _decode_game(row[1], self._path)

    def delete_game(self, game_id: str) -> None:
        with self._open_transaction() as database:
            database.execute("DELETE FROM games WHERE id = ?", (game_id,))

    def list_games(self, game_name: str) -> list[GameSummary]:
        """Return the games of `game_name`, the most recent first."""
        query = f"SELECT {_COLUMNS} FROM games WHERE game = ? ORDER BY played_at DESC, rowid DESC"
        with self._open_transaction() as database:
            return list(map(GameSummary._make, database.execute(query, (game_name,))))

    def import_format_1(self, game_name: str) -> None:
        """Import the unfinished game in `GAME.json`, if there is one, and rename that file."""
        path = self._path.with_name(f"{game_name}.json")
        try:
            data, modified_time = path.read_bytes(), path.stat().st_mtime
        except FileNotFoundError:
            return
        saved = _decode_game(data, path)
        summary = GameSummary(
            hashlib.sha256(data).hexdigest(),  # so that two windows import it once
            game_name,
            modified_time,
            *saved.setup.player_names,
            UNFINISHED,
            len(saved.moves),
            saved.setup.mode,
            saved.setup.side,
            saved.setup.level,
            is_rated=False,
        )
        with self._open_transaction() as database:
            database.execute(f"INSERT OR IGNORE {_INSERT}", (*summary, 1, data))
        with suppress(FileNotFoundError):
            path.replace(path.with_suffix(".json.imported"))
