"""One position on a line: a FEN, an EPD record, or a move list."""

import re

from zugzero_games import InputError
from zugzero_games.game import Game
from zugzero_games.position import Position

MAX_POSITION_CHARACTERS = 1 << 20
_QUOTED = re.compile(r'"[^"]*"')
# Where EPD operations start. No move is letters alone; "c4" is an opcode only before a string.
_KNOWN_OPCODE = r';|(?<!\S)(?:[ab]m|hmvc|fmvn|id|c[09]|v\d|c\d(?=\s+")|(?-i:D)\d+(?=\s+\d))(?!\S)'
_OPERATIONS_START = re.compile(_KNOWN_OPCODE, re.IGNORECASE)
_TERMINATED_OPERATIONS_START = re.compile(
    rf"{_KNOWN_OPCODE}|(?<!\S)(?!moves\b)(?:[a-z]{{2,}}|[a-z]+_\w*)(?![^\s;])", re.IGNORECASE
)
_OPERATION = re.compile(r"(?<![^\s;])([ab]m|hmvc|fmvn)\s+([^;]*)", re.IGNORECASE)
_RESULT = re.compile(r"\s(?:1-0|0-1|1/2-1/2|\*)$")


def parse_record(game: Game, line: str) -> tuple[Position, list[tuple[str, str]]]:
    """Return the position, and its EPD operations bm, am, hmvc and fmvn as (opcode, operands)."""
    if len(line) > MAX_POSITION_CHARACTERS:
        raise InputError(f"a position has over {MAX_POSITION_CHARACTERS:,} characters")
    fields = line.split(maxsplit=3)
    if len(fields) < 4 or "/" not in fields[0]:
        return Position.parse(game, _RESULT.sub("", line)), []
    remainder = fields.pop()
    start = (_TERMINATED_OPERATIONS_START if ";" in remainder else _OPERATIONS_START).search(
        remainder, 1
    )
    offset = start.start() if start else len(remainder)
    operations = [
        (opcode.lower(), operands.strip())
        for opcode, operands in _OPERATION.findall(_QUOTED.sub("", remainder[offset:]))
    ]
    fields += _RESULT.sub("", remainder[:offset]).split()
    operands_by_opcode = dict(operations)
    for index, opcode, default in (4, "hmvc", "0"), (5, "fmvn", "1"):
        if not re.fullmatch(r"-?\d+", "".join(fields[index : index + 1])):
            fields.insert(index, default)
        if (value := operands_by_opcode.get(opcode)) is not None:
            if not re.fullmatch(r"\+?[0-9]{1,9}", value):
                raise InputError(f"{opcode} requires a non-negative integer, got {value[:20]!r}")
            fields[index] = value.lstrip("+")
    return Position.parse(game, " ".join(fields)), operations


def parse_position(game: Game, line: str) -> Position:
    """Return a position as `Position.parse` reads it, or that of an EPD record."""
    return parse_record(game, line)[0]
