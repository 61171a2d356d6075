"""Sessions for new, opened and stored games. Each function may compile the game's rules."""

import datetime
import functools
from collections.abc import Callable

from msgspec.structs import replace

from zugzero.formats.games import index_text
from zugzero.gui.model.library import GameSummary, Library
from zugzero.gui.model.preferences import Mode, Setup
from zugzero.gui.model.result import PLAYER_TAGS, UNFINISHED
from zugzero.gui.model.session import Session
from zugzero_games import load_game
from zugzero_games.game_tree import GameTree
from zugzero_games.position import Position

CanWin = Callable[[Position, int], bool]


def _create_tree(setup: Setup, end: Position, date: datetime.date) -> GameTree:
    tags = {"Event": "Zugzero game", "Date": f"{date:%Y.%m.%d}", "Result": UNFINISHED}
    tags.update(zip(PLAYER_TAGS, setup.player_names, strict=True))
    if setup.time_control:
        tags["TimeControl"] = "{:g}+{:g}".format(*setup.time_control)
    return GameTree.from_position(end, tags)


def create_analysis_session(setup: Setup, tree: GameTree, can_win: CanWin) -> Session:
    return Session(replace(setup, mode=Mode.ANALYSIS, side=0, time_control=None), tree, can_win)


def create_new_session(setup: Setup, start: Position, can_win: CanWin) -> Session:
    """Return a game that continues from `start`, with its history as the main line."""
    if setup.mode == Mode.ANALYSIS:
        setup = replace(setup, time_control=None)
    return Session(setup, _create_tree(setup, start, datetime.date.today()), can_win)


def load_stored_session(library: Library, summary: GameSummary, can_win: CanWin) -> Session:
    handle, saved = library.load_game(summary.id)
    game = load_game(summary.game)
    if saved.format == 1:
        end = functools.reduce(Position.play, saved.moves, Position.parse(game, saved.start))
        tree = _create_tree(saved.setup, end, datetime.date.fromtimestamp(summary.played_at))
    else:
        tree = index_text(game, saved.text)[0].read_tree()
    session = Session(saved.setup, tree, can_win)
    session.library_handle, session.start_ply = handle, saved.start_ply
    session.is_rated, session.last_move_time = bool(summary.is_rated), summary.played_at
    if session.clock and len(saved.clocks) == 2:
        session.clock.remaining = list(saved.clocks)
    return session
