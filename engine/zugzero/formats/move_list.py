"""The format of games other than chess: `# Tag: value` lines, then one line of moves.

Variations and annotations go in a `Movetext` tag, so the line itself stays a plain position.
"""

import re

from zugzero.formats.movetext import TreeBuilder, format_movetext
from zugzero_games import InputError
from zugzero_games.game import Game
from zugzero_games.game_tree import GameNode, GameTree
from zugzero_games.position import Position

MOVETEXT_TAG = "Movetext"
_SEPARATOR = " moves "
# A move's name may contain a parenthesis, so only a whole word opens or closes a variation.
_TOKEN = re.compile(r"\{(?P<comment>[^}]*)(?P<brace>\})?|\$(?P<nag>\d{1,9})(?!\S)|\S+")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPE = re.compile(r"\\[\\nr]")


def format_move_name(position: Position, move: int, is_resumed: bool = False) -> str:
    """Return the name of `move`. These games have no move numbers, so `is_resumed` is unused."""
    return position.move_name(move)


def format_move_list(tree: GameTree) -> str:
    """Return the lines that store `tree`."""
    start, end = tree.root.position, tree.root.get_end().position
    tags = {"Game": start.game.name} | {
        name: " ".join(value.split()) for name, value in tree.tags.items()
    }
    tokens = list(format_movetext(tree.root, format_move_name))
    # With `write_state`, the line holds the last position and not the moves.
    if len(tokens) > (0 if start.game.write_state else end.ply):
        movetext = " ".join(tokens).translate(str.maketrans(_ESCAPES))
        tags[MOVETEXT_TAG] = f"{start}{_SEPARATOR}{movetext}"
    return "".join(f"# {name}: {value}\n" for name, value in tags.items()) + f"{end}\n"


def parse_movetext(game: Game, text: str) -> GameNode:
    """Return the root of the tree in `text`, the value of a `Movetext` tag."""
    start, _, movetext = text.partition(_SEPARATOR)
    builder = TreeBuilder(Position.parse(game, start))
    for match in _TOKEN.finditer(_ESCAPE.sub(lambda escape: _UNESCAPES[escape[0]], movetext)):
        if match["comment"] is not None:
            if not match["brace"]:
                raise InputError(f"the comment {match[0][:20]!r} has no closing brace")
            builder.add_comment(match["comment"].removeprefix(" ").removesuffix(" "))
        elif match["nag"]:
            builder.add_nag(int(match["nag"]))
        elif match[0] == "(":
            builder.begin_variation()
        elif match[0] == ")":
            builder.end_variation()
        else:
            builder.add_move(match[0])
    if builder.depth:
        raise InputError("a variation has no closing parenthesis")
    return builder.root
