"""InputError, which front ends print as one line, and helpers that format its messages."""

import importlib.util
import re
import shlex
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path


class InputError(ValueError):
    """A user's input is invalid. The message is one line that names the cause."""


def _quote_for_windows(word: str) -> str:
    """Unlike `subprocess.list2cmdline`, this also quotes the shell's operators, such as `&`."""
    if re.fullmatch(r"[\w.:/\\=+-]+", word):
        return word
    # Backslashes are literal except before a double quote, where they are doubled.
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'


def format_command(words: Iterable[str]) -> str:
    """Return a command line that this platform's shell splits into `words`."""
    return " ".join(map(_quote_for_windows if sys.platform == "win32" else shlex.quote, words))


def require_extra(purpose: str, extra: str, *packages: str) -> None:
    """Refuse `purpose` unless the packages of an optional extra are installed."""
    if not all(map(importlib.util.find_spec, packages)):
        command = format_command([sys.executable, "-m", "pip", "install", *packages])
        raise InputError(f"{purpose} needs the [{extra}] extra: {command}")


def format_location(path: Path, line: int | None) -> str:
    """Return the prefix of a message about `line` of a user's file."""
    return f"{path}, line {line}" if line else str(path)


def convert_user_error(path: Path, error: BaseException) -> InputError:
    """Return `error` as one line that names the last line of `path` in its traceback."""
    if isinstance(error, SyntaxError):
        return InputError(f"{format_location(path, error.lineno)}: {error.msg}")
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == str(path)), None)
    prefix = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return InputError(f"{format_location(path, line)}: {prefix}{' '.join(str(error).split())}")
