"""The settings dialog."""

from collections.abc import Sequence

from zugzero.gui.dialogs import FormDialog
from zugzero.gui.model.preferences import MAX_LINE_COUNT, BoardStyle, ThemeName
from zugzero.gui.screens.base import Navigator
from zugzero.gui.widgets import Button, create_radio_buttons

_VISIBILITY = [("Hidden", False), ("Shown", True)]
# Each row is a label, a field of Preferences, and its options.
_ROWS: list[tuple[str, str, Sequence[tuple[str, object]]]] = [
    ("Theme", "theme", [(name.capitalize(), name) for name in ThemeName]),
    ("Chess board", "board_style", [(style.capitalize(), style) for style in BoardStyle]),
    ("Chess scores", "show_win_chance", [("Pawns", False), ("Win chance", True)]),
    ("Engine lines", "line_count", [(str(n), n) for n in range(1, MAX_LINE_COUNT + 1)]),
    ("Visits and priors", "show_search_details", [("Omit", False), ("Include", True)]),
    ("Engine during a game", "show_engine_in_play", _VISIBILITY),
    ("Sound", "sound", [("Off", False), ("On", True)]),
]


def show_settings(navigator: Navigator) -> None:
    def create_buttons(name: str, options: Sequence[tuple[str, object]]) -> list[Button]:
        selected = getattr(navigator.preferences, name)
        return create_radio_buttons(
            options, selected, lambda value: navigator.update_preferences(**{name: value})
        )

    def get_rows() -> list[tuple[str, list[Button]]]:
        return [(label, create_buttons(name, options)) for label, name, options in _ROWS]

    navigator.show_dialog(FormDialog("Settings", get_rows))
