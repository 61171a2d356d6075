"""The play screen: the board beside a panel with the engine, the move list and the review."""

import pygame
from pygame import Rect
from pygame.event import Event

from zugzero.formats.registry import get_format
from zugzero.gui.canvas import ELLIPSIS, Point
from zugzero.gui.model.analysis import format_evaluation
from zugzero.gui.model.engine import EngineController
from zugzero.gui.model.game_file import GameFile
from zugzero.gui.model.preferences import Mode
from zugzero.gui.model.result import get_terminal_result
from zugzero.gui.model.session import Session
from zugzero.gui.screens import analysis_panel
from zugzero.gui.screens.actions import PlayActions
from zugzero.gui.screens.base import Navigator, Screen
from zugzero.gui.screens.board_panel import EVALUATION_BAR_WIDTH, PLAYER_ROW_HEIGHT, BoardPanel
from zugzero.gui.screens.commands import Command, CommandActions, create_buttons
from zugzero.gui.screens.move_tree import MoveTree
from zugzero.gui.screens.review_panel import REVIEW_HEIGHT, ReviewPanel
from zugzero.gui.sounds import Sound
from zugzero.gui.text_field import TextField
from zugzero.gui.theme import ON_ACCENT, SMALL
from zugzero.gui.widgets import (
    ENTER_KEYS,
    GAP,
    Ui,
    has_command_modifier,
    is_button_press,
    is_key_press,
)
from zugzero_games import InputError
from zugzero_games.position import Position

_BUTTON_HEIGHT, _MIN_PANEL_WIDTH, _MAX_PANEL_WIDTH = 28, 350, 440
_OPENING_TAGS = "ECO", "Opening", "Variation"


class PlayScreen(Screen):
    def __init__(
        self, navigator: Navigator, session: Session, engine: EngineController, file: GameFile
    ) -> None:
        self._navigator, self.session, self.engine = navigator, session, engine
        self._board = BoardPanel(navigator, session, engine)
        self.view = self._board.view
        self._actions = PlayActions(navigator, session, engine, self.view, file)
        self._move_tree = MoveTree(session, self._actions.show_node_menu)
        self._review_panel = ReviewPanel(session, engine, self.view)
        self.move_field, self._is_typing = TextField("Type a move", font_size=SMALL), False
        self._saved_revision, self._was_live = session.revision, session.is_live

    def update_state(self) -> object:
        session, engine = self.session, self.engine
        is_engine_shown = self._board.is_engine_shown = self._actions.is_engine_shown
        if is_engine_shown:
            session.mark_assisted()
        session.update_clock()
        engine.update_tasks(self._navigator.preferences.line_count if is_engine_shown else 0)
        board_state = self._board.update_state()
        if session.revision != self._saved_revision:
            self._autosave_game()
        if self._was_live and not session.is_live:
            self._navigator.play_sound(Sound.GAME_END)
        self._was_live = session.is_live
        return (
            board_state,
            session.revision,
            engine.analysis if is_engine_shown else None,
            engine.review and engine.review.revision,
            engine.exercise and engine.exercise.state,
        )

    def _autosave_game(self) -> None:
        self._saved_revision = self.session.revision
        self._navigator.storage.save_session(self.session)

    def suspend(self) -> None:
        self.engine.stop_task()
        if self.session.clock and self.session.clock.running_side is not None:
            self.session.has_unsaved_changes |= self.session.setup.mode != Mode.TWO_BOTS
        self._autosave_game()

    def _play_typed_move(self, name: str) -> None:
        scene = self._board.get_scene()
        if not scene.can_move:
            self._navigator.show_notice("You cannot move now.")
            return
        try:
            move = scene.position.parse_move(name)
        except InputError:
            self._navigator.show_notice(f"Illegal move: {name[:20]}")
        else:
            self._board.play_move(move, True)

    def _handle_typing(self, event: Event, mouse: Point) -> bool:
        if is_key_press(event, *ENTER_KEYS, pygame.K_ESCAPE):
            text = self.move_field.text
            self.move_field.reset_text("")
            self._is_typing = bool(text) and event.key != pygame.K_ESCAPE
            if self._is_typing:
                self._play_typed_move(text)
            return True
        is_plain_key = event.type == pygame.KEYDOWN and not has_command_modifier(event)
        return self.move_field.handle_event(event, mouse) or is_plain_key

    def handle_event(self, event: Event, mouse: Point) -> bool:
        self._move_tree.handle_event(event, mouse)
        self._board.handle_event(event, mouse)
        if is_button_press(event):
            self._is_typing = bool(self.move_field.rect.collidepoint(mouse))
        if self._is_typing and self._handle_typing(event, mouse):
            return True
        if event.type == pygame.MOUSEWHEEL and event.y and self.view.rect.collidepoint(mouse):
            command = Command.PREVIOUS_MOVE if event.y > 0 else Command.NEXT_MOVE
            if action := self._actions.get_actions()[command]:
                action()
        elif event.type == pygame.TEXTINPUT and event.text == "?":
            self._actions.show_help()
        elif event.type == pygame.TEXTINPUT and event.text.isdigit():
            if not self.view.accepts_typed_moves:
                self._play_typed_move(event.text)
        elif is_key_press(event, *ENTER_KEYS):
            self._is_typing = self.view.accepts_typed_moves
        elif event.type == pygame.KEYDOWN:
            return self._actions.run_shortcut(event)
        return False

    def _get_status(self) -> tuple[str, str]:
        """Return a heading and a detail."""
        session, side_names = self.session, self.view.side_names
        if result := get_terminal_result(session.node.position) or session.result:
            if result.winner is None:
                return "Draw", result.reason
            has_user_won = session.setup.is_bot(1 - result.winner) and not session.setup.is_bot(
                result.winner
            )
            return "You win" if has_user_won else f"{side_names[result.winner]} wins", result.reason
        if not session.is_live:
            return "Analysis", f"{side_names[session.node.position.side_to_move]} to move"
        detail = f"{side_names[session.end.position.side_to_move]} to move"
        heading = f"Thinking{ELLIPSIS}" if session.is_bot_turn else "Your move"
        return heading, detail if session.node is session.end else "viewing an earlier position"

    def _draw_status(self, ui: Ui, body: Rect) -> None:
        heading, detail = self._get_status()
        row, heading_color, detail_color = ui.cut_top(body, 30), ui.colors.text, ui.colors.muted
        if self.session.result and self.session.node is self.session.end:
            ui.draw_box(row, ui.colors.accent)
            heading_color = detail_color = ON_ACCENT
        row = ui.draw_text(heading, ui.inset_rect(row, 8), heading_color, 17, bold=True)
        ui.draw_text(detail, row, detail_color, SMALL, "right")
        names = (self.session.tree.tags.get(tag, "").strip("?") for tag in _OPENING_TAGS)
        if opening := " \N{MIDDLE DOT} ".join(filter(None, names)):
            ui.draw_text(opening, ui.inset_rect(ui.cut_top(body, 18), 8), ui.colors.muted, 12)
        ui.cut_top(body, GAP)

    def _draw_engine(self, ui: Ui, body: Rect, actions: CommandActions) -> Position | None:
        """Draw the score and the lines, and return the position to preview, if any."""
        session, preferences = self.session, self._navigator.preferences
        toggle, is_shown = actions[Command.TOGGLE_ENGINE], self._actions.is_engine_shown
        assert toggle
        lines_height = is_shown * (analysis_panel.LINE_HEIGHT * preferences.line_count + 4)
        rect = ui.cut_top(body, analysis_panel.HEADER_HEIGHT + lines_height, GAP)
        ui.draw_box(rect, ui.colors.inset)
        header = ui.cut_top(rect, analysis_panel.HEADER_HEIGHT)
        if not is_shown:
            analysis_panel.draw_engine_header(ui, header, None, "The engine is hidden", toggle)
            return None
        position, analysis = session.node.position, self.engine.analysis
        has_pawns = get_format(position.game).has_chess_notation
        as_win_chance = preferences.show_win_chance or not has_pawns
        evaluation, caption = self.engine.get_evaluation(), f"for {self.view.side_names[0]}"
        score = format_evaluation(evaluation, as_win_chance=as_win_chance) if evaluation else ""
        if not analysis or analysis.position is not position:
            analysis_panel.draw_engine_header(ui, header, score, caption, toggle)
            return None
        caption += f" \N{MIDDLE DOT} {analysis_panel.format_count(analysis.node_count)} nodes"
        analysis_panel.draw_engine_header(ui, header, score, caption, toggle)
        style = analysis_panel.LineStyle(as_win_chance, preferences.show_search_details)
        play_line = None if session.is_live else session.play_line
        content = ui.inset_rect(rect, 4)
        return analysis_panel.draw_lines(
            ui, content, analysis, preferences.line_count, style, play_line
        )

    def _draw_controls(self, ui: Ui, body: Rect, actions: CommandActions) -> None:
        if self.session.is_live and self.session.setup.mode != Mode.TWO_BOTS:
            commands = [Command.TAKE_BACK, Command.SHOW_HINT, Command.OFFER_DRAW, Command.RESIGN]
        else:
            first = Command.REMATCH if actions[Command.REMATCH] else Command.SHOW_HINT
            last = Command.START_REVIEW if actions[Command.START_REVIEW] else Command.EDIT_COMMENT
            commands = [first, Command.PLAY_FROM_HERE, last]
        row = ui.cut_bottom(body, _BUTTON_HEIGHT, GAP)
        ui.draw_buttons(row, create_buttons(actions, *commands), SMALL)
        row = ui.cut_bottom(body, _BUTTON_HEIGHT, GAP)
        if self.view.accepts_typed_moves:
            self.move_field.draw(ui, ui.cut_right(row, 104, GAP), has_focus=self._is_typing)
        commands = [Command.FIRST_MOVE, Command.PREVIOUS_MOVE, Command.NEXT_MOVE, Command.LAST_MOVE]
        ui.draw_buttons(row, create_buttons(actions, *commands, Command.FLIP_BOARD))

    def _draw_panel(self, ui: Ui, panel: Rect) -> Position | None:
        """Draw the side panel, and return the position to preview, if any."""
        actions, review = self._actions.get_actions(), self.engine.review
        ui.draw_box(panel, ui.colors.panel, 10)
        body = ui.inset_rect(panel, 10, 10)
        row = ui.cut_top(body, _BUTTON_HEIGHT, GAP)
        icons = create_buttons(actions, Command.SHOW_SETTINGS, Command.SHOW_MENU)
        ui.draw_buttons(ui.cut_right(row, 74, GAP), icons)
        commands = Command.NEW_GAME, Command.SHOW_LIBRARY, Command.OPEN_FILE, Command.SAVE_FILE
        ui.draw_buttons(row, create_buttons(actions, *commands), SMALL)
        self._draw_status(ui, body)
        self._draw_controls(ui, body, actions)
        if self.engine.exercise:
            self._review_panel.draw_exercise(ui, body, self.engine.exercise)
            return None
        preview = self._draw_engine(ui, body, actions)
        if review:
            rect = ui.cut_bottom(body, REVIEW_HEIGHT, GAP)
            self._review_panel.draw_review(ui, rect, review, actions)
        self._move_tree.draw(ui, body, review)
        return preview

    def draw(self, ui: Ui) -> None:
        area = ui.inset_rect(ui.rect, 14, 8)
        board_width = area.height + ui.to_pixels(EVALUATION_BAR_WIDTH - 2 * PLAYER_ROW_HEIGHT + 16)
        spare_width = (area.width - board_width) * 100 / ui.to_pixels(100)
        panel_width = min(max(spare_width, _MIN_PANEL_WIDTH), _MAX_PANEL_WIDTH)
        area = ui.inset_rect(area, max(spare_width - panel_width, 0) / 2)
        panel = ui.inset_rect(ui.cut_right(area, panel_width, 16), 0, 4)
        self._board.draw(ui, area, self._draw_panel(ui, panel))
