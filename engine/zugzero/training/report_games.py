"""The sample games of a report, as boards that can be stepped through."""

import json
from collections.abc import Sequence
from html import escape

from zugzero.training.history import SampleGame

type Grid = list[list[str]]  # [row][column]

_EMPTY = "."
_CHESS_GLYPHS = dict(zip("kqrbnp", "♚♛♜♝♞♟", strict=True))

GAMES_STYLE = """
.games { display: grid; grid-template-columns: repeat(auto-fill, minmax(20rem, 1fr)); gap: 1rem }
figure { display: flex; flex-direction: column; gap: .6rem }
pre { font-size: 1.15rem; line-height: 1.25; margin: 0 }
nav { display: flex; gap: .5rem }
nav input { flex: 1; min-width: 0 }
.moves { color: #5f6672; font-size: .85rem; max-height: 6em; overflow: auto }
.moves span { cursor: pointer; padding: 0 .1em }
.moves .current { background: #ffd75e; color: #23262b }
.board { display: grid; container-type: inline-size; width: 100%; max-width: 19rem; margin: auto }
.board > * { aspect-ratio: 1; display: grid; place-items: center; font-style: normal }
.board > * { font-size: calc(45cqw / var(--columns)); line-height: 1; overflow: hidden }
.board b { color: #5f6672; font-weight: 400; font-size: .75rem }
.board i { background: #e6c98f; box-shadow: inset 0 0 0 .5px #a8894f }
.board i::after { content: attr(data-piece) }
.board i[data-piece="."]::after { content: none }
.board i:is([data-piece="X"], [data-piece="O"])::after {
  width: 80%; height: 80%; border-radius: 50%; display: grid; place-items: center;
  background: #23262b; color: #fff6; box-shadow: 0 1px 2px #0008 }
.board i[data-piece="O"]::after { background: #fff; color: #0005 }
.board i.changed { box-shadow: inset 0 0 0 99px #f5a62388 }
.chess i { background: #f0d9b5; box-shadow: none; font-size: calc(85cqw / var(--columns)) }
.chess i.dark { background: #b58863 }
""" + "".join(
    f'.chess i[data-piece="{letter}" i]::after {{ content: "{glyph}\\FE0E"; color: #111 }}\n'
    f'.chess i[data-piece="{letter.upper()}"]::after'
    " { color: #fff; -webkit-text-stroke: 1px #111 }\n"
    for letter, glyph in _CHESS_GLYPHS.items()
)
GAMES_SCRIPT = """
for (const game of document.querySelectorAll("figure")) {
  const slider = game.querySelector("input");
  const positions = JSON.parse(game.querySelector("nav").dataset.positions);
  const diagram = game.querySelector("pre"), moves = game.querySelectorAll(".moves span");
  const showPly = ply => {
    slider.value = ply;
    ply = slider.valueAsNumber;
    moves.forEach((move, index) => move.classList.toggle("current", index + 1 === ply));
    if (diagram) diagram.textContent = positions[ply];
    const pieces = positions[ply].split(" "), previous = positions[Math.max(ply - 1, 0)].split(" ");
    game.querySelectorAll("i").forEach((cell, index) => {
      cell.dataset.piece = pieces[index];
      cell.classList.toggle("changed", pieces[index] !== previous[index]);
    });
  };
  slider.oninput = () => showPly(slider.value);
  moves.forEach((move, index) => move.onclick = () => showPly(index + 1));
  for (const button of game.querySelectorAll("button"))
    button.onclick = () => showPly(slider.valueAsNumber + Number(button.value));
  showPly(slider.value);
}
"""


def _parse_grid(diagram: str) -> Grid:
    """Split a diagram at whitespace. A line of column labels gets an empty corner cell."""
    rows = [line.split() for line in diagram.splitlines() if line.strip()]
    column_count = max(map(len, rows), default=0)
    for row in rows[:1] + rows[-1:]:
        if len(row) == column_count - 1:
            row.insert(0, "")
    return rows


def _get_shape(grid: Grid) -> tuple[int, int] | None:
    """Return the numbers of rows and columns, or None unless `grid` is a rectangle of symbols."""
    is_rectangle = len(grid) > 1 and len(set(map(len, grid))) == 1
    has_words = any(len(symbol) > 2 for row in grid for symbol in row)
    return (len(grid), len(grid[0])) if is_rectangle and not has_words else None


def _find_cells(start: Grid) -> list[tuple[int, int]]:
    """Return the row and column of each entry of the start position that is not a label."""
    rows, columns = range(len(start)), range(len(start[0]))
    if not (start[0][0] and start[-1][0]):
        rows = rows[1:] if not start[0][0] else rows[:-1]
        columns = columns[1:]
    elif _EMPTY in start[0] and start[-1][0] in ("1", "a"):
        rows = rows[:-1]
    return [(row, column) for row in rows for column in columns]


def _render_board(grids: Sequence[Grid], is_chess: bool) -> tuple[str, list[str]]:
    """Return the last position's HTML, and each position's pieces as the script reads them."""
    cells, elements = dict.fromkeys(_find_cells(grids[0])), []
    for row, symbols in enumerate(grids[-1]):
        for column, symbol in enumerate(map(escape, symbols)):
            shade = "light" if (row + column) % 2 else "dark"
            is_cell = (row, column) in cells
            cell = f'<i class="{shade}" data-piece="{symbol}"></i>'
            elements.append(cell if is_cell else f"<b>{symbol}</b>")
    style = f"--columns: {len(grids[0][0])}; grid-template-columns: repeat(var(--columns), 1fr)"
    board = f'<div class="board{" chess" * is_chess}" style="{style}">{"".join(elements)}</div>'
    return board, [" ".join(grid[row][column] for row, column in cells) for grid in grids]


def render_game(sample: SampleGame, game_name: str) -> str:
    """Return a `<figure>`. Diagrams that are not grids of symbols are shown as text."""
    diagrams = sample.diagrams or [""]
    grids = list(map(_parse_grid, diagrams))
    shapes = set(map(_get_shape, grids))
    if len(shapes) == 1 and None not in shapes:
        board, positions = _render_board(grids, game_name == "chess")
    else:
        board, positions = f"<pre>{escape(diagrams[-1])}</pre>", diagrams
    last_ply = len(diagrams) - 1
    moves = " ".join(f"<span>{escape(move)}</span>" for move in sample.moves)
    return (
        f"<figure><figcaption>{escape(sample.title)}</figcaption>{board}"
        f'<nav data-positions="{escape(json.dumps(positions))}">'
        '<button value="-1" aria-label="Previous move">&lt;</button>'
        f'<input type="range" aria-label="Move" min="0" max="{last_ply}" value="{last_ply}">'
        '<button value="1" aria-label="Next move">&gt;</button>'
        f'</nav><div class="moves">{moves}</div></figure>'
    )
