import random
import struct
from collections import Counter

import chess
import chess.polyglot
import pytest

from helpers.uci_client import Client
from zugzero import InputError, Position, load_game
from zugzero.formats.polyglot import OpeningBook

CHESS = load_game("chess")
CASTLING = "r3k2r/8/8/8/8/8/8/R3K2R b KQkq -"
PROMOTION = "8/P6k/8/8/8/8/8/K7 w - -"
START_KEY = 0x463B96181691FC9C  # these two are from the format's specification
EN_PASSANT_KEY = 0x22A48B5A8E47FF78
EN_PASSANT_MOVES = "e2e4 d7d5 e4e5 f7f5"


def pack_entry(key, name, weight):
    move = chess.Move.from_uci(name)
    code = move.to_square | move.from_square << 6 | ((move.promotion or 1) - 1) << 12
    return struct.pack(">QHHI", key, code, weight, 0)


@pytest.fixture
def book_path(tmp_path):
    entries = [
        (START_KEY, "h2h4", 3),
        (START_KEY, "a2a4", 1),
        (START_KEY, "e2e4", 0),
        (START_KEY, "e2e5", 100),  # illegal, as after a hash collision
        (EN_PASSANT_KEY, "e5f6", 1),
        (chess.polyglot.zobrist_hash(chess.Board(CASTLING)), "e8a8", 1),
        (chess.polyglot.zobrist_hash(chess.Board(PROMOTION)), "a7a8n", 1),
    ]
    path = tmp_path / "my book.bin"
    path.write_bytes(b"".join(sorted(pack_entry(*entry) for entry in entries)))
    return path


def test_legal_moves_are_sampled_by_weight(book_path):
    book, start, rng = OpeningBook(book_path), Position.start(CHESS), random.Random(0)
    counts = Counter(start.move_name(book.choose_move(start, rng)) for _ in range(400))
    assert counts == pytest.approx({"h2h4": 300, "a2a4": 100}, abs=30)
    assert book.choose_move(start.play("e4"), rng) is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no book file"),
        (b"", "empty"),
        (b"text", "multiple of 16"),
        (b"1. e4 e5 2. " * 8, "sorted"),
    ],
)
def test_an_invalid_book_is_rejected(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "book.bin").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        OpeningBook(tmp_path / "book.bin")


def test_uci_plays_book_moves(book_path):
    client = Client()
    client.send("setoption name Hash value 1", f"setoption name BookFile value {book_path}")
    assert client.request_best_move("go nodes 9") not in ("h2h4", "a2a4")
    client.send("setoption name OwnBook value true")
    for position, move in [
        (f"fen {CASTLING}", "e8c8"),
        (f"fen {PROMOTION}", "a7a8n"),
        (f"startpos moves {EN_PASSANT_MOVES}", "e5f6"),
    ]:
        lines = client.request(f"position {position}", "go nodes 9")
        assert lines == ["info string book move", f"bestmove {move}"]
    assert client.request_best_move("go nodes 9 searchmoves a2a3") == "a2a3"
    client.send("go ponder movetime 9")
    assert client.request("isready", until="readyok")[-1] == "readyok"
    assert client.request("ponderhit")[-1] == "bestmove e5f6"
    book_path.unlink()
    responses = client.request("go nodes 9"), client.request("go nodes 9")
    assert ["no book file" in lines[0] for lines in responses] == [True, False]
    assert all(" pv " in lines[-2] for lines in responses)
    client.session.close()
