import dataclasses
import random

import chess
import numba
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.reference_implementations import (
    compare_random_chess_game,
    find_grid_winner,
    list_ongoing_positions,
)
from zugzero import InputError, Position, load_game, perft
from zugzero_games import GAME_NAMES
from zugzero_games.conformance import ConformanceError, check_game
from zugzero_games.game import position_key

CHESS = load_game("chess")
KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -"


@pytest.mark.parametrize("name", GAME_NAMES)
def test_conformance(name):
    check_game(load_game(name), 600)


def test_conformance_finds_an_error():
    with pytest.raises(ConformanceError, match="max_features"):
        check_game(dataclasses.replace(load_game("tictactoe"), max_features=3))


def test_chess_position_keys_tell_positions_apart_as_python_chess_does():
    key = numba.njit(lambda state: position_key(state))
    rng, pairs, plies = random.Random(0), set(), set()
    for _ in range(300):
        board = chess.Board("r3k3/p7/8/1P6/8/8/7P/4K2R b Kq - 4 9")
        while len(board.move_stack) < 10 and not board.is_game_over():
            board.push(rng.choice(sorted(board.legal_moves, key=str)[::5]))
            seen = board if board.turn else board.mirror()
            actual = key(Position.parse(CHESS, board.fen()).state)
            pairs.add((actual, (seen.epd(), board.halfmove_clock // 8)))
            plies.add((actual, board.ply()))
    keys, positions = map(set, zip(*pairs, strict=True))
    assert len(keys) == len(positions) == len(pairs) < len(plies)


def compute_reference_perft(board, depth):
    if depth == 1:
        return board.legal_moves.count()
    total = 0
    for move in board.legal_moves:
        board.push(move)
        total += compute_reference_perft(board, depth - 1)
        board.pop()
    return total


@pytest.mark.parametrize(
    "fen",
    [
        KIWIPETE,
        "8/8/8/8/k2p3R/8/4P3/4K3 w - -",  # en passant would open the rank
        "8/8/8/2k5/3Pp3/8/8/4K3 b - d3",  # en passant takes the checker
        "4k3/8/8/8/8/8/8/qRK5 w B -",  # the castling rook shields the king
        "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N b - -",
        "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 99 80",  # draw rules do not stop the count
    ],
)
def test_perft_agrees_with_python_chess(fen):
    expected = compute_reference_perft(chess.Board(fen, chess960=True), 3)
    assert perft(Position.parse(CHESS, fen), 3) == expected


def test_published_counts():
    assert perft(Position.start(CHESS), 5) == 4_865_609
    assert perft(Position.start(load_game("connect4")), 8) == 5_673_234
    assert len(list_ongoing_positions(load_game("tictactoe"))) == 4520


def test_random_chess_games_agree_with_python_chess():
    rng = random.Random(0)
    starts = [chess.Board.from_chess960_pos(rng.randrange(960)) for _ in range(30)]
    starts += [
        chess.Board(fen) for fen in [chess.STARTING_FEN, "7k/8/8/8/8/8/2Q5/K7 w - - 60 40"] * 25
    ]
    reasons = {compare_random_chess_game(board, rng) for board in starts}
    assert len(reasons) == 5, reasons


@given(st.randoms(use_true_random=False), st.sampled_from(["connect4", "tictactoe"]))
def test_grid_games_agree_with_a_naive_board(rng, name):
    position, cells = Position.start(load_game(name)), {}
    while True:
        if name == "connect4":
            free = {x: (x, y) for x in range(7) for y in range(5, -1, -1) if (x, y) not in cells}
        else:
            free = {n: divmod(n, 3) for n in range(9) if divmod(n, 3) not in cells}
        won = find_grid_winner(cells, 4 if name == "connect4" else 3) is not None
        assert position.outcome == (-1 if won else None if free else 0)
        assert set(position.legal_moves) == (set() if won else set(free))
        if position.outcome is not None:
            return
        move = rng.choice(sorted(free))
        cells[free[move]] = len(cells) % 2
        position = position.play(str(move + 1))


@pytest.mark.parametrize("name", ["e1g1", "e1h1", "O-O", "E1G1"])
def test_castling_spellings(name):
    position = Position.parse(CHESS, KIWIPETE)
    assert position.move_name(position.parse_move(name)) == "e1g1"


@given(st.text("rnbqkpRNBQKP12348/ -wbe\t²", max_size=60), st.sampled_from(GAME_NAMES))
def test_any_text_is_read_or_refused(text, name):
    try:
        position = Position.parse(load_game(name), text)
    except InputError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert Position.parse(position.game, str(position)).state == position.state
