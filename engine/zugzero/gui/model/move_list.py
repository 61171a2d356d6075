"""The structure of the move list: main-line rows, interrupted by comments and variations."""

from dataclasses import dataclass, field
from typing import NamedTuple

from zugzero.formats.registry import get_format
from zugzero_games.game_tree import Bracket, GameNode, iterate_movetext


class Token(NamedTuple):
    """A move or a comment in a paragraph."""

    node: GameNode
    text: str
    is_comment: bool = False
    number: str = ""  # drawn before a move in a variation


@dataclass
class MainLineRow:
    """A move number and at most one move of each side."""

    number: int
    moves: dict[int, Token] = field(default_factory=dict)  # by the side that moved


@dataclass
class Paragraph:
    depth: int  # 0 for a comment on the main line, else the variation's nesting level
    tokens: list[Token] = field(default_factory=list)
    starts_variation: bool = False


def format_move_number(number: int, side: int) -> str:
    return f"{number}{'\N{HORIZONTAL ELLIPSIS}' if side else '.'}"


def _append_comment(
    blocks: list[MainLineRow | Paragraph], depth: int, node: GameNode, text: str
) -> None:
    if not text:
        return
    if not (blocks and isinstance(block := blocks[-1], Paragraph) and block.depth == depth):
        blocks.append(block := Paragraph(depth))
    block.tokens.append(Token(node, text, is_comment=True))


def build_move_list(root: GameNode) -> list[MainLineRow | Paragraph]:
    """Return the blocks that show the tree below `root`, in reading order.

    The move number increases when the turn passes from side 1 to side 0, so consecutive moves of
    one side share a number.
    """
    game_format = get_format(root.position.game)
    first_ply = int(root.position.state.ply) if game_format.has_chess_notation else 0
    numbers = {root: first_ply // 2 + 1}  # of the move to be played in each node
    blocks, depth = list[MainLineRow | Paragraph](), 0
    _append_comment(blocks, 0, root, root.comment)
    for node in iterate_movetext(root):
        if isinstance(node, Bracket):
            depth += 1 if node is Bracket.OPEN else -1
            if node is Bracket.OPEN:
                blocks.append(Paragraph(depth, starts_variation=True))
            continue
        assert node.parent
        assert node.move is not None
        side, number = node.parent.position.side_to_move, numbers[node.parent]
        numbers[node] = number + (side > node.position.side_to_move)
        name = game_format.name_move(node.parent.position, node.move)
        _append_comment(blocks, depth, node, node.starting_comment)
        block = blocks[-1] if blocks else None
        if depth:
            if not (isinstance(block, Paragraph) and block.depth == depth):
                blocks.append(block := Paragraph(depth))
            is_resumed = not block.tokens or block.tokens[-1].is_comment
            # Between moves that are digits themselves, more numbers would be hard to read.
            is_new_number = number != numbers.get(node.parent.parent or root)
            is_numbered = is_resumed or (is_new_number and not name.isdigit())
            prefix = f"{format_move_number(number, side)} " if is_numbered else ""
            block.tokens.append(Token(node, name, number=prefix))
        else:
            if not (isinstance(block, MainLineRow) and side and side not in block.moves):
                blocks.append(block := MainLineRow(number))
            block.moves[side] = Token(node, name)
        _append_comment(blocks, depth, node, node.comment)
    return blocks
