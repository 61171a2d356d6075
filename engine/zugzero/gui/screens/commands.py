"""The commands of the play screen, with their labels, shortcuts and menus."""

from enum import Enum

from zugzero.gui.widgets import Action, Button, Icon


class Command(Enum):
    """The value is a label, a shortcut that pygame can name, and optionally an icon."""

    PREVIOUS_MOVE = "Previous move", "Left", Icon.PREVIOUS
    NEXT_MOVE = "Next move", "Right", Icon.NEXT
    FIRST_MOVE = "First position", "Home", Icon.FIRST
    LAST_MOVE = "Last position", "End", Icon.LAST
    PREVIOUS_VARIATION = "Previous variation", "Up"
    NEXT_VARIATION = "Next variation", "Down"
    PREVIOUS_ERROR = "Previous mistake", "B", Icon.PREVIOUS
    NEXT_ERROR = "Next mistake", "N", Icon.NEXT
    EDIT_COMMENT = "Edit comment", "C"
    PROMOTE_TO_MAINLINE = "Make main line", "L"
    PROMOTE_VARIATION = "Move variation up", ""
    DELETE_NODE = "Delete from here", "Delete"
    CLEAR_ARROWS = "Clear arrows", ""
    START_REVIEW = "Review game", "G"
    ANNOTATE_GAME = "Add review to game", ""
    TAKE_BACK = "Take back", "U"
    SHOW_HINT = "Hint", "H"
    OFFER_DRAW = "Draw", "D"
    RESIGN = "Resign", "Q"
    REMATCH = "Rematch", "R"
    PLAY_FROM_HERE = "Play from here", "P"
    ANALYZE_COPY = "Analyse a copy", "A"
    TOGGLE_ENGINE = "Show or hide the engine", "T"
    TOGGLE_SOUND = "Sound on or off", "M"
    FLIP_BOARD = "Flip board", "F", Icon.FLIP
    EDIT_POSITION = "Edit position", "E"
    NEW_GAME = "New", "Ctrl+N"
    SHOW_LIBRARY = "Library", "Ctrl+L"
    OPEN_FILE = "Open", "Ctrl+O"
    CHOOSE_GAME = "Other games in the file", "Ctrl+G"
    SAVE_FILE = "Save", "Ctrl+S"
    COPY_POSITION = "Copy position", "Ctrl+C"
    COPY_GAME = "Copy game", ""
    PASTE = "Paste a position or game", "Ctrl+V"
    SHOW_SETTINGS = "Settings", "", Icon.SETTINGS
    SHOW_MENU = "Menu", "", Icon.MENU
    SHOW_HELP = "Help", "F1"

    def __init__(self, label: str, shortcut: str, icon: Icon | None = None) -> None:
        self.label, self.shortcut, self.icon = label, shortcut, icon


NODE_COMMANDS = (
    Command.EDIT_COMMENT,
    Command.PROMOTE_TO_MAINLINE,
    Command.PROMOTE_VARIATION,
    Command.DELETE_NODE,
    Command.CLEAR_ARROWS,
)
MENU_COMMANDS = (
    *NODE_COMMANDS,
    Command.START_REVIEW,
    Command.ANNOTATE_GAME,
    Command.PLAY_FROM_HERE,
    Command.ANALYZE_COPY,
    Command.EDIT_POSITION,
    Command.CHOOSE_GAME,
    Command.COPY_POSITION,
    Command.COPY_GAME,
    Command.PASTE,
    Command.SHOW_HELP,
)

# A command that the game lacks is absent; one that is unavailable at present maps to None.
CommandActions = dict[Command, Action | None]


def create_buttons(actions: CommandActions, *commands: Command) -> list[Button]:
    return [
        Button(command.label, actions[command], icon=command.icon)
        for command in commands
        if command in actions
    ]
