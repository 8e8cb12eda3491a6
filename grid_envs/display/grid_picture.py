"""The grid renderer's pictures: pieces on a surface, or lines of text for any other board."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from grid_envs.display.canvas import Image, ImageDraw, write
from grid_envs.display.grid_layout import Layout
from grid_envs.display.grid_style import Highlights, Labels, Page, Piece, Shape, Surface
from grid_envs.display.pieces import ALERT, INK, PAPER, red_dot, sprite, tile
from grid_envs.support.arrays import Array

_TILE = "#ece5cf"
_RULE = "#b9ae9f"
_WINNING_SHADE = "#ffd966"
_WOOD = (222, 178, 108)

_ROW_LABEL_ROOM = 26
_STATUS_HEIGHTS = (42, 18)  # From the picture's lower edge to the middle of each line of status.
_MIN_SIDE_FOR_STARS = 11  # A Go board of this size has star points.
_STAR_LINE = 3  # Star points lie this many lines from the edge.


def render_grid(
    pieces: Mapping[int, Piece],
    labels: Labels,
    highlights: Highlights,
    status: Sequence[str],
    *,
    layout: Layout,
    surface: Surface,
    background: str | None,
) -> Array:
    """A board with `pieces` on some of its cells, and the lines of status below."""
    pieces = {**pieces, **dict.fromkeys(highlights.forbidden, Piece(Shape.FORBIDDEN))}
    if surface is Surface.TILES:
        image = _on_tiles(pieces, labels, highlights, layout, background or _TILE)
    elif surface is Surface.PAPER:
        image = _on_paper(pieces, labels, highlights, layout)
    else:
        image = _on_wood(pieces, labels, highlights, layout)
    _write_status(image, status, layout.page)
    return np.array(image)


def render_lines(lines: Sequence[str], status: Sequence[str], page: Page) -> Array:
    """Text in columns, as on a terminal, and as large as fits."""
    height = page.margin + page.board_side * 3 // 4 + page.footer
    image = Image.new("RGB", (page.min_width, height), PAPER)
    _write_status(image, status, page)
    width = max(map(len, lines), default=0)
    # A character is 1 / 1.5 of the font's size wide, and a line is 1.25 of it high.
    size = min(32, page.board_side * 1.5 / (width + 1), page.board_side * 0.6 / (len(lines) + 1))
    for row, line in enumerate(lines):
        y = (height - page.footer) / 2 + (row - len(lines) / 2 + 1) * size * 1.25
        for col, character in enumerate(line):
            x = image.width / 2 + (col - width / 2 + 0.5) * size / 1.5
            write(image, (x, y), character, max(int(size), 1), INK, "ms")
    return np.array(image)


def _on_tiles(
    pieces: Mapping[int, Piece], labels: Labels, highlights: Highlights, layout: Layout, ground: str
) -> Image.Image:
    image = Image.new("RGB", layout.size, PAPER)
    for cell in range(layout.rows * layout.cols):
        dotted = cell == highlights.last or cell in highlights.legal
        heat = highlights.heat.get(cell)
        if heat is None:
            square = tile(pieces.get(cell), layout.pitch, ground, dotted)
        else:  # The heat fills the tile, since a disc would pass for a piece.
            square = tile(Piece(Shape.LABEL, text=heat.text), layout.pitch, heat.color, dotted)
        image.paste(square, layout.corner(cell))
    _write_labels(image, labels, layout)
    return image


def _on_paper(
    pieces: Mapping[int, Piece], labels: Labels, highlights: Highlights, layout: Layout
) -> Image.Image:
    image = _ruled_paper(layout, labels).copy()
    shades = dict.fromkeys(highlights.line, _WINNING_SHADE)
    if highlights.last is not None:
        shades.setdefault(highlights.last, _TILE)
    pen = ImageDraw.Draw(image)
    for cell, shade in shades.items():
        x, y = layout.corner(cell)
        pen.rectangle((x + 2, y + 2, x + layout.pitch - 2, y + layout.pitch - 2), shade)
    _paste_pieces(image, pieces, layout)
    return image


def _on_wood(
    pieces: Mapping[int, Piece], labels: Labels, highlights: Highlights, layout: Layout
) -> Image.Image:
    image = _go_board(layout, labels).copy()
    _paste_pieces(image, pieces, layout)
    if highlights.line:
        ends = [layout.centre(highlights.line[0]), layout.centre(highlights.line[-1])]
        ImageDraw.Draw(image).line(ends, ALERT, 3)
    if highlights.last is not None:
        dot = red_dot(layout.pitch)
        image.paste(dot, layout.corner(highlights.last), dot)
    return image


def _paste_pieces(image: Image.Image, pieces: Mapping[int, Piece], layout: Layout) -> None:
    for cell, piece in pieces.items():
        square = sprite(piece, layout.pitch)
        image.paste(square, layout.corner(cell), square)


@functools.lru_cache(maxsize=8)
def _ruled_paper(layout: Layout, labels: Labels) -> Image.Image:
    image = Image.new("RGB", layout.size, PAPER)
    _rule_lines(image, layout, inset=0, ink=_RULE, width=2)
    _write_labels(image, labels, layout)
    return image


@functools.lru_cache(maxsize=8)
def _go_board(layout: Layout, labels: Labels) -> Image.Image:
    image = _wood(*layout.size)
    _rule_lines(image, layout, inset=layout.pitch // 2, ink=INK, width=1)
    pen = ImageDraw.Draw(image)
    for x, y in map(layout.centre, _star_points(layout.rows, layout.cols)):
        pen.ellipse((x - 3, y - 3, x + 3, y + 3), INK)
    _write_labels(image, labels, layout)
    return image


def _wood(width: int, height: int) -> Image.Image:
    """A wooden board, whose grain is a sum of bent sine waves."""
    y, x = np.mgrid[:height, :width]
    wave = x + 6 * np.sin(y / 90 + x / 140)
    grain = 2.5 * np.sin(wave / 3.1) + 2.5 * np.sin(wave / 7.7) + 4 * np.sin(wave / 41)
    return Image.fromarray((grain[..., None] + _WOOD).astype(np.uint8))


def _star_points(rows: int, cols: int) -> list[int]:
    if min(rows, cols) < _MIN_SIDE_FOR_STARS:
        return []
    star_rows = (_STAR_LINE, rows - 1 - _STAR_LINE)
    star_cols = (_STAR_LINE, cols - 1 - _STAR_LINE)
    stars = [row * cols + col for row in star_rows for col in star_cols]
    if rows % 2 and cols % 2:  # Only then is there a middle point.
        stars.append(rows * cols // 2)
    return stars


def _rule_lines(image: Image.Image, layout: Layout, inset: int, ink: str, width: int) -> None:
    """Rule lines a pitch apart, the outermost of which lie `inset` inside the board's edges."""
    x, y = layout.corner(0)
    left = x + inset
    top = y + inset
    right = x + layout.cols * layout.pitch - inset
    bottom = y + layout.rows * layout.pitch - inset
    pen = ImageDraw.Draw(image)
    for x in range(left, right + 1, layout.pitch):
        pen.line((x, top, x, bottom), ink, width)
    for y in range(top, bottom + 1, layout.pitch):
        pen.line((left, y, right, y), ink, width)


def _write_labels(image: Image.Image, labels: Labels, layout: Layout) -> None:
    page = layout.page
    left, top = layout.corner(0)
    for row, name in enumerate(labels.rows):
        _, y = layout.centre(row * layout.cols)
        place = (left - page.row_label_offset, y)
        write(image, place, name, page.label_size, INK, room=_ROW_LABEL_ROOM)
    for col, name in enumerate(labels.columns):
        x, _ = layout.centre(col)
        place = (x, top - page.column_label_offset)
        write(image, place, name, page.label_size, INK, room=layout.pitch - 2)


def _write_status(image: Image.Image, status: Sequence[str], page: Page) -> None:
    room = image.width - 2 * page.status_margin
    for line, height in zip(status, _STATUS_HEIGHTS, strict=True):
        place = (image.width / 2, image.height - height)
        write(image, place, line, page.status_size, INK, room=room)
