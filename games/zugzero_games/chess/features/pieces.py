"""Piece-square, placement and material features."""

from zugzero_games.bits import lowest_index, popcount, to_int64
from zugzero_games.chess.board import (
    BISHOP,
    DARK_SQUARES,
    FILE_A,
    KNIGHT,
    ROOK,
    Chess,
    get_piece_attacks,
    get_piece_type,
    shift_sideways,
)
from zugzero_games.chess.features.attacks import (
    AttackMaps,
    compute_rear_span,
    get_distance,
    get_least_valuable_attacker,
    get_mirror_mask,
    orient_bitboard,
    shift_forward,
)
from zugzero_games.chess.features.sets import PIECES, THREATS
from zugzero_games.game import UNUSED
from zugzero_games.jit import Int32Array, inline


@inline
def add_pieces(
    board: Chess,
    side: int,
    own: AttackMaps,
    other: AttackMaps,
    offsets: Int32Array,
    rows: Int32Array,
    count: int,
) -> int:
    friendly = board.them if side else board.us
    mirror = get_mirror_mask(board)
    pieces = friendly if offsets[PIECES] != UNUSED else 0
    offset = offsets[PIECES] + side * 6 * 64
    while pieces:
        square = lowest_index(pieces)
        safety = 2 * (other.any >> square & 1) + (own.any >> square & 1)
        rows[count] = (
            offset + (safety * 12 + get_piece_type(board, square)) * 64 + (square ^ mirror)
        )
        count += 1
        pieces &= pieces - 1
    pieces = friendly & other.any if offsets[THREATS] != UNUSED else 0
    while pieces:
        square = lowest_index(pieces)
        index = (side * 6 + get_piece_type(board, square)) * 6 + get_least_valuable_attacker(
            other, square
        )
        rows[count] = offsets[THREATS] + 2 * index + (own.any >> square & 1)
        count += 1
        pieces &= pieces - 1
    return count


@inline
def add_placement(
    board: Chess, side: int, other: AttackMaps, offset: int, rows: Int32Array, count: int
) -> int:
    friendly, enemy = (board.them, board.us) if side else (board.us, board.them)
    pawns, other_pawns = friendly & board.pawns, enemy & board.pawns
    enemy_front_span = orient_bitboard(compute_rear_span(orient_bitboard(other_pawns, side)), side)
    pawn_attacks = shift_sideways(shift_forward(pawns, side))
    pieces = friendly & ~board.pawns & ~board.kings
    while pieces:
        square = lowest_index(pieces)
        piece_type, file = get_piece_type(board, square), FILE_A << (square & 7)
        attacks = get_piece_attacks(piece_type, square, friendly | enemy)
        mobility = min(popcount(attacks & ~friendly & ~other.any), 3)
        is_open = (
            other_pawns & file
            if piece_type >= ROOK
            else shift_sideways(enemy_front_span) >> square & 1
        ) == 0
        if piece_type == KNIGHT:
            support = pawn_attacks >> square & 1
        elif piece_type == BISHOP:
            color = DARK_SQUARES if DARK_SQUARES >> square & 1 else ~DARK_SQUARES
            support = min(popcount(pawns & color) >> 1, 3)
        else:
            support = to_int64(attacks & friendly & board.straights != 0)
        index = ((side * 4 + piece_type - KNIGHT) * 4 + mobility) * 2 + (pawns & file == 0)
        rows[count] = offset + (index * 2 + is_open) * 4 + support
        count += 1
        pieces &= pieces - 1
    return count


@inline
def _encode_material(board: Chess, friendly: int) -> int:
    minors = min(popcount(friendly & (board.knights | board.diagonals & ~board.straights)), 4)
    rooks = min(popcount(friendly & board.straights & ~board.diagonals), 2)
    return (minors * 3 + rooks) * 2 + (friendly & board.straights & board.diagonals != 0)


@inline
def _encode_bishop_colors(board: Chess, friendly: int) -> int:
    bishops = friendly & board.diagonals & ~board.straights
    dark = ~DARK_SQUARES if get_mirror_mask(board) else DARK_SQUARES
    return 2 * (bishops & dark != 0) + (bishops & ~dark != 0)


@inline
def add_material(board: Chess, offset: int, rows: Int32Array, count: int) -> int:
    us, them = board.us, board.them
    pawns = min(popcount(us & board.pawns), 8) * 9 + min(popcount(them & board.pawns), 8)
    rows[count] = offset + _encode_material(board, us) * 30 + _encode_material(board, them)
    rows[count + 1] = offset + 900 + pawns
    rows[count + 2] = (
        offset + 981 + _encode_bishop_colors(board, us) * 4 + _encode_bishop_colors(board, them)
    )
    return count + 3


@inline
def add_game_state(board: Chess, offset: int, rows: Int32Array, count: int) -> int:
    rights = 3 * popcount(board.castling & board.us) + popcount(board.castling & board.them)
    king_distance = get_distance(
        lowest_index(board.kings), lowest_index(board.kings & board.kings - 1)
    )
    rows[count] = offset + rights
    rows[count + 1] = offset + 9 + min(board.halfmove_clock >> 3, 12)
    rows[count + 2] = offset + 22 + king_distance
    return count + 3
