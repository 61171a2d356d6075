import math
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pygame
import pytest

from helpers.gui_driver import Driver
from zugzero.gui.model.library import GameSummary
from zugzero.gui.model.statistics import compute_statistics, estimate_rating
from zugzero.levels import get_level_rating

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "stored" / "1" / "window"


def test_a_game_survives_a_crash_and_a_new_game(gui):
    gui.click_targets("Black", "Chess960", "1+0", "Play")
    assert gui.app.screen.view.is_flipped
    gui.wait_until(lambda: gui.session.can_move)
    position = gui.session.end.position
    gui.app.storage.flush_writes()
    with closing((second := Driver()).app):  # the first window has not been closed
        assert second.app.preferences.setup == gui.app.preferences.setup
        second.click_targets("Resume game")
        assert (str(second.session.end.position), second.session.setup.side) == (str(position), 1)
        second.click_targets("New", "Play")
        second.wait_until(lambda: second.session.can_move)
        second.click_targets("Library")
        assert [game.is_resumable for game in second.app.screen.games] == [True, True]


def test_two_windows_that_continue_one_game_keep_both_versions(gui):
    gui.click_targets("Two people", "Play")
    gui.play_moves("e2e4")
    gui.app.storage.flush_writes()
    with closing((second := Driver()).app):
        second.click_targets("Resume game")
        second.play_moves("c7c5")
        second.app.storage.flush_writes()
        gui.play_moves("e7e5 g1f3")
        gui.app.storage.flush_writes()
        second.play_moves("b1c3 b8c6")
    gui.click_targets("Library")
    assert len(gui.app.screen.games) == 2
    gui.click_targets("Game 1")
    assert gui.mainline == ["e2e4", "c7c5", "b1c3", "b8c6"]
    gui.click_targets("Library", "Game 2")
    assert gui.mainline == ["e2e4", "e7e5", "g1f3"]


def test_a_format_1_game_is_imported_once_and_resumed(data_directory):
    shutil.copytree(FORMAT_1_DIRECTORY, data_directory)
    gui = Driver()
    assert gui.app.preferences.setup.time_control == (180, 2)
    for _ in range(2):
        gui.click_targets("Resume game")
        fen = "3r1rk1/pp3ppp/2nbpn2/8/6b1/5N2/PPPPBPPP/RNBQ1RK1 w - - 4 9"
        assert (str(gui.session.end.position), len(gui.mainline)) == (fen, 16)
        assert gui.session.clock.remaining == [170.5, 161.0]
        gui.press_key("c")
        gui.submit_text("now in format 2")
        gui.restart_app()
    assert len(gui.app.storage.list_games("chess")) == 1
    gui.app.close()


def test_a_format_2_library_is_resumed(data_directory):
    shutil.copytree(FORMAT_1_DIRECTORY.parents[1] / "2" / "window", data_directory)
    with closing((gui := Driver()).app):
        gui.click_targets("Resume game")
        assert (gui.mainline, gui.session.end.comment) == (["e2e4", "c7c5", "g1f3"], "a comment")


def test_the_library_scores_filters_and_deletes(gui):
    for level in "35":
        gui.click_targets(level, "Play", "Resign", "Resign", "New")
    gui.click_targets("Library")
    statistics = gui.app.screen.statistics
    assert statistics.score_counts == {(3, 0): 1, (5, 0): 1}
    assert statistics.estimate.rating < get_level_rating("chess", 3)
    gui.type_text("LEVEL 3 lost zugzero,")
    assert 3 in [game.level for game in gui.app.screen.games]
    gui.submit_text("won")
    assert gui.app.screen.games == []
    gui.submit_text(" ")
    gui.post_event(pygame.MOUSEMOTION, pos=gui.find_target("Game 1"))
    gui.click_targets("Delete game", "Delete")
    assert [game.level for game in gui.app.screen.games] == [3]
    level = gui.app.screen.statistics.suggested_level
    gui.click_targets(f"Play level {level}")
    assert gui.session.setup.level == level < 3


@pytest.mark.parametrize("is_newer", [False, True])
def test_a_damaged_or_newer_library_is_reported_and_not_changed(data_directory, is_newer):
    data_directory.mkdir()
    path = data_directory / "library.sqlite3"
    if is_newer:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 3")
    else:
        path.write_text("not a database " * 100)
    data = path.read_bytes()
    with closing((gui := Driver()).app):
        gui.wait_until(lambda: gui.app.dialog)
        assert path.name in gui.app.dialog.text
        gui.click_targets("OK", "Two people", "Play")
        gui.play_moves("e2e4 e7e5")
        assert len(gui.mainline) == 2
    assert path.read_bytes() == data


def test_the_rating_interval_covers_a_simulated_players_rating():
    rng, covered_count = random.Random(0), 0
    for _ in range(200):
        rating = rng.gauss(1600, 200)
        opponents = rng.choices([1410, 1690, 1790], k=30)
        games = [(x, rng.random() < 1 / (1 + math.pow(10, (x - rating) / 400))) for x in opponents]
        estimate = estimate_rating(games)
        covered_count += abs(estimate.rating - rating) < estimate.error
        assert estimate.error < 320
    assert 180 <= covered_count < 200


@pytest.mark.parametrize(("result", "expected_level"), [("1-0", 5), ("1/2-1/2", 4), ("0-1", 3)])
def test_without_ratings_the_last_result_suggests_the_level(result, expected_level):
    summary = GameSummary("id", "tictactoe", 0, "You", "Bot", result, 9, "bot", 0, 4, True)
    assert compute_statistics("tictactoe", [summary]).suggested_level == expected_level
