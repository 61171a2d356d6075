import chess.pgn
import pygame
import pytest

from zugzero.evaluation.accuracy import Judgment
from zugzero.gui.model.review import RetryState

SCHOLARS_MATE = "e2e4 e7e5 f1c4 b8c6 d1h5 g8f6 h5f7"
FIRST_GAME = b'\xef\xbb\xbf[White "R\xe9ti"]\r\n\r\n1. Nf3 {quiet} (1. c4 $1) 1... d5 *\r\n\r\n'
SECOND_GAME = b'[White "Tal"]\r\n\r\n1. e4 {[%csl Ge4] best} c5 $5 (1... e6 2. d4) 1-0\r\n\r\n'
UNREADABLE_GAME = b'[White "Nobody"]\r\n\r\n1. Ke5 *\r\n'


def read_games(path):
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return list(iter(lambda: chess.pgn.read_game(file), None))


def test_play_review_retry_promote_restart_and_find_it_in_the_library(gui):
    gui.click_targets("Two people", "Play")
    gui.play_moves(SCHOLARS_MATE)
    gui.wait_for_review()
    review, blunder = gui.engine.review, gui.session.end.parent
    assert review.snapshot.errors[blunder].judgment == Judgment.BLUNDER
    assert review.snapshot.accuracies[0] > review.snapshot.accuracies[1] + 20
    for key in "tat":
        gui.press_key(key)
    assert gui.engine.review is review
    gui.click_targets("Previous mistake")
    assert gui.session.node is blunder

    gui.click_point(gui.find_target("Retry", -1))
    exercise, revision = gui.engine.exercise, gui.session.revision
    while exercise.node is not blunder:
        gui.click_targets("Skip")
    for move, state in ("a7a6", RetryState.REJECTED), ("d8e7", RetryState.SOLVED):
        gui.play_moves(move)
        gui.wait_until(lambda: exercise.state != RetryState.EVALUATING)
        assert exercise.state == state
    gui.click_targets("Next")
    assert (exercise.state, exercise.solved_count) == (RetryState.FINISHED, 1)
    gui.click_targets("Close")
    assert gui.session.revision == revision

    gui.click_targets("First position", "e4")
    gui.play_moves("c7c5 g1f3")
    assert gui.mainline == SCHOLARS_MATE.split()
    gui.press_key("c")
    gui.type_text("Sicilian {next} time")
    gui.press_key("return")
    gui.click_point(gui.find_target("1… c5"), pygame.BUTTON_RIGHT)
    gui.click_targets("Make main line")

    gui.restart_app()
    gui.click_targets("Library", "Game 1")
    assert gui.mainline == ["e2e4", "c7c5", "g1f3"]
    assert (gui.session.end.comment, gui.session.result.winner) == ("Sicilian (next) time", 0)
    played_line = gui.session.tree.root.variations[0].variations[1].get_mainline()
    assert played_line[-2].nags == {chess.pgn.NAG_BLUNDER}
    assert played_line[-2].comment.startswith("Blunder.")


def test_saving_keeps_the_variations_and_the_other_games(gui, tmp_path):
    source = tmp_path / "GAMES.PGN"
    source.write_bytes(FIRST_GAME + SECOND_GAME + UNREADABLE_GAME)
    gui.click_targets("Open a game", "GAMES.PGN")
    gui.type_text("tal")
    gui.click_targets(next(label for label in gui.labels if label.startswith("2.")))
    gui.press_key("left")
    gui.play_moves("e7e5")
    assert gui.mainline == ["e2e4", "c7c5"]
    gui.click_targets("Save")
    gui.submit_text("copy v1.2")
    gui.click_targets("Save")
    gui.submit_text("GAMES.PGN")
    assert gui.app.dialog is None
    for path in source, tmp_path / "copy v1.2.pgn":
        assert path.read_bytes().startswith(FIRST_GAME)
        assert path.read_bytes().endswith(UNREADABLE_GAME)
        _, game, _ = read_games(path)
        assert [game.headers[tag] for tag in ("White", "Black", "Result")] == ["Tal", "?", "1-0"]
        assert [node.san() for node in game.next().variations] == ["c5", "e6", "e5"]
        assert (len(game.next().arrows()), game.next().next().nags) == (1, {5})


def test_edits_to_several_games_of_a_file_are_saved_together(gui, tmp_path):
    path = tmp_path / "games.pgn"
    path.write_bytes(FIRST_GAME + SECOND_GAME)
    gui.app.apply_arguments("chess", path=path)
    gui.post_event(pygame.MOUSEMOTION, pos=(0, 0))
    for number in "12":
        gui.click_targets(next(label for label in gui.labels if label.startswith(f"{number}. ")))
        gui.press_key("home")
        gui.play_moves("a2a3")
        gui.press_key("g", pygame.KMOD_CTRL)
    gui.click_targets("Cancel", "Save", "Save")
    assert [game.variations[-1].san() for game in read_games(path)] == ["a3", "a3"]


def test_saving_to_another_existing_file_asks_first(gui, tmp_path):
    path = tmp_path / "old.pgn"
    path.write_bytes(SECOND_GAME)
    gui.click_targets("Analysis", "Play", "Save")
    gui.submit_text("old")
    gui.press_key("return")
    assert path.read_bytes() == SECOND_GAME
    gui.click_targets("Save", "old.pgn", "Save", "Add game", "Save", "Save")
    assert [game.headers["White"] for game in read_games(path)] == ["Tal", "?"]
    gui.click_targets("New", "Play", "Save", "old.pgn", "Save", "Replace")
    assert [game.headers["White"] for game in read_games(path)] == ["?"]


def test_variations_are_reordered_and_deleted(gui):
    gui.paste_text("1. e4 (1. d4 d5) (1. c4) 1... e5 *")
    root = gui.session.tree.root
    gui.click_point(gui.find_target("1. c4"), pygame.BUTTON_RIGHT)
    gui.click_targets("Move variation up")
    assert [root.position.move_name(node.move) for node in root.variations] == [
        "e2e4",
        "c2c4",
        "d2d4",
    ]
    gui.press_key("down")
    gui.press_key("delete")
    gui.click_targets("Delete")
    assert (len(root.variations), gui.session.node) == (2, root)
    gui.click_targets("e5")
    gui.press_key("delete")
    gui.click_targets("Delete")
    assert (gui.mainline, gui.engine.review) == (["e2e4"], None)


def test_an_engine_line_is_previewed_and_played(gui):
    gui.click_targets("Analysis", "Play")
    gui.play_moves("f2f3 e7e5 g2g4")
    gui.wait_until(lambda: gui.engine.task.is_finished)
    mate, *others = gui.engine.analysis.lines[:3]
    assert (mate.labels, mate.evaluation.format()) == (("2... Qh4#",), "#-1")
    assert all(line.visits > 100 for line in others)
    surface, h4 = gui.app.ui.surface, gui.get_square_center("h4")
    empty_color = surface.get_at((h4[0] - 8, h4[1] + 12))
    gui.post_event(pygame.MOUSEMOTION, pos=gui.find_target("Line 1, ply 1"))
    assert surface.get_at((h4[0] - 8, h4[1] + 12)) != empty_color
    assert len(gui.mainline) == 3
    gui.click_targets("Line 1, ply 1")
    assert (gui.mainline[-1], gui.session.result.winner) == ("d8h4", 1)


def test_right_drags_toggle_arrows_and_marks(gui):
    gui.click_targets("Analysis", "Play", "Flip board")
    for tail, head in ("g1", "f3"), ("e2", "e4"), ("d4", "d4"), ("e2", "e4"):
        gui.drag_mouse(*map(gui.get_square_center, (tail, head)), pygame.BUTTON_RIGHT)
    gui.click_targets("Menu", "Copy game")
    assert "[%csl Gd4] [%cal Gg1f3]" in pygame.scrap.get_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("8/8/8/8/8/8/8/8 w - -", "king"),
        ("hello", "hello"),
        ("", "no position"),
        ('[Variant "Crazyhouse"]\n\n1. e4 *', "Crazyhouse"),
        ("1. e4 e5 2. Ke3 *", "Ke3"),
    ],
)
def test_a_bad_paste_keeps_the_game(gui, text, cause):
    gui.click_targets("Two people", "Play")
    gui.play_moves("e2e4")
    gui.paste_text(text)
    assert cause in gui.app.dialog.text
    assert gui.mainline == ["e2e4"]


def test_a_copied_position_is_pasted_and_played(gui):
    gui.click_targets("Analysis", "Play")
    gui.play_moves("e2e4")
    gui.click_targets("Menu", "Copy position", "New", "Paste", "Play from here")
    assert str(gui.session.end.position).startswith("rnbqkbnr/pppppppp/8/8/4P3")
    assert (gui.session.setup.mode, gui.session.setup.side) == ("bot", 1)
    assert not gui.session.is_rated
