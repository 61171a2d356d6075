"""The chess inputs, against python-chess's view of the board."""

import random

import chess
import numpy as np
import pytest

from zugzero import Position, load_game
from zugzero_games.conformance import read_inputs

CHESS = load_game("chess")
SETS = [feature_set.name for feature_set in CHESS.feature_sets]
MOVE_SETS = [feature_set.name for feature_set in CHESS.move_feature_sets]
SIDES = chess.WHITE, chess.BLACK


def generate_boards():
    """Return boards from random games, with White to move."""
    rng, boards = random.Random(0), []
    for _ in range(6):
        board = chess.Board()
        while board.ply() < 160 and not board.is_game_over():
            if board.ply() % 8 == 6:
                boards.append(board.copy(stack=False))
            board.push(rng.choice(list(board.legal_moves)))
    return boards


BOARDS = generate_boards()


def list_attacker_types(board, color, square):
    return sorted(
        board.piece_type_at(other_square) - 1 for other_square in board.attackers(color, square)
    )


def list_pieces(board, *types):
    for square, piece in board.piece_map().items():
        if piece.piece_type in (types or chess.PIECE_TYPES):
            yield square, piece.color, SIDES.index(piece.color), piece.piece_type - 1


def get_king_offset(board, color, square):
    king = board.king(color)
    ahead = (square // 8 - king // 8) * (1 if color else -1)
    return 8 * min(abs(square % 8 - king % 8), 4) + min(max(ahead, -2), 5) + 2


def list_piece_squares(board):
    mirror = 7 * (board.king(chess.WHITE) % 8 < 4)
    for square, color, side, piece_type in list_pieces(board):
        attacked, defended = (board.is_attacked_by(c, square) for c in (not color, color))
        yield 2 * attacked + defended, side, piece_type, square ^ mirror


def list_attacks_and_defenses(board):
    for square, color, side, piece_type in list_pieces(board, *range(1, 6)):
        enemies, defenders = (
            list_attacker_types(board, not color, square),
            list_attacker_types(board, color, square),
        )
        if enemies:
            yield (
                side,
                piece_type,
                enemies[0],
                len(enemies) > 1,
                min(defenders, default=6),
                len(defenders) > 1,
            )


def list_king_tropism(board):
    for square, color, side, piece_type in list_pieces(board, *range(2, 6)):
        distance = min(chess.square_distance(square, board.king(color)), 4)
        yield side, piece_type - 1, get_king_offset(board, not color, square), distance - 1


def list_ring_attacks(board):
    for king, color, side, _ in list_pieces(board, chess.KING):
        for square in board.attacks(king):
            enemies, defenders = (
                list_attacker_types(board, not color, square),
                list_attacker_types(board, color, square),
            )
            rank = (square // 8 - king // 8) * (1 if color else -1) + 1
            flags = len(enemies) > 1, len(defenders) > 1, board.color_at(square) == color
            if enemies:
                yield side, rank, square % 8 == king % 8, enemies[0], *flags


def list_pawn_shields(board):
    for king, color, side, _ in list_pieces(board, chess.KING):
        middle = min(max(king % 8, 1), 6)
        for file in range(middle - 1, middle + 2) if board.pieces(chess.QUEEN, not color) else ():
            nearest = []
            for owner, max_gap in (color, 4), (not color, 5):
                ranks = [
                    other_square // 8
                    for other_square in board.pieces(chess.PAWN, owner)
                    if other_square % 8 == file
                ]
                gaps = [(rank - king // 8) * (1 if color else -1) for rank in ranks]
                nearest.append(min([max_gap, *(gap for gap in gaps if gap >= 0)]))
            yield side, min(file, 7 - file), file == king % 8, *nearest


def list_pins(board):
    for square, color, side, piece_type in list_pieces(board, *range(3, 6)):
        for blocker in board.attacks(square) & board.occupied:
            without = board.copy()
            piece = without.remove_piece_at(blocker)
            behind = without.attacks(square) - board.attacks(square)
            for target in behind & board.occupied_co[not color]:
                if (target_type := board.piece_type_at(target)) >= chess.ROOK:
                    yield (
                        side,
                        piece_type - 2,
                        target_type - 3,
                        piece.color != color,
                        piece.piece_type - 1,
                    )


def list_pawn_races(board):
    for square, color, side, _ in list_pieces(board, chess.PAWN):
        path = range(square + 8, 64, 8) if color else range(square - 8, -1, -8)
        pawns = board.pieces(chess.PAWN, not color)
        if not any(
            other_square // 8 == s // 8 and abs(other_square - s) < 2
            for other_square in pawns
            for s in path
        ):
            enemies = board.occupied_co[not color]
            is_obstructed = any(
                board.is_attacked_by(not color, s) or enemies >> s & 1 for s in path
            )
            chase = chess.square_distance(board.king(not color), path[-1]) - side
            has_only_pawns = not enemies & ~board.pawns & ~board.kings
            is_defended = board.is_attacked_by(color, path[0])
            yield (
                side,
                6 - len(path),
                is_obstructed,
                is_defended,
                chase > min(len(path), 5),
                has_only_pawns,
            )


REFERENCES = {
    "pieces": list_piece_squares,
    "tension": list_attacks_and_defenses,
    "siege": list_king_tropism,
    "ring": list_ring_attacks,
    "cover": list_pawn_shields,
    "pins": list_pins,
    "races": list_pawn_races,
}


@pytest.mark.parametrize("name", REFERENCES)
def test_features_agree_with_python_chess(name):
    index, row_count = SETS.index(name), 0
    shape = CHESS.feature_sets[index].shape
    for board in BOARDS:
        rows = read_inputs(Position.parse(CHESS, board.fen()), index)[1]
        assert sorted(zip(*np.unravel_index(rows, shape), strict=True)) == sorted(
            REFERENCES[name](board)
        )
        row_count += len(rows)
    assert row_count > 20


@pytest.mark.parametrize(
    ("fen", "move", "name", "expected"),
    [
        # The second rook is behind the first, and the knight that defends d5 is pinned.
        ("4k3/4n3/8/3p4/8/8/3R4/3RQ1K1 w", "d2d5", "contest", (3, 1, 0, 1, 0)),
        ("3qk3/8/8/8/3N4/8/8/3RK3 w", "d4b5", "contest", (1, 0, 0, 0, 4)),  # a discovered attack
        ("6k1/5ppp/8/8/8/8/8/3RK3 w", "d1d8", "approach", (3, 3 * 8 + 2, 1, 1, 1)),
        ("r3k3/8/8/3N4/8/8/8/4K3 w", "d5c7", "support", (1, 3, 0, 0, 1)),  # a fork
    ],
)
def test_worked_move_features(fen, move, name, expected):
    position, index = Position.parse(CHESS, fen), MOVE_SETS.index(name)
    row = read_inputs(position, index)[2][position.legal_moves.index(position.parse_move(move))]
    assert np.unravel_index(row, CHESS.move_feature_sets[index].shape) == expected


def test_evasions_agree_with_python_chess():
    index, counts = MOVE_SETS.index("evasions"), set()
    rare = ["5k2/8/8/8/8/8/8/4K2R w K", "8/8/8/R2pP2k/8/8/8/K7 w - d6", "6k1/4Pppp/8/8/8/8/8/K7 w"]
    for board in [*BOARDS, *map(chess.Board, rare)]:
        position = Position.parse(CHESS, board.fen())
        for code, row in zip(position.legal_moves, read_inputs(position, index)[2], strict=False):
            move, after = board.parse_uci(position.move_name(code)), board.copy()
            after.push(move)
            evasion_count, piece_type, *_ = np.unravel_index(
                row, CHESS.move_feature_sets[index].shape
            )
            assert evasion_count == (min(after.legal_moves.count(), 3) if after.is_check() else 4)
            assert piece_type == after.is_check() * (board.piece_type_at(move.from_square) - 1)
            counts.add(evasion_count)
    assert counts == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("index", range(len(SETS)), ids=SETS)
def test_features_are_invariant_to_color_and_mirroring(index):
    for board in BOARDS[3::5]:
        board = board.copy()
        board.castling_rights = 0
        views = [board, board.mirror(), board.transform(chess.flip_horizontal)]
        inputs = [read_inputs(Position.parse(CHESS, view.fen()), index) for view in views]
        assert len({(tuple(sorted(rows)), tuple(sorted(moves))) for _, rows, moves in inputs}) == 1
