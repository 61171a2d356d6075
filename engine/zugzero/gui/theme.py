"""Colors and font sizes."""

from typing import NamedTuple

from zugzero.gui.model.preferences import BoardStyle, ThemeName

TINY, SMALL, NORMAL, LARGE, TITLE = 11, 13, 15, 20, 40  # font sizes, in design units
ON_ACCENT = "#ffffff"  # text on an accent, success or error background


class Palette(NamedTuple):
    background: str
    panel: str
    inset: str  # a list or a text field inside a panel
    button: str
    hover: str
    text: str
    muted: str
    disabled: str
    accent: str
    accent_hover: str
    accent_text: str
    selection: str
    success: str
    inaccuracy: str
    warning: str
    error: str


class BoardColors(NamedTuple):
    dark_square: str
    light_square: str
    last_move: str


PALETTES = {
    ThemeName.DARK: Palette(
        background="#161a20",
        panel="#20252d",
        inset="#181c23",
        button="#2e353f",
        hover="#3c4552",
        text="#e9ecf0",
        muted="#9aa5b3",
        disabled="#66707e",
        accent="#3273c4",
        accent_hover="#4084d8",
        accent_text="#8db8ee",
        selection="#28486f",
        success="#4fae6d",
        inaccuracy="#56b4e9",
        warning="#e5a93c",
        error="#e8635c",
    ),
    ThemeName.LIGHT: Palette(
        background="#f0eeeb",
        panel="#ffffff",
        inset="#f5f4f1",
        button="#e2dfda",
        hover="#d0ccc5",
        text="#24272c",
        muted="#5f6670",
        disabled="#a0a4aa",
        accent="#2468bd",
        accent_hover="#3479cf",
        accent_text="#1d5aa6",
        selection="#c9def6",
        success="#2b8347",
        inaccuracy="#1b80b5",
        warning="#b06f00",
        error="#c9342d",
    ),
}
BOARD_COLORS = {
    BoardStyle.BROWN: BoardColors("#b58863", "#f0d9b5", "#9bc700"),
    BoardStyle.BLUE: BoardColors("#8ca2ad", "#dee3e6", "#9bc700"),
    BoardStyle.GREEN: BoardColors("#7a9a5c", "#eeeed2", "#f5e61e"),
    BoardStyle.PURPLE: BoardColors("#957ab0", "#e3d9ee", "#e8d23c"),
}
