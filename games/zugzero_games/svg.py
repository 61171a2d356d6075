"""A board as an SVG image, for notebooks."""

import string
from xml.etree.ElementTree import Element, SubElement, tostring

from zugzero_games.game import Game
from zugzero_games.jit import Int64Array

_CELL_SIZE = 36  # pixels
_MIN_WIDTH = 6  # cells, so that the caption fits
_PIECE_COLORS = ("#24272b", "#f7f7f2")  # by side


def _add_text(parent: Element, x: float, y: float, text: str, color: str = "#24272b") -> None:
    text = "".join(filter(str.isprintable, text))  # XML has no escape for control characters
    SubElement(parent, "text", x=f"{x:g}", y=f"{y + 0.12:g}", fill=color).text = text


def format_grid_svg(game: Game, pieces: Int64Array, caption: str, *, has_axes: bool) -> str:
    """Return an SVG of `pieces[row, column]`, where side 0's kinds are positive.

    With `has_axes`, columns are lettered and rows numbered.
    """
    rows, columns = game.grid
    width, height = max(columns, _MIN_WIDTH) + 1.5, rows + 1.75
    style = {"font-family": "sans-serif", "font-size": "0.36", "text-anchor": "middle"}
    image = Element("svg", style, xmlns="http://www.w3.org/2000/svg")
    image.set("viewBox", f"{(columns - width) / 2:g} -0.75 {width:g} {height:g}")
    image.set("width", f"{width * _CELL_SIZE:g}")
    left = f"{(columns - width) / 2:g}"
    SubElement(image, "rect", x=left, y="-0.75", width="100%", height="100%", fill="#f3ead8")
    for row in range(rows):
        for column in range(columns):
            corner = {"x": f"{column + 0.02:g}", "y": f"{row + 0.02:g}"}
            SubElement(image, "rect", corner, width="0.96", height="0.96", fill="#d3b27c")
            if piece := int(pieces[row, column]):
                x, y, side = column + 0.5, row + 0.5, piece < 0
                SubElement(
                    image, "circle", cx=f"{x:g}", cy=f"{y:g}", r="0.4", fill=_PIECE_COLORS[side]
                )
                if game.kinds > 1 or game.piece_labels:
                    labels = game.piece_labels or string.ascii_uppercase
                    _add_text(image, x, y, labels[abs(piece) - 1], _PIECE_COLORS[not side])
    if has_axes:
        for column in range(columns):
            _add_text(image, column + 0.5, -0.35, string.ascii_lowercase[column])
        for row in range(rows):
            _add_text(image, -0.35, row + 0.5, str(row + 1))
    _add_text(image, columns / 2, rows + 0.5, caption)
    return tostring(image, encoding="unicode")
