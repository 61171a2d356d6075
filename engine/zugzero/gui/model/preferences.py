"""The user's stored choices."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs

from zugzero.files import write_atomically
from zugzero.levels import TOP_LEVEL
from zugzero.networks.network import SHIPPED
from zugzero_games import InputError

RANDOM_SIDE = 2
MAX_LINE_COUNT = 5
_FILE_NAME = "preferences.json"

TimeControl = tuple[float, float]  # the initial time and the increment, in seconds


class Mode(StrEnum):
    USER_VS_BOT = "bot"
    TWO_USERS = "people"
    TWO_BOTS = "bots"
    ANALYSIS = "analysis"


class ThemeName(StrEnum):
    DARK = "dark"
    LIGHT = "light"


class BoardStyle(StrEnum):
    BROWN = "brown"
    BLUE = "blue"
    GREEN = "green"
    PURPLE = "purple"


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    """The options of one game."""

    game: str = "chess"  # a name, never a path: stored data must not select code to run
    mode: Mode = Mode.USER_VS_BOT
    side: Literal[0, 1, 2] = 0  # the user's side against the bot, or RANDOM_SIDE
    level: Annotated[int, msgspec.Meta(ge=1, le=TOP_LEVEL)] = 3
    time_control: TimeControl | None = msgspec.field(name="clock", default=None)
    net: str = SHIPPED
    vary_openings: bool = True
    random_start: bool = msgspec.field(name="shuffled", default=False)
    book_path: str | None = None  # of a Polyglot book, for the bot in chess

    def is_bot(self, side: int) -> bool:
        return self.mode == Mode.TWO_BOTS or (self.mode == Mode.USER_VS_BOT and side != self.side)

    @property
    def player_names(self) -> tuple[str, str]:
        """The names for a new game's tags."""
        user, bot = "You" if self.mode == Mode.USER_VS_BOT else "?", f"Zugzero, level {self.level}"
        return bot if self.is_bot(0) else user, bot if self.is_bot(1) else user


class Preferences(msgspec.Struct, frozen=True, kw_only=True):
    setup: Setup = Setup()
    sound: bool = True
    theme: ThemeName = ThemeName.DARK
    board_style: BoardStyle = BoardStyle.BROWN
    show_engine_in_analysis: bool = msgspec.field(name="show_thinking", default=True)
    show_engine_in_play: bool = False
    show_win_chance: bool = False  # instead of pawns
    show_search_details: bool = False
    line_count: Annotated[int, msgspec.Meta(ge=1, le=MAX_LINE_COUNT)] = 3
    last_directory: str = msgspec.field(name="folder", default="")
    recent_nets: dict[str, list[str]] = msgspec.field(name="nets", default_factory=dict)


def get_data_directory() -> Path:
    return Path(os.environ.get("ZUGZERO_HOME") or platformdirs.user_data_dir("zugzero"))


def load_preferences(directory: Path) -> Preferences:
    """Return the stored preferences, or the defaults if there are none."""
    path = directory / _FILE_NAME
    try:
        return msgspec.json.decode(path.read_bytes(), type=Preferences)
    except FileNotFoundError:
        return Preferences()
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def save_preferences(directory: Path, preferences: Preferences) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    write_atomically(directory / _FILE_NAME, msgspec.json.encode(preferences))
