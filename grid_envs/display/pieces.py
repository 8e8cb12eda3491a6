"""Pictures of single cells: each `Shape` of piece, alone or on a tile."""

import functools

from grid_envs.display.canvas import Image, ImageDraw, smooth, write
from grid_envs.display.grid_style import Piece, Shape

PAPER = "#faf8ef"
INK = "#4a3f35"
ALERT = "#e02d2d"

_LIGHT_GREY = 160  # Text and dots are dark on a colour that is lighter than this.
_SHADOW = (60, 40, 10, 90)
_TILE_OUTLINE = (0, 0, 0, 40)
_SHINE_STEPS = 16


@functools.lru_cache(maxsize=64)
def sprite(piece: Piece, pitch: int) -> Image.Image:
    """A piece on a transparent square."""
    return smooth(pitch, lambda image, side: _paint_piece(image, side, piece))


@functools.lru_cache(maxsize=8)
def red_dot(pitch: int) -> Image.Image:
    """The mark of the last move on a stone, on a transparent square."""

    def paint(image: Image.Image, side: int) -> None:
        ImageDraw.Draw(image).ellipse(_circle(side, 0.14), ALERT)

    return smooth(pitch, paint)


@functools.lru_cache(maxsize=256)
def tile(piece: Piece | None, pitch: int, ground: str, dotted: bool) -> Image.Image:
    """An outlined square of the colour `ground`, with its piece and perhaps a dot."""

    def paint(image: Image.Image, side: int) -> None:
        pen = ImageDraw.Draw(image)
        pen.rectangle((0, 0, side, side), ground)
        ink = _contrasting_ink(image) if piece is None else _paint_piece(image, side, piece)
        if dotted:
            top = 0.74 if piece is not None and piece.text else 0.44  # Below the text, if any.
            pen.ellipse([side * edge for edge in (0.44, top, 0.56, top + 0.12)], ink)

    image = smooth(pitch, paint).convert("RGB")
    ImageDraw.Draw(image, "RGBA").rectangle((0, 0, pitch - 1, pitch - 1), outline=_TILE_OUTLINE)
    return image


def _paint_piece(image: Image.Image, side: int, piece: Piece) -> str:
    """Paint a piece on a square of this `side`, and return an ink that shows on the piece."""
    _paint_shape(ImageDraw.Draw(image), side, piece)
    ink = _contrasting_ink(image)
    if piece.shape is Shape.BADGE:
        write(image, (side / 2, side * 0.47), piece.text, side * 11 // 20, "white", bold=True)
    else:
        write(image, (side / 2, side / 2), piece.text, side * 2 // 5, ink, room=side * 0.7)
    return ink


def _paint_shape(pen: ImageDraw.ImageDraw, side: int, piece: Piece) -> None:
    match piece.shape:
        case Shape.DISC:
            pen.ellipse([side * edge for edge in (0.08, 0.08, 0.92, 0.92)], piece.color)
        case Shape.BADGE:
            pen.ellipse(_circle(side, 0.41), piece.color)
        case Shape.CROSS:
            _paint_cross(pen, _circle(side, 0.26), piece.color, side // 10)
        case Shape.RING:
            pen.ellipse(_circle(side, 0.32), outline=piece.color, width=side // 10)
        case Shape.BLACK_STONE:
            _paint_stone(pen, side, edge_grey=18, shine_grey=92)
        case Shape.WHITE_STONE:
            _paint_stone(pen, side, edge_grey=205, shine_grey=255)
        case Shape.FORBIDDEN:
            _paint_cross(pen, _circle(side, 0.2), ALERT, side // 11)


def _paint_cross(pen: ImageDraw.ImageDraw, box: list[float], ink: str | None, width: int) -> None:
    left, top, right, bottom = box
    pen.line((left, top, right, bottom), ink, width)
    pen.line((left, bottom, right, top), ink, width)


def _paint_stone(pen: ImageDraw.ImageDraw, side: int, edge_grey: int, shine_grey: int) -> None:
    pen.ellipse(_circle(side, 0.46, 0.03), _SHADOW)
    for step in range(_SHINE_STEPS):  # Shrinking, brightening discs make the highlight.
        grey = edge_grey + (shine_grey - edge_grey) * step // (_SHINE_STEPS - 1)
        pen.ellipse(_circle(side, 0.46 - step * 0.027, -step * 0.01), (grey, grey, grey))


def _circle(side: int, radius: float, shift: float = 0) -> list[float]:
    """The box of a circle, `shift` right of and below the middle. Both are shares of `side`."""
    low = side * (0.5 + shift - radius)
    high = side * (0.5 + shift + radius)
    return [low, low, high, high]


def _contrasting_ink(image: Image.Image) -> str:
    middle = image.width // 2
    (grey,) = image.crop((middle, middle, middle + 1, middle + 1)).convert("L").tobytes()
    return INK if grey > _LIGHT_GREY else PAPER
