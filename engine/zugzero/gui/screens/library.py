"""The library screen: the stored games, the score against each level and a rating estimate."""

import datetime
import functools
from collections.abc import Sequence

import pygame
from msgspec.structs import replace
from pygame import Rect
from pygame.event import Event

from zugzero.gui.boards import get_view_class
from zugzero.gui.canvas import Point
from zugzero.gui.dialogs import MessageDialog, create_close_button
from zugzero.gui.model.library import GameSummary
from zugzero.gui.model.preferences import Mode
from zugzero.gui.model.result import UNFINISHED
from zugzero.gui.model.statistics import LEVELS, compute_statistics, get_user_score
from zugzero.gui.screens.base import Navigator, Screen
from zugzero.gui.text_field import TextField
from zugzero.gui.theme import SMALL
from zugzero.gui.widgets import (
    ROW_HEIGHT,
    Button,
    Icon,
    ScrollList,
    Ui,
    create_radio_buttons,
    is_key_press,
)
from zugzero.levels import get_level_rating
from zugzero.networks.network import SHIPPED

_SCORE_LABELS = {1.0: "Won", 0.5: "Drawn", 0.0: "Lost"}
_MAX_PAGE_WIDTH = 1180


def _format_date(summary: GameSummary) -> str:
    return datetime.datetime.fromtimestamp(summary.played_at).isoformat(" ", "minutes")


def _format_result(summary: GameSummary) -> str:
    if (score := get_user_score(summary)) is not None:
        return _SCORE_LABELS[score]
    if summary.result == UNFINISHED:
        return "Unfinished" if summary.is_resumable else "Analysis"
    return summary.result


class LibraryScreen(Screen):
    def __init__(self, navigator: Navigator) -> None:
        self._navigator, self._list = navigator, ScrollList()
        self._query = TextField("Filter by name, date or result")
        self._load_games()

    def _load_games(self) -> None:
        game_name = self._navigator.preferences.setup.game
        self._all_games = self._navigator.storage.list_games(game_name)
        self._search_texts: list[str] = []  # built when the first filter is typed
        self.statistics = compute_statistics(game_name, self._all_games)
        self._filter_games()

    def _filter_games(self) -> None:
        self.games, words = self._all_games, self._query.text.lower().split()
        if not words:
            return
        self._search_texts = self._search_texts or [
            " ".join([*game.players, _format_date(game), _format_result(game)]).lower()
            for game in self._all_games
        ]
        matches = list(zip(self._all_games, self._search_texts, strict=True))
        for word in words:
            matches = [match for match in matches if word in match[1]]
        self.games = [game for game, _ in matches]

    def _select_game_type(self, game_name: str) -> None:
        self._navigator.update_setup(game=game_name)
        self._load_games()

    def _confirm_deletion(self, summary: GameSummary) -> None:
        def delete_game() -> None:
            self._navigator.storage.delete_game(summary.id)
            self._load_games()

        buttons = [Button("Delete", delete_game), create_close_button("Cancel")]
        text = f"The game of {_format_date(summary)} cannot be restored."
        self._navigator.show_dialog(MessageDialog("Delete this game?", text, buttons))

    def _play_level(self, level: int) -> None:
        self._navigator.update_setup(mode=Mode.USER_VS_BOT, level=level)
        self._navigator.start_game(replace(self._navigator.preferences.setup, net=SHIPPED))

    def _draw_game_columns(
        self, ui: Ui, row: Rect, texts: Sequence[str], color: str, result_color: str
    ) -> None:
        date, first_player, second_player, ply_count, result = texts
        row = ui.inset_rect(row, 8)
        ui.cut_right(row, 28)
        ui.draw_text(date, ui.cut_left(row, 124), ui.colors.muted, SMALL)
        ui.draw_text(result, ui.cut_right(row, 76, 18), result_color, SMALL)
        ui.draw_text(ply_count, ui.cut_right(row, 40), ui.colors.muted, SMALL, "right")
        for name, cell in zip(
            (first_player, second_player), ui.split_columns(row, 2, 8), strict=True
        ):
            ui.draw_text(name, cell, color, SMALL)

    def _draw_games(self, ui: Ui, body: Rect) -> None:
        colors, navigator = ui.colors, self._navigator
        self._query.draw(ui, ui.cut_top(body, ROW_HEIGHT, 8))
        header = ui.cut_top(body, 24, 2)
        ui.cut_right(header, 10)
        side_names = get_view_class(navigator.preferences.setup.game).side_names
        titles = "Date", *side_names, "Plies", "Result"
        self._draw_game_columns(ui, header, titles, colors.muted, colors.muted)
        footer = f"{len(self.games):,} of {len(self._all_games):,} games"
        ui.draw_text(footer, ui.cut_bottom(body, 18), colors.muted, SMALL, "right")
        if not self._all_games:
            ui.draw_text(
                "Every game that you play appears here.", body, colors.muted, align="center"
            )
        for index, row in self._list.layout_rows(ui, body, len(self.games), 30):
            game = self.games[index]
            open_game = functools.partial(navigator.open_stored_game, game)
            is_hovered = ui.add_target(f"Game {index + 1}", row, open_game)
            if is_hovered or index % 2 == 0:
                ui.draw_box(row, colors.selection if is_hovered else colors.inset, 4)
            names = (name or "?" for name in game.players)
            texts = _format_date(game), *names, str(game.ply_count), _format_result(game)
            result_color = {1.0: colors.success, 0.0: colors.error, None: colors.muted}.get(
                get_user_score(game), colors.text
            )
            self._draw_game_columns(ui, row, texts, colors.text, result_color)
            if is_hovered:
                delete = functools.partial(self._confirm_deletion, game)
                button = Button("Delete game", delete, icon=Icon.DELETE)
                ui.draw_button(ui.inset_rect(ui.cut_right(row, 34), 2, 2), button)

    def _draw_statistics(self, ui: Ui, body: Rect) -> None:
        colors, game_name = ui.colors, self._navigator.preferences.setup.game
        score_counts, estimate, suggested_level = self.statistics
        if get_level_rating(game_name, 1) is not None:
            ui.draw_text("Your estimated rating", ui.cut_top(body, 20), colors.muted, SMALL)
            text = f"{estimate.rating:.0f}" if estimate else "?"
            row = ui.draw_text(text, ui.cut_top(body, 48), size=36, bold=True)
            caption = "Finish a game without hints or takebacks."
            if estimate:
                ui.draw_text(f"  ± {estimate.error:.0f}", row, colors.muted)
                caption = f"From {estimate.game_count} recent game{'s' * (estimate.game_count > 1)}"
            ui.draw_text(caption, ui.cut_top(body, 20, 16), colors.muted, 12)
        level = suggested_level or self._navigator.preferences.setup.level
        play = Button(f"Play level {level}", functools.partial(self._play_level, level), True)
        ui.draw_button(ui.cut_bottom(body, 40), play)
        header = ui.split_columns(ui.cut_top(body, 26), 5)
        for title, cell in zip(("Level", "Rating", *_SCORE_LABELS.values()), header, strict=True):
            ui.draw_text(title, cell, colors.muted, SMALL, "center")
        for level in LEVELS:
            row = ui.cut_top(body, 30)
            if level == suggested_level:
                ui.draw_box(row, colors.selection, 4)
            counts = (score_counts[level, score] for score in _SCORE_LABELS)
            values = level, get_level_rating(game_name, level), *counts
            value_colors = colors.text, colors.muted, colors.success, colors.text, colors.error
            for value, color, cell in zip(
                values, value_colors, ui.split_columns(row, 5), strict=True
            ):
                text, color = (str(value), color) if value else ("\N{EN DASH}", colors.disabled)
                ui.draw_text(text, cell, color, 14, "center")

    def draw(self, ui: Ui) -> None:
        navigator = self._navigator
        page = ui.inset_rect(ui.rect, 20, 18)
        page.inflate_ip(min(ui.to_pixels(_MAX_PAGE_WIDTH) - page.width, 0), 0)
        header = ui.cut_top(page, ROW_HEIGHT, 14)
        ui.draw_button(ui.cut_left(header, 80, 18), Button("Back", navigator.show_start))
        ui.draw_text("Library", header, size=24, bold=True)
        games = [(get_view_class(name).title, name) for name in navigator.game_names]
        tabs = create_radio_buttons(games, navigator.preferences.setup.game, self._select_game_type)
        ui.draw_buttons(ui.cut_right(header, 124 * len(tabs)), tabs)
        statistics_panel = ui.cut_right(page, 280, 14)
        for panel, draw in (page, self._draw_games), (statistics_panel, self._draw_statistics):
            ui.draw_box(panel, ui.colors.panel, 10)
            draw(ui, ui.inset_rect(panel, 14, 14))

    def handle_event(self, event: Event, mouse: Point) -> bool:
        if is_key_press(event, pygame.K_ESCAPE):
            self._navigator.show_start()
        self._list.handle_event(event, mouse)
        previous_query = self._query.text
        is_handled = self._query.handle_event(event, mouse)
        if self._query.text != previous_query:
            self._filter_games()
        return is_handled
