"""The application: it implements `Navigator`, and starts games."""

import functools
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pygame
from msgspec.structs import replace
from pygame.event import Event

from zugzero.config.loader import Overrides, apply_overrides, get_default_config
from zugzero.formats.polyglot import OpeningBook
from zugzero.gui.boards import get_view_class
from zugzero.gui.file_actions import FileActions
from zugzero.gui.model.engine import EngineController
from zugzero.gui.model.game_file import GameFile
from zugzero.gui.model.library import GameSummary
from zugzero.gui.model.preferences import RANDOM_SIDE, Mode, Setup
from zugzero.gui.model.session import Session
from zugzero.gui.model.session_factory import (
    create_analysis_session,
    create_new_session,
    load_stored_session,
)
from zugzero.gui.model.storage import Storage
from zugzero.gui.screens.editor import EditorScreen
from zugzero.gui.screens.library import LibraryScreen
from zugzero.gui.screens.play import PlayScreen
from zugzero.gui.screens.start import StartScreen
from zugzero.gui.sounds import Sound, SoundPlayer
from zugzero.gui.widgets import has_command_modifier
from zugzero.gui.window import Window
from zugzero.networks.loader import load_net
from zugzero.networks.network import SHIPPED, find_net
from zugzero.player import ROLLOUT, Player
from zugzero_games import GAME_NAMES, InputError, load_game
from zugzero_games.game import Game
from zugzero_games.position import Position

_MAX_RECENT_NETS = 8


class App(Window):
    def __init__(self, config: Overrides = None) -> None:
        self.storage = Storage()
        super().__init__(self.storage.load_preferences())
        self._config, self._sound_player = config, SoundPlayer()
        self._models: dict[str, Path] = {}  # by net path; never stored, since a model is code
        self.game_names, self.file_actions = list(GAME_NAMES), FileActions(self)
        if self.preferences.setup.game not in GAME_NAMES:  # a user's game, which is not loaded
            setup = replace(self.preferences.setup, game=GAME_NAMES[0], net=SHIPPED)
            self.preferences = replace(self.preferences, setup=setup)
        self.executor.submit(self._sound_player.open_device)
        self.show_start()

    @property
    def _game(self) -> Game:
        return load_game(self.preferences.setup.game)

    def apply_arguments(
        self,
        game: str | None,
        net: str | None = None,
        level: int | None = None,
        side: int | None = None,
        path: Path | None = None,
        model: Path | None = None,
    ) -> None:
        """Apply the options of `zugzero play`. A bad net, settings file or `path` raises."""
        if game and game not in self.game_names:
            self.game_names.append(game)
        options = {"game": game, "level": level, "side": side, "mode": game and Mode.USER_VS_BOT}
        self.update_setup(**{name: value for name, value in options.items() if value is not None})
        apply_overrides(get_default_config(self._game.name), self._config)
        if model is not None:
            net = net or self.preferences.setup.net
            if net in (SHIPPED, ROLLOUT):
                raise InputError("--model requires --net with a net that was trained with it")
            self._models[str(find_net(self._game, net).resolve())] = model
        if net is not None:
            self.select_net(net)
        if path is not None:
            self.file_actions.choose_entry(GameFile.from_path(self._game, path))
        elif game and not any(last.is_resumable for last in self.storage.list_games(game)[:1]):
            self.start_game()

    def update_preferences(self, **changes: Any) -> None:
        self.preferences = replace(self.preferences, **changes)
        self.storage.save_preferences(self.preferences)

    def update_setup(self, **changes: Any) -> None:
        setup = self.preferences.setup
        if changes.get("game", setup.game) != setup.game:
            changes["net"] = SHIPPED
        self.update_preferences(setup=replace(setup, **changes))

    def select_net(self, net: str | Path) -> None:
        """Validate `net`, and make it the selected and the most recent net of the game."""
        game, recent_nets = self._game, self.preferences.recent_nets
        if net not in (SHIPPED, ROLLOUT):
            net = find_net(game, net).resolve()
            load_net(game, net, self._models.get(str(net)))
        names = dict.fromkeys([str(net), *recent_nets.get(game.name, [])])
        nets = [name for name in names if name != SHIPPED][:_MAX_RECENT_NETS]
        self.update_preferences(recent_nets=recent_nets | {game.name: nets})
        self.update_setup(net=str(net))

    def select_book(self, path: Path) -> None:
        self.update_setup(book_path=str(OpeningBook(path).path.resolve()))

    def play_sound(self, sound: Sound) -> None:
        if self.preferences.sound:
            self._sound_player.play_sound(sound)

    def show_start(self) -> None:
        self.show_screen(StartScreen(self))

    def show_library(self) -> None:
        self.screen.suspend()  # stores the current game, so that it is listed
        self.show_screen(LibraryScreen(self))

    def show_editor(self, fen: str | None = None) -> None:
        self.show_screen(EditorScreen(self, fen, self.screen))

    def _replace_missing_files(self, setup: Setup) -> Setup:
        """Return `setup` without a net or a book that was deleted after it was selected."""
        game = load_game(setup.game)
        if setup.net not in (SHIPPED, ROLLOUT) and not find_net(game, setup.net).exists():
            self.show_notice(f"{Path(setup.net).name} no longer exists: using the default net.")
            setup = replace(setup, net=SHIPPED)
        if setup.book_path and not Path(setup.book_path).exists():
            self.show_notice(f"{Path(setup.book_path).name} no longer exists: using no book.")
            setup = replace(setup, book_path=None)
        return setup

    def _open_session(
        self, create_session: Callable[[], Session], file: GameFile | None = None, index: int = 0
    ) -> None:
        """Show game `index` of `file`. The current screen stays if the game or the net fails."""
        game_file = file or GameFile()

        def load_session() -> tuple[Session, EngineController]:
            session = game_file.sessions.get(index) or create_session()
            setup = session.setup = self._replace_missing_files(session.setup)
            session.is_rated &= (
                setup.mode == Mode.USER_VS_BOT and setup.net == SHIPPED and not self._config
            )
            create_player = functools.partial(
                Player,
                setup.game,
                setup.net,
                model=self._models.get(setup.net),
                config=self._config,
            )
            game_file.sessions[index] = session
            has_book = setup.book_path and get_view_class(setup.game).has_opening_books
            book = OpeningBook(setup.book_path) if setup.book_path and has_book else None
            return session, EngineController(session, create_player, self.executor, book)

        def show_session(loaded: tuple[Session, EngineController]) -> None:
            self.show_screen(PlayScreen(self, *loaded, game_file))

        self.run_job("Loading", load_session, show_session)

    def start_game(self, setup: Setup | None = None, start: Position | None = None) -> None:
        """Start a game; by default with the selected setup, from its start position."""
        setup = setup or self.preferences.setup
        if setup.side == RANDOM_SIDE:
            setup = replace(setup, side=random.randrange(2))
        view_class = get_view_class(setup.game)

        def create_session() -> Session:
            game = load_game(setup.game)
            text = view_class.sample_start() if setup.random_start else "startpos"
            position = start or Position.parse(game, text)
            session = create_new_session(setup, position, view_class.can_win)
            session.is_rated = start is None or start.state == game.start
            return session

        self._open_session(create_session)

    def start_from_position(self, start: Position | str, mode: Mode) -> None:
        """Start a game in which the user has the side to move."""
        if isinstance(start, str):
            parse_position = functools.partial(Position.parse, self._game, start)
            self.run_job("Loading", parse_position, lambda end: self.start_from_position(end, mode))
        else:
            setup = replace(self.preferences.setup, mode=mode, side=start.side_to_move)
            self.start_game(setup, start)

    def open_stored_game(self, summary: GameSummary) -> None:
        can_win = get_view_class(summary.game).can_win
        self._open_session(lambda: load_stored_session(self.storage.library, summary, can_win))

    def open_entry(self, file: GameFile, index: int) -> None:
        setup, entry = self.preferences.setup, file.entries[index]
        can_win = get_view_class(setup.game).can_win
        self._open_session(
            lambda: create_analysis_session(setup, entry.read_tree(), can_win), file, index
        )

    def handle_shortcut(self, event: Event) -> None:
        actions = {
            pygame.K_o: self.file_actions.prompt_open,
            pygame.K_v: self.file_actions.paste_games,
        }
        if event.type == pygame.KEYDOWN and has_command_modifier(event) and event.key in actions:
            actions[event.key]()
        elif event.type == pygame.DROPFILE:
            self.file_actions.open_path(Path(event.file))

    def run_frame(self) -> bool:
        if not self.dialog and (error := self.storage.pop_error()):
            self.show_error(error)
        return super().run_frame()

    def close(self) -> None:
        super().close()
        self.storage.close()
