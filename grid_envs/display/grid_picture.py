"""Pictures for any game: a grid of discs, or lines of text."""

import functools
from collections.abc import Sequence

import numpy as np

from grid_envs.display.canvas import Image, ImageDraw, smooth, write
from grid_envs.support.arrays import Array

_PAPER, _BOARD, _INK = "#faf8ef", "#ece5cf", "#4a3f35"
_SIDE, _WIDEST_CELL, _MARGIN, _FOOTER = 448, 80, 32, 60

Tile = tuple[str | None, str | None, str]  # The colours of a cell and of its disc, and its text.
Shape = tuple[int, ...]


def draw_grid(
    tiles: Sequence[Tile],
    labels: Sequence[Sequence[str]],
    dots: Sequence[int],
    status: Sequence[str],
) -> Array:
    """A tile for each cell, row by row, and a dot on some. `labels` has the rows' and columns'."""
    rows, cols = map(len, labels)
    pitch, left = _layout((rows, cols))
    image = _page(rows * pitch, status)
    for cell, (ground, color, mark) in enumerate(tiles):
        x, y = left + cell % cols * pitch, _MARGIN + cell // cols * pitch
        image.paste(_tile(pitch, ground or _BOARD, color, mark, cell in dots), (x, y))
    for row, name in enumerate(labels[0]):
        write(image, (left - 15, _MARGIN + (row + 0.5) * pitch), name, 14, _INK, room=26)
    for col, name in enumerate(labels[1]):
        write(image, (left + (col + 0.5) * pitch, _MARGIN - 14), name, 14, _INK, room=pitch - 2)
    return np.array(image)


def draw_lines(lines: Sequence[str], status: Sequence[str]) -> Array:
    """Text in columns, as on a terminal, and as large as fits."""
    image, width = _page(_SIDE // 2 + _SIDE // 4, status), max(map(len, lines), default=0)
    size = min(32, _SIDE * 1.5 / (width + 1), _SIDE * 0.6 / (len(lines) + 1))
    for row, line in enumerate(lines):
        y = (image.height - _FOOTER) / 2 + (row - len(lines) / 2 + 1) * size * 1.25
        for col, character in enumerate(line):
            x = image.width / 2 + (col - width / 2 + 0.5) * size / 1.5
            write(image, (x, y), character, max(int(size), 1), _INK, "ms")
    return np.array(image)


def cell_at(shape: Shape, x: int, y: int) -> int | None:
    """The cell of a grid that a pixel is in."""
    pitch, left = _layout(shape)
    row, col = (y - _MARGIN) // pitch, (x - left) // pitch
    return row * shape[1] + col if 0 <= row < shape[0] and 0 <= col < shape[1] else None


def _layout(shape: Shape) -> tuple[int, int]:
    """Pixels from one cell to the next, which are even for video encoders, and to the first."""
    pitch = min(_SIDE // 2 // max(shape) * 2, _WIDEST_CELL)
    return pitch, _MARGIN + (_SIDE - shape[1] * pitch) // 2


def _page(height: int, status: Sequence[str]) -> Image.Image:
    """Room for a board, with the lines of status under it."""
    image = Image.new("RGB", (_SIDE + 2 * _MARGIN, _MARGIN + height + _FOOTER), _PAPER)
    for line, above in zip(status, (42, 18), strict=True):
        write(image, (image.width / 2, image.height - above), line, 17, _INK, room=_SIDE)
    return image


@functools.lru_cache(maxsize=256)
def _tile(pitch: int, ground: str, color: str | None, mark: str, dotted: bool) -> Image.Image:
    def paint(image: Image.Image, side: int) -> None:
        pen, middle = ImageDraw.Draw(image), (side / 2, side / 2)
        pen.rectangle((0, 0, side, side), ground)
        if color is not None:
            pen.ellipse([side * edge for edge in (0.08, 0.08, 0.92, 0.92)], color)
        is_light = image.convert("L").getpixel((side // 2, side // 2)) > 160  # type: ignore[operator]
        ink = _INK if is_light else _PAPER
        write(image, middle, mark, side * 2 // 5, ink, room=side * 0.7)
        if dotted:
            top = 0.74 if mark else 0.44
            pen.ellipse([side * edge for edge in (0.44, top, 0.56, top + 0.12)], ink)

    tile = smooth(pitch, paint).convert("RGB")
    ImageDraw.Draw(tile, "RGBA").rectangle((0, 0, pitch - 1, pitch - 1), outline=(0, 0, 0, 40))
    return tile
