import io
import itertools
import json
import random

import chess
import chess.pgn
import pytest

from helpers.random_games import ROOK_ENDING, create_random_game
from zugzero import InputError, load_game
from zugzero.cli import run
from zugzero.evaluation.suites import read_suite
from zugzero.formats.expert_games import read_expert_games
from zugzero.formats.games import index_file, index_text, read_positions
from zugzero.formats.pgn import parse_game, split_games
from zugzero_games.chess.pgn import to_game_board

CHESS = load_game("chess")
QUEEN_ENDING = "4k3/8/8/8/8/8/3Q4/4K3 w - -"


def read_main_lines(text):
    """Return each game's moves in SAN, or None for an unreadable game."""
    main_lines = []
    for entry in index_text(CHESS, text):
        try:
            board = to_game_board(entry.read().end)
        except InputError:
            main_lines.append(None)
        else:
            replay = board.root()
            main_lines.append(" ".join(replay.san_and_push(move) for move in board.move_stack))
    return main_lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. b3 b6 1-0\n1. g3 g6 ½-½ 1. f4 *", ["b3 b6", "g3 g6", "f4"]),
        ("1. b3 b6\n1. g3 g6\n\n1.f4", ["b3 b6", "g3 g6", "f4"]),
        ('[Event "a"] [Site "b"] 1. b3 * [Event "c"] 1. g3 *', ["b3", "g3"]),
        ('[Event "a"]\n\n\n\n[Site "b"]\n\n\n1. b3\n\nb6\n\n2. g3 *', ["b3 b6 g3"]),
        (f'[FEN "{ROOK_ENDING}"]\n\n[Event "b"]\n\n1. b3 *', ["", "b3"]),
        (f'[Event "a"]\n[FEN "{ROOK_ENDING}"]\n[Event "b"]\n1. b3 *', ["", "b3"]),
        (f"[fen {ROOK_ENDING}]\n1. Rh8+ *", ["Rh8+"]),
        ('[Event "a"]\n1. b3 {open b6 *\n\n[Event "b"]\n1. g3 {closed} g6 *', [None, "g3 g6"]),
        ("1. b3 {open *\n1. g3 {open *\n1. f4 *", [None, None, "f4"]),
        ("1. b3 (1. a3 b6 *\n1. g3 *", [None, "g3"]),
        ("1. b3 (1. a3 1-0) b6 0-1 {resigns}\n1. g3 *", ["b3 b6", "g3"]),
        ("1. b3 {note}\n1. ... b6 ; 1-0 {\n2. g3 *", ["b3 b6 g3"]),
        ("1. b3 -- 2. g3 *\n1. f4 (1. -- f5) *", [None, "f4"]),
        ("1. b3 b9 2. g3 g9 *\n1. b3 resigns *", [None, None]),
        ('Club games\n\n1. b3 *\nRound two\n[Event "a"]\n1. g3 *\nThe end', ["b3", "g3"]),
        ("1. G3 g6 2. BG2 bg7 3. nf3 NF6 4. o-o 0\u20130 *", ["g3 g6 Bg2 Bg7 Nf3 Nf6 O-O O-O"]),
        (
            "1. d4 d5 2. Nc3 a6 3. Bf4 h6 4. Qd2 b6 5. O-o-o!? +- *",
            ["d4 d5 Nc3 a6 Bf4 h6 Qd2 b6 O-O-O"],
        ),
        ("1.e2-e4 a6 2.e5 d5 3.exd6 e.p. N $1 *", ["e4 a6 e5 d5 exd6"]),
    ],
)
def test_pgn_game_boundaries_and_spellings(text, expected):
    assert read_main_lines(text) == expected


def test_an_unsupported_variant_is_named_before_its_moves():
    with pytest.raises(InputError, match="Crazyhouse is not supported"):
        index_text(CHESS, '[Variant "Crazyhouse"]\n\n1. e4 d5 2. exd5 Qxd5 3. P@e4 *')[0].read()
    with pytest.raises(InputError, match="expected a move, got 'e9'"):
        index_text(CHESS, "1. e9 *")[0].read()


def export_tree(game):
    return game.board().fen(), game.accept(chess.pgn.StringExporter(headers=False, columns=None))


@pytest.mark.parametrize("seed", range(20))
def test_written_games_are_read_back_in_any_layout(tmp_path, seed):
    rng = random.Random(seed)
    games, texts = [create_random_game(rng) for _ in range(8)], []
    for game in games:
        movetext = game.accept(
            chess.pgn.StringExporter(headers=False, columns=rng.choice([None, 30]))
        )
        if "{" not in movetext:
            movetext = movetext.replace("\n", rng.choice(["\n", "\n\n"]))
            movetext = movetext.replace("O", rng.choice("Oo0"))
        tags = [f'[{rng.choice([str, str.lower])(k)} "{v}"]' for k, v in game.headers.items()]
        separators = [rng.choice([" ", "\n", "\n\n", "\n \n\n"]) for _ in range(3)]
        text = separators[0].join(tags) + separators[1] + movetext + separators[2]
        texts.append(text)
    text = "".join(texts)
    assert "".join(game.text for game in split_games(io.StringIO(text)) if game) == text
    path = tmp_path / "games.pgn"
    encoding, newline = (
        rng.choice(["utf-8", "utf-8-sig", "cp1252"]),
        rng.choice(["\n", "\r\n", "\r"]),
    )
    path.write_text(text, encoding, newline=newline)
    for entry, game in zip(index_file(CHESS, path), games, strict=True):
        tags, end = entry.read()
        assert (tags, str(end)) == (dict(game.headers), game.end().board().fen())
        assert export_tree(parse_game(entry.pgn_text, chess.pgn.GameBuilder)) == export_tree(game)


@pytest.mark.parametrize("line", ["1. b3 *\n", "1. b3 {open\n", '[Event "a"]\n'])
def test_the_splitter_streams(line):
    lines = iter([line] * 10_000)
    assert len(list(itertools.islice(split_games(lines), 100))) == 100
    assert len(list(lines)) > 9_890


def test_names_are_decoded_in_a_file_of_mixed_encodings(tmp_path):
    names = [("é", "latin-1"), ("€", "utf-8"), ("Šulskis", "cp1252"), ("Таль ♘", "utf-8-sig")]
    path = tmp_path / "games.pgn"
    path.write_bytes(b"".join(f'[White "{name}"]\n1. b3 *\n'.encode(code) for name, code in names))
    assert [entry.read().tags["White"] for entry in index_file(CHESS, path)] == [
        name for name, _ in names
    ]


@pytest.mark.parametrize(
    ("command", "line_count"),
    [
        ("perft chess --depth 1 --file", 2),
        ("evaluate chess --nodes 2 --suite", 3),
        ("match chess random random --games 4 --openings", 1),
    ],
)
def test_an_unreadable_game_is_named_and_the_others_are_read(tmp_path, capsys, command, line_count):
    path = tmp_path / "games.pgn"
    games = (ROOK_ENDING, "Rh8+"), (ROOK_ENDING, "--"), (QUEEN_ENDING, "Qd1")
    path.write_text("".join(f'[FEN "{fen}"]\n\n1. {move} *\n\n' for fen, move in games))
    assert run([*command.split(), str(path), "--json"]) == 1
    output = capsys.readouterr()
    assert len([json.loads(line) for line in output.out.splitlines()]) == line_count
    assert output.err.endswith(
        "skipped 1 unreadable game: game 2 at line 5: move 1 is a null move\n"
    )


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("hmvc 12; fmvn 34;", "w - - 12 34"),
        ('noop; id "hmvc 7; x"; FMVN 34', "w - - 0 34"),
        ("5 6 draw_offer; hmvc 12;", "w - - 12 6"),
        ('c4 "text"; hmvc 12;', "w - - 12 1"),
        ("resign;", "w - - 0 1"),
        ("5 6 ;D1 19", "w - - 5 6"),
        ("moves Rh1 Ke7; a comment", "w - - 2 2"),
    ],
)
def test_epd_operations(tmp_path, suffix, expected):
    path = tmp_path / "positions.epd"
    path.write_text(f"{ROOK_ENDING} {suffix}\n")
    (position,) = read_positions(CHESS, path)
    assert str(position).endswith(expected)


def test_a_malformed_epd_counter_is_an_error():
    with pytest.raises(InputError, match="hmvc requires a non-negative integer, got 'x'"):
        index_text(CHESS, f"{ROOK_ENDING} hmvc x;")[0].read()


def test_csv_fields_may_span_lines(tmp_path):
    path = tmp_path / "puzzles.csv"
    rows = f'"one,\n\n# two",{ROOK_ENDING},h2h1 e8e7\nthree,{QUEEN_ENDING},d2d1 e8f7\n'
    path.write_text(f"My puzzles\n\nNotes,FEN,Moves\n{rows}")
    problems = read_suite(CHESS, path)
    assert [problem.position.move_name(*problem.solution_moves) for problem in problems] == [
        "e8e7",
        "e8f7",
    ]
    path.write_text(f'Notes,FEN,Moves\n{rows}"unclosed,{ROOK_ENDING},h2h1 e8e7\n')
    with pytest.raises(InputError, match="line 6: unexpected end of data"):
        list(read_suite(CHESS, path))


def test_a_file_of_another_game_is_refused(run_failing_command, tmp_path):
    path = tmp_path / "games.txt"
    path.write_text("# game: TicTacToe\n# Result: *\n513\n\n27\n")
    for command in "perft connect4 --depth 1 --file", "match connect4 random random --openings":
        assert "a game of TicTacToe, not connect4" in run_failing_command(*command.split(), path)
    (batch,) = read_expert_games(load_game("connect4"), path, 1)
    assert (batch.games, batch.skipped) == ([], {"another game's name": 2})
    assert [str(position) for position in read_positions(load_game("tictactoe"), path)] == [
        "513",
        "27",
    ]
