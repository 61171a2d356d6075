"""Making a chess move, and ending the game."""

from zugzero_games.bits import lowest_index, mix_bits, popcount, shift_down, swap_bytes
from zugzero_games.chess.board import (
    BISHOP,
    DARK_SQUARES,
    KNIGHT,
    QUEEN,
    RANK_1,
    ROOK,
    Chess,
    get_enemy_attackers,
    is_in_check,
    shift_sideways,
)
from zugzero_games.chess.movegen import get_castling_targets
from zugzero_games.game import DRAW, LOSS, ONGOING
from zugzero_games.jit import inline, noinline

FIFTY_MOVES = 100


@noinline
def _compute_en_passant(board: Chess, victim: int) -> int:
    """Return the `en_passant` field after the opponent's double push to the bit `victim`."""
    king = lowest_index(board.us & board.kings)
    field = 0
    capturers = shift_sideways(victim) & board.us & board.pawns
    while capturers:
        capturer = capturers & -capturers
        if not get_enemy_attackers(
            board, king, (board.us | board.them) ^ capturer ^ victim ^ victim << 8
        ):
            field |= capturer | victim << 8
        capturers ^= capturer
    return field


def play(board: Chess, move: int) -> Chess:
    origin, target, promotion = move & 63, move >> 6 & 63, move >> 12
    origin_bit, target_bit = 1 << origin, 1 << target
    cleared = origin_bit | target_bit
    # Each of these is the target's bit if the moving piece is of that type, else 0.
    pawn = (board.pawns >> origin & 1) << target
    knight = (board.knights >> origin & 1) << target
    diagonal = (board.diagonals >> origin & 1) << target
    straight = (board.straights >> origin & 1) << target
    king = (board.kings >> origin & 1) << target
    clock = 0 if pawn | target_bit & board.them else board.halfmove_clock + 1
    castling = board.castling & ~cleared & ~(RANK_1 if king else 0)

    if promotion:
        pawn = 0
        knight = target_bit if promotion == KNIGHT else 0
        diagonal = target_bit if promotion in (BISHOP, QUEEN) else 0
        straight = target_bit if promotion >= ROOK else 0
    elif pawn & board.en_passant:
        cleared |= shift_down(target_bit, 8)
    elif target_bit & board.us:
        king_target, rook_target = get_castling_targets(origin, target)
        king, straight = 1 << king_target, 1 << rook_target
        target_bit = king | straight

    us = swap_bytes(board.them & ~cleared)
    them = swap_bytes(board.us & ~cleared | target_bit)
    pawns = swap_bytes(board.pawns & ~cleared | pawn)
    knights = swap_bytes(board.knights & ~cleared | knight)
    diagonals = swap_bytes(board.diagonals & ~cleared | diagonal)
    straights = swap_bytes(board.straights & ~cleared | straight)
    kings = swap_bytes(board.kings & ~cleared | king)
    castling, ply = swap_bytes(castling), board.ply + 1
    en_passant = 0
    double_pushed = swap_bytes(pawn & origin_bit << 16)
    if shift_sideways(double_pushed) & us & pawns:
        after = Chess(us, them, pawns, knights, diagonals, straights, kings, 0, 0, 0, 0)
        en_passant = _compute_en_passant(after, double_pushed)
    return Chess(
        us, them, pawns, knights, diagonals, straights, kings, castling, en_passant, clock, ply
    )


@inline
def _has_insufficient_material(board: Chess) -> bool:
    """Return whether only kings remain, with one knight or with bishops on one color."""
    if board.pawns | board.straights:
        return False
    if board.knights:
        return popcount(board.knights | board.diagonals) == 1
    return board.diagonals & DARK_SQUARES == 0 or board.diagonals & ~DARK_SQUARES == 0


def outcome(board: Chess, move_count: int) -> int:
    if move_count == 0:
        return LOSS if is_in_check(board) else DRAW
    return (
        DRAW
        if board.halfmove_clock >= FIFTY_MOVES or _has_insufficient_material(board)
        else ONGOING
    )


@inline
def repetition_key(board: Chess) -> int:
    # Pawns and the piece count cannot change between two positions that are compared.
    ours = mix_bits(board.us ^ mix_bits(board.knights ^ mix_bits(board.kings)))
    rights = board.castling | board.en_passant
    return mix_bits(ours + mix_bits(board.diagonals ^ mix_bits(board.straights ^ mix_bits(rights))))


def position_key(board: Chess) -> int:
    """Return a key without the move number, and with the halfmove clock // 8, as in a net."""
    return repetition_key(board) ^ mix_bits(mix_bits(board.pawns) + (board.halfmove_clock >> 3))


def reversible_plies(board: Chess) -> int:
    return board.halfmove_clock
