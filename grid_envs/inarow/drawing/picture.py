"""An in-a-row game as a picture: stones on a wooden board, or marks in ruled cells."""

import dataclasses
import functools
import string

import numpy as np

from grid_envs.display.canvas import Image, ImageDraw, smooth, write
from grid_envs.inarow.drawing.text import TextScene
from grid_envs.inarow.notation import marks
from grid_envs.support.arrays import Array

_PAPER, _WOOD, _INK, _RULE, _ALERT = "#faf8ef", (222, 178, 108), "#4a3f35", "#b9ae9f", "#e02d2d"
_SEATS = (
    *("#d62728", "#1f77b4", "#2ca02c", "#f28500", "#8a4fd0"),
    *("#0fa3b1", "#e05aae", "#8a8c12", "#7a4a35", "#3a3f47"),
)
_LABELS, _FOOTER, _NARROWEST = 28, 36, 320
_FORBIDDEN = -1  # In place of a seat.


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where the cells are. Two-player games of five or more in a row get the wooden board."""

    rows: int
    cols: int
    wooden: bool

    @classmethod
    def of(cls, scene: TextScene) -> "Layout":
        rows, cols = scene.board.shape
        return cls(rows, cols, scene.players == 2 and scene.k >= 5)

    @property
    def pitch(self) -> int:
        """Pixels from one cell to the next. It is even, so that a cell has a middle."""
        to_fill_480 = 240 // max(self.rows, self.cols) * 2
        return min(max(to_fill_480, 24), 48 if self.wooden else 96)

    @property
    def size(self) -> tuple[int, int]:
        width = max(self.cols * self.pitch + 2 * _LABELS, _NARROWEST)
        return width, _LABELS + self.rows * self.pitch + _FOOTER

    def corner(self, cell: int) -> tuple[int, int]:
        row, col = divmod(cell, self.cols)
        left = (self.size[0] - self.cols * self.pitch) // 2
        return left + col * self.pitch, _LABELS + row * self.pitch

    def centre(self, cell: int) -> tuple[int, int]:
        x, y = self.corner(cell)
        return x + self.pitch // 2, y + self.pitch // 2

    def cell_at(self, x: int, y: int) -> int | None:
        left, top = self.corner(0)
        row, col = (y - top) // self.pitch, (x - left) // self.pitch
        return row * self.cols + col if 0 <= row < self.rows and 0 <= col < self.cols else None


def draw_picture(scene: TextScene) -> Array:
    layout = Layout.of(scene)
    image, pitch = _background(layout).copy(), layout.pitch
    pen = ImageDraw.Draw(image)
    if not layout.wooden:
        for cell in scene.line or (() if scene.last is None else (scene.last,)):
            x, y = layout.corner(cell)
            shade = "#ffd966" if scene.line else "#ece5cf"
            pen.rectangle((x + 2, y + 2, x + pitch - 2, y + pitch - 2), shade)
    flat = scene.board.ravel()
    pieces = [(cell, int(flat[cell]) - 1) for cell in np.flatnonzero(flat).tolist()]
    for cell, seat in pieces + [(cell, _FORBIDDEN) for cell in scene.forbidden]:
        sprite = _piece(seat, scene.players, layout.wooden, pitch)
        image.paste(sprite, layout.corner(cell), sprite)
    if layout.wooden and scene.last is not None:
        if scene.line:
            pen.line([layout.centre(scene.line[0]), layout.centre(scene.line[-1])], _ALERT, 3)
        image.paste(_dot(pitch), layout.corner(scene.last), _dot(pitch))
    status = scene.describe(("Black", "White") if layout.wooden else marks(scene.players))
    place = (image.width / 2, image.height - _FOOTER / 2)
    write(image, place, status, 18, _INK, room=image.width - 16)
    return np.array(image)


@functools.lru_cache(maxsize=8)
def _background(layout: Layout) -> Image.Image:
    rows, cols = layout.rows, layout.cols
    image = _wood(*layout.size) if layout.wooden else Image.new("RGB", layout.size, _PAPER)
    pen, (left, top) = ImageDraw.Draw(image), layout.corner(0)
    right, bottom = left + cols * layout.pitch, top + rows * layout.pitch
    inset = layout.pitch // 2 if layout.wooden else 0
    ink, width = (_INK, 1) if layout.wooden else (_RULE, 2)
    for x in range(left + inset, right - inset + 1, layout.pitch):
        pen.line((x, top + inset, x, bottom - inset), ink, width)
    for y in range(top + inset, bottom - inset + 1, layout.pitch):
        pen.line((left + inset, y, right - inset, y), ink, width)
    if layout.wooden and min(rows, cols) >= 11:
        stars = [row * cols + col for row in (3, rows - 4) for col in (3, cols - 4)]
        if rows % 2 and cols % 2:  # Only then is there a middle point.
            stars.append(rows * cols // 2)
        for x, y in map(layout.centre, stars):
            pen.ellipse((x - 3, y - 3, x + 3, y + 3), _INK)
    for col in range(cols):
        write(image, (layout.centre(col)[0], top - 12), string.ascii_uppercase[col], 13, _INK)
    for row in range(rows):
        write(image, (left - 13, layout.centre(row * cols)[1]), str(row + 1), 13, _INK)
    return image


def _wood(width: int, height: int) -> Image.Image:
    y, x = np.mgrid[:height, :width]
    wave = x + 6 * np.sin(y / 90 + x / 140)
    grain = 2.5 * np.sin(wave / 3.1) + 2.5 * np.sin(wave / 7.7) + 4 * np.sin(wave / 41)
    return Image.fromarray((grain[..., None] + _WOOD).astype(np.uint8))


def _circle(size: int, radius: float, shift: float = 0) -> list[float]:
    return [size * (0.5 + shift + sign * radius) for sign in (-1, -1, 1, 1)]


@functools.lru_cache(maxsize=8)
def _dot(pitch: int) -> Image.Image:
    return smooth(pitch, lambda image, s: ImageDraw.Draw(image).ellipse(_circle(s, 0.14), _ALERT))


@functools.lru_cache(maxsize=64)
def _piece(seat: int, players: int, wooden: bool, pitch: int) -> Image.Image:
    def paint(image: Image.Image, size: int) -> None:
        pen = ImageDraw.Draw(image)

        def cross(reach: float, ink: str, width: int) -> None:
            low, _, high, _ = _circle(size, reach)
            pen.line((low, low, high, high), ink, width)
            pen.line((low, high, high, low), ink, width)

        if seat == _FORBIDDEN:
            cross(0.2, _ALERT, size // 11)
        elif wooden:
            pen.ellipse(_circle(size, 0.46, 0.03), (60, 40, 10, 90))
            edge, shine = (205, 255) if seat else (18, 92)
            for step in range(16):  # Shrinking, brightening discs make the highlight.
                grey = edge + (shine - edge) * step // 15
                pen.ellipse(_circle(size, 0.46 - step * 0.027, -step * 0.01), (grey,) * 3)
        elif players > 2:
            pen.ellipse(_circle(size, 0.41), _SEATS[seat])
            letter = string.ascii_lowercase[seat]
            write(image, (size / 2, size * 0.47), letter, size * 11 // 20, "white", bold=True)
        elif seat == 0:
            cross(0.26, _SEATS[0], size // 10)
        else:
            pen.ellipse(_circle(size, 0.32), outline=_SEATS[1], width=size // 10)

    return smooth(pitch, paint)
