"""A chess net's inputs. All follow from the rules; none assigns a value to a piece or a square.

Each comment lists a set's axes. Squares are relative to the side to move, which is side 0, and
mirrored so that its king is on files e to h. Piece types are ordered from pawn to king. An offset
from a king is clamped to 4 files, and to between 2 ranks behind it and 5 ahead.
"""

from zugzero_games.game import FeatureSet

PIECES, MOBILITY, THREATS, PAWNS, PASSED_PAWNS, CHECKS, KING_SAFETY, GAME_STATE = range(8)
(
    KING_TROPISM,
    PAWN_SHIELD,
    KING_RING,
    PINS,
    MATERIAL,
    ATTACK_DEFENSE,
    FORKS,
    PAWN_RACES,
    PLACEMENT,
) = range(8, 17)
KING_OFFSET_COUNT = 5 * 8
FEATURE_SETS = (
    # Attacked and defended flags, side, piece type, square.
    FeatureSet("pieces", (4, 2, 6, 64), ((1, 2, 3), (0, 1, 2), (1, 2))),
    # Side, knight to queen, reachable squares that no enemy pawn attacks, those in the enemy king's
    # ring.
    FeatureSet("mobility", (2, 4, 16, 3), ((0, 1, 2), (0, 1, 3))),
    # The attacked piece's side and type, its least valuable attacker, defended.
    FeatureSet("threats", (2, 6, 6, 2)),
    # Side; flags for isolated, doubled, on a half-open file and in a phalanx; rank; file.
    FeatureSet("pawns", (2, 16, 8, 4), ((0, 1), (0, 1, 2))),
    # Side, rank, blocked, distances of its own king and of the enemy king from the stop square.
    FeatureSet("passers", (2, 6, 2, 5, 6), ((0, 1, 2), (0, 1, 3), (0, 1, 4))),
    # The king's side, in check, a mask of the types from knight to queen that have a safe check.
    FeatureSet("checks", (2, 2, 16)),
    # The king's side, pawns in front of it, attacked squares in its ring, escape squares.
    FeatureSet("shelter", (2, 4, 5, 5), ((0, 1), (0, 2), (0, 3))),
    # One row each: both sides' castling rights (9), the halfmove clock // 8 (13), the distance
    # between the kings (8).
    FeatureSet("status", (30,)),
    # King tropism. Side, knight to queen, offset from the enemy king, distance from its own (1 to
    # 4).
    FeatureSet("siege", (2, 4, KING_OFFSET_COUNT, 4), ((0, 1, 2), (0, 1, 3))),
    # Pawn shield, for three files around a king whose opponent has a queen: its side, the file's
    # distance from the edge, king on that file, distance of the nearest own pawn (0 to 3) and enemy
    # pawn (0 to 4).
    FeatureSet("cover", (2, 4, 2, 5, 6), ((0, 3), (0, 4), (0, 3, 4))),
    # For each attacked square in a king's ring: its side, relative rank, on its file, the least
    # valuable attacker, attacked twice, defended by another piece, occupied by an own piece.
    FeatureSet("ring", (2, 3, 2, 6, 2, 2, 2), ((0, 3), (0, 4, 5, 6))),
    # A slider's side and type, the enemy rook (1), queen or king that it x-rays through one
    # blocker, whether the blocker is an enemy piece, the blocker's type.
    FeatureSet("pins", (2, 3, 4, 2, 6), ((0, 1, 2, 3),)),
    # One row each: both sides' minor pieces, rooks and queen (30 x 30), their pawns (9 x 9), and
    # the colors of their bishops (4 x 4).
    FeatureSet("material", (900 + 81 + 16,)),
    # As `threats`, then: attacked twice, the least valuable defender, defended twice.
    FeatureSet("tension", (2, 5, 6, 2, 7, 2), ((0, 1, 2), (0, 1, 3, 4, 5), (0, 1))),
    # Side, pawn to queen, the highest type that it can attack by a safe move, two targets at once.
    # Defended minor pieces count only for pawns, and a queen counts only with two targets.
    FeatureSet("forks", (2, 5, 6, 2)),
    # Pawn races. A passed pawn's side and rank; its path is obstructed, its stop square is
    # defended, the enemy king is outside its square, the opponent has only pawns.
    FeatureSet("races", (2, 6, 2, 2, 2, 2), ((0, 1, 2), (0, 1, 3), (0, 4, 5))),
    # Piece placement. Side, knight to queen, safe mobility (0 to 3), no own pawn on its file, no
    # enemy pawn on it (for a minor piece: ahead on the adjacent files); then defended by a pawn
    # (knight), own pawns on its color // 2 (bishop), or defends a rook or queen (rook, queen).
    FeatureSet("posts", (2, 4, 4, 2, 2, 4), ((0, 1, 2), (0, 1, 3, 4), (0, 1, 5))),
)
MAX_FEATURES = (6 + 8) * 32 + 42  # a piece has six rows, and may be pinned along eight lines

ORIGIN, TARGET, EXCHANGE, MOVE_THREATS, SQUARE_CONTROL, KING_ATTACK, MOVE_MOBILITY, EVASIONS = (
    range(8)
)
MOVE_FEATURE_SETS = (
    # Piece type, square.
    FeatureSet("origin", (6, 64)),
    # Piece type, queen promotion, underpromotion or castling; square.
    FeatureSet("target", (9, 64), ((0,),)),
    # Piece type, captured type, the target's least valuable attacker, defended, gives check.
    FeatureSet("exchange", (6, 6, 7, 2, 2), ((0, 1), (0, 2, 3), (4,))),
    # Piece type, the origin's least valuable attacker, origin defended, the highest type that it
    # will attack, whether any attacked piece is undefended.
    FeatureSet("intent", (6, 7, 2, 6, 2), ((0, 1, 2), (0, 3, 4))),
    # Piece type, captures; after the move, the target's unpinned attackers and its defenders (0 to
    # 3, and both 0 if it was not attacked); the highest type under a discovered attack.
    FeatureSet("contest", (6, 2, 4, 4, 6), ((0, 1, 2, 3), (2, 3), (1, 4))),
    # Piece type, the target's offset from the enemy king, gives check, that king's escape squares
    # (0 to 2), and whether it will attack a ring square (1), or one that we also attack and only
    # the king defends (2).
    FeatureSet("approach", (6, KING_OFFSET_COUNT, 2, 3, 3), ((0, 1), (0, 2, 3, 4), (2, 3))),
    # Piece type, safe mobility at the target (0 to 7), will defend an attacked piece, was the sole
    # defender of one, will attack two pieces.
    FeatureSet("support", (6, 8, 2, 2, 2), ((0, 1), (2,), (3,), (0, 4))),
    # The legal evasions of a check (0 to 3), or 4 for any other move; then for a check: piece type,
    # captures, the target's least valuable attacker.
    FeatureSet("evasions", (5, 6, 2, 7), ((0,), (0, 1), (0, 2, 3))),
)
