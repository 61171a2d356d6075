"""Chess for dense nets: the piece on each square, and AlphaZero's 73 planes of moves."""

import itertools

from zugzero_games.bit_planes import write_piece_masks
from zugzero_games.bits import shift_down, swap_bytes
from zugzero_games.chess.board import BISHOP, KNIGHT, QUEEN, RANK_6, ROOK, Chess, get_piece_type
from zugzero_games.jit import Int64Array, inline, register_implementation

KINDS = 7  # pawn to king; then a rook that may castle, or a pawn that may be captured en passant
_STEPS = [step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)]
_JUMPS = [
    jump for jump in itertools.product((-2, -1, 1, 2), repeat=2) if abs(jump[0] * jump[1]) == 2
]
# For each plane: files, ranks, and the piece promoted to.
_PLANES = [
    *(
        (files * distance, ranks * distance, 0)
        for files, ranks in _STEPS
        for distance in range(1, 8)
    ),
    *((files, ranks, 0) for files, ranks in _JUMPS),
    *((files, 1, piece) for files in (-1, 0, 1) for piece in (KNIGHT, BISHOP, ROOK)),
]
ACTION_PLANES = len(_PLANES)


@inline
def _get_special_pieces(board: Chess) -> int:
    """Return the bitboard of the last kind in KINDS."""
    return board.castling | shift_down(board.en_passant & RANK_6, 8)


def occupant(board: Chess, cell: int) -> int:
    special = _get_special_pieces(board)
    piece_type = KINDS if special >> cell & 1 else 1 + get_piece_type(board, cell)
    return piece_type * ((board.us >> cell & 1) - (board.them >> cell & 1))


def _write_piece_masks(
    board: Chess, is_theirs: int, masks: Int64Array, _layout: object, _pieces: object
) -> None:
    special = _get_special_pieces(board)
    queens = board.diagonals & board.straights
    bishops, rooks = board.diagonals ^ queens, board.straights & ~(queens | special)
    kinds = board.pawns & ~special, board.knights, bishops, rooks, queens, board.kings, special
    for index in range(KINDS):
        movers, others = kinds[index] & board.us, kinds[index] & board.them
        masks[index] = swap_bytes(others) if is_theirs else movers
        masks[KINDS + index] = swap_bytes(movers) if is_theirs else others


register_implementation(write_piece_masks, Chess, _write_piece_masks)


def create_action_table() -> dict[int, int]:
    """Return each move code's action. A queen promotion shares the plain pawn move's."""
    table = {}
    for plane, (files, ranks, promotion) in enumerate(_PLANES):
        for origin in range(64):
            file, rank = origin % 8 + files, origin // 8 + ranks
            is_promotion = (rank, ranks) == (7, 1) and abs(files) <= 1
            if 0 <= file < 8 and 0 <= rank < 8 and (is_promotion or not promotion):
                for piece in {promotion, promotion or QUEEN * is_promotion}:
                    table[origin | (8 * rank + file) << 6 | piece << 12] = 64 * plane + origin
    return table
