"""Text, antialiased shapes and rectangle layout, at the window's native resolution.

Lengths are in design units, which `Canvas.to_pixels` converts, unless they are part of a Rect.
"""

import functools
import io
import itertools
import re
from typing import Literal

import pygame
from pygame import Rect, Surface, Vector2

import zugzero_assets
from zugzero.gui.theme import NORMAL, Palette

Point = tuple[int, int]
Alignment = Literal["left", "center", "right"]

ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
_DESIGN_SIZE = 1100, 720  # the window size at which a design unit is one pixel
_MIN_SCALE = 0.86
_MIN_SCALED_FONT_PIXELS = 12  # a small window does not shrink text below this size
_MAX_LINE_CHARACTERS = 400
_FONT_DIRECTORY = f"{zugzero_assets.__path__[0]}/fonts"
_WORD_WITH_SPACES = re.compile(r"\S{1,40}\s*|\s+")
# Symbols that annotators use and that the font lacks.
_SYMBOL_SPELLINGS = str.maketrans(
    {"→": "->", "∓": "-/+", "⩲": "+=", "⩱": "=+", "∞": "(unclear)"}
    | dict(zip("♔♕♖♗♘♚♛♜♝♞", 2 * "KQRBN", strict=True))
)


@functools.cache
def _load_font(pixel_size: int, bold: bool) -> pygame.Font:
    return pygame.Font(
        f"{_FONT_DIRECTORY}/NotoSans-{'Bold' if bold else 'Regular'}.ttf", pixel_size
    )


def _replace_missing_glyphs(text: str) -> str:
    text = text.translate(_SYMBOL_SPELLINGS)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


@functools.lru_cache(maxsize=8192)
def _measure_text(text: str, pixel_size: int, bold: bool) -> int:
    return _load_font(pixel_size, bold).size(_replace_missing_glyphs(text))[0]


@functools.lru_cache(maxsize=1024)
def _render_text(text: str, pixel_size: int, bold: bool, color: str, max_width: int) -> Surface:
    font = _load_font(pixel_size, bold)
    text = _replace_missing_glyphs(text[:_MAX_LINE_CHARACTERS])
    if (width := font.size(text)[0]) > max_width:
        text = text[: len(text) * max_width // width + 4]
        while text and font.size(text + ELLIPSIS)[0] > max_width:
            text = text[:-1]
        text += ELLIPSIS
    return font.render(text, True, color)


@functools.lru_cache(maxsize=384)
def _render_svg(elements: str, size: Point, view_width: float) -> Surface:
    """Rasterize SVG `elements` so that `view_width` of their units span the image's width."""
    group = f'<g transform="scale({size[0] / view_width})">{elements}</g>'
    svg = f'<svg width="{size[0]}" height="{size[1]}">{group}</svg>'
    return pygame.image.load(io.BytesIO(svg.encode()), "shape.svg").convert_alpha()


@functools.lru_cache(maxsize=24)
def _render_polygon(points: tuple[Point, ...], size: Point, color: str) -> Surface:
    image = Surface(size, pygame.SRCALPHA)
    pygame.draw.aalines(image, color, True, points)
    pygame.draw.polygon(image, color, points)
    return image


def clear_render_caches() -> None:
    """Free the cached fonts and images, after the window is resized or closed."""
    for cache in _load_font, _render_text, _render_svg, _render_polygon:
        cache.cache_clear()


class Canvas:
    def __init__(self, surface: Surface, colors: Palette) -> None:
        self.surface, self.rect, self.colors = surface, surface.get_rect(), colors
        scale = min(self.rect.width / _DESIGN_SIZE[0], self.rect.height / _DESIGN_SIZE[1])
        self._scale = max(scale, _MIN_SCALE)

    def to_pixels(self, length: float) -> int:
        return round(length * self._scale)

    def _to_font_pixels(self, size: float) -> int:
        return max(self.to_pixels(size), min(round(size), _MIN_SCALED_FONT_PIXELS))

    def create_rect(self, width: float, height: float, center: Point) -> Rect:
        return Rect(0, 0, self.to_pixels(width), self.to_pixels(height)).move_to(center=center)

    def inset_rect(self, rect: Rect, horizontal: float, vertical: float = 0) -> Rect:
        """Return `rect` without a margin on each side."""
        return rect.inflate(-2 * self.to_pixels(horizontal), -2 * self.to_pixels(vertical))

    def cut_top(self, rect: Rect, height: float, gap: float = 0) -> Rect:
        """Remove a strip and a gap from the top of `rect`, in place, and return the strip."""
        strip = rect.move_to(height=self.to_pixels(height))
        top = strip.bottom + self.to_pixels(gap)
        rect.update(rect.left, top, rect.width, rect.bottom - top)
        return strip

    def cut_bottom(self, rect: Rect, height: float, gap: float = 0) -> Rect:
        strip = rect.move_to(height=self.to_pixels(height), bottom=rect.bottom)
        rect.height -= strip.height + self.to_pixels(gap)
        return strip

    def cut_left(self, rect: Rect, width: float, gap: float = 0) -> Rect:
        strip = rect.move_to(width=self.to_pixels(width))
        left = strip.right + self.to_pixels(gap)
        rect.update(left, rect.top, rect.right - left, rect.height)
        return strip

    def cut_right(self, rect: Rect, width: float, gap: float = 0) -> Rect:
        strip = rect.move_to(width=self.to_pixels(width), right=rect.right)
        rect.width -= strip.width + self.to_pixels(gap)
        return strip

    def split_columns(self, rect: Rect, count: int, gap: float = 0) -> list[Rect]:
        spacing = self.to_pixels(gap)
        edges = [rect.left + (rect.width + spacing) * index // count for index in range(count + 1)]
        return [
            Rect(left, rect.top, right - left - spacing, rect.height)
            for left, right in itertools.pairwise(edges)
        ]

    def draw_svg(
        self, elements: str, rect: Rect, view_width: float = 100, opacity: float = 1.0
    ) -> None:
        """Draw SVG `elements` whose x coordinates run from 0 to `view_width` across `rect`."""
        if rect.width > 0 and rect.height > 0:
            image = _render_svg(elements, rect.size, view_width)
            image.set_alpha(round(255 * opacity))
            self.surface.blit(image, rect)

    def draw_disc(self, rect: Rect, color: str, radius: int = 48, opacity: float = 1.0) -> None:
        """Draw a disc whose `radius` is a percentage of the width of the square `rect`."""
        circle = f'<circle cx="50" cy="50" r="{radius}" fill="{color}"/>'
        self.draw_svg(circle, rect, opacity=opacity)

    def draw_arrow(self, start: Rect, end: Rect, color: str, opacity: float) -> None:
        """Draw an arrow between the centers of two different board cells."""
        bounds = start.union(end)
        vector, unit = Vector2(end.center) - start.center, start.width / 100
        origin, length = Vector2(start.center) - bounds.topleft, vector.length() / unit
        half = [(22, 8), (length - 40, 8), (length - 40, 23)]
        outline = [*half, (length, 0), *((x, -y) for x, y in reversed(half))]
        points = [origin + unit * Vector2(point).rotate(vector.as_polar()[1]) for point in outline]
        image = _render_polygon(tuple((round(x), round(y)) for x, y in points), bounds.size, color)
        image.set_alpha(round(255 * opacity))
        self.surface.blit(image, bounds)

    def draw_box(self, rect: Rect, color: str, radius: float = 6) -> None:
        """Fill `rect`, with rounded corners."""
        corner = min(self.to_pixels(radius), rect.width // 2, rect.height // 2)
        self.surface.fill(color, rect.inflate(0, -2 * corner))
        if corner <= 0:
            return
        circle = f'<circle cx="1" cy="1" r="1" fill="{color}"/>'
        disc = _render_svg(circle, (2 * corner, 2 * corner), 2)
        for y, source_y in (rect.top, 0), (rect.bottom - corner, corner):
            self.surface.fill(color, (rect.left + corner, y, rect.width - 2 * corner, corner))
            for x, source_x in (rect.left, 0), (rect.right - corner, corner):
                self.surface.blit(disc, (x, y), (source_x, source_y, corner, corner))

    def draw_outlined_box(self, rect: Rect, color: str, border: str, radius: float = 6) -> None:
        self.draw_box(rect, border, radius)
        self.draw_box(self.inset_rect(rect, 1, 1), color, radius - 1)

    def draw_text(
        self,
        text: str,
        rect: Rect,
        color: str | None = None,
        size: float = NORMAL,
        align: Alignment = "left",
        *,
        bold: bool = False,
    ) -> Rect:
        """Draw one line, centered vertically and truncated to fit. Return the rest of `rect`."""
        color, max_width = color or self.colors.text, max(rect.width, 1)
        image = _render_text(text, self._to_font_pixels(size), bold, color, max_width)
        bounds = image.get_rect(center=rect.center)
        if align != "center":
            bounds.x = rect.left if align == "left" else rect.right - bounds.width
        self.surface.blit(image, bounds)
        left = rect.left if align == "right" else bounds.right
        return Rect(left, rect.top, rect.width - bounds.width, rect.height)

    def measure_text(self, text: str, size: float = NORMAL, *, bold: bool = False) -> int:
        """Return the width of `text` in pixels."""
        return _measure_text(text, self._to_font_pixels(size), bold)

    def wrap_text(
        self, text: str, max_width: int, size: float = NORMAL, first_indent: int = 0
    ) -> list[str]:
        """Split `text` into lines of at most `max_width` pixels, which concatenate to `text`."""
        lines, width = [""], first_indent
        for word in _WORD_WITH_SPACES.findall(text):
            for part in word if self.measure_text(word, size) > max_width else [word]:
                part_width = self.measure_text(part, size)
                if width and (width + part_width > max_width or "\n" in lines[-1]):
                    lines.append("")
                    width = 0
                lines[-1] += part
                width += part_width
        return lines
