"""Files of games or positions: PGN, or one on each line under optional `# Tag: value` lines."""

import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from zugzero.formats import pgn
from zugzero.formats.move_list import MOVETEXT_TAG, parse_movetext
from zugzero.formats.pgn_tree import TreeVisitor
from zugzero.formats.positions import parse_position
from zugzero.formats.registry import get_format
from zugzero.formats.text import PADDING, is_content, preview_lines, read_lines
from zugzero_games import InputError
from zugzero_games.chess.pgn import GameRecord, MainLineVisitor
from zugzero_games.game import Game
from zugzero_games.game_tree import GameTree
from zugzero_games.position import Position

MAX_INDEXED_FILE_BYTES = 256 << 20
_MAX_REPORTED_GAMES = 10
_COMMENT_TAG = re.compile(r"#\s*([A-Za-z0-9]\w*)\s*:(.*)", re.ASCII)
_COMMENT_TAG_NAMES = {name.lower(): name for name in ("Game", "Reason", MOVETEXT_TAG)}
_GAME_NAME = re.compile(r"[^\W\d][\w-]*")  # any other value of a Game tag is an ordinary comment
_MOVETEXT_START = re.compile(r"\[|\d+\.|\{|%")


class Entry(NamedTuple):
    """A game or position that has been split off, but not yet parsed."""

    game: Game
    number: int  # from 1
    line_number: int
    source: str  # as in the file, from the first tag on
    movetext_offset: int  # in `source`: where the leading tags end
    tags: dict[str, str]
    is_pgn: bool

    @property
    def text(self) -> str:
        """A whole PGN game, or else the stripped line without its tags."""
        return self.source if self.is_pgn else self.source[self.movetext_offset :].strip(PADDING)

    @property
    def title(self) -> str:
        if not (self.is_pgn and self.tags):
            return " ".join(self.text[:200].split())
        names = f"{self.tags.get('White', '?')} \N{EN DASH} {self.tags.get('Black', '?')}"
        details = (self.tags.get(name, "?") for name in ("Result", "Event", "Date"))
        return "   ".join([names, *(detail for detail in details if not detail.startswith("?"))])

    @property
    def location(self) -> str:
        line = f"line {self.line_number}"
        return f"game {self.number} at {line}" if self.is_pgn else line

    @property
    def pgn_text(self) -> pgn.GameText:
        return pgn.GameText(self.source, self.line_number, self.tags, self.movetext_offset)

    def check_game_name(self) -> None:
        """Raise InputError if the Game tag names another game."""
        name = self.tags.get("Game", "")
        if _GAME_NAME.fullmatch(name) and name.lower() != self.game.name.lower():
            raise InputError(f"this is a game of {name[:30]}, not {self.game.name}")

    def read(self) -> GameRecord:
        """Return the tags and the end of the main line, or raise InputError."""
        if self.is_pgn:
            return pgn.parse_game(self.pgn_text, MainLineVisitor)
        self.check_game_name()
        tags = {name: value for name, value in self.tags.items() if name != MOVETEXT_TAG}
        return GameRecord(tags, parse_position(self.game, self.text))

    def read_tree(self) -> GameTree:
        """Return the game with all variations and annotations, or raise InputError."""
        if self.is_pgn:
            return pgn.parse_game(self.pgn_text, TreeVisitor)
        tags, end = self.read()
        if MOVETEXT_TAG not in self.tags:
            return GameTree.from_position(end, tags)
        root = parse_movetext(self.game, self.tags[MOVETEXT_TAG])
        if str(root.get_end().position) != str(end):
            raise InputError(f"the {MOVETEXT_TAG} tag does not lead to the position below it")
        return GameTree(root, tags)


class ErrorLog:
    """Counts the games in `path` that cannot be read, and names the first few."""

    def __init__(self, path: Path) -> None:
        self._path, self._count, self._messages = path, 0, list[str]()

    def add_error(self, entry: Entry, error: InputError) -> None:
        """Record that reading `entry` raised `error`."""
        self._count += 1
        if self._count <= _MAX_REPORTED_GAMES:
            self._messages.append(f"{entry.location}: {error}")

    def raise_errors(self) -> None:
        """Raise one InputError that summarizes the recorded errors, if there are any."""
        if self._count:
            count = f"{self._count:,} unreadable game{'s' * (self._count > 1)}"
            ellipsis = "; ..." * (self._count > _MAX_REPORTED_GAMES)
            raise InputError(
                f"{self._path}: skipped {count}: {'; '.join(self._messages)}{ellipsis}"
            )


def _is_pgn(game: Game, preview: list[str]) -> bool:
    first_line = next(filter(is_content, preview), "")
    is_pgn = bool(_MOVETEXT_START.match(first_line) or any(map(pgn.GAME_START.match, preview)))
    if is_pgn and not get_format(game).has_chess_notation:
        raise InputError(f"this looks like PGN, which holds chess games, not {game.name}")
    return is_pgn


def _parse_comment_tag(line: str) -> tuple[str, str] | None:
    if not (match := _COMMENT_TAG.match(line.strip(PADDING))):
        return None
    name = _COMMENT_TAG_NAMES.get(match[1].lower()) or pgn.normalize_tag_name(match[1])
    return name, match[2].strip()


def _split_pgn(game: Game, lines: Iterable[str]) -> Iterator[Entry | str]:
    numbers = itertools.count(1)
    for segment in pgn.split_games(lines):
        if isinstance(segment, str):
            yield segment
        else:
            source, line_number, tags, movetext_offset = segment
            yield Entry(game, next(numbers), line_number, source, movetext_offset, tags, True)


def _split_lines(game: Game, lines: Iterable[str]) -> Iterator[Entry | str]:
    numbers, tags, header_lines = itertools.count(1), dict[str, str](), list[str]()
    for line_number, line in enumerate(lines, 1):
        if is_content(line.strip(PADDING)):
            header = "".join(header_lines)
            yield Entry(game, next(numbers), line_number, header + line, len(header), tags, False)
            tags, header_lines = {"Game": tags["Game"]} if "Game" in tags else {}, []
        elif tag := _parse_comment_tag(line):
            tags[tag[0]] = tag[1]
            header_lines.append(line)
        elif header_lines:
            header_lines.append(line)
        else:
            yield line
    yield from header_lines


def split_segments(game: Game, lines: Iterable[str]) -> Iterator[Entry | str]:
    """Yield the entries in `lines` and the text between them; together they are the input."""
    preview, lines = preview_lines(lines)
    yield from (_split_pgn if _is_pgn(game, preview) else _split_lines)(game, lines)


def split_entries(game: Game, lines: Iterable[str]) -> Iterator[Entry]:
    """Yield the games or positions in `lines`, without checking their moves."""
    return (segment for segment in split_segments(game, lines) if isinstance(segment, Entry))


def parse_entries[T](
    entries: Iterable[Entry], parse: Callable[[Entry], T], path: Path, errors: ErrorLog | None
) -> Iterator[T]:
    """Yield `parse` of each entry of `path`. An invalid line raises InputError at once.

    An unreadable PGN game goes to `errors`; without `errors`, it raises after the last game.
    """
    log, is_empty = errors or ErrorLog(path), True
    for entry in entries:
        try:
            value = parse(entry)
        except InputError as error:
            if not entry.is_pgn:
                raise InputError(f"{path}, {entry.location}: {error}") from None
            log.add_error(entry, error)
        else:
            is_empty = False
            yield value
    if is_empty or errors is None:
        log.raise_errors()
    if is_empty:
        raise InputError(f"{path} holds no positions")


def _read_position(entry: Entry) -> Position:
    tags, end = entry.read()
    return end.history()[0] if "FEN" in tags else end


def read_positions(game: Game, path: Path, errors: ErrorLog | None = None) -> Iterator[Position]:
    """Yield each position in `path`: of a PGN game, that of its FEN tag, or else its last."""
    return parse_entries(split_entries(game, read_lines(path)), _read_position, path, errors)


def _list_entries(game: Game, lines: Iterable[str]) -> list[Entry]:
    if entries := list(split_entries(game, lines)):
        return entries
    raise InputError("the text holds no position or game")


def index_text(game: Game, text: str) -> list[Entry]:
    """Return the entries of `text`; at least one."""
    return _list_entries(game, io.StringIO(text, newline=None))


def check_file_size(path: Path) -> None:
    """Raise InputError if the file at `path` is too large to hold in memory."""
    if path.stat().st_size > MAX_INDEXED_FILE_BYTES:
        raise InputError(f"{path.name} is over {MAX_INDEXED_FILE_BYTES >> 20} MiB: split it first")


def index_file(game: Game, path: Path) -> list[Entry]:
    """Return the entries of the file at `path`; at least one."""
    check_file_size(path)
    return _list_entries(game, read_lines(path))


def format_tree(tree: GameTree) -> str:
    """Return the text that stores `tree` in its game's format."""
    return get_format(tree.root.position.game).format_tree(tree)


def format_replacement(entry: Entry, tree: GameTree) -> str:
    """Return the text that replaces `entry.source`: `tree`, and the lines that no tree holds."""
    if entry.is_pgn:
        escape_lines = pgn.find_escape_lines(entry.pgn_text)
        return "\n".join([format_tree(tree).rstrip(), *escape_lines, "\n"])
    kept_lines, tag_names = list[str](), set[str]()
    for line in reversed(entry.source[: entry.movetext_offset].split("\n")):
        tag = _parse_comment_tag(line)
        if tag and tag[0] not in tag_names:
            tag_names.add(tag[0])
        elif line.strip(PADDING):
            kept_lines.append(f"{line}\n")
    return "".join(reversed(kept_lines)) + format_tree(tree)
