"""King safety features."""

from zugzero_games.bits import lowest_index, popcount, shift_down
from zugzero_games.chess.board import (
    FILE_A,
    KING_ATTACKS,
    KNIGHT,
    KNIGHT_ATTACKS,
    Chess,
    get_diagonal_attacks,
    get_piece_type,
    get_straight_attacks,
)
from zugzero_games.chess.features.attacks import (
    AttackMaps,
    get_distance,
    get_king_offset,
    get_least_valuable_attacker,
    get_relative_occupancy,
    orient_bitboard,
    shift_forward,
)
from zugzero_games.chess.features.sets import CHECKS, KING_OFFSET_COUNT, KING_SAFETY
from zugzero_games.game import UNUSED
from zugzero_games.jit import Int32Array, inline


@inline
def add_king_safety(
    board: Chess,
    side: int,
    own: AttackMaps,
    other: AttackMaps,
    offsets: Int32Array,
    rows: Int32Array,
    count: int,
) -> int:
    friendly, occupied = board.them if side else board.us, board.us | board.them
    king = lowest_index(friendly & board.kings)
    if offsets[CHECKS] != UNUSED:
        unguarded = (friendly | ~occupied) & ~own.any
        diagonal = get_diagonal_attacks(king, occupied) & unguarded
        straight = get_straight_attacks(king, occupied) & unguarded
        checks = (
            (other.knight & KNIGHT_ATTACKS[king] & unguarded != 0)
            + 2 * (other.bishop & diagonal != 0)
            + 4 * (other.rook & straight != 0)
            + 8 * (other.queen & (diagonal | straight) != 0)
        )
        rows[count] = offsets[CHECKS] + (side * 2 + (other.any >> king & 1)) * 16 + checks
        count += 1
    if offsets[KING_SAFETY] != UNUSED:
        ring = KING_ATTACKS[king]
        shield_count = min(
            popcount(shift_forward(ring | 1 << king, side) & friendly & board.pawns), 3
        )
        attacked_count = min(popcount(ring & other.any), 4)
        escape_count = min(popcount(ring & ~other.any & ~friendly), 4)
        rows[count] = (
            offsets[KING_SAFETY]
            + ((side * 4 + shield_count) * 5 + attacked_count) * 5
            + escape_count
        )
        count += 1
    return count


@inline
def add_king_tropism(board: Chess, side: int, offset: int, rows: Int32Array, count: int) -> int:
    friendly = board.them if side else board.us
    king, other_king = lowest_index(friendly & board.kings), lowest_index(~friendly & board.kings)
    pieces = friendly & ~board.pawns & ~board.kings
    while pieces:
        square = lowest_index(pieces)
        piece_type = side * 4 + get_piece_type(board, square) - KNIGHT
        index = piece_type * KING_OFFSET_COUNT + get_king_offset(other_king, 1 - side, square)
        rows[count] = offset + index * 4 + min(get_distance(king, square), 4) - 1
        count += 1
        pieces &= pieces - 1
    return count


@inline
def add_pawn_shield(board: Chess, side: int, offset: int, rows: Int32Array, count: int) -> int:
    own, other = get_relative_occupancy(board, side)
    if not other & orient_bitboard(board.diagonals & board.straights, side):
        return count
    pawns, king = (
        orient_bitboard(board.pawns, side),
        lowest_index(own & orient_bitboard(board.kings, side)),
    )
    center_file = min(max(king & 7, 1), 6)
    for file in range(center_file - 1, center_file + 2):
        ahead = shift_down(pawns, (king & 56) + file) & FILE_A
        own_distance = lowest_index(ahead & shift_down(own, (king & 56) + file) | 1 << 32) >> 3
        other_distance = lowest_index(ahead & shift_down(other, (king & 56) + file) | 1 << 40) >> 3
        index = (side * 4 + min(file, 7 - file)) * 2 + (file == king & 7)
        rows[count] = offset + (index * 5 + own_distance) * 6 + other_distance
        count += 1
    return count


@inline
def add_king_ring(
    board: Chess,
    side: int,
    own: AttackMaps,
    other: AttackMaps,
    offset: int,
    rows: Int32Array,
    count: int,
) -> int:
    friendly = board.them if side else board.us
    king = lowest_index(friendly & board.kings)
    squares = KING_ATTACKS[king] & other.any
    while squares:
        square = lowest_index(squares)
        rank = ((square >> 3) - (king >> 3)) * (1 - 2 * side) + 1
        index = (side * 3 + rank) * 2 + (square & 7 == king & 7)
        flags = (other.twice >> square & 1) * 4 + (own.twice >> square & 1) * 2
        flags += friendly >> square & 1
        rows[count] = offset + (index * 6 + get_least_valuable_attacker(other, square)) * 8 + flags
        count += 1
        squares &= squares - 1
    return count
