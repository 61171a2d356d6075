"""A game with its variations and annotations, modeled on python-chess's `GameNode`.

Clocks, evaluations and arrows are stored as PGN stores them, as `[%command]`s in the comments, so
a game that is read and written again keeps its comments verbatim. Nothing here is recursive.
"""

import enum
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import chess.pgn

from zugzero_games.position import Position

MATE_CENTIPAWNS = 10_000
_CENTIPAWN_SCALE = 2 / 0.00368208  # of Lichess's win chance, tanh(centipawns / scale)
_COMMAND = re.compile(r"\s?\[%(\w+)\s([^][]*)\]")
_CLOCK = re.compile(r"(\d{1,9}):(\d{1,9}):(\d{1,9}(?:\.\d*)?)")
_EVALUATION = re.compile(r"(?:#([+-]?\d{1,9})|([+-]?(?:\d{1,9}\.?\d*|\.\d+)))(?:,\d+)?")
_ARROW = re.compile(r"([GRYB])([a-z]\d\d?)([a-z]\d\d?)?")
_ARROW_COLORS = {"G": "green", "R": "red", "Y": "yellow", "B": "blue"}
_NAG_SYMBOLS = {
    **dict(enumerate(["!", "?", "!!", "??", "!?", "?!"], 1)),
    10: " =",
    14: " +=",
    15: " =+",
    16: " +/-",
    17: " -/+",
    18: " +-",
    19: " -+",
}


class Evaluation(NamedTuple):
    """A score from the point of view of side 0."""

    centipawns: int  # `MATE_CENTIPAWNS`, or its negation, for a proven result
    mate: int | None = None  # moves to a proven win, negative for side 1; 0 if the game is over

    @classmethod
    def from_value(cls, value: float) -> Evaluation:
        """Return the evaluation whose `value` is closest to `value`."""
        return cls(round(_CENTIPAWN_SCALE * math.atanh(min(max(value, -0.9999), 0.9999))))

    @classmethod
    def from_mate(cls, winner: int, move_count: int) -> Evaluation:
        """Return a proven win for the side `winner` in `move_count` moves."""
        sign = -1 if winner else 1
        return cls(sign * MATE_CENTIPAWNS, sign * move_count)

    @property
    def value(self) -> float:
        """The win chance on Lichess's scale, from -1 to 1."""
        return math.tanh(self.centipawns / _CENTIPAWN_SCALE)

    def format(self) -> str:
        """Return pawns, such as `+0.35`, or a mate distance, such as `#-3`."""
        return f"{self.centipawns / 100:+.2f}" if self.mate is None else f"#{self.mate}"


class Arrow(NamedTuple):
    """An arrow between cells, each `row * columns + column`; a mark if they are equal."""

    tail: int
    head: int
    color: str = "green"  # or red, yellow, blue


class Bracket(enum.Enum):
    """The start or end of a variation."""

    OPEN = "("
    CLOSE = ")"


@dataclass(eq=False, repr=False, slots=True)
class GameNode:
    """A position in a game tree, with the annotations of the move that led to it."""

    position: Position
    parent: GameNode | None = None
    variations: list[GameNode] = field(default_factory=list)  # the first continues this line
    comments: list[str] = field(default_factory=list)  # including their commands
    nags: set[int] = field(default_factory=set)
    starting_comments: tuple[str, ...] = ()  # written before the move
    starting_nags: tuple[int, ...] = ()
    # The movetext of continuations that start with a null or illegal move, kept for saving.
    unplayable_variations: tuple[str, ...] = ()

    @property
    def move(self) -> int | None:
        return self.position.last_move if self.parent else None

    def get_variation(self, move: int) -> GameNode | None:
        """Return the first child that `move` leads to, if there is one."""
        return next((child for child in self.variations if child.move == move), None)

    def create_child(self, position: Position) -> GameNode:
        """Append and return a child for `position`, even if another child has the same move."""
        self.variations.append(GameNode(position, self))
        return self.variations[-1]

    def add_variation(self, move: int) -> GameNode:
        """Return the child for `move`, appending it if needed. Raises InputError if illegal."""
        return self.get_variation(move) or self.create_child(self.position.play(move))

    def add_line(self, moves: Iterable[int]) -> GameNode:
        """Apply `add_variation` to each move in turn, and return the last node."""
        node = self
        for move in moves:
            node = node.add_variation(move)
        return node

    def get_path(self) -> list[GameNode]:
        """Return the nodes from the root to this one, inclusive."""
        path = [self]
        while parent := path[-1].parent:
            path.append(parent)
        return path[::-1]

    def get_mainline(self) -> list[GameNode]:
        """Return this node and its chain of first children."""
        line = [self]
        while variations := line[-1].variations:
            line.append(variations[0])
        return line

    def get_end(self) -> GameNode:
        """Return the last node of `get_mainline`."""
        return self.get_mainline()[-1]

    def _iterate_branches(self) -> Iterator[tuple[list[GameNode], int]]:
        """Yield (siblings, index) for each non-first child on the path, the deepest first."""
        node = self
        while parent := node.parent:
            if index := parent.variations.index(node):
                yield parent.variations, index
            node = parent

    def is_mainline(self) -> bool:
        """Return whether only first children lead from the root to this node."""
        return next(self._iterate_branches(), None) is None

    def promote(self) -> None:
        """Move the innermost variation that contains this node one position up."""
        if branch := next(self._iterate_branches(), None):
            siblings, index = branch
            siblings.insert(index - 1, siblings.pop(index))

    def promote_to_mainline(self) -> None:
        """Make the main line pass through this node."""
        for siblings, index in self._iterate_branches():
            siblings.insert(0, siblings.pop(index))

    def remove(self) -> None:
        """Delete this node and its subtree from its parent. The root is not deleted."""
        if self.parent:
            self.parent.variations.remove(self)

    def _get_commands(self, *names: str) -> list[str]:
        """Return the operands of the commands called one of `names`."""
        commands = _COMMAND.findall(" ".join(self.comments))
        return [operand.strip() for name, operand in commands if name in names]

    def _match_command(self, name: str, pattern: re.Pattern[str]) -> re.Match[str] | None:
        operands = self._get_commands(name)
        return pattern.fullmatch(operands[-1]) if operands else None

    def _set_command(self, name: str, operand: str) -> None:
        """Replace the commands called `name`; an empty `operand` only deletes them."""
        comments = []
        for comment in self.comments:
            edited = _COMMAND.sub(lambda match: "" if match[1] == name else match[0], comment)
            if edited := comment if edited == comment else edited.strip():
                comments.append(edited)
        if operand:
            is_commands_only = comments and not _remove_commands(comments[-1:])
            prefix = f"{comments.pop()} " if is_commands_only else ""
            comments.append(f"{prefix}[%{name} {operand}]")
        self.comments = comments

    @property
    def comment(self) -> str:
        """The text of the comments. Assigning to it keeps their commands."""
        return _remove_commands(self.comments)

    @comment.setter
    def comment(self, text: str) -> None:
        commands = " ".join(match[0].strip() for match in _COMMAND.finditer("".join(self.comments)))
        self.comments = list(filter(None, [text.strip(), commands]))

    @property
    def starting_comment(self) -> str:
        return _remove_commands(self.starting_comments)

    @property
    def clock(self) -> float | None:
        """The seconds that the player who moved has left."""
        match = self._match_command("clk", _CLOCK)
        return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3]) if match else None

    @clock.setter
    def clock(self, seconds: float | None) -> None:
        self._set_command("clk", chess.pgn.Comment(clock=seconds).pgn()[len("[%clk ") : -1])

    @property
    def evaluation(self) -> Evaluation | None:
        if not (match := self._match_command("eval", _EVALUATION)):
            return None
        if match[2]:
            return Evaluation(round(100 * float(match[2])))
        if mate := int(match[1]):
            return Evaluation.from_mate(mate < 0, abs(mate))
        return Evaluation.from_mate(self.position.side_to_move ^ (self.position.outcome != 1), 0)

    @evaluation.setter
    def evaluation(self, evaluation: Evaluation | None) -> None:
        self._set_command("eval", evaluation.format().lstrip("+") if evaluation else "")

    @property
    def arrows(self) -> list[Arrow]:
        """The arrows and marks, without any that lie outside the board."""
        operands = self._get_commands("csl", "cal")
        cells = {name: cell for cell, name in enumerate(self._name_cells())} if operands else {}
        return [
            Arrow(cells[tail], cells[head or tail], _ARROW_COLORS[color])
            for color, tail, head in _ARROW.findall(",".join(operands))
            if tail in cells and (head or tail) in cells
        ]

    @arrows.setter
    def arrows(self, arrows: Iterable[Arrow]) -> None:
        names, marks, lines = self._name_cells(), list[str](), list[str]()
        for tail, head, color in arrows:
            if tail == head:
                marks.append(color[0].upper() + names[tail])
            else:
                lines.append(color[0].upper() + names[tail] + names[head])
        self._set_command("csl", ",".join(marks))
        self._set_command("cal", ",".join(lines))

    def _name_cells(self) -> list[str]:
        rows, columns = map(range, self.position.game.grid)
        return [f"{chr(ord('a') + column)}{row + 1}" for row in rows for column in columns]


@dataclass(eq=False)
class GameTree:
    """A root node and the game's tags."""

    root: GameNode
    tags: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_position(cls, end: Position, tags: Mapping[str, str] | None = None) -> GameTree:
        """Return a tree whose main line is the history of `end`."""
        start, *positions = end.history()
        root = node = GameNode(start)
        for position in positions:
            node = node.create_child(position)
        return cls(root, dict(tags or {}))


def _remove_commands(comments: Iterable[str]) -> str:
    return " ".join(filter(None, (_COMMAND.sub("", comment).strip() for comment in comments)))


def iterate_movetext(root: GameNode) -> Iterator[GameNode | Bracket]:
    """Yield the nodes below `root` in PGN's order: a move, its alternatives, its continuation."""
    stack: list[GameNode | Bracket | list[GameNode]] = [root.variations]
    while stack:
        item = stack.pop()
        if not isinstance(item, list):
            yield item
        elif item:
            stack.append(item[0].variations)
            for alternative in reversed(item[1:]):
                stack += Bracket.CLOSE, alternative.variations, alternative, Bracket.OPEN
            stack.append(item[0])


def format_nags(nags: Iterable[int]) -> str:
    """Return the suffix that shows `nags` after a move. NAGs without a symbol are left out."""
    return "".join(_NAG_SYMBOLS.get(nag, "") for nag in sorted(nags))
