"""A 2048 game as a picture, in the familiar colours."""

import functools

import numpy as np

from grid_envs.display.canvas import Image, ImageDraw, smooth, write
from grid_envs.game2048.drawing.snapshot import Snapshot
from grid_envs.game2048.kernels.rules import BLOCKER, EMPTY
from grid_envs.support.arrays import Array

_PAPER = "#faf8ef"
_FRAME = "#bbada0"
_HOLE = "#cdc1b4"
_INK = "#776e65"
_LIGHT_INK = "#f9f6f2"
_STATUS_INK = "#d9532c"
_BLOCKER = "#55524c"
_BLOCKER_CROSS = "#8d887f"
_TILES = (  # 2, 4, 8, ... 131072
    *("#eee4da", "#ede0c8", "#f2b179", "#f59563", "#f67c5f", "#f65e3b", "#edcf72", "#edcc61"),
    *("#edc850", "#edc53f", "#edc22e", "#5fb878", "#36a269", "#2a9db0", "#3a7bd5", "#6c5ce7"),
    "#3c3a32",
)

# Measurements in pixels. A *pitch* is the step from one cell to the next.
_MARGIN = 12
_GAP = 8
_HEADER = 60
_MIN_WIDTH = 320


def render_picture(scene: Snapshot) -> Array:
    rows, cols = scene.board.shape
    pitch = 96 if max(rows, cols) <= 5 else 72
    image = _background(rows, cols, pitch).copy()
    left = (image.width - cols * pitch + _GAP) // 2
    for (row, col), tile in np.ndenumerate(scene.board):
        place = (left + col * pitch, _HEADER + _GAP + row * pitch)
        image.paste(_tile(int(tile), pitch - _GAP), place)
    room = image.width - 2 * _MARGIN
    write(image, (_MARGIN, 22), f"Score {scene.score:,}", 24, _INK, "lm", room)
    if scene.status:
        write(image, (_MARGIN, 46), scene.status, 15, _STATUS_INK, "lm")
    elif scene.last_name:
        write(image, (_MARGIN, 46), f"Last move: {scene.last_name}", 15, _INK, "lm")
    return np.array(image)


@functools.lru_cache(maxsize=8)
def _background(rows: int, cols: int, pitch: int) -> Image.Image:
    across = cols * pitch + _GAP
    down = rows * pitch + _GAP
    width = max(across + 2 * _MARGIN, _MIN_WIDTH)
    image = Image.new("RGB", (width, _HEADER + down + _MARGIN), _PAPER)
    left = (width - across) // 2
    frame = (left, _HEADER, left + across - 1, _HEADER + down - 1)
    ImageDraw.Draw(image).rounded_rectangle(frame, 8, _FRAME)
    return image


@functools.lru_cache(maxsize=256)
def _tile(tile: int, side: int) -> Image.Image:
    def paint(image: Image.Image, size: int) -> None:
        pen = ImageDraw.Draw(image)
        square = (0, 0, size - 1, size - 1)
        if tile == BLOCKER:
            pen.rounded_rectangle(square, size // 14, _BLOCKER)
            for stroke in ((0.3, 0.3, 0.7, 0.7), (0.7, 0.3, 0.3, 0.7)):
                pen.line([size * share for share in stroke], _BLOCKER_CROSS, size // 14)
        elif tile == EMPTY:
            pen.rounded_rectangle(square, size // 14, _HOLE)
        else:
            fill = _TILES[min(tile.bit_length() - 2, len(_TILES) - 1)]
            pen.rounded_rectangle(square, size // 14, fill)
            ink = _INK if tile <= 4 else _LIGHT_INK
            middle = (size / 2, size / 2)
            write(image, middle, str(tile), size * 9 // 20, ink, room=size * 0.84, bold=True)

    face = smooth(side, paint)
    return Image.alpha_composite(Image.new("RGBA", face.size, _FRAME), face).convert("RGB")
