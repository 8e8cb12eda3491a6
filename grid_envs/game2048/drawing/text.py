"""A 2048 game as text, with or without ANSI colours. It is ASCII, which any output can take."""

from grid_envs.display.ansi import paint
from grid_envs.game2048.drawing.snapshot import Snapshot
from grid_envs.game2048.kernels.rules import BLOCKER, EMPTY

_DIGITS = 6  # Room for 131072, so that a 4×4 grid never changes width.
_TALL_ROWS = 5  # Up to this many rows, three-line tiles still fit a 24-line terminal.

# Colours of the ANSI palette.
_DARK = 235
_LIGHT = 231
_RULE = 244
_BLOCKER_INK = 245
_BLOCKER_GROUND = 237
# The backgrounds for 2, 4, 8, ... 131072, and the pale ones among them, which need dark digits.
_TILES = (255, 223, 215, 209, 203, 196, 229, 228, 227, 220, 214, 41, 35, 37, 33, 63, 129)
_PALE = frozenset((255, 223, 215, 209, 229, 228, 227, 220, 214, 41))


def render_text(scene: Snapshot, color: bool) -> str:
    rows, cols = scene.board.shape
    width = max(_DIGITS, len(str(scene.board.max()))) + 2

    def ruled(text: str) -> str:
        return paint(text, _RULE) if color else text

    rule = ruled("+" + ("-" * width + "+") * cols)
    last = f"   Last move: {scene.last_name}" if scene.last_name else ""
    lines = [f"Score: {scene.score}{last}", rule]
    height = 3 if color and rows <= _TALL_ROWS else 1
    for row in scene.board.tolist():
        for line in range(height):
            has_digits = line == height // 2
            cells = [_cell(tile, width, has_digits, color) for tile in row]
            lines.append(ruled("|").join(["", *cells, ""]))
        lines.append(rule)
    if scene.status:
        lines.append(scene.status)
    return "\n".join(lines) + "\n"


def _cell(tile: int, width: int, has_digits: bool, color: bool) -> str:
    """One line of a cell."""
    if tile == BLOCKER and color:
        return paint("#" * width, _BLOCKER_INK, _BLOCKER_GROUND)
    if tile == BLOCKER:
        return ("#" * (width - 2)).center(width)
    if tile == EMPTY:
        return " " * width if color else ".".center(width)
    text = (str(tile) if has_digits else "").center(width)
    if not color:
        return text
    background = _TILES[min(tile.bit_length() - 2, len(_TILES) - 1)]
    return paint(text, _DARK if background in _PALE else _LIGHT, background, bold=True)
