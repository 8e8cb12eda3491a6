"""Drawing tools that all pictures share. Importing this module needs the `render` extra."""

import functools
from collections.abc import Callable

from grid_envs.errors import needs_extra

with needs_extra("render"):
    from PIL import Image, ImageDraw, ImageFont

__all__ = ["Image", "ImageDraw", "font", "smooth", "write"]

_OVERSAMPLING = 4
_SMALLEST_FONT = 6


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font, so that pictures look the same on every machine."""
    return ImageFont.load_default(size)


def write(
    image: Image.Image,
    place: tuple[float, float],
    text: str,
    size: int,
    ink: str,
    anchor: str = "mm",
    room: float | None = None,
    bold: bool = False,
) -> None:
    """Draw text, smaller than `size` if that is needed to fit `room` pixels."""
    if room is not None and text:
        fitting_size = int(size * room / font(size).getlength(text))
        size = max(_SMALLEST_FONT, min(size, fitting_size))
    stroke = size // 40 if bold else 0
    ImageDraw.Draw(image).text(place, text, ink, font(size), anchor, stroke_width=stroke)


def smooth(side: int, paint: Callable[[Image.Image, int], object]) -> Image.Image:
    """An antialiased RGBA square. `paint(image, side)` draws on a larger one, which is shrunk."""
    large = Image.new("RGBA", (side * _OVERSAMPLING,) * 2)
    paint(large, side * _OVERSAMPLING)
    return large.resize((side, side), Image.Resampling.LANCZOS)
