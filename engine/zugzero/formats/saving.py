"""Saving one game into a file that may hold others."""

import codecs
import io
import itertools
import os
from pathlib import Path

from zugzero.files import write_atomically
from zugzero.formats.games import (
    Entry,
    check_file_size,
    format_replacement,
    format_tree,
    index_text,
    split_segments,
)
from zugzero.formats.registry import get_format
from zugzero.formats.text import decode_lines
from zugzero_games import InputError
from zugzero_games.game_tree import GameTree


def _find_byte_offset(data: bytes, lines: list[str], character_offset: int) -> int:
    """Convert an offset in the concatenated `lines` to one in `data`, which they decode."""
    byte_offset = 0
    for encoded, line in zip(data.splitlines(keepends=True), lines, strict=False):
        if character_offset < len(line):
            if len(encoded.rstrip(b"\r\n")) == len(line.rstrip("\n")):  # one byte per character
                return byte_offset + character_offset
            bom_size = len(encoded) - len(encoded.removeprefix(codecs.BOM_UTF8))
            return byte_offset + bom_size + len(line[:character_offset].encode())
        byte_offset += len(encoded)
        character_offset -= len(line)
    return len(data)


def save_tree(path: Path, tree: GameTree, original: Entry | None = None) -> Entry:
    """Write `tree` to `path` atomically, and return its entry, to pass to the next save.

    It replaces `original`. If that is None or no longer in the file, it is appended. All other
    bytes of the file are kept.
    """
    game, data = tree.root.position.game, b""
    if path.exists():
        check_file_size(path)
        data = path.read_bytes()
    lines = list(decode_lines(io.BytesIO(data), path))
    segments = list(split_segments(game, lines))
    sizes = (len(segment if isinstance(segment, str) else segment.source) for segment in segments)
    offsets = list(itertools.accumulate(sizes, initial=0))
    entries = {index: entry for index, entry in enumerate(segments) if isinstance(entry, Entry)}
    if entries and next(iter(entries.values())).is_pgn != get_format(game).has_chess_notation:
        raise InputError(f"{path} holds positions, not PGN: save the game to another file")
    matches = [
        (abs(entry.number - original.number), index)
        for index, entry in entries.items()
        if original and entry.source.strip() == original.source.strip()
    ]
    if matches:
        _, index = min(matches)
        number, text = entries[index].number, format_replacement(entries[index], tree)
        start, end = (_find_byte_offset(data, lines, offsets[index + step]) for step in (0, 1))
    else:
        number, text, start, end = len(entries) + 1, format_tree(tree), len(data), len(data)
    newline = "\r\n" if b"\r\n" in data else "\n" if data else os.linesep
    preceding = data[:start].removeprefix(codecs.BOM_UTF8)
    is_separated = not preceding or (matches and preceding.endswith((b"\n", b"\r")))
    if not is_separated and not preceding.endswith((2 * newline).encode()):
        text = "\n" * (1 if preceding.endswith(b"\n") else 2) + text
    inserted = text.replace("\n", newline).encode(errors="replace")
    write_atomically(path, data[:start] + inserted + data[end:])
    return index_text(game, text)[0]._replace(number=number)
