"""Tactical features: attacked pieces, pins and forks."""

from zugzero_games.bits import lowest_index, popcount
from zugzero_games.chess.board import (
    BETWEEN,
    BISHOP,
    KING,
    KNIGHT,
    QUEEN,
    Chess,
    get_piece_attacks,
    get_piece_type,
    shift_sideways,
)
from zugzero_games.chess.features.attacks import (
    AttackMaps,
    get_least_valuable_attacker,
    get_most_valuable_type,
    get_snipers,
    shift_forward,
)
from zugzero_games.jit import Int32Array, inline


@inline
def add_attack_defense(
    board: Chess,
    side: int,
    own: AttackMaps,
    other: AttackMaps,
    offset: int,
    rows: Int32Array,
    count: int,
) -> int:
    pieces = (board.them if side else board.us) & other.any & ~board.kings
    while pieces:
        square = lowest_index(pieces)
        attack = (
            (side * 5 + get_piece_type(board, square)) * 6
            + get_least_valuable_attacker(other, square)
        ) * 2
        defense = get_least_valuable_attacker(own, square) * 2 + (own.twice >> square & 1)
        rows[count] = offset + (attack + (other.twice >> square & 1)) * 14 + defense
        count += 1
        pieces &= pieces - 1
    return count


@inline
def add_pins(board: Chess, side: int, offset: int, rows: Int32Array, count: int) -> int:
    friendly, other = (board.them, board.us) if side else (board.us, board.them)
    targets = other & (board.kings | board.straights)
    while targets:
        target = lowest_index(targets)
        snipers = friendly & get_snipers(board, target)
        while snipers:
            sniper = lowest_index(snipers)
            blockers = BETWEEN[64 * target + sniper] & (friendly | other)
            if popcount(blockers) == 1:
                index = (side * 3 + get_piece_type(board, sniper) - BISHOP) * 4
                index += get_piece_type(board, target) - BISHOP
                blocker = (blockers & other != 0) * 6 + get_piece_type(
                    board, lowest_index(blockers)
                )
                rows[count] = offset + index * 12 + blocker
                count += 1
            snipers &= snipers - 1
        targets &= targets - 1
    return count


@inline
def add_forks(
    board: Chess,
    side: int,
    own: AttackMaps,
    other: AttackMaps,
    offset: int,
    rows: Int32Array,
    count: int,
) -> int:
    friendly, enemy = (board.them, board.us) if side else (board.us, board.them)
    occupied = friendly | enemy
    safe = ~friendly & ~other.any
    pieces = enemy & ~board.pawns & (~other.any | board.straights | board.kings)
    pushes = shift_forward(friendly & board.pawns, side) & ~occupied & (own.any | ~other.any)
    attacked_pieces = shift_sideways(shift_forward(pushes, side)) & enemy & ~board.pawns
    if attacked_pieces:
        rows[count] = (
            offset
            + (side * 30 + get_most_valuable_type(board, attacked_pieces)) * 2
            + (popcount(attacked_pieces) > 1)
        )
        count += 1
    for piece_type in range(KNIGHT, KING):
        moves = own[piece_type] & safe
        once = twice = attacked_pieces = 0
        targets = pieces if moves else 0
        while targets:
            squares = get_piece_attacks(piece_type, lowest_index(targets), occupied) & moves
            twice |= once & squares
            once |= squares
            attacked_pieces |= targets & -targets if squares else 0
            targets &= targets - 1
        if twice or (attacked_pieces and piece_type != QUEEN):
            rows[count] = (
                offset
                + ((side * 5 + piece_type) * 6 + get_most_valuable_type(board, attacked_pieces)) * 2
                + (twice != 0)
            )
            count += 1
    return count
