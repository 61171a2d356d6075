"""The features of each legal chess move. `sets.py` defines each set."""

from typing import NamedTuple

from zugzero_games.bits import lowest_index, popcount, to_int64
from zugzero_games.chess.board import (
    BETWEEN,
    KING,
    KING_ATTACKS,
    PAWN,
    QUEEN,
    Chess,
    get_attackers,
    get_line_attacks,
    get_piece_attacks,
    get_piece_type,
    is_in_check,
)
from zugzero_games.chess.features.attacks import (
    AttackMaps,
    compute_attack_maps,
    get_king_offset,
    get_least_valuable_attacker,
    get_mirror_mask,
    get_most_valuable_type,
    get_snipers,
)
from zugzero_games.chess.features.sets import (
    EVASIONS,
    EXCHANGE,
    KING_ATTACK,
    KING_OFFSET_COUNT,
    MOVE_MOBILITY,
    MOVE_THREATS,
    ORIGIN,
    SQUARE_CONTROL,
    TARGET,
)
from zugzero_games.game import UNUSED, count_moves, play
from zugzero_games.jit import Int32Array, MoveArray, inline, noinline
from zugzero_games.jit.pointers import offset_pointer

QUEEN_PROMOTION, UNDERPROMOTION, CASTLING = 6, 7, 8
NO_CHECK = 4


class MovingPiece(NamedTuple):
    """The values that all moves of one piece share."""

    origin: int
    piece_type: int
    threat_index: int  # 2 * the type of its least valuable attacker + whether it is defended
    discovered_type: int  # the highest piece type that our sliders attack once it moves
    is_sole_defender: int  # of an attacked piece
    other_attacks: int  # the squares that our other pieces attack


class MoveInfo(NamedTuple):
    piece: MovingPiece
    target: int
    attacks: int  # the squares that it will attack
    attacked_pieces: int  # the opponent's pieces on those squares


@inline
def _describe_piece(board: Chess, origin: int, ours: AttackMaps, theirs: AttackMaps) -> MovingPiece:
    piece_type, occupied, discovered = get_piece_type(board, origin), board.us | board.them, 0
    if (ours.bishop | ours.rook | ours.queen) >> origin & 1:
        for line in range(4):
            blockers = get_line_attacks(8 * origin + 2 * line, occupied) & occupied
            sliders = board.straights if line < 2 else board.diagonals
            discovered |= blockers & board.them if blockers & board.us & sliders else 0
    sole_attacks = get_piece_attacks(piece_type, origin, occupied) & ~ours.twice
    is_sole_defender = to_int64(sole_attacks & board.us & theirs.any & ~board.kings != 0)
    threat_index = get_least_valuable_attacker(theirs, origin) * 2 + (ours.any >> origin & 1)
    return MovingPiece(
        origin,
        piece_type,
        threat_index,
        get_most_valuable_type(board, discovered),
        is_sole_defender,
        ours.any & ~sole_attacks,
    )


@inline
def _find_pin_rays(board: Chess, king: int) -> int:
    """Return the rays from the opponent's `king` to our sliders that pin a piece to it."""
    rays, snipers = 0, get_snipers(board, king) & board.us
    while snipers:
        ray = BETWEEN[64 * king + lowest_index(snipers)]
        if popcount(ray & (board.us | board.them)) == 1:
            rays |= ray | snipers & -snipers
        snipers &= snipers - 1
    return rays


@inline
def _encode_exchange(board: Chess, info: MoveInfo, ours: AttackMaps, theirs: AttackMaps) -> int:
    target = info.target
    captured_type = (board.them >> target & 1) * (get_piece_type(board, target) + 1)
    # The moving piece itself attacks its target, unless the move is a pawn push.
    defended = ours.any if info.piece.piece_type == PAWN and captured_type == 0 else ours.twice
    index = (info.piece.piece_type * 6 + captured_type) * 7 + get_least_valuable_attacker(
        theirs, target
    )
    return index * 4 + 2 * (defended >> target & 1) + (info.attacked_pieces & board.kings != 0)


@inline
def _encode_threats(board: Chess, info: MoveInfo, theirs: AttackMaps) -> int:
    target_index = get_most_valuable_type(board, info.attacked_pieces) * 2 + (
        info.attacked_pieces & ~theirs.any & ~board.kings != 0
    )
    return (info.piece.piece_type * 14 + info.piece.threat_index) * 12 + target_index


@inline
def _encode_square_control(board: Chess, info: MoveInfo, theirs: AttackMaps, pin_rays: int) -> int:
    target, attacker_counts = info.target, 0
    if theirs.any >> target & 1:
        occupied = (board.us | board.them) ^ 1 << info.piece.origin
        pieces = get_attackers(board, target, occupied)
        unpinned = board.them if pin_rays >> target & 1 else board.them & ~pin_rays
        attacker_counts = min(popcount(pieces & unpinned), 3) * 4 + min(
            popcount(pieces & board.us), 3
        )
    move_type = info.piece.piece_type * 2 + (board.them >> target & 1)
    return (move_type * 16 + attacker_counts) * 6 + info.piece.discovered_type


@inline
def _encode_king_attack(board: Chess, info: MoveInfo, theirs: AttackMaps, king: int) -> int:
    ring: int = KING_ATTACKS[king]
    escape_count = min(popcount(ring & ~board.them & ~info.piece.other_attacks & ~info.attacks), 2)
    ring_attacks = info.attacks & ring
    pressure = to_int64(ring_attacks != 0) + (
        ring_attacks & info.piece.other_attacks & ~theirs.twice != 0
    )
    index = info.piece.piece_type * KING_OFFSET_COUNT + get_king_offset(king, 1, info.target)
    return ((index * 2 + (info.attacked_pieces >> king & 1)) * 3 + escape_count) * 3 + pressure


@inline
def _encode_mobility(board: Chess, info: MoveInfo, theirs: AttackMaps) -> int:
    mobility = min(popcount(info.attacks & ~theirs.any & ~board.us), 7)
    threatened = (board.us ^ 1 << info.piece.origin) & theirs.any & ~board.kings
    flags = (info.attacks & threatened != 0) * 4 + info.piece.is_sole_defender * 2
    is_fork = popcount(info.attacked_pieces & ~(board.pawns & theirs.any)) > 1
    return (info.piece.piece_type * 8 + mobility) * 8 + flags + is_fork


@noinline
def _count_evasions(board: Chess, move: int, scratch: MoveArray) -> int:
    after = play(board, move)
    return min(count_moves(after, scratch), NO_CHECK - 1) if is_in_check(after) else NO_CHECK


@inline
def _encode_evasions(
    board: Chess, info: MoveInfo, theirs: AttackMaps, move: int, scratch: MoveArray
) -> int:
    target, evasion_count = info.target, NO_CHECK
    moves_two_pieces = (board.us | board.en_passant) >> target & 1
    if info.attacked_pieces & board.kings or info.piece.discovered_type == KING or moves_two_pieces:
        evasion_count = _count_evasions(board, move, scratch)
    if evasion_count == NO_CHECK:
        return NO_CHECK * 6 * 2 * 7
    move_type = (evasion_count * 6 + info.piece.piece_type) * 2 + (board.them >> target & 1)
    return move_type * 7 + get_least_valuable_attacker(theirs, target)


@inline
def _write_row(rows: Int32Array, offset: int, index: int) -> Int32Array:
    """Write a row if its set is used, and return the pointer to the next row."""
    if offset != UNUSED:
        rows[0] = offset + index
        rows = offset_pointer(rows, 1)
    return rows


def move_features(
    board: Chess, moves: MoveArray, count: int, offsets: Int32Array, rows: Int32Array
) -> None:
    ours, _ = compute_attack_maps(board, 0, UNUSED, rows, 0)
    theirs, _ = compute_attack_maps(board, 1, UNUSED, rows, 0)
    mirror, king = get_mirror_mask(board), lowest_index(board.them & board.kings)
    piece, pin_rays = MovingPiece(-1, 0, 0, 0, 0, 0), _find_pin_rays(board, king)
    is_tactical = False
    for index in range(EXCHANGE, EVASIONS + 1):
        is_tactical |= offsets[index] != UNUSED
    for index in range(count):
        move = to_int64(moves[index])
        origin, target, promotion = move & 63, move >> 6 & 63, move >> 12
        piece_type = get_piece_type(board, origin)
        move_type = CASTLING if board.us >> target & 1 else piece_type
        if promotion:
            move_type = QUEEN_PROMOTION if promotion == QUEEN else UNDERPROMOTION
        rows = _write_row(rows, offsets[ORIGIN], piece_type * 64 + (origin ^ mirror))
        rows = _write_row(rows, offsets[TARGET], move_type * 64 + (target ^ mirror))
        if not is_tactical:
            continue
        if origin != piece.origin:
            piece = _describe_piece(board, origin, ours, theirs)
        attacks = get_piece_attacks(
            promotion or piece_type, target, (board.us | board.them) ^ 1 << origin
        )
        info = MoveInfo(piece, target, attacks, attacks & board.them)
        rows = _write_row(rows, offsets[EXCHANGE], _encode_exchange(board, info, ours, theirs))
        rows = _write_row(rows, offsets[MOVE_THREATS], _encode_threats(board, info, theirs))
        rows = _write_row(
            rows,
            offsets[SQUARE_CONTROL],
            _encode_square_control(board, info, theirs, pin_rays),
        )
        rows = _write_row(
            rows, offsets[KING_ATTACK], _encode_king_attack(board, info, theirs, king)
        )
        rows = _write_row(rows, offsets[MOVE_MOBILITY], _encode_mobility(board, info, theirs))
        if offsets[EVASIONS] != UNUSED:  # costly; `count_moves` leaves `moves` unchanged
            rows = _write_row(
                rows, offsets[EVASIONS], _encode_evasions(board, info, theirs, move, moves)
            )
