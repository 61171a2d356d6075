"""The UCI options: their declarations, and the parsing of their values."""

from dataclasses import dataclass
from typing import Any

import msgspec

from zugzero.config.loader import get_default_config
from zugzero.config.migration import RENAMED_KEYS
from zugzero.config.schema import get_setting_range
from zugzero.levels import CHESS_RATINGS
from zugzero_games import InputError

_EMPTY_STRING = "<empty>"


@dataclass(frozen=True)
class Option:
    name: str
    default: Any  # bool, int, float or str. UCI has no float, so one is declared as a string.
    min_value: float = 0
    max_value: float = 0
    setting: str | None = None  # the key in the `[search]` table that it sets

    def format_declaration(self) -> str:
        """Return the `option` line that answers `uci`."""
        if isinstance(self.default, bool):
            declaration = f"check default {str(self.default).lower()}"
        elif isinstance(self.default, int):
            declaration = f"spin default {self.default} min {self.min_value} max {self.max_value}"
        else:
            declaration = f"string default {_EMPTY_STRING if self.default == '' else self.default}"
        return f"option name {self.name} type {declaration}"

    def parse_value(self, text: str) -> Any:
        """Return the value of `text`, clamped to the range. Raise InputError if it is malformed."""
        if isinstance(self.default, str):
            return "" if text == _EMPTY_STRING else text.strip('"')
        if isinstance(self.default, bool):
            if text.lower() in ("true", "false"):
                return text.lower() == "true"
            raise InputError(f"{self.name} must be true or false, not {text[:40]!r}")
        try:
            return type(self.default)(min(self.max_value, max(self.min_value, float(text))))
        except ValueError:
            raise InputError(f"{self.name} must be a number, not {text[:40]!r}") from None


def _create_search_options() -> list[Option]:
    return [
        Option(name.title().replace("_", ""), default, *get_setting_range(name), setting=name)
        for name, default in msgspec.structs.asdict(get_default_config("chess").search).items()
    ]


OPTIONS = (
    Option("Hash", 256, 1, 131_072),
    Option("Threads", 1, 1, 256),
    Option("MultiPV", 1, 1, 256),
    Option("Ponder", False),
    Option("Move Overhead", 10, 0, 10_000),
    Option("UCI_Chess960", False),
    Option("UCI_ShowWDL", False),
    Option("UCI_LimitStrength", False),
    Option("UCI_Elo", 1500, CHESS_RATINGS[0], CHESS_RATINGS[-1]),
    Option("SyzygyPath", ""),
    Option("OwnBook", False),
    Option("BookFile", ""),
    Option("WeightsFile", ""),
    Option("ModelFile", ""),
    Option("SettingsFile", ""),
    Option("VerboseMoveStats", False),
    *_create_search_options(),
)


def find_option(name: str) -> Option:
    """Return the option called `name`, ignoring case and spaces."""
    key = "".join(name.lower().split())
    setting = {old.replace("_", ""): new for old, new in RENAMED_KEYS.items()}.get(key, "")
    for option in OPTIONS:
        if option.name.lower().replace(" ", "") == key or option.setting == setting:
            return option
    raise InputError(f"there is no option {name[:40]!r}")
