"""The chess state, and the squares that each piece attacks.

The board is relative to the side to move: it is flipped vertically after every move, so our
pawns always move up. Square 0 is our near-left corner (a1 for White, a8 for Black).
"""

from typing import NamedTuple

import chess
import numpy as np

from zugzero_games.bits import count_leading_zeros, lowest_index, shift_down, signed
from zugzero_games.jit import Int64Array, inline

PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING = range(6)
FLIP = 56  # xor with it flips a square vertically

FILE_A, FILE_H = signed(chess.BB_FILE_A), signed(chess.BB_FILE_H)
RANK_1, RANK_3, RANK_6, RANK_8 = (signed(0xFF << 8 * rank) for rank in (0, 2, 5, 7))
DARK_SQUARES = signed(chess.BB_DARK_SQUARES)
_TOP_BIT = signed(1 << 63)


class Chess(NamedTuple):
    us: int
    them: int
    pawns: int
    knights: int
    diagonals: int  # bishops and queens
    straights: int  # rooks and queens
    kings: int
    castling: int  # the rooks that may still castle
    en_passant: int  # the target square and the pawns that can legally capture there, or 0
    halfmove_clock: int  # plies since a capture or a pawn move
    ply: int  # even when White is to move


def _create_table(bitboards: list[int]) -> Int64Array:
    return np.array(bitboards, np.uint64).view(np.int64)


def _compute_ray(square: int, files: int, ranks: int) -> int:
    steps = ((square % 8 + k * files, square // 8 + k * ranks) for k in range(1, 8))
    return sum(1 << 8 * rank + file for file, rank in steps if 0 <= file < 8 and 0 <= rank < 8)


KNIGHT_ATTACKS = _create_table(list(chess.BB_KNIGHT_ATTACKS))
KING_ATTACKS = _create_table(list(chess.BB_KING_ATTACKS))
BETWEEN = _create_table([chess.between(a, b) for a in range(64) for b in range(64)])
# For each square: along its rank, file and two diagonals, the ray below it and the ray above it.
_RAYS = _create_table(
    [
        _compute_ray(square, sign * files, sign * ranks)
        for square in range(64)
        for files, ranks in ((1, 0), (0, 1), (1, 1), (-1, 1))
        for sign in (-1, 1)
    ]
)


@inline
def get_line_attacks(ray: int, occupied: int) -> int:
    """Obstruction difference: subtraction fills the gap between the nearest two blockers."""
    below, above = _RAYS[ray], _RAYS[ray + 1]
    nearest_below = shift_down(_TOP_BIT, count_leading_zeros(below & occupied | 1))
    blockers = above & occupied
    attacks: int = (below | above) & (blockers ^ (blockers - nearest_below))
    return attacks


@inline
def get_straight_attacks(square: int, occupied: int) -> int:
    return get_line_attacks(8 * square, occupied) | get_line_attacks(8 * square + 2, occupied)


@inline
def get_diagonal_attacks(square: int, occupied: int) -> int:
    return get_line_attacks(8 * square + 4, occupied) | get_line_attacks(8 * square + 6, occupied)


@inline
def shift_sideways(squares: int) -> int:
    """Return the squares one file to the left and right of `squares`."""
    return shift_down(squares & ~FILE_A, 1) | (squares & ~FILE_H) << 1


@inline
def get_piece_attacks(piece_type: int, square: int, occupied: int) -> int:
    """Return the squares that our piece of `piece_type` attacks from `square`."""
    attacks: int = 0
    if piece_type == PAWN:
        attacks = shift_sideways(1 << square) << 8
    elif piece_type == KNIGHT:
        attacks = KNIGHT_ATTACKS[square]
    elif piece_type == KING:
        attacks = KING_ATTACKS[square]
    else:
        if piece_type != ROOK:
            attacks = get_diagonal_attacks(square, occupied)
        if piece_type != BISHOP:
            attacks |= get_straight_attacks(square, occupied)
    return attacks


@inline
def get_piece_type(board: Chess, square: int) -> int:
    """Return the type of the piece on `square`, or PAWN if it is empty."""
    sliders = BISHOP * (board.diagonals >> square & 1) + ROOK * (board.straights >> square & 1)
    return min(sliders, QUEEN) + (board.knights >> square & 1) + KING * (board.kings >> square & 1)


@inline
def get_attackers(board: Chess, square: int, occupied: int) -> int:
    """Return the bitboard of both sides' pieces in `occupied` that attack `square`."""
    adjacent = shift_sideways(1 << square)
    pieces: int = (
        (adjacent << 8 & board.them | shift_down(adjacent, 8) & board.us) & board.pawns
        | KNIGHT_ATTACKS[square] & board.knights
        | KING_ATTACKS[square] & board.kings
        | get_diagonal_attacks(square, occupied) & board.diagonals
        | get_straight_attacks(square, occupied) & board.straights
    )
    return pieces & occupied


@inline
def get_enemy_attackers(board: Chess, square: int, occupied: int) -> int:
    """Return the bitboard of the opponent's pieces in `occupied` that attack `square`."""
    return get_attackers(board, square, occupied) & board.them


@inline
def is_in_check(board: Chess) -> bool:
    return (
        get_enemy_attackers(board, lowest_index(board.us & board.kings), board.us | board.them) != 0
    )
