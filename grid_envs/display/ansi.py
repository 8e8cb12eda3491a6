"""ANSI colour codes, from the 256-colour palette that every current terminal has."""

import functools

from rich.color import Color, ColorSystem


def paint(text: str, foreground: int, background: int | None = None, bold: bool = False) -> str:
    """Wrap text in the codes for colours of the palette."""
    codes = ["1"] if bold else []
    codes.append(f"38;5;{foreground}")
    if background is not None:
        codes.append(f"48;5;{background}")
    return f"\x1b[{';'.join(codes)}m{text}\x1b[0m"


@functools.lru_cache(maxsize=256)
def nearest_color(color: str) -> int:
    """The colour of the palette that is nearest to `"#rrggbb"`."""
    return Color.parse(color).downgrade(ColorSystem.EIGHT_BIT).number or 0
