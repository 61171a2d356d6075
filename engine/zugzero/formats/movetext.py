"""Game trees to and from the tokens of movetext, which PGN and the move-list format share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from zugzero_games import InputError
from zugzero_games.game_tree import Bracket, GameNode, iterate_movetext
from zugzero_games.position import Position

# (position before the move, move, whether it resumes the movetext) -> the move's token
type MoveFormatter = Callable[[Position, int, bool], str]

_BRACES_TO_PARENTHESES = str.maketrans("{}", "()")


@dataclass
class _OpenLine:
    """The main line, or a variation that has not been closed yet."""

    node: GameNode  # the last one
    is_started: bool  # until then, annotations precede the line's first move
    comments: list[str] = field(default_factory=list)
    nags: list[int] = field(default_factory=list)


class TreeBuilder:
    """Builds a tree below `root` from tokens in the order of the movetext."""

    def __init__(self, start: Position) -> None:
        self.root = GameNode(start)
        self._lines = [_OpenLine(self.root, True)]

    @property
    def node(self) -> GameNode:
        """The node that the next move continues from."""
        return self._lines[-1].node

    @property
    def depth(self) -> int:
        """The number of open variations."""
        return len(self._lines) - 1

    def add_move(self, move: int | str) -> None:
        line = self._lines[-1]
        line.node = line.node.create_child(line.node.position.play(move))
        line.is_started = True
        line.node.starting_comments, line.node.starting_nags = self.pop_starting_annotations()

    def add_comment(self, comment: str) -> None:
        line = self._lines[-1]
        if comment:
            (line.node.comments if line.is_started else line.comments).append(comment)

    def add_nag(self, nag: int) -> None:
        line = self._lines[-1]
        (line.node.nags.add if line.is_started else line.nags.append)(nag)

    def pop_starting_annotations(self) -> tuple[tuple[str, ...], tuple[int, ...]]:
        """Remove and return the comments and NAGs that wait for a variation's first move."""
        line = self._lines[-1]
        annotations = tuple(line.comments), tuple(line.nags)
        line.comments, line.nags = [], []
        return annotations

    def begin_variation(self) -> None:
        if self.node.parent is None:
            raise InputError("a variation precedes the first move")
        self._lines.append(_OpenLine(self.node.parent, False))

    def end_variation(self) -> None:
        """Close a variation. If it had no move, its annotations go to the preceding move."""
        if not self.depth:
            raise InputError("a variation has no opening parenthesis")
        line = self._lines.pop()
        self.node.comments += line.comments
        self.node.nags.update(line.nags)


def format_annotations(comments: Iterable[str] = (), nags: Iterable[int] = ()) -> Iterator[str]:
    """Yield the tokens of `nags`, then of `comments`."""
    yield from (f"${nag}" for nag in sorted(nags))
    for comment in comments:
        # PGN has no escape for "}", and a "{" on a later line looks like an unclosed comment.
        is_ambiguous = "}" in comment or "{" in comment.partition("\n")[2]
        yield f"{{ {comment.translate(_BRACES_TO_PARENTHESES) if is_ambiguous else comment} }}"


def format_movetext(root: GameNode, format_move: MoveFormatter) -> Iterator[str]:
    """Yield the tokens of the tree at `root`, without a result."""
    yield from format_annotations(root.comments, root.nags)
    line_ends, is_resumed = [root], True  # the last node of each open line
    for item in iterate_movetext(root):
        if isinstance(item, Bracket):
            if item is Bracket.OPEN:
                line_ends.append(root)
            elif unplayable := line_ends.pop().unplayable_variations:
                yield unplayable[0]
                yield from format_annotations(unplayable[1:])
            yield item.value
            is_resumed = True
            continue
        parent, move, line_ends[-1] = item.parent, item.move, item
        assert parent is not None
        assert move is not None
        yield from format_annotations(item.starting_comments, item.starting_nags)
        yield format_move(parent.position, move, is_resumed or bool(item.starting_comments))
        yield from format_annotations(item.comments, item.nags)
        unplayable = parent.unplayable_variations if item is parent.variations[0] else ()
        yield from (f"( {text} )" for text in unplayable)
        is_resumed = bool(item.comments or unplayable)
    # As moves of the main line, these would make the game unreadable.
    yield from format_annotations(line_ends[0].unplayable_variations)
