"""Attack maps, and the geometry that the feature sets share."""

from typing import NamedTuple

from zugzero_games.bits import lowest_index, popcount, shift_down, swap_bytes
from zugzero_games.chess.board import (
    BISHOP,
    FILE_A,
    FILE_H,
    KING,
    KING_ATTACKS,
    KNIGHT,
    QUEEN,
    ROOK,
    Chess,
    get_diagonal_attacks,
    get_piece_attacks,
    get_straight_attacks,
    shift_sideways,
)
from zugzero_games.game import UNUSED
from zugzero_games.jit import Int32Array, inline, noinline

NO_PIECE_TYPE = 6


class AttackMaps(NamedTuple):
    """The squares that one side attacks, by piece type."""

    pawn: int
    knight: int
    bishop: int
    rook: int
    queen: int
    any: int
    twice: int


@inline
def get_mirror_mask(board: Chess) -> int:
    """Return the xor mask that mirrors squares so that our king is on files e to h."""
    return 0 if lowest_index(board.us & board.kings) & 4 else 7


@inline
def shift_forward(squares: int, side: int) -> int:
    return shift_down(squares, 8) if side else squares << 8


@inline
def orient_bitboard(squares: int, side: int) -> int:
    """Return `squares` relative to `side`, so that its pawns move up."""
    return swap_bytes(squares) if side else squares


@inline
def get_relative_occupancy(board: Chess, side: int) -> tuple[int, int]:
    """Return the pieces of `side` and of its opponent, both relative to `side`."""
    own, other = (board.them, board.us) if side else (board.us, board.them)
    return orient_bitboard(own, side), orient_bitboard(other, side)


@inline
def get_distance(square: int, other_square: int) -> int:
    """Return the Chebyshev distance between two squares."""
    return max(abs((square & 7) - (other_square & 7)), abs((square >> 3) - (other_square >> 3)))


@inline
def get_least_valuable_attacker(attack_maps: AttackMaps, square: int) -> int:
    """Return the lowest piece type that attacks `square`, or NO_PIECE_TYPE."""
    minor = attack_maps.pawn | attack_maps.knight
    major = minor | attack_maps.bishop | attack_maps.rook
    return NO_PIECE_TYPE - (
        (attack_maps.pawn >> square & 1)
        + (minor >> square & 1)
        + ((minor | attack_maps.bishop) >> square & 1)
        + (major >> square & 1)
        + ((major | attack_maps.queen) >> square & 1)
        + (attack_maps.any >> square & 1)
    )


@noinline
def compute_attack_maps(
    board: Chess, side: int, mobility_offset: int, rows: Int32Array, count: int
) -> tuple[AttackMaps, int]:
    """Return the attack maps of `side` and the row count, after adding any mobility rows."""
    own, other = (board.them, board.us) if side else (board.us, board.them)
    occupied = own | other
    ahead = shift_forward(own & board.pawns, side)
    pawn = shift_sideways(ahead)
    king = KING_ATTACKS[lowest_index(own & board.kings)]
    twice = pawn & king | (ahead & ~FILE_H) << 1 & shift_down(ahead & ~FILE_A, 1)
    attacked = pawn | king
    mobility_area = ~own & ~shift_sideways(shift_forward(other & board.pawns, 1 - side))
    king_ring = KING_ATTACKS[lowest_index(other & board.kings)]
    knight = bishop = rook = queen = 0
    for piece_type in range(KNIGHT, KING):
        if piece_type == KNIGHT:
            pieces = own & board.knights
        else:
            pieces = own & (board.diagonals if piece_type != ROOK else ~board.diagonals)
            pieces &= board.straights if piece_type != BISHOP else ~board.straights
        squares = 0
        while pieces:
            attacks = get_piece_attacks(piece_type, lowest_index(pieces), occupied)
            twice |= attacked & attacks
            attacked |= attacks
            squares |= attacks
            if mobility_offset != UNUSED:
                mobility = (side * 4 + piece_type - KNIGHT) * 16 + min(
                    popcount(attacks & mobility_area), 15
                )
                rows[count] = mobility_offset + mobility * 3 + min(popcount(attacks & king_ring), 2)
                count += 1
            pieces &= pieces - 1
        knight, bishop, rook, queen = bishop, rook, queen, squares
    return AttackMaps(pawn, knight, bishop, rook, queen, attacked, twice), count


@inline
def compute_rear_span(squares: int) -> int:
    """Return every square below one of `squares`, on the same file."""
    squares = shift_down(squares, 8)
    squares |= squares >> 8
    squares |= squares >> 16
    return squares | squares >> 32


@inline
def get_most_valuable_type(board: Chess, pieces: int) -> int:
    """Return the highest piece type among `pieces`, or PAWN if there is none."""
    return max(
        KNIGHT * (pieces & board.knights != 0),
        BISHOP * (pieces & board.diagonals != 0),
        ROOK * (pieces & board.straights != 0),
        QUEEN * (pieces & board.diagonals & board.straights != 0),
        KING * (pieces & board.kings != 0),
    )


@inline
def get_king_offset(king: int, side: int, square: int) -> int:
    """Return the index of the offset from `king`, of `side`, to `square`; see sets.py."""
    ahead = ((square >> 3) - (king >> 3)) * (1 - 2 * side)
    return min(abs((square & 7) - (king & 7)), 4) * 8 + min(max(ahead + 2, 0), 7)


@inline
def get_snipers(board: Chess, square: int) -> int:
    """Return the sliders of both sides that would attack `square` on an empty board."""
    diagonals = get_diagonal_attacks(square, 0) & board.diagonals
    return diagonals | get_straight_attacks(square, 0) & board.straights
