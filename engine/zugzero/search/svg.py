"""Draws the most visited part of a search tree as SVG, with the root on the left."""

import heapq
import itertools
import math
from collections.abc import Sequence
from typing import Protocol, Self
from xml.etree import ElementTree

from zugzero.search.limits import format_number
from zugzero_games import InputError

MAX_NODES = 10_000
_BOX_WIDTH, _BOX_HEIGHT = 132, 38
_COLUMN_WIDTH, _ROW_HEIGHT = 168, 46
_MARGIN = 10
_MAX_LABEL_LENGTH = 8


class DrawableNode(Protocol):
    """The part of `SearchNode` that is drawn."""

    visits: int
    prior: float
    value: float | None
    proven: bool

    @property
    def move(self) -> str | None: ...

    @property
    def children(self) -> Sequence[Self]: ...


def _select_nodes(root: DrawableNode, max_nodes: int, max_depth: int) -> set[DrawableNode]:
    """Return a connected set of visited nodes, grown from `root` in order of decreasing visits."""
    tie_breaker, selected = itertools.count(), set[DrawableNode]()
    frontier = [(0, next(tie_breaker), 0, root)]
    while frontier and len(selected) < max_nodes:
        *_, depth, node = heapq.heappop(frontier)
        selected.add(node)
        for child in node.children if depth < max_depth else ():
            if child.visits:
                heapq.heappush(frontier, (-child.visits, next(tie_breaker), depth + 1, child))
    return selected


def _add_element(
    parent: ElementTree.Element, tag: str, text: str | None = None, **attributes: object
) -> ElementTree.Element:
    names = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, names)
    element.text = text
    return element


def _format_value(node: DrawableNode) -> str:
    if node.value is None:
        return "-"
    return ("loss", "draw", "win")[round(node.value) + 1] if node.proven else f"{node.value:+.2f}"


def _compute_fill_color(value: float) -> str:
    """Return white at 0, shading to blue at 1 and to orange at -1."""
    channels = (110, 170, 240) if value > 0 else (245, 160, 90)
    return "#" + "".join(f"{round(255 + (end - 255) * abs(value)):02x}" for end in channels)


def _draw_node(svg: ElementTree.Element, node: DrawableNode, x: int, y: int) -> None:
    name, fill = node.move or "root", _compute_fill_color(node.value or 0)
    label = name if len(name) <= _MAX_LABEL_LENGTH else f"{name[: _MAX_LABEL_LENGTH - 1]}…"
    group = _add_element(svg, "g", transform=f"translate({x} {y})")
    _add_element(group, "title", name)
    _add_element(
        group, "rect", width=_BOX_WIDTH, height=_BOX_HEIGHT, rx=5, fill=fill, stroke="#667"
    )
    _add_element(group, "text", label, x=7, y=16, font_weight="bold")
    _add_element(group, "text", f"N {node.visits:,}", x=7, y=31, font_size=11)
    right = {"x": _BOX_WIDTH - 7, "text_anchor": "end"}
    _add_element(group, "text", _format_value(node), y=16, **right)
    if node.move:
        _add_element(group, "text", f"P {node.prior:.0%}", y=31, font_size=11, **right)


def render_tree(root: DrawableNode, max_nodes: int, max_depth: int) -> str:
    """Return an SVG document of at most `max_nodes` nodes. A node's first child is in its row."""
    if not 1 <= max_nodes <= MAX_NODES:
        raise InputError(f"max_nodes must be from 1 to {MAX_NODES}, not {format_number(max_nodes)}")
    selected = _select_nodes(root, max_nodes, max_depth)
    svg = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-size": "13"})
    svg.set("font-family", "sans-serif")
    background = _add_element(svg, "rect", fill="white")
    pending, y, max_x = [(root, _MARGIN, _MARGIN)], _MARGIN, _MARGIN
    while pending:  # depth-first, so each leaf ends a row
        node, x, parent_y = pending.pop()
        if node is not root:
            start_x, offset = x - _COLUMN_WIDTH + _BOX_WIDTH, _BOX_HEIGHT // 2
            path = f"M{start_x} {parent_y + offset} H{(start_x + x) // 2} V{y + offset} H{x}"
            thickness = round(1 + 5 * math.sqrt(min(node.visits / max(root.visits, 1), 1)), 1)
            _add_element(svg, "path", d=path, fill="none", stroke="#99a", stroke_width=thickness)
        _draw_node(svg, node, x, y)
        children = [child for child in node.children if child in selected]
        pending += [(child, x + _COLUMN_WIDTH, y) for child in reversed(children)]
        y, max_x = y + (0 if children else _ROW_HEIGHT), max(max_x, x)
    width, height = max_x + _BOX_WIDTH + _MARGIN, y - _ROW_HEIGHT + _BOX_HEIGHT + _MARGIN
    for element in svg, background:
        element.attrib |= {"width": str(width), "height": str(height)}
    svg.set("viewBox", f"0 0 {width} {height}")
    return ElementTree.tostring(svg, "unicode")
