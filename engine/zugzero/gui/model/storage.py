"""Ordered access to the preferences and the library, with writes on a background thread."""

import collections
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from zugzero.formats.games import format_tree
from zugzero.gui.model.library import FORMAT_VERSION, GameSummary, Library, SavedGame
from zugzero.gui.model.preferences import (
    Preferences,
    get_data_directory,
    load_preferences,
    save_preferences,
)
from zugzero.gui.model.result import RESULT_BY_WINNER, UNFINISHED
from zugzero.gui.model.session import Session
from zugzero_games import InputError


class Storage:
    """A failure does not raise: `pop_error` returns it later, so that the game can continue."""

    def __init__(self) -> None:
        self._directory = get_data_directory()
        self._writer = ThreadPoolExecutor(1)
        self.library = Library(self._directory)
        self._errors = collections.deque[Exception]()
        self._reported_messages = set[str]()

    def _run_safely[Value](self, function: Callable[[], Value]) -> Value | None:
        try:
            return function()
        except (InputError, OSError) as error:
            if str(error) not in self._reported_messages:
                self._reported_messages.add(str(error))
                self._errors.append(error)
            return None

    def _submit_write[**Parameters](
        self,
        function: Callable[Parameters, None],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> None:
        self._writer.submit(self._run_safely, functools.partial(function, *args, **kwargs))

    def pop_error(self) -> Exception | None:
        """Return the oldest unreported failure. A repeated failure is reported only once."""
        return self._errors.popleft() if self._errors else None

    def flush_writes(self) -> None:
        self._writer.submit(lambda: None).result()

    def load_preferences(self) -> Preferences:
        return self._run_safely(lambda: load_preferences(self._directory)) or Preferences()

    def save_preferences(self, preferences: Preferences) -> None:
        self._submit_write(save_preferences, self._directory, preferences)

    def list_games(self, game_name: str) -> list[GameSummary]:
        """Return the games of `game_name`, the most recent first, after the pending writes."""
        self._submit_write(self.library.import_format_1, game_name)
        self.flush_writes()
        return self._run_safely(lambda: self.library.list_games(game_name)) or []

    def delete_game(self, game_id: str) -> None:
        self._submit_write(self.library.delete_game, game_id)

    def save_session(self, session: Session) -> None:
        """Store the game of `session` if it has unsaved changes."""
        if not session.has_unsaved_changes:
            return
        session.has_unsaved_changes = False
        setup, result, handle = session.setup, session.result, session.library_handle
        summary = GameSummary(
            handle.id,
            setup.game,
            session.last_move_time,
            session.get_player_name(0),
            session.get_player_name(1),
            RESULT_BY_WINNER[result.winner] if result else UNFINISHED,
            session.end.position.ply,
            setup.mode,
            setup.side,
            setup.level,
            session.is_rated,
        )
        clocks = list(session.clock.remaining) if session.clock else []
        saved = SavedGame(
            format=FORMAT_VERSION,
            setup=setup,
            clocks=clocks,
            start_ply=session.start_ply,
            text=format_tree(session.tree),
        )

        def write_game() -> None:
            try:
                self.library.save_game(handle, summary, saved)
            except InputError, OSError:
                session.has_unsaved_changes = True  # the next save tries again
                raise

        self._submit_write(write_game)

    def close(self) -> None:
        self._writer.shutdown()
