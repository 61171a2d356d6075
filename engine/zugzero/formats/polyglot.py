"""Polyglot opening books for chess, read through python-chess."""

import itertools
import random
from pathlib import Path

import chess.polyglot

from zugzero_games import InputError
from zugzero_games.chess.notation import to_board
from zugzero_games.position import Position

_VALIDATED_ENTRY_COUNT = 1000


class OpeningBook:
    """A book file. It is opened for each look-up, so there is nothing to close.

    Both the constructor and `choose_move` raise InputError if the file is not a readable book.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        with self._open_reader() as reader:
            keys = [entry.key for entry in itertools.islice(reader, _VALIDATED_ENTRY_COUNT)]
        if not keys or keys != sorted(keys):
            cause = "its entries are not sorted by key" if keys else "it is empty"
            raise InputError(f"{self.path} is not a Polyglot book: {cause}")

    def _open_reader(self) -> chess.polyglot.MemoryMappedReader:
        if not self.path.is_file():
            raise InputError(f"there is no book file at {self.path}")
        try:
            return chess.polyglot.open_reader(self.path)
        except OSError as error:
            cause = error.strerror or "its size is not a multiple of 16 bytes"
            raise InputError(f"cannot read {self.path} as a Polyglot book: {cause}") from None

    def choose_move(self, position: Position, rng: random.Random) -> int | None:
        """Return the code of a legal book move, sampled by weight, or None if there is none."""
        with self._open_reader() as reader:
            entries = list(reader.find_all(to_board(position.state)))
        if not entries:
            return None
        (entry,) = rng.choices(entries, [entry.weight for entry in entries])
        return position.parse_move(entry.move.uci())
