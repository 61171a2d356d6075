"""A position's active features. Each `add_` function writes rows, and returns the new count."""

from zugzero_games.bits import to_int64
from zugzero_games.chess.board import Chess
from zugzero_games.chess.features.attacks import compute_attack_maps
from zugzero_games.chess.features.kings import (
    add_king_ring,
    add_king_safety,
    add_king_tropism,
    add_pawn_shield,
)
from zugzero_games.chess.features.pawns import add_pawn_races, add_pawns
from zugzero_games.chess.features.pieces import (
    add_game_state,
    add_material,
    add_pieces,
    add_placement,
)
from zugzero_games.chess.features.sets import (
    ATTACK_DEFENSE,
    FORKS,
    GAME_STATE,
    KING_RING,
    KING_TROPISM,
    MATERIAL,
    MOBILITY,
    PAWN_RACES,
    PAWN_SHIELD,
    PINS,
    PLACEMENT,
)
from zugzero_games.chess.features.tactics import add_attack_defense, add_forks, add_pins
from zugzero_games.game import UNUSED
from zugzero_games.jit import Int32Array, noinline


@noinline
def _list_features(board: Chess, offsets: Int32Array, rows: Int32Array) -> int:
    own, count = compute_attack_maps(board, 0, to_int64(offsets[MOBILITY]), rows, 0)
    other, count = compute_attack_maps(board, 1, to_int64(offsets[MOBILITY]), rows, count)
    for side in range(2):
        count = add_pieces(board, side, own, other, offsets, rows, count)
        count = add_pawns(board, side, offsets, rows, count)
        count = add_king_safety(board, side, own, other, offsets, rows, count)
        if offsets[ATTACK_DEFENSE] != UNUSED:
            count = add_attack_defense(
                board, side, own, other, offsets[ATTACK_DEFENSE], rows, count
            )
        if offsets[KING_TROPISM] != UNUSED:
            count = add_king_tropism(board, side, offsets[KING_TROPISM], rows, count)
        if offsets[PAWN_SHIELD] != UNUSED:
            count = add_pawn_shield(board, side, offsets[PAWN_SHIELD], rows, count)
        if offsets[KING_RING] != UNUSED:
            count = add_king_ring(board, side, own, other, offsets[KING_RING], rows, count)
        if offsets[PINS] != UNUSED:
            count = add_pins(board, side, offsets[PINS], rows, count)
        if offsets[FORKS] != UNUSED:
            count = add_forks(board, side, own, other, offsets[FORKS], rows, count)
        if offsets[PAWN_RACES] != UNUSED:
            count = add_pawn_races(board, side, own, other, offsets[PAWN_RACES], rows, count)
        if offsets[PLACEMENT] != UNUSED:
            count = add_placement(board, side, other, offsets[PLACEMENT], rows, count)
        own, other = other, own
    if offsets[MATERIAL] != UNUSED:
        count = add_material(board, offsets[MATERIAL], rows, count)
    if offsets[GAME_STATE] != UNUSED:
        count = add_game_state(board, offsets[GAME_STATE], rows, count)
    return count


def features(board: Chess, offsets: Int32Array, rows: Int32Array) -> int:
    return _list_features(board, offsets, rows)
