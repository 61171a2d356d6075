"""Chess states and moves to and from text, through python-chess."""

import re

import chess
import chess.svg

from zugzero_games.bits import signed
from zugzero_games.chess.board import FLIP, Chess
from zugzero_games.errors import InputError

_MAX_COUNTER = 1_000_000
_STATUS_MESSAGES = {
    chess.STATUS_MISSING_KING: "a king is missing",
    chess.STATUS_TOO_MANY_KINGS: "a side has more than one king",
    chess.STATUS_PAWNS_ON_BACKRANK: "a pawn stands on the first or last rank",
    chess.STATUS_OPPOSITE_CHECK: "the side that is not to move is in check",
    chess.STATUS_INVALID_EP_SQUARE: "no pawn can just have passed the en passant square",
    chess.STATUS_IMPOSSIBLE_CHECK: "no move can have given this check",
}
_FEN_FIELDS = (r"\S*/\S*", r"(?i:[wb])", r"-|[KQA-Hkqa-h]+", r"-|\w[1-8]", r"-?\d+", r"-?\d+")
_UCI_MOVE = re.compile(r"([a-h][1-8]){2}[nbrq]?")
_SVG_SIZE = 360  # pixels
_KING_START = chess.E1
_CASTLING_ROOKS = {chess.G1: chess.H1, chess.C1: chess.A1}


def from_board(board: chess.Board) -> Chess:
    """Return the state of a python-chess board. Castling rights that have no rook are dropped."""
    status = board.status()
    causes = [cause for flag, cause in _STATUS_MESSAGES.items() if status & flag]
    occupancies = (board.occupied_co[chess.WHITE], board.occupied_co[chess.BLACK])
    if any(
        pieces.bit_count() > 16 or (pieces & board.pawns).bit_count() > 8 for pieces in occupancies
    ):
        causes.append("a side has more than 16 pieces or 8 pawns")
    if max(board.halfmove_clock, board.fullmove_number) > _MAX_COUNTER:
        causes.append(f"a move counter is over {_MAX_COUNTER:,}")
    if causes:
        raise InputError(f"impossible position {board.fen(en_passant='fen')[:100]}: {causes[0]}")
    en_passant = 0
    for move in board.generate_legal_ep():
        en_passant |= 1 << move.from_square | 1 << move.to_square
    bitboards = (
        board.occupied_co[board.turn],
        board.occupied_co[not board.turn],
        board.pawns,
        board.knights,
        board.bishops | board.queens,
        board.rooks | board.queens,
        board.kings,
        board.clean_castling_rights(),
        en_passant,
    )
    relative = [signed(bits if board.turn else chess.flip_vertical(bits)) for bits in bitboards]
    return Chess._make([*relative, board.halfmove_clock, board.ply()])


def to_board(state: Chess) -> chess.Board:
    """Return a python-chess board, in Chess960 mode only if the castling rights need it."""
    is_white = state.ply % 2 == 0
    us, them, pawns, knights, diagonals, straights, kings, castling, en_passant = (
        bits % 2**64 if is_white else chess.flip_vertical(bits % 2**64) for bits in state[:9]
    )
    board = chess.Board(None)
    board.turn = is_white
    board.occupied_co[is_white], board.occupied_co[not is_white], board.occupied = (
        us,
        them,
        us | them,
    )
    board.pawns, board.knights, board.kings = pawns, knights, kings
    board.queens = diagonals & straights
    board.bishops, board.rooks = diagonals ^ board.queens, straights ^ board.queens
    board.castling_rights = castling
    board.ep_square = chess.lsb(en_passant & ~pawns) if en_passant else None
    board.halfmove_clock, board.fullmove_number = state.halfmove_clock, state.ply // 2 + 1
    board.chess960 = board.has_chess960_castling_rights()
    return board


def read_state(text: str, *, x_fen: bool = True) -> tuple[Chess, str]:
    """Read a leading FEN, whose last fields may be missing; with none, the usual start.

    Without `x_fen`, KQkq only mean a king and rooks on their usual squares.
    """
    words = text.split()
    if not words or "/" not in words[0]:
        return from_board(chess.Board()), text
    length = 0
    for pattern, word in zip(_FEN_FIELDS, words, strict=False):
        if not re.fullmatch(pattern, word):
            break
        length += 1
    rest = words[length:]
    if length < 4 and rest and rest[0] != "moves":
        length += 1  # a malformed field, not a move: let python-chess name it
    fields = [
        word if index in (0, 2) else word.lower() for index, word in enumerate(words[:length])
    ]
    has_castling_files = re.search("[A-Ha-h]", "".join(fields[2:3])) is not None
    try:
        board = chess.Board(" ".join(fields), chess960=x_fen or has_castling_files)
    except ValueError as error:
        raise InputError(f"malformed FEN: {str(error)[:200]}") from None
    return from_board(board), " ".join(words[length:])


def write_state(state: Chess) -> str:
    return to_board(state).fen()


def to_move(state: Chess, move: int, *, chess960: bool = False) -> chess.Move:
    """Return a python-chess move. Castling is e1g1, or e1h1 if `chess960` or the rights need it."""
    origin, target, promotion = move & 63, move >> 6 & 63, move >> 12
    if state.us >> target & 1 and not chess960 and not to_board(state).chess960:
        target = chess.G1 if target > origin else chess.C1
    flip = FLIP * (state.ply % 2)
    return chess.Move(origin ^ flip, target ^ flip, promotion + 1 if promotion else None)


def _encode_move(origin: int, target: int, promotion: int | None) -> int:
    return origin | target << 6 | (promotion - 1 if promotion else 0) << 12


def from_board_move(board: chess.Board, move: chess.Move) -> int:
    """Return the code of a legal move in standard chess, without converting `board`."""
    flip = 0 if board.turn else FLIP
    origin, target = move.from_square ^ flip, move.to_square ^ flip
    if origin == _KING_START and board.kings >> move.from_square & 1:
        target = _CASTLING_ROOKS.get(target, target)
    return _encode_move(origin, target, move.promotion)


def from_move(state: Chess, move: chess.Move) -> int:
    """Return the code of a python-chess move, legal or not. Castling may be in either form."""
    flip = FLIP * (state.ply % 2)
    origin, target = move.from_square ^ flip, move.to_square ^ flip
    if origin == _KING_START and state.kings >> _KING_START & 1 and not state.us >> target & 1:
        rook = _CASTLING_ROOKS.get(target)
        if rook is not None and state.castling >> rook & 1:
            target = rook
    return _encode_move(origin, target, move.promotion)


def format_move(state: Chess, move: int) -> str:
    return to_move(state, move).uci()


def read_move(state: Chess, name: str) -> int:
    """Return the code of a UCI or SAN move, or -1."""
    try:
        if _UCI_MOVE.fullmatch(name.lower()):
            return from_move(state, chess.Move.from_uci(name.lower()))
        return from_move(state, to_board(state).parse_san(name))
    except chess.AmbiguousMoveError:
        raise InputError(f"ambiguous move {name!r}: name the file or rank it starts on") from None
    except ValueError:
        return -1


def format_diagram(state: Chess) -> str:
    ranks = str(to_board(state)).splitlines()
    return "\n".join(
        [*(f"{8 - row} {rank}" for row, rank in enumerate(ranks)), "  a b c d e f g h"]
    )


def format_svg(state: Chess) -> str:
    """Return the board as an SVG image."""
    return str(chess.svg.board(to_board(state), size=_SVG_SIZE))


def get_end_reason(state: Chess, move_count: int) -> str:
    board = to_board(state)
    if move_count == 0:
        return "checkmate" if board.is_check() else "stalemate"
    return "insufficient material" if board.is_insufficient_material() else "fifty-move rule"
