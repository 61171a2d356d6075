"""The decoded lines of a user's file."""

import functools
import io
import itertools
import string
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from zugzero_games import InputError

MAX_LINE_CHARACTERS = 1 << 24
PADDING = string.whitespace + "\0\x1a\xa0\ufeff"  # some EPD writers end each line with a NUL
_ENCODINGS = ["utf-8", "cp1252", "latin-1"]
_PREVIEW_LINE_COUNT = 50


def _decode_line(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit  # a slow import, which ASCII files do not need

    return UnicodeDammit(data, _ENCODINGS).unicode_markup or ""


def decode_lines(file: BinaryIO, path: Path) -> Iterator[str]:
    """Yield each line of `file`, with any line ending as LF and without a BOM, then close it.

    Lines are decoded separately, because concatenated PGN files mix UTF-8 and Latin-1. `path`
    names the file in error messages.
    """
    with io.TextIOWrapper(file, "latin-1") as text_file:  # maps each byte to one character
        lines = iter(functools.partial(text_file.readline, MAX_LINE_CHARACTERS), "")
        for line_number, line in enumerate(lines, 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{path}, line {line_number}: over {MAX_LINE_CHARACTERS:,} characters"
                )
            if line_number == 1 and "\0" in line.rstrip(PADDING):
                raise InputError(f"{path} is not UTF-8 or Latin-1 text: save it as UTF-8")
            yield line if line.isascii() else _decode_line(line.encode("latin-1"))


def read_lines(path: Path) -> Iterator[str]:
    """Yield the `decode_lines` of the file at `path`."""
    yield from decode_lines(path.open("rb"), path)


def preview_lines(lines: Iterable[str]) -> tuple[list[str], Iterator[str]]:
    """Return the first lines, stripped, and an iterator that still yields every line.

    The preview is as long as a title above the content can be, not counting `#` comments.
    """
    remaining, consumed, content_count = iter(lines), list[str](), 0
    for line in remaining:
        consumed.append(line)
        content_count += is_content(line.strip(PADDING))
        if content_count == _PREVIEW_LINE_COUNT:
            break
    return [line.strip(PADDING) for line in consumed], itertools.chain(consumed, remaining)


def is_content(stripped_line: str) -> bool:
    """Return whether the line is neither blank nor a `#` comment."""
    return bool(stripped_line) and not stripped_line.startswith("#")
