"""The start screen, which sets up a game."""

import functools
from collections.abc import Sequence
from pathlib import Path

from pygame.event import Event

from zugzero.gui.boards import get_view_class
from zugzero.gui.canvas import ELLIPSIS, Point
from zugzero.gui.dialogs import TextInputDialog
from zugzero.gui.file_actions import FileActions
from zugzero.gui.model.clock import format_time_control, parse_time_control
from zugzero.gui.model.library import GameSummary
from zugzero.gui.model.preferences import RANDOM_SIDE, Mode
from zugzero.gui.model.statistics import LEVELS
from zugzero.gui.screens.base import Navigator, Screen
from zugzero.gui.screens.settings import show_settings
from zugzero.gui.theme import TITLE
from zugzero.gui.widgets import (
    ENTER_KEYS,
    GAP,
    ROW_HEIGHT,
    Button,
    Ui,
    create_radio_buttons,
    is_key_press,
)
from zugzero.levels import get_level_rating
from zugzero.networks.network import RUN_NET, SHIPPED
from zugzero_games import GAME_NAMES

_MODES = [
    ("Against the bot", Mode.USER_VS_BOT),
    ("Two people", Mode.TWO_USERS),
    ("Bot against bot", Mode.TWO_BOTS),
    ("Analysis", Mode.ANALYSIS),
]
_TIME_CONTROLS = [(60, 0), (180, 2), (300, 0), (600, 5), (1800, 20)]
_VISIBLE_NET_COUNT = 2


def _get_net_label(net: str) -> str:
    path = Path(net)
    return path.parent.name if path.name == RUN_NET else path.name


class StartScreen(Screen):
    def __init__(self, navigator: Navigator) -> None:
        self._navigator, self._files = navigator, FileActions(navigator)
        self._resumable_games: dict[str, GameSummary | None] = {}  # by game name

    def _find_resumable_game(self, game_name: str) -> GameSummary | None:
        if game_name not in self._resumable_games:
            games = self._navigator.storage.list_games(game_name)
            self._resumable_games[game_name] = next(
                (game for game in games if game.is_resumable), None
            )
        return self._resumable_games[game_name]

    def _create_options(
        self, field_name: str, options: Sequence[tuple[str, object]], is_enabled: bool = True
    ) -> list[Button]:
        """Return radio buttons for a field of the setup."""

        def select_value(value: object) -> None:
            self._navigator.update_setup(**{field_name: value})

        selected = getattr(self._navigator.preferences.setup, field_name)
        return create_radio_buttons(options, selected, select_value if is_enabled else None)

    def _prompt_time_control(self) -> None:
        navigator, time_control = self._navigator, self._navigator.preferences.setup.time_control
        dialog = TextInputDialog(
            "Custom clock",
            "Minutes, and seconds of increment: 15+10, or 0.5+0.",
            format_time_control(time_control or (900, 10)),
            lambda text: navigator.update_setup(time_control=parse_time_control(text)),
        )
        navigator.show_dialog(dialog)

    def _create_clock_buttons(self) -> list[Button]:
        setup = self._navigator.preferences.setup
        is_enabled, selected = setup.mode != Mode.ANALYSIS, setup.time_control
        presets = [(format_time_control(preset), preset) for preset in _TIME_CONTROLS]
        custom = selected if selected not in _TIME_CONTROLS else None
        label = format_time_control(custom) if custom else f"Custom{ELLIPSIS}"
        return [
            *self._create_options("time_control", [("None", None), *presets], is_enabled),
            Button(label, self._prompt_time_control if is_enabled else None, bool(custom)),
        ]

    def _create_level_buttons(self, is_enabled: bool) -> list[Button]:
        setup = self._navigator.preferences.setup
        buttons = self._create_options(
            "level", [(str(level), level) for level in LEVELS], is_enabled
        )
        ratings = (
            get_level_rating(setup.game, level) if setup.net == SHIPPED else None
            for level in LEVELS
        )
        return [
            button._replace(caption="" if rating is None else str(rating))
            for button, rating in zip(buttons, ratings, strict=True)
        ]

    def _create_net_buttons(self) -> list[Button]:
        navigator, game_name = self._navigator, self._navigator.preferences.setup.game
        recent_nets = navigator.preferences.recent_nets.get(game_name, [])[:_VISIBLE_NET_COUNT]
        options = [("Shipped" if game_name in GAME_NAMES else "Playouts", SHIPPED)]
        options += [(_get_net_label(net), net) for net in recent_nets]
        browse = functools.partial(
            self._files.prompt_path, "Open a net", (".safetensors",), navigator.select_net
        )
        return [*self._create_options("net", options), Button(f"Browse{ELLIPSIS}", browse)]

    def _create_opening_buttons(self, is_enabled: bool) -> list[Button]:
        navigator, setup = self._navigator, self._navigator.preferences.setup
        options = [("Varied", True), ("Best only", False)]
        buttons = self._create_options("vary_openings", options, is_enabled)
        if not get_view_class(setup.game).has_opening_books:
            return buttons
        if setup.book_path:
            remove = functools.partial(navigator.update_setup, book_path=None)
            label = f"{Path(setup.book_path).name} \N{MULTIPLICATION SIGN}"
            return [*buttons, Button(label, remove if is_enabled else None, True)]
        browse = functools.partial(
            self._files.prompt_path, "Open a Polyglot book", (".bin",), navigator.select_book
        )
        return [*buttons, Button(f"Book{ELLIPSIS}", browse if is_enabled else None)]

    def draw(self, ui: Ui) -> None:
        navigator, setup = self._navigator, self._navigator.preferences.setup
        view_class = get_view_class(setup.game)
        has_bot = setup.mode in (Mode.USER_VS_BOT, Mode.TWO_BOTS)
        games = [(get_view_class(name).title, name) for name in navigator.game_names]
        sides = [*zip(view_class.side_names, (0, 1), strict=True), ("Random", RANDOM_SIDE)]
        starts = [("Standard", False), ("Chess960", True)]
        rows = [
            ("Game", self._create_options("game", games)),
            ("Mode", self._create_options("mode", _MODES)),
            ("You play", self._create_options("side", sides, setup.mode == Mode.USER_VS_BOT)),
            ("Level", self._create_level_buttons(has_bot)),
            ("Clock", self._create_clock_buttons()),
            ("Net", self._create_net_buttons()),
            ("Openings", self._create_opening_buttons(has_bot)),
            ("Start", self._create_options("random_start", starts, view_class.has_random_start)),
        ]
        page = ui.create_rect(780, 646, ui.rect.center)
        ui.draw_text("Zugzero", ui.cut_top(page, 56), size=TITLE, align="center", bold=True)
        tagline = "It knows the rules. The rest it taught itself."
        ui.draw_text(tagline, ui.cut_top(page, 24, 22), ui.colors.muted, align="center")
        ui.draw_box(page, ui.colors.panel, 12)
        body = ui.inset_rect(page, 24, 24)
        for label, buttons in rows:
            row = ui.cut_top(body, 40, 10)
            is_enabled = any(button.action for button in buttons)
            color = ui.colors.muted if is_enabled else ui.colors.disabled
            ui.draw_text(label, ui.cut_left(row, 84), color)
            ui.draw_buttons(row, buttons)
        resumable = self._find_resumable_game(setup.game)
        resume = functools.partial(navigator.open_stored_game, resumable) if resumable else None
        actions = [
            Button("Resume game", resume),
            Button("Library", navigator.show_library),
            Button("Open a game", self._files.prompt_open),
            Button("Paste", self._files.paste_games),
            Button("Edit position", navigator.show_editor if view_class.has_editor else None),
            Button("Settings", functools.partial(show_settings, navigator)),
        ]
        ui.draw_buttons(ui.cut_bottom(body, ROW_HEIGHT, GAP), actions)
        ui.draw_button(ui.cut_bottom(body, 46), Button("Play", navigator.start_game, True), 18)

    def handle_event(self, event: Event, mouse: Point) -> bool:
        if is_key_press(event, *ENTER_KEYS):
            self._navigator.start_game()
        return False
