import io
import random

import chess
import chess.pgn
import pytest

from helpers.random_games import create_random_game
from zugzero import InputError, Position, load_game
from zugzero.formats import pgn
from zugzero.formats.games import format_tree, index_file, index_text
from zugzero.formats.registry import format_line
from zugzero.formats.saving import save_tree
from zugzero_games.game_tree import Arrow, Evaluation, GameNode, GameTree, iterate_movetext

CHESS, CONNECT4 = load_game("chess"), load_game("connect4")


def read_tree(text, game=CHESS):
    (entry,) = index_text(game, text)
    return entry.read_tree()


def format_movetext(tree):
    return " ".join(format_tree(tree).partition("\n\n")[2].split())


def flatten_with_python_chess(text):
    """Return the tags, and each node's path and annotations."""
    game = chess.pgn.read_game(io.StringIO(text))
    nodes, stack = [], [((), game)]
    while stack:
        path, node = stack.pop()
        starting_comments = node.starting_comments if node.parent else []
        nodes.append((path, node.move, node.comments, starting_comments, node.nags))
        stack += [((*path, index), child) for index, child in enumerate(node.variations)]
    return dict(game.headers), nodes


@pytest.mark.parametrize("seed", range(30))
def test_python_chess_reads_back_the_same_tree(seed):
    text = str(create_random_game(random.Random(seed)))
    assert flatten_with_python_chess(format_tree(read_tree(text))) == flatten_with_python_chess(
        text
    )


def flatten(tree):
    return tree.tags, [
        (str(item.position), item.comments, item.starting_comments, item.nags)
        if isinstance(item, GameNode)
        else item
        for item in [tree.root, *iterate_movetext(tree.root)]
    ]


@pytest.mark.parametrize("seed", range(10))
def test_a_move_list_tree_is_read_back(seed):
    rng, tree = random.Random(seed), GameTree.from_position(Position.start(CONNECT4))
    nodes, tree.tags = [tree.root], {"Game": "connect4", "TimeControl": "60+1"}
    for _ in range(40):
        node = rng.choice(nodes[-3:])
        node.comment = rng.choice(["", "a ( b", "line\n# Game: chess\n\\n $1", "é moves 4"])
        node.clock = rng.choice([None, 61.5])
        node.nags = set(rng.sample(range(1, 7), rng.randrange(2)))
        if moves := node.position.legal_moves:
            nodes.append(node.add_variation(rng.choice(moves)))
    text = format_tree(tree)
    assert flatten(read_tree(text, CONNECT4)) == flatten(tree)
    assert text.splitlines()[-1] == str(tree.root.get_end().position)


def test_a_plain_move_list_has_no_movetext_tag():
    text = "# Game: connect4\n# Result: *\n4453\n"
    assert format_tree(read_tree(text, CONNECT4)) == text


@pytest.mark.parametrize(
    ("movetext", "cause"),
    [
        ("4 {open", "no closing brace"),
        ("4 ( 3", "no closing parenthesis"),
        ("4 )", "no opening parenthesis"),
        ("( 3 ) 4", "precedes the first move"),
        ("4 ( 9 )", "illegal move"),
        ("3", "does not lead to"),
    ],
)
def test_a_malformed_movetext_tag_is_an_error(movetext, cause):
    with pytest.raises(InputError, match=cause):
        read_tree(f"# Movetext: startpos moves {movetext}\n4\n", CONNECT4)


@pytest.mark.parametrize(
    "movetext",
    [
        "1. e4 e5 ( 1... c5 2. -- { threat } 2... d5 $1 ( 2... d6 ) ) 2. Nf3 *",
        "1. e4 ( { typo } 1. e5 1... e6 ) 1... e5 *",
    ],
)
def test_unplayable_variations_are_kept(movetext):
    assert format_movetext(read_tree(movetext)) == movetext


def test_editing_variations():
    tree = read_tree("1. e4 (1. d4 d5 (1... f5 2. -- e6)) (1. c4) 1... e5 *")
    e4, d4, c4 = tree.root.variations
    assert tree.root.add_variation(d4.move) is d4
    c4.promote()
    assert tree.root.variations == [e4, c4, d4]
    f5 = d4.variations[1]
    assert not f5.is_mainline()
    f5.promote_to_mainline()
    assert f5.get_path() == tree.root.get_mainline() == [tree.root, d4, f5]
    e4.remove()
    assert format_movetext(tree) == "1. d4 ( 1. c4 ) 1... f5 ( 1... d5 ) { 2. -- 2... e6 } *"
    assert format_line(d4.position, [f5.move]) == "1... f5"


def test_commands_agree_with_python_chess():
    tree = read_tree("1. e4 {old [%clk 1:02:03.5] [%emt 0:00:07] text [%eval #-3,20]} e5 *")
    _, first, second = tree.root.get_mainline()
    assert (first.comment, first.clock, first.evaluation.mate) == ("old text", 3723.5, -3)
    first.comment, first.clock, first.evaluation = "new} 1. h4 {", 59.9996, Evaluation(-35)
    second.arrows = [Arrow(chess.A1, chess.A1, "red"), Arrow(chess.E2, chess.G7)]
    assert read_tree(format_tree(tree)).root.get_end().arrows == second.arrows
    first, second = chess.pgn.read_game(io.StringIO(format_tree(tree))).mainline()
    assert (first.clock(), first.emt(), first.eval().white().score()) == (60, 7, -35)
    assert first.comments[0] == "new) 1. h4 ("
    assert [arrow.pgn() for arrow in second.arrows()] == ["Ra1", "Ge2g7"]


def test_long_and_deeply_nested_games_need_no_recursion():
    moves = "Nf3 Nf6 Ng1 Ng8 " * 400
    text = f"1. {moves}e4 (d4 d5 (e5 {'(c5 ' * 1200}{')' * 1202} *"
    tree = read_tree(format_tree(read_tree(text)))
    assert len(tree.root.get_mainline()) == 1602
    assert sum(isinstance(item, GameNode) for item in iterate_movetext(tree.root)) == 2804


@pytest.mark.parametrize("index", range(4))
def test_saving_keeps_the_bytes_of_other_games(tmp_path, index):
    games = [
        '[White "Réti"]\r\n\r\n1. b3 *\r\n% note\r\n\r\n'.encode(),
        '[White "Sämisch"]\r\n\r\n1. c3 {ä} * '.encode("latin-1"),
        b'[White "C"] 1. d3 *\r\n\r\n',
        b'[White "D"]\r\n1. e3 *\r\n',
    ]
    prefix, suffix = b"\xef\xbb\xbf", b'Round 2\r\n[White "unreadable"]\r\n1. e9 *'
    path = tmp_path / "games.pgn"
    path.write_bytes(prefix + b"".join(games) + suffix)
    entry = index_file(CHESS, path)[index]
    tree = entry.read_tree()
    for comment in "first", "second":
        tree.root.get_end().comment = comment
        entry = save_tree(path, tree, entry)
    data, entries = path.read_bytes(), index_file(CHESS, path)
    assert data.startswith(prefix + b"".join(games[:index]))
    assert data.endswith(b"".join(games[index + 1 :]) + suffix)
    assert data.count(b"% note") == 1
    assert b"\n" not in data.replace(b"\r\n", b"")
    assert (len(entries), entries[index].read_tree().root.get_end().comment) == (5, "second")


def test_saving_appends_a_game_that_was_changed_by_another_writer(tmp_path):
    path = tmp_path / "games.txt"
    path.write_text("# note: a\n# mine\n# note: b\n44\n33")
    entry = index_file(CONNECT4, path)[0]
    tree = entry.read_tree()
    tree.root.get_end().add_variation(0)
    for _ in range(2):  # the second save no longer finds `entry`
        save_tree(path, tree, entry)
    assert [entry.text for entry in index_file(CONNECT4, path)] == ["441", "33", "441"]
    assert path.read_text().startswith("# note: a\n# mine\n# Game: connect4\n# Note: b\n441\n")


def test_pgn_is_not_saved_into_a_file_of_positions(tmp_path):
    path = tmp_path / "book.epd"
    path.write_text("e2e4\n")
    with pytest.raises(InputError, match="holds positions"):
        save_tree(path, read_tree("1. d4 *"))
    assert path.read_text() == "e2e4\n"


def test_the_plain_game_fast_path_agrees_with_the_token_scanner(monkeypatch):
    rng, scan_plain_game, plain_count = random.Random(0), pgn._scan_plain_game, 0
    game = '[Event "a"]\n[White "b"]\n\n1. e4 {c} e5\n2. Nf3 1/2-1/2\n\n'
    insertions = ["\n", "\n1. d4 ", " 1-0 ", "*", "{", "}", "\n#", '[white "c"]\n', "(", "\n 1. "]
    for _ in range(1000):
        offset = rng.randrange(len(game))
        mutant = game[:offset] + rng.choice(insertions) + game[offset:]
        plain_count += bool(scan_plain_game(mutant))
        results = []
        for scanner in scan_plain_game, lambda text: ():
            monkeypatch.setattr(pgn, "_scan_plain_game", scanner)
            results.append(list(pgn.split_games(io.StringIO(game + mutant + game))))
        assert results[0] == results[1]
    assert plain_count > 50
