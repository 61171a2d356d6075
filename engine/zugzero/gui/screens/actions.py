"""What each command of the play screen does, and when it is available."""

import functools
from collections.abc import Iterable

import pygame
from msgspec.structs import replace
from pygame.event import Event

from zugzero.formats.games import format_tree
from zugzero.gui.boards.base import BoardView
from zugzero.gui.dialogs import (
    HelpDialog,
    Menu,
    MessageDialog,
    TextInputDialog,
    create_close_button,
)
from zugzero.gui.file_actions import FileActions
from zugzero.gui.model.engine import EngineController
from zugzero.gui.model.game_file import GameFile
from zugzero.gui.model.preferences import Mode
from zugzero.gui.model.result import GameResult
from zugzero.gui.model.session import Session
from zugzero.gui.screens.base import Navigator
from zugzero.gui.screens.commands import MENU_COMMANDS, NODE_COMMANDS, Command, CommandActions
from zugzero.gui.screens.settings import show_settings
from zugzero.gui.widgets import Action, Button, has_command_modifier
from zugzero_games.game_tree import GameNode


def _enable_if(condition: object, action: Action) -> Action | None:
    return action if condition else None


class PlayActions:
    def __init__(
        self,
        navigator: Navigator,
        session: Session,
        engine: EngineController,
        view: BoardView,
        file: GameFile,
    ) -> None:
        self._navigator, self._files = navigator, FileActions(navigator)
        self._session, self._engine, self._view, self._file = session, engine, view, file

    @property
    def _engine_preference(self) -> str:
        """The field of Preferences that shows or hides the engine at present."""
        is_user_playing = self._session.is_live and self._session.setup.mode != Mode.TWO_BOTS
        return "show_engine_in_play" if is_user_playing else "show_engine_in_analysis"

    @property
    def is_engine_shown(self) -> bool:
        is_enabled = getattr(self._navigator.preferences, self._engine_preference)
        return is_enabled and not self._engine.exercise

    def _toggle_preference(self, name: str) -> None:
        self._navigator.update_preferences(**{name: not getattr(self._navigator.preferences, name)})

    def _create_selection(self, node: GameNode | None) -> Action | None:
        is_other_node = node and node is not self._session.node
        return (
            functools.partial(self._session.select_node, node) if node and is_other_node else None
        )

    def _get_tree_actions(self) -> CommandActions:
        session, engine, review = self._session, self._engine, self._engine.review
        node, select, bind = session.node, self._create_selection, functools.partial
        can_promote = not node.is_mainline()
        is_reviewable = not session.is_live and session.tree.root.variations
        is_reviewed = review and review.nodes[-1] is session.end
        return {
            Command.PREVIOUS_MOVE: select(node.parent),
            Command.NEXT_MOVE: select(next(iter(node.variations), None)),
            Command.FIRST_MOVE: select(session.tree.root),
            Command.LAST_MOVE: select(node.get_end()),
            Command.PREVIOUS_VARIATION: select(session.get_adjacent_variation(-1)),
            Command.NEXT_VARIATION: select(session.get_adjacent_variation(1)),
            Command.PREVIOUS_ERROR: select(review.find_error(node, -1) if review else None),
            Command.NEXT_ERROR: select(review.find_error(node, 1) if review else None),
            Command.EDIT_COMMENT: self._edit_comment,
            Command.PROMOTE_TO_MAINLINE: _enable_if(
                can_promote, bind(session.promote_node, node, to_mainline=True)
            ),
            Command.PROMOTE_VARIATION: _enable_if(
                can_promote, bind(session.promote_node, node, to_mainline=False)
            ),
            Command.DELETE_NODE: _enable_if(node.parent and not session.is_live, self._delete_node),
            Command.CLEAR_ARROWS: _enable_if(node.arrows, bind(session.set_arrows, [])),
            Command.START_REVIEW: _enable_if(
                is_reviewable and not is_reviewed, engine.start_review
            ),
            Command.ANNOTATE_GAME: _enable_if(review and review.is_complete, engine.annotate_game),
        }

    def _get_game_actions(self) -> CommandActions:
        session, position = self._session, self._session.node.position
        start_from = self._navigator.start_from_position
        is_playing = session.is_live and session.setup.mode != Mode.TWO_BOTS
        actions = {
            Command.TAKE_BACK: _enable_if(session.find_takeback_node(), session.take_back_move),
            Command.SHOW_HINT: _enable_if(session.can_move, self._engine.request_hint),
            Command.RESIGN: _enable_if(is_playing, self._confirm_resignation),
            Command.REMATCH: _enable_if(
                not is_playing and session.setup.mode != Mode.ANALYSIS, self._start_rematch
            ),
            Command.PLAY_FROM_HERE: _enable_if(
                position.outcome is None, lambda: start_from(position, Mode.USER_VS_BOT)
            ),
            Command.ANALYZE_COPY: _enable_if(session.is_live, self._analyze_copy),
            Command.TOGGLE_ENGINE: lambda: self._toggle_preference(self._engine_preference),
        }
        if self._view.allows_draw_offers:
            actions[Command.OFFER_DRAW] = _enable_if(is_playing, self._offer_draw)
        return actions

    def _get_application_actions(self) -> CommandActions:
        navigator, files, session = self._navigator, self._files, self._session
        actions = {
            Command.TOGGLE_SOUND: lambda: self._toggle_preference("sound"),
            Command.NEW_GAME: navigator.show_start,
            Command.SHOW_LIBRARY: navigator.show_library,
            Command.OPEN_FILE: files.prompt_open,
            Command.CHOOSE_GAME: _enable_if(
                len(self._file.entries) > 1, lambda: files.choose_entry(self._file)
            ),
            Command.SAVE_FILE: lambda: files.prompt_save(self._file, session),
            Command.COPY_POSITION: lambda: self._copy_text(str(session.node.position)),
            Command.COPY_GAME: lambda: self._copy_text(format_tree(session.tree)),
            Command.PASTE: files.paste_games,
            Command.SHOW_SETTINGS: lambda: show_settings(navigator),
            Command.SHOW_MENU: lambda: self._show_menu(MENU_COMMANDS),
            Command.SHOW_HELP: self.show_help,
        }
        if self._view.can_flip:
            actions[Command.FLIP_BOARD] = self._view.flip_board
        if self._view.has_editor:
            actions[Command.EDIT_POSITION] = lambda: navigator.show_editor(
                str(session.node.position)
            )
        return actions

    def get_actions(self) -> CommandActions:
        """Return the action of each command. An exercise disables those on the game."""
        actions = self._get_tree_actions() | self._get_game_actions()
        if self._engine.exercise:
            actions = dict.fromkeys(actions)
        return actions | self._get_application_actions()

    def run_shortcut(self, event: Event) -> bool:
        """Run the command of a key press, and return whether it has one."""
        shortcut = "ctrl+" * has_command_modifier(event) + pygame.key.name(event.key)
        for command, action in self.get_actions().items():
            if action and shortcut and command.shortcut.lower() == shortcut:
                action()
                return True
        return False

    def _show_menu(self, commands: Iterable[Command]) -> None:
        actions = self.get_actions()
        items = [
            Button(command.label, actions[command], caption=command.shortcut)
            for command in commands
            if command in actions
        ]
        self._navigator.show_dialog(Menu(items))

    def show_node_menu(self, node: GameNode) -> None:
        self._session.select_node(node)
        self._show_menu(NODE_COMMANDS)

    def show_help(self) -> None:
        actions, is_typed = self.get_actions(), self._view.accepts_typed_moves
        shortcuts = [
            ("Enter", "Type a move") if is_typed else ("Digits", "Play that move"),
            ("Right drag", "Arrow (Shift and Alt set its colour)"),
            *((item.shortcut, item.label) for item in Command if item.shortcut and item in actions),
        ]
        self._navigator.show_dialog(HelpDialog(shortcuts))

    def _copy_text(self, text: str) -> None:
        pygame.scrap.put_text(text)
        self._navigator.show_notice("Copied to the clipboard.")

    def _edit_comment(self) -> None:
        node = self._session.node
        submit = functools.partial(self._session.set_comment, node)
        hint = "Enter saves the comment. An empty one is removed."
        dialog = TextInputDialog("Comment", hint, node.comment, submit, is_multiline=True)
        self._navigator.show_dialog(dialog)

    def _delete_node(self) -> None:
        node = self._session.node
        delete = functools.partial(self._session.delete_node, node)
        if not (node.variations or node.comment or node.is_mainline()):
            delete()
            return
        text = "This move and all that follow it are deleted, with their comments."
        buttons = [create_close_button("Cancel"), Button("Delete", delete)]
        self._navigator.show_dialog(MessageDialog("Delete from here?", text, buttons))

    def _analyze_copy(self) -> None:
        self._session.mark_assisted()
        self._navigator.start_from_position(self._session.end.position, Mode.ANALYSIS)

    def _start_rematch(self) -> None:
        setup, line = self._session.setup, self._session.tree.root.get_mainline()
        start = line[min(self._session.start_ply, len(line) - 1)].position
        self._navigator.start_game(replace(setup, side=1 - setup.side), start)

    def _confirm_resignation(self) -> None:
        buttons = [create_close_button("Play on"), Button("Resign", self._session.resign_game)]
        self._navigator.show_dialog(MessageDialog("Resign?", "The game counts as lost.", buttons))

    def _offer_draw(self) -> None:
        session = self._session
        agree = functools.partial(session.finish_game, GameResult(None, "agreement"))
        if session.setup.mode == Mode.TWO_USERS:
            text = f"{self._view.side_names[session.end.position.side_to_move]} offers a draw."
            buttons = [create_close_button("Decline"), Button("Accept", agree)]
            self._navigator.show_dialog(MessageDialog("Draw?", text, buttons))
        elif self._engine.is_draw_acceptable():
            agree()
        else:
            self._navigator.show_notice("The bot declines the draw.")
