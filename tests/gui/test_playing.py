import random
import struct
import threading
from pathlib import Path

import chess.polyglot
import pygame
import pytest

from zugzero import Limits
from zugzero.cli import run
from zugzero.config.schema import Architecture
from zugzero.gui.model.clock import format_clock, parse_time_control, sample_move_seconds
from zugzero.gui.model.move_list import build_move_list
from zugzero.gui.model.result import GameResult
from zugzero.networks.initialization import create_random_network
from zugzero.networks.model import resolve_model
from zugzero.networks.network import save_net
from zugzero_games import InputError, load_game

EXAMPLES = Path(__file__).parents[2] / "examples"
# En passant, an underpromotion, both castlings, and mate.
MOVES = """e2e4 g8f6 e4e5 d7d5 e5d6 b8c6 d6c7 c8g4 c7d8n a8d8 g1f3 e7e6 f1e2 f8d6 e1g1
e8g8 f3e5 g4e2 a2a3 e2d1 e5c6 d1c2 f1e1 c2b1 e1e5 d6e5 d2d4 d8d4 c6a7 d4d1""".split()  # noqa: SIM905


def block_executor(gui):
    event = threading.Event()
    gui.app.executor.submit(event.wait)
    return event


def test_a_chess_game_is_played_with_clicks_and_drags(gui):
    gui.click_targets("Two people", "Play")
    for ply, name in enumerate(MOVES):
        gui.play_moves(name, by_dragging=ply % 3 == 0)
        if len(name) == 5:  # the knight is the second choice down the file
            gui.click_point(gui.get_square_center("d7"))
    assert gui.mainline == MOVES
    assert gui.session.result == GameResult(1, "checkmate")
    gui.press_key("home")
    gui.click_targets("Next move", "Nf6")
    assert gui.session.node.position.ply == 2


@pytest.mark.parametrize("title", ["Connect four", "Tic-tac-toe"])
def test_a_game_against_the_bot_is_reviewed_saved_and_opened(gui, title):
    gui.click_targets(title, "8", "Play")
    while gui.session.is_live:
        gui.click_cell(gui.session.end.position.legal_moves[0])
        gui.wait_until(lambda: not gui.session.is_bot_turn)
    moves = gui.mainline
    assert gui.session.result.winner == 1
    gui.wait_for_review()
    assert gui.engine.review.list_errors(0)
    gui.click_targets("Save")
    gui.submit_text("game")
    gui.click_targets("Rematch")
    assert gui.session.setup.side == 1
    gui.click_targets("Open", "game.txt")
    assert gui.mainline == moves
    assert any(len(node.variations) > 1 for node in gui.session.tree.root.get_mainline())


def test_a_takeback_cancels_the_bots_search(gui):
    gui.click_targets("9", "Play")
    event = block_executor(gui)
    gui.play_moves("e2e4")
    task = gui.engine.task
    gui.click_targets("Take back")
    event.set()
    gui.wait_until(task.future.done)
    gui.play_moves("d2d4")
    gui.wait_until(lambda: gui.session.can_move)
    assert (gui.mainline[0], len(gui.mainline), gui.session.is_rated) == ("d2d4", 2, False)


def test_premove_hint_typed_move_and_resignation(gui):
    gui.click_targets("Play")
    event = block_executor(gui)
    gui.play_moves("e2e3 g1e2")
    assert gui.mainline == ["e2e3"]
    event.set()
    gui.wait_until(lambda: len(gui.mainline) == 4)
    assert (gui.mainline[2], gui.session.is_rated) == ("g1e2", True)
    gui.press_key("h")
    gui.wait_until(lambda: gui.engine.hint is not None)
    hint = gui.session.end.position.move_name(gui.engine.hint)
    gui.click_point(gui.app.screen.move_field.rect.center)
    gui.submit_text("Ke5")
    assert gui.app.notice == "Illegal move: Ke5"
    gui.submit_text(hint)
    assert (gui.mainline[4], gui.session.is_rated) == (hint, False)
    gui.click_targets("Resign", "Resign")
    assert gui.session.result == GameResult(1, "resignation")


def test_the_engine_is_hidden_while_a_person_plays(gui):
    gui.click_targets("Play")
    gui.play_moves("e2e4")
    gui.wait_until(lambda: gui.session.can_move)
    gui.app.run_frame()
    assert (gui.engine.task, gui.session.is_rated) == (None, True)
    gui.click_targets("Engine")
    gui.wait_until(lambda: gui.engine.analysis.position is gui.session.end.position)
    assert not gui.session.is_rated


def test_a_custom_clock_runs_out(gui):
    gui.click_targets("Two people", "Custom…")
    gui.submit_text("fast")
    assert "MINUTES+INCREMENT" in gui.app.dialog.error
    gui.submit_text("90,5 + 3")
    gui.click_targets("Play")
    assert (gui.session.clock.remaining, gui.session.clock.increment) == ([5430, 5430], 3)
    gui.session.clock.remaining[1] = 0.001
    gui.play_moves("e2e4")
    gui.wait_until(lambda: gui.session.result)
    gui.play_moves("e7e5")
    assert (gui.session.result, gui.mainline) == (GameResult(0, "timeout"), ["e2e4"])
    assert gui.session.end.clock == 5430


@pytest.mark.parametrize("text", ["", "0", "0+5", "-1+0", "nan", "1e9", "601+0", "5+601", "5+3+1"])
def test_a_bad_time_control_is_rejected(text):
    with pytest.raises(InputError):
        parse_time_control(text)


def test_clock_formats():
    assert list(map(format_clock, (9.99, 61, 3661))) == ["0:09.9", "1:01", "1:01:01"]


def test_the_bots_move_time_varies_and_never_loses_on_time(chess_player):
    limits, rng = Limits(nodes=50), random.Random(0)
    middlegame = chess_player.search(" ".join(MOVES[:16]), limits)
    opening = chess_player.search("startpos", limits)
    early, late = (
        [sample_move_seconds(result, 300, 0, rng) for _ in range(50)]
        for result in (opening, middlegame)
    )
    assert sum(late) > 2 * sum(early)
    assert max(late) > 3 * min(late)
    remaining = 60.0
    for _ in range(100):
        remaining -= sample_move_seconds(middlegame, remaining, 0, rng)
    assert remaining > 0


def test_a_draw_by_agreement(gui):
    gui.click_targets("Two people", "Play", "Draw", "Accept")
    assert gui.session.result == GameResult(None, "agreement")


def test_the_bot_plays_from_a_polyglot_book(gui, tmp_path):
    key = chess.polyglot.zobrist_hash(chess.Board())
    (tmp_path / "book.bin").write_bytes(struct.pack(">QHHI", key, chess.A2 << 6 | chess.A4, 1, 0))
    (tmp_path / "bad.bin").write_text("not a book")
    gui.click_targets("Book…", "bad.bin")
    assert "Polyglot" in gui.app.dialog.text
    gui.click_targets("OK", "Book…", "book.bin", "Black", "9", "Play")
    gui.wait_until(lambda: gui.session.can_move)
    assert gui.mainline == ["a2a4"]


def test_the_position_editor(gui):
    gui.click_targets("Edit position", "Clear", "Analyse")
    assert "king" in gui.app.dialog.text
    gui.click_targets("OK")
    for piece, square in ("K", "e1"), ("k", "e8"), ("R", "h1"):
        gui.click_targets(piece)
        gui.click_point(gui.get_square_center(square))
    gui.click_targets("R", "White O-O", "White O-O", "Black")
    gui.play_moves("e8d8", by_dragging=True)
    gui.click_targets("Analyse")
    assert str(gui.session.end.position) == "3k4/8/8/8/8/8/8/4K2R b K - 0 1"


def test_a_game_between_bots_ends_and_is_not_stored(gui):
    gui.click_targets("Tic-tac-toe", "Bot against bot", "10", "Play")
    gui.wait_for_review()
    assert gui.session.result.winner is None
    assert gui.app.storage.list_games("tictactoe") == []


def test_a_users_game_is_played_and_resumed(gui):
    gui.app.apply_arguments(load_game(str(EXAMPLES / "othello.py")).name, level=1, side=0)
    gui.post_event(pygame.MOUSEMOTION, pos=(0, 0))
    gui.click_cell(0)
    assert gui.mainline == []
    gui.click_cell(2 * 8 + 3)
    gui.wait_until(lambda: len(gui.mainline) == 2)
    moves = gui.mainline
    assert moves in (["d3", "c3"], ["d3", "e3"], ["d3", "c5"])
    gui.press_key("n", pygame.KMOD_CTRL)
    gui.click_targets("Resume game")
    assert gui.mainline == moves


@pytest.mark.slow
def test_a_player_who_moves_twice_keeps_the_column_the_number_and_the_clock(gui):
    gui.app.apply_arguments(load_game(str(EXAMPLES / "kalah.py")).name)
    gui.post_event(pygame.MOUSEMOTION, pos=(0, 0))
    gui.click_targets("New", "Two people", "5+0", "Play")
    for cell_index, running_side in (11, 0), (14, 1), (5, 1), (6, 0), (9, 1):
        gui.click_cell(cell_index)
        assert gui.session.clock.running_side == running_side
    rows = [
        (row.number, {side: token.text for side, token in row.moves.items()})
        for row in build_move_list(gui.session.tree.root)
    ]
    assert rows == [(1, {0: "d2"}), (1, {0: "g2", 1: "f1"}), (1, {1: "g1"}), (2, {0: "b2"})]
    gui.click_targets("Resign", "Resign")
    assert gui.session.result.winner == 0


def test_undo_in_the_terminal_returns_to_the_users_last_move(monkeypatch, capsys):
    commands = iter(["d2", "undo", "quit"])
    monkeypatch.setattr("builtins.input", lambda _: next(commands))
    assert run(["play", str(EXAMPLES / "kalah.py"), "--terminal", "--level", "1"]) == 0
    _, start, after_move, after_undo = (
        capsys.readouterr().out.strip().replace("\n\n\n", "\n\n").split("\n\n")
    )
    assert start == after_undo != after_move


def test_a_custom_net_plays_only_while_its_model_is_given(gui, tmp_path, data_directory):
    model, net_path = EXAMPLES / "transformer.py", tmp_path / "custom.safetensors"
    architecture, game = Architecture(kind="custom"), load_game("tictactoe")
    save_net(create_random_network(game, architecture, 0, resolve_model(model)), net_path)
    gui.app.apply_arguments("tictactoe", str(net_path), level=1, side=1, model=model)
    gui.wait_until(lambda: not gui.app.is_busy and gui.session.can_move)
    assert len(gui.mainline) == 1
    gui.restart_app()
    assert not any(model.name.encode() in path.read_bytes() for path in data_directory.iterdir())
    gui.click_targets("Resume game")
    assert "model" in gui.app.dialog.text


def test_the_theme_is_applied_and_remembered(gui):
    dark = gui.app.ui.surface.get_at((0, 0))
    gui.click_targets("Settings", "Light", "Green", "Close")
    gui.restart_app()
    assert gui.app.ui.surface.get_at((0, 0)).r > 200 > 50 > dark.r
    assert gui.app.preferences.board_style == "green"


def test_without_a_display_the_error_suggests_the_terminal(
    data_directory, monkeypatch, run_failing_command
):
    monkeypatch.setattr("sys.platform", "linux")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER":
        monkeypatch.delenv(name, raising=False)
    assert "--terminal" in run_failing_command("play")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.pgn"], "missing.pgn"),
        (["game.pgn", "--terminal"], "--terminal"),
        (["--model", "model.py"], "--net"),
    ],
)
def test_bad_arguments_fail_at_once(data_directory, run_failing_command, arguments, cause):
    assert cause in run_failing_command("play", "chess", *arguments)
