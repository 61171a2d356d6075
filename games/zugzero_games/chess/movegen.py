"""Legal chess moves.

A move is `origin | target << 6 | promotion << 12`, in the mover's view of the board. The
promotion is a piece type, or 0. Castling is written as the king capturing its own rook.
"""

from zugzero_games.bits import lowest_index, popcount, shift_down, to_int64
from zugzero_games.chess.board import (
    BETWEEN,
    FILE_A,
    FILE_H,
    KING_ATTACKS,
    KNIGHT,
    KNIGHT_ATTACKS,
    QUEEN,
    RANK_1,
    RANK_3,
    RANK_6,
    RANK_8,
    Chess,
    get_diagonal_attacks,
    get_straight_attacks,
    shift_sideways,
)
from zugzero_games.jit import MoveArray, inline, noinline

ALL_SQUARES = -1


@inline
def get_castling_targets(king: int, rook: int) -> tuple[int, int]:
    """Return the squares of the king and of the rook after castling."""
    return (6, 5) if rook > king else (2, 3)


@inline
def _compute_enemy_attacks(board: Chess, occupied: int) -> int:
    """Return the bitboard of the squares that the opponent attacks."""
    squares: int = shift_down(shift_sideways(board.them & board.pawns), 8)
    squares |= KING_ATTACKS[lowest_index(board.them & board.kings)]
    pieces = board.them & board.knights
    while pieces:
        squares |= KNIGHT_ATTACKS[lowest_index(pieces)]
        pieces &= pieces - 1
    pieces = board.them & board.diagonals
    while pieces:
        squares |= get_diagonal_attacks(lowest_index(pieces), occupied)
        pieces &= pieces - 1
    pieces = board.them & board.straights
    while pieces:
        squares |= get_straight_attacks(lowest_index(pieces), occupied)
        pieces &= pieces - 1
    return to_int64(squares)


@inline
def _find_pins(king: int, snipers: int, us: int, target_mask: int) -> tuple[int, int]:
    """Return the pinning rays of `snipers`, and `target_mask` restricted to any checking ray."""
    rays = 0
    while snipers:
        ray = BETWEEN[64 * king + lowest_index(snipers)] | snipers & -snipers
        blockers = popcount(ray & us)
        if blockers == 0:
            target_mask &= ray
        elif blockers == 1:
            rays |= ray
        snipers &= snipers - 1
    return rays, target_mask


@inline
def _add_moves(origin: int, targets: int, moves: MoveArray, count: int, writes_moves: bool) -> int:
    if not writes_moves:
        return count + popcount(targets)
    while targets:
        moves[count] = origin | lowest_index(targets) << 6
        count += 1
        targets &= targets - 1
    return count


@inline
def _add_pawn_moves(
    step: int, targets: int, moves: MoveArray, count: int, writes_moves: bool
) -> int:
    if not writes_moves:
        return count + popcount(targets) + 3 * popcount(targets & RANK_8)
    while targets:
        target = lowest_index(targets)
        move = target - step | target << 6
        if target >= 56:
            for promotion in range(KNIGHT, QUEEN):
                moves[count] = move | promotion << 12
                count += 1
            move |= QUEEN << 12
        moves[count] = move
        count += 1
        targets &= targets - 1
    return count


@inline
def _get_castling_rooks(board: Chess, king: int, enemy_attacks: int) -> int:
    """Return the rooks with which `king`, which is not in check, can castle now."""
    legal = 0
    rooks = board.castling & RANK_1
    while rooks:
        rook = lowest_index(rooks)
        king_target, rook_target = get_castling_targets(king, rook)
        king_path = BETWEEN[64 * king + king_target] | 1 << king_target
        rook_path = BETWEEN[64 * rook + rook_target] | 1 << rook_target
        others = (board.us | board.them) ^ 1 << king ^ 1 << rook
        if not ((king_path | rook_path) & others or king_path & enemy_attacks):
            # In Chess960 the rook may have been shielding the king's target.
            snipers = get_straight_attacks(king_target, others) & board.them & board.straights
            if not snipers & RANK_1:
                legal |= 1 << rook
        rooks &= rooks - 1
    return legal


@noinline
def _generate_moves(board: Chess, moves: MoveArray, writes_moves: bool) -> int:
    us, them = board.us, board.them
    occupied = us | them
    king_bit = us & board.kings
    king = lowest_index(king_bit)
    enemy_attacks = _compute_enemy_attacks(board, occupied ^ king_bit)

    king_targets = KING_ATTACKS[king] & ~us & ~enemy_attacks
    target_mask = ~us  # for every piece but the king
    if enemy_attacks & king_bit:
        leapers = KNIGHT_ATTACKS[king] & board.knights | shift_sideways(king_bit) << 8 & board.pawns
        if leapers & them:
            target_mask = leapers & them if popcount(leapers & them) == 1 else 0
    else:
        king_targets |= _get_castling_rooks(board, king, enemy_attacks)
    count = _add_moves(king, king_targets, moves, 0, writes_moves)

    snipers = get_diagonal_attacks(king, them) & them & board.diagonals
    diagonal_pins, target_mask = _find_pins(king, snipers, us, target_mask)
    snipers = get_straight_attacks(king, them) & them & board.straights
    straight_pins, target_mask = _find_pins(king, snipers, us, target_mask)

    pieces = us & board.knights & ~(diagonal_pins | straight_pins)
    while pieces:
        origin = lowest_index(pieces)
        count = _add_moves(origin, KNIGHT_ATTACKS[origin] & target_mask, moves, count, writes_moves)
        pieces &= pieces - 1
    pieces = us & board.diagonals & ~straight_pins
    while pieces:
        origin = lowest_index(pieces)
        pin_mask = diagonal_pins if diagonal_pins >> origin & 1 else ALL_SQUARES
        targets = get_diagonal_attacks(origin, occupied) & target_mask & pin_mask
        count = _add_moves(origin, targets, moves, count, writes_moves)
        pieces &= pieces - 1
    pieces = us & board.straights & ~diagonal_pins
    while pieces:
        origin = lowest_index(pieces)
        pin_mask = straight_pins if straight_pins >> origin & 1 else ALL_SQUARES
        targets = get_straight_attacks(origin, occupied) & target_mask & pin_mask
        count = _add_moves(origin, targets, moves, count, writes_moves)
        pieces &= pieces - 1

    pawns = us & board.pawns
    unpinned = pawns & ~(diagonal_pins | straight_pins)
    pushes = (unpinned << 8 | (pawns & straight_pins) << 8 & straight_pins) & ~occupied
    count = _add_pawn_moves(8, pushes & target_mask, moves, count, writes_moves)
    count = _add_pawn_moves(
        16, (pushes & RANK_3) << 8 & ~occupied & target_mask, moves, count, writes_moves
    )
    pinned = pawns & diagonal_pins
    left = (unpinned << 7 | pinned << 7 & diagonal_pins) & ~FILE_H
    count = _add_pawn_moves(7, left & them & target_mask, moves, count, writes_moves)
    right = (unpinned << 9 | pinned << 9 & diagonal_pins) & ~FILE_A
    count = _add_pawn_moves(9, right & them & target_mask, moves, count, writes_moves)

    pieces = board.en_passant & pawns
    while pieces:
        count = _add_moves(
            lowest_index(pieces), board.en_passant & RANK_6, moves, count, writes_moves
        )
        pieces &= pieces - 1
    return count


def legal_moves(board: Chess, moves: MoveArray) -> int:
    return _generate_moves(board, moves, True)


def count_moves(board: Chess, scratch: MoveArray) -> int:
    return _generate_moves(board, scratch, False)
