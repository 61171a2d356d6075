"""Pawn structure and passed pawns."""

from zugzero_games.bits import lowest_index
from zugzero_games.chess.board import RANK_1, Chess, shift_sideways
from zugzero_games.chess.features.attacks import (
    AttackMaps,
    compute_rear_span,
    get_distance,
    get_relative_occupancy,
    orient_bitboard,
)
from zugzero_games.chess.features.sets import PASSED_PAWNS, PAWNS
from zugzero_games.game import UNUSED
from zugzero_games.jit import Int32Array, inline


@inline
def add_pawns(board: Chess, side: int, offsets: Int32Array, rows: Int32Array, count: int) -> int:
    own, other = get_relative_occupancy(board, side)
    pawns, kings = orient_bitboard(board.pawns, side), orient_bitboard(board.kings, side)
    king, other_king = lowest_index(own & kings), lowest_index(other & kings)
    ours = own & pawns
    doubled, opposed = compute_rear_span(ours), compute_rear_span(other & pawns)
    isolated = ~shift_sideways((doubled & RANK_1) * 0x0101010101010101)
    phalanx = shift_sideways(ours)
    pieces = ours & (isolated | doubled | ~opposed) if offsets[PAWNS] != UNUSED else 0
    while pieces:
        square = lowest_index(pieces)
        flags = (isolated >> square & 1) * 8 + (doubled >> square & 1) * 4
        flags += (~opposed >> square & 1) * 2 + (phalanx >> square & 1)
        index = (square >> 3) * 4 + min(square & 7, ~square & 7)
        rows[count] = offsets[PAWNS] + (side * 16 + flags) * 32 + index
        count += 1
        pieces &= pieces - 1
    pieces = (
        ours & ~(doubled | opposed | shift_sideways(opposed))
        if offsets[PASSED_PAWNS] != UNUSED
        else 0
    )
    while pieces:
        stop_square = lowest_index(pieces) + 8
        index = (side * 6 + (stop_square >> 3) - 2) * 2 + ((own | other) >> stop_square & 1)
        distances = min(get_distance(king, stop_square), 4) * 6 + min(
            get_distance(other_king, stop_square), 5
        )
        rows[count] = offsets[PASSED_PAWNS] + index * 30 + distances
        count += 1
        pieces &= pieces - 1
    return count


@inline
def add_pawn_races(
    board: Chess,
    side: int,
    own: AttackMaps,
    other: AttackMaps,
    offset: int,
    rows: Int32Array,
    count: int,
) -> int:
    friendly, enemy = get_relative_occupancy(board, side)
    pawns, kings = orient_bitboard(board.pawns, side), orient_bitboard(board.kings, side)
    defended, attacked = orient_bitboard(own.any, side), orient_bitboard(other.any, side)
    other_king, has_only_pawns = lowest_index(enemy & kings), enemy & ~(pawns | kings) == 0
    opposed, obstructed = compute_rear_span(enemy & pawns), compute_rear_span(attacked | enemy)
    pieces = friendly & pawns & ~(opposed | shift_sideways(opposed))
    while pieces:
        square = lowest_index(pieces)
        is_unstoppable = get_distance(other_king, square | 56) - side > min(7 - (square >> 3), 5)
        flags = (
            (obstructed >> square & 1) * 8 + (defended >> square + 8 & 1) * 4 + is_unstoppable * 2
        )
        rows[count] = offset + (side * 6 + (square >> 3) - 1) * 16 + flags + has_only_pawns
        count += 1
        pieces &= pieces - 1
    return count
