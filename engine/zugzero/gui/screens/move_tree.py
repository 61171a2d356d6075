"""The move list: the main line in two columns, with comments and variations between its rows."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import chess.pgn
from pygame import Rect

from zugzero.gui.model.move_list import MainLineRow, Paragraph, Token, build_move_list
from zugzero.gui.model.review import LineReview
from zugzero.gui.model.session import Session
from zugzero.gui.theme import NORMAL, ON_ACCENT, SMALL, Palette
from zugzero.gui.widgets import ScrollList, Ui
from zugzero_games.game_tree import GameNode, format_nags

_ROW_HEIGHT, _INDENT, _MAX_INDENT_DEPTH, _MOVE_PADDING = 24, 12, 6, 3
_ASSESSMENT_NAGS = range(chess.pgn.NAG_GOOD_MOVE, chess.pgn.NAG_DUBIOUS_MOVE + 1)


class _TextRow(NamedTuple):
    """One wrapped line of a paragraph."""

    depth: int
    starts_variation: bool
    spans: list[tuple[Token, int]]  # each with its width in pixels


def get_assessment(node: GameNode, review: LineReview | None) -> int | None:
    """Return the NAG, from "!" to "?!", that the tree or else the review gives the move."""
    error = review.snapshot.errors.get(node) if review else None
    reviewed = error.judgment.nag if error and error.judgment else None
    return min(node.nags.intersection(_ASSESSMENT_NAGS), default=reviewed)


def get_assessment_color(colors: Palette, nag: int) -> str:
    return {
        chess.pgn.NAG_SPECULATIVE_MOVE: colors.accent_text,
        chess.pgn.NAG_DUBIOUS_MOVE: colors.inaccuracy,
        chess.pgn.NAG_MISTAKE: colors.warning,
        chess.pgn.NAG_BLUNDER: colors.error,
    }.get(nag, colors.success)


def _wrap_paragraph(ui: Ui, paragraph: Paragraph, max_width: int) -> list[_TextRow]:
    rows, x = [_TextRow(paragraph.depth, paragraph.starts_variation, [])], 0
    padding = 2 * ui.to_pixels(_MOVE_PADDING)
    for token in paragraph.tokens:
        if token.is_comment:
            text = " ".join(token.text.split())
            parts = ui.wrap_text(text, max_width - padding, SMALL, first_indent=x)
        else:
            parts = [token.text + format_nags(token.node.nags)]
        for index, part in enumerate(parts):
            width = ui.measure_text(token.number, SMALL) + ui.measure_text(part, SMALL) + padding
            if index or (x and x + width > max_width):
                rows.append(_TextRow(paragraph.depth, False, []))
                x = 0
            rows[-1].spans.append((token._replace(text=part), width))
            x += width
    return rows


class MoveTree(ScrollList):
    def __init__(self, session: Session, show_node_menu: Callable[[GameNode], object]) -> None:
        super().__init__()
        self._session, self._show_node_menu = session, show_node_menu
        self._rows: list[MainLineRow | _TextRow] = []
        self._row_indices: dict[GameNode, int] = {}
        self._layout_key: object = None
        self._reveal_key: object = None

    def _update_layout(self, ui: Ui, width: int) -> None:
        self._rows, self._row_indices = [], {}
        for block in build_move_list(self._session.tree.root):
            if isinstance(block, MainLineRow):
                self._rows.append(block)
            else:
                margin = ui.to_pixels(22 + _INDENT * min(block.depth, _MAX_INDENT_DEPTH))
                self._rows += _wrap_paragraph(ui, block, width - margin)
        for index, row in enumerate(self._rows):
            for token in (
                row.moves.values()
                if isinstance(row, MainLineRow)
                else (token for token, _ in row.spans)
            ):
                if not token.is_comment:
                    self._row_indices[token.node] = index

    def _draw_move(
        self, ui: Ui, rect: Rect, token: Token, nag: int | None, size: float, padding: float
    ) -> None:
        node, colors = token.node, ui.colors
        select = functools.partial(self._session.select_node, node)
        show_menu = functools.partial(self._show_node_menu, node)
        is_hovered = ui.add_target(token.number + token.text, rect, select, show_menu)
        color, number_color = (
            get_assessment_color(colors, nag) if nag else colors.text,
            colors.muted,
        )
        if node is self._session.node:
            ui.draw_box(rect, colors.accent, 4)
            color = number_color = ON_ACCENT
        elif is_hovered:
            ui.draw_box(rect, colors.hover, 4)
        rect = ui.draw_text(token.number, ui.inset_rect(rect, padding), number_color, size)
        ui.draw_text(token.text, rect, color, size)

    def _draw_main_row(
        self, ui: Ui, rect: Rect, row: MainLineRow, review: LineReview | None
    ) -> None:
        ui.draw_text(str(row.number), ui.cut_left(rect, 32, 8), ui.colors.muted, SMALL, "right")
        for side, cell in enumerate(ui.split_columns(rect, 2, 4)):
            if token := row.moves.get(side):
                nag = get_assessment(token.node, review)
                suffix = format_nags(token.node.nags | {nag or 0})
                self._draw_move(ui, cell, token._replace(text=token.text + suffix), nag, NORMAL, 8)
            elif side == 0:
                ui.draw_text("\N{HORIZONTAL ELLIPSIS}", ui.inset_rect(cell, 8), ui.colors.muted)

    def _draw_text_row(self, ui: Ui, rect: Rect, row: _TextRow) -> None:
        ui.surface.fill(ui.colors.inset, rect)
        ui.cut_left(rect, 6)
        for _ in range(min(row.depth, _MAX_INDENT_DEPTH)):
            indent = ui.cut_left(rect, _INDENT)
            ui.surface.fill(ui.colors.hover, indent.move_to(width=ui.to_pixels(2)))
        if row.starts_variation:
            branch = ui.create_rect(_INDENT, 2, indent.center)
            ui.surface.fill(ui.colors.hover, branch)
        for token, width in row.spans:
            span = rect.move_to(width=min(width, rect.width))
            if token.is_comment:
                ui.draw_text(token.text, ui.inset_rect(span, _MOVE_PADDING), ui.colors.muted, SMALL)
            else:
                nag = get_assessment(token.node, None)
                self._draw_move(ui, span, token, nag, SMALL, _MOVE_PADDING)
            rect.x += width

    def draw(self, ui: Ui, rect: Rect, review: LineReview | None) -> None:
        layout_key = self._session.revision, rect.width, ui.rect.size
        if layout_key != self._layout_key:
            self._layout_key = layout_key
            self._update_layout(ui, rect.width)
        reveal_row = self._row_indices.get(self._session.node, 0)
        previous_key, self._reveal_key = (
            self._reveal_key,
            (self._session.node, reveal_row, rect.size),
        )
        is_revealed = previous_key == self._reveal_key
        for index, row_rect in self.layout_rows(
            ui, rect, len(self._rows), _ROW_HEIGHT, None if is_revealed else reveal_row
        ):
            if isinstance(row := self._rows[index], MainLineRow):
                self._draw_main_row(ui, row_rect, row, review)
            else:
                self._draw_text_row(ui, row_rect, row)
