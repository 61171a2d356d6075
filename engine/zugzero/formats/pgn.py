"""The PGN reader: a streaming splitter into game texts, each of which python-chess parses.

On its own, python-chess ends a game at any blank line and nowhere else, and skips words that it
does not recognize. This module finds the game boundaries, and rejects such words.
"""

import functools
import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import chess.pgn

from zugzero_games import InputError

MAX_GAME_CHARACTERS = 1 << 24
RESULTS = ("1-0", "0-1", "1/2-1/2", "*")
_MAX_LOOKAHEAD_LINES = 2000  # searched for a comment's "}" after what may be the next game
_TAG_START = r'\[[ \t]*(?P<name>[A-Za-z0-9][A-Za-z0-9_+#=:-]*+)[ \t]*"'
_FIRST_MOVE = r"^[ \t]*1\.(?!\s*[.…]|\s*$)"
_RESULT = r"(?:1[-\u2013]0|0[-\u2013]1|1/2[-\u2013]1/2|½[-\u2013]½)(?![\w-])|\*"
_TOKEN = re.compile(
    rf"""
    (?P<tag>{_TAG_START}(?P<value>(?:[^"\\\n]++|\\.?|"(?![ \t]*(?:\]|$)))*+)"?[ \t]*\]?\s*)
    |(?P<bare_tag>^[ \t]*\[(?P<bare_name>[A-Za-z]++)[ \t](?P<bare_value>[^]\n]*+)\]\s*$)
    |(?P<blank>^[\s\0\x1a\ufeff]++$)
    |(?P<escape>^[%\#].*\n?)
    |(?P<first_move>{_FIRST_MOVE})
    |(?P<space>[\s\0\x1a\ufeff]+)
    |(?P<comment>\{{[^}}]*+\}}|;.*\n?)
    |(?P<open_comment>\{{.*\n?)
    |(?P<open>\()
    |(?P<close>\))
    |(?P<result>{_RESULT})
    |(?P<words>.[^\s{{;()\[*]*+(?:\s*+(?:\{{[^}}]*+\}}|(?!{_RESULT})[^\s{{;()\[*]++))*+\s*)
    """,
    re.VERBOSE,
)
GAME_START = re.compile(rf"[ \t]*{_TAG_START}|{_FIRST_MOVE}")
_TAG_NAMES = {name.lower(): name for name in (*chess.pgn.TAG_ROSTER, "FEN", "SetUp", "Variant")}
_ESCAPED = re.compile(r'\\(["\\])')
_UNESCAPED = re.compile(r'["\\]')
_SQUARE = re.compile(r"[a-hA-H][1-8]|[oO0]-[oO0]")
# The first branch is a run that python-chess reads or may safely skip.
_WORD = re.compile(
    r"""
    (?:
        (?!bx?[bd-h][1-8])
        (?:(?:[KQRBNP♔-♟][\ufe0e\ufe0f]?)?[a-h]?[1-8]?[-x]?[a-h][1-8](?:=?[NBRQnbrq])?
            |O-O(?:-O)?|0-0(?:-0)?|Z0|e\.?p\.?|T?N|D)(?![^\W_]|[-\u2013][oO0])
        |(?!0[-\u2013][oO0])\d+
        |\{[^}]*\}
        |\W
    )++
    |(?P<castling>[oO0](?:[-\u2013]?[oO]|[-\u2013]0){1,2}(?!\w))
    |(?P<unknown>[^\W\d_][\w=-]*)
    """,
    re.VERBOSE,
)
# A "b" that captures on the a or c file can be a pawn or a bishop, so its case is not corrected.
_MISCASED_MOVE = re.compile(
    r"(?i)(?!bx[ac])(?P<piece>[kqrbn]??)(?P<squares>(?:[a-h][1-8]-?|[ac-h]x|(?<=[kqrbn])[a-h1-8]?x?)?"
    r"[a-h][1-8])(?P<promotion>=?[nbrq])?(?:ep)?"
)
# PGN's export format without variations. Most games have it, and need no scan by tokens.
_FIRST_TAG = '[Event "'
_PLAIN_TAG = re.compile(r'\[([A-Z]\w*+) "([^"\\\n]*+)"\]\n', re.ASCII)
_PLAIN_GAME = re.compile(
    rf"(?P<tags>(?:{_PLAIN_TAG.pattern})++)\n"
    r"(?P<moves>1\.(?:[\w .+#=!?$\n-]++|\{[^{}]*+\})*+)(?:/2-1/2|\*)?\s*+",
    re.ASCII,
)
_COMMENT = re.compile(r"\{[^{}]*+\}")
_PLAIN_MOVE = re.compile(r"(?:[KQRBN][a-h]?[1-8]?x?|[a-h]x)?[a-h][1-8](?:=[QRBN])?|O-O(?:-O)?")
_PLAIN_MOVETEXT = re.compile(
    rf"(?:\s++|\d++\.++|(?:{_PLAIN_MOVE.pattern})[+#]?(?=\s))*+(?:1-0|0-1|1/2-1/2|\*)\s*+"
)
_MAX_PLAIN_GAME_CHARACTERS = 1 << 16


class GameText(NamedTuple):
    text: str  # as in the file, with its comments and variations
    line_number: int
    tags: dict[str, str]
    movetext_offset: int  # in `text`: the end of the leading tags


type _Token = tuple[str, str, dict[str, str]]  # kind, text, and the tags that it holds


def _read_comment(lines: Iterator[str]) -> tuple[list[str], list[str], bool]:
    """Consume the remainder of a multi-line comment.

    Return its lines, the lines to scan again, and whether it is closed. It is unclosed if a game
    starts comment_part it and no "}" precedes the next "{".
    """
    consumed_lines, game_index, size = list[str](), None, 0
    for line in lines:
        if game_index is None and GAME_START.match(line):
            game_index = len(consumed_lines)
        consumed_lines.append(line)
        comment_part, brace, remainder = line.partition("}")
        size += len(line)
        _check_size(size)
        if game_index is not None and (
            "{" in comment_part or len(consumed_lines) - game_index > _MAX_LOOKAHEAD_LINES
        ):
            break
        if brace:
            return [*consumed_lines[:-1], comment_part + brace], [remainder], True
    end_index = len(consumed_lines) if game_index is None else game_index
    return consumed_lines[:end_index], consumed_lines[end_index:], False


def _check_size(size: int) -> None:
    if size > MAX_GAME_CHARACTERS:
        raise InputError(f"a PGN game has over {MAX_GAME_CHARACTERS:,} characters")


@functools.lru_cache(maxsize=1024)
def normalize_tag_name(name: str) -> str:
    """Return `name` in PGN's letter case."""
    return _TAG_NAMES.get(name.lower()) or name[0].upper() + name[1:]


def _parse_tag(match: re.Match[str]) -> dict[str, str]:
    if name := match["name"]:
        value = match["value"]
        value = _ESCAPED.sub(r"\1", value) if "\\" in value else value
    else:
        name, value = match["bare_name"], match["bare_value"].strip(" \t'“”")
    return {normalize_tag_name(name): value}


def _scan_plain_game(text: str) -> tuple[_Token, ...]:
    """Return the tags and the movetext if `text` is exactly one plain game; otherwise nothing."""
    if not (match := _PLAIN_GAME.fullmatch(text)):
        return ()
    tag_text, movetext = match["tags"], text[match.end("tags") :]
    tags = {normalize_tag_name(name): value for name, value in _PLAIN_TAG.findall(tag_text)}
    moves, _, result = movetext.rstrip().replace("\n", " ").rpartition(" ")
    is_plain = (
        len(tags) == tag_text.count("\n")
        and result in RESULTS
        and not ("1-0" in moves or "0-1" in moves)
        and not ("\n1." in match["moves"] or "\n " in movetext or "\n#" in movetext)
    )
    return (("tags", tag_text, tags), ("movetext", movetext, {})) if is_plain else ()


def _scan_tokens(lines: Iterable[str]) -> Iterator[_Token]:
    """Yield the tokens of `lines`, whose texts concatenate to the input."""
    source, pending, kind = iter(lines), deque[str](), ""

    def iterate_lines() -> Iterator[str]:
        while line := pending.popleft() if pending else next(source, ""):
            yield line

    for line in iterate_lines():
        if line.startswith(_FIRST_TAG) and not pending and kind not in ("tag", "space"):
            game_lines, size = list[str](), 0
            for next_line in source:
                size += len(next_line)
                if next_line.startswith(_FIRST_TAG) or size > _MAX_PLAIN_GAME_CHARACTERS:
                    pending.append(next_line)
                    break
                game_lines.append(next_line)
            if tokens := _scan_plain_game(line + "".join(game_lines)):
                yield from tokens
                continue
            pending.extendleft(reversed(game_lines))
        offset = 0
        while match := _TOKEN.match(line, offset):
            kind, text, offset = match.lastgroup or "", match[0], match.end()
            if kind in ("tag", "bare_tag"):
                kind = "tag"
                yield kind, text, _parse_tag(match)
                continue
            if kind == "open_comment":
                comment_lines, unread_lines, is_closed = _read_comment(iterate_lines())
                text += "".join(comment_lines)
                if is_closed:
                    kind, line, offset = (
                        "comment",
                        "}" + unread_lines[0],
                        1,
                    )  # not at a line's start
                else:
                    pending.extendleft(reversed(unread_lines))
            yield kind, text, {}


class _GameBuffer:
    """The tokens of the game that is being split off."""

    def __init__(self, line_number: int) -> None:
        self.line_number, self.parts, self.size = line_number, list[str](), 0
        self.tags: dict[str, str] = {}
        self.movetext_offset = 0
        self.has_movetext = self.has_moves = self.is_numbered = False
        self.depth = 0  # of variations
        self.result_depth: int | None = None

    def is_ended_by(self, kind: str) -> bool:
        """Return whether a movetext token of this `kind` belongs to the next game."""
        if kind == "first_move":
            is_title = self.has_movetext and not self.tags
            return self.result_depth is not None or (
                not self.depth and (self.has_moves or is_title)
            )
        return kind == "words" and self.result_depth == self.depth == 0

    def add_token(self, kind: str, text: str) -> None:
        if kind == "tags" and self.movetext_offset == self.size:
            self.movetext_offset += len(text)
        self.parts.append(text)
        self.size += len(text)
        _check_size(self.size)
        if kind == "movetext":  # all of it, up to the result
            self.has_movetext, self.result_depth = True, 0
        elif kind == "words":
            self.has_movetext = True
            self.has_moves = self.has_moves or _SQUARE.search(text) is not None
        elif kind == "first_move":
            self.has_movetext = self.is_numbered = True
        elif kind == "result":
            self.has_movetext, self.result_depth = True, self.depth
        elif kind == "open_comment":
            self.has_movetext, self.result_depth = True, 0
        elif kind == "open":
            self.depth += 1
        elif kind == "close":
            self.depth = max(self.depth - 1, 0)
            if self.result_depth:
                self.result_depth = None

    def create_segment(self) -> GameText | str:
        """Return the game, or only the text if this is prose between games."""
        text = "".join(self.parts)
        if self.tags or self.has_moves or self.is_numbered:
            return GameText(text, self.line_number, self.tags, self.movetext_offset)
        return text

    def create_next(self) -> _GameBuffer:
        return _GameBuffer(self.line_number + sum(part.count("\n") for part in self.parts))


def _group_tags(lines: Iterable[str]) -> Iterator[_Token]:
    """Yield tokens, with each run of adjacent tags as one token of the kind `tags`."""
    parts, tags, size = list[str](), dict[str, str](), 0
    for kind, text, token_tags in _scan_tokens(lines):
        if kind == "tag":
            ((name, value),) = token_tags.items()
            if name in tags and name in ("Event", "FEN", next(iter(tags))):
                yield "tags", "".join(parts), tags
                parts, tags, size = [], {}, 0
            tags[name] = value
        elif not (tags and kind == "space"):
            if tags:
                yield "tags", "".join(parts), tags
                parts, tags, size = [], {}, 0
            yield kind, text, token_tags
            continue
        parts.append(text)
        size += len(text)
        _check_size(size)
    if tags:
        yield "tags", "".join(parts), tags


def split_games(lines: Iterable[str]) -> Iterator[GameText | str]:
    """Yield each game in `lines`, readable or not, and the text between games.

    The texts concatenate to the input. It takes linear time and one game's memory.
    """
    game = _GameBuffer(1)
    for kind, text, tags in _group_tags(lines):
        if kind == "tags":
            # A blank line alone does not end a tag section: some files are double-spaced.
            is_new_game = (
                game.has_movetext
                or not game.tags
                or not game.tags.keys().isdisjoint(tags)
                or ("Event" in tags and ("FEN" in game.tags or "Result" in game.tags))
            )
        else:
            is_new_game = game.is_ended_by(kind)
        if is_new_game:
            yield game.create_segment()
            game = game.create_next()
        game.tags.update(tags)
        game.add_token(kind, text)
    yield game.create_segment()


def _normalize_words(text: str, *, is_main_line: bool) -> str:
    def normalize_word(match: re.Match[str]) -> str:
        word = match[0]
        if match.lastgroup == "castling":
            return "O-O" if sum(letter in "oO0" for letter in word) == 2 else "O-O-O"
        if match.lastgroup != "unknown":
            return word
        if move := _MISCASED_MOVE.fullmatch(word):
            promotion = move["promotion"] or ""
            return move["piece"].upper() + move["squares"].lower() + promotion.upper()
        if is_main_line:
            raise InputError(f"expected a move, got {word[:20]!r}")
        return f"{{{word}}}"  # prose in parentheses is kept as a comment

    return _WORD.sub(normalize_word, text.rstrip())


def _normalize_movetext(game: GameText) -> str:
    """Return the movetext without blank lines, in the spelling that python-chess expects."""
    parts, depth, has_words = list[str](), 0, False
    for kind, text, _ in _scan_tokens(io.StringIO(game.text[game.movetext_offset :])):
        if kind == "open_comment":
            raise InputError(f"the comment {text[:20].strip()!r} has no closing brace")
        if kind == "open" and not has_words:
            raise InputError("a variation precedes the first move")
        depth = max(depth + (kind == "open") - (kind == "close"), 0)
        if kind == "words":
            has_words = True
            parts.append(_normalize_words(text, is_main_line=not depth))
        elif kind == "result" and not depth:
            parts.append(text.replace("\u2013", "-").replace("½", "1/2"))
        elif kind in ("comment", "open", "close"):
            parts.append(text)
    if depth:
        raise InputError("a variation has no closing parenthesis")
    return " ".join(["1.", *parts])  # after a number, a leading "[" is not taken for a tag


def list_plain_moves(game: GameText) -> list[str]:
    """Return the moves if `game` has only SAN, numbers, comments and a result; otherwise none."""
    movetext = _COMMENT.sub(" ", game.text[game.movetext_offset :])
    return _PLAIN_MOVE.findall(movetext) if _PLAIN_MOVETEXT.fullmatch(movetext) else []


def find_escape_lines(game: GameText) -> list[str]:
    """Return the lines of `game` that start with `%` or `#`, which PGN readers skip."""
    tokens = _scan_tokens(io.StringIO(game.text[game.movetext_offset :]))
    return [text.rstrip("\n") for kind, text, _ in tokens if kind == "escape"]


def parse_game[T](game: GameText, create_visitor: Callable[[], chess.pgn.BaseVisitor[T]]) -> T:
    """Return the result of a python-chess visitor, whose `handle_error` gets every error."""
    escaped = {name: _UNESCAPED.sub(r"\\\g<0>", value) for name, value in game.tags.items()}
    header = "".join(f'[{name} "{value}"]\n' for name, value in escaped.items())
    visitor = create_visitor()
    try:
        text = f"{header}\n{_normalize_movetext(game)}"
    except InputError as error:
        # The tags come first, since an unsupported variant explains an unknown word.
        chess.pgn.read_game(io.StringIO(header or '[Event "?"]'), Visitor=lambda: visitor)
        visitor.handle_error(error)
        return visitor.result()
    result = chess.pgn.read_game(io.StringIO(text), Visitor=lambda: visitor)
    assert result is not None
    return result
