"""A 2048 game as ANSI text or plain ASCII."""

from grid_envs.display.ansi import paint
from grid_envs.game2048.rules import BLOCKER, EMPTY
from grid_envs.game2048.snapshot import Snapshot

_DIGITS = 6  # Room for 131072, so that a 4×4 grid never changes width.
_TALL_ROWS = 5  # Up to this many rows, three-line tiles still fit a 24-line terminal.
_DARK, _LIGHT, _RULE = 235, 231, 244
# Backgrounds for 2, 4, 8, ... 131072, and those of them that need dark digits.
_TILES = (255, 223, 215, 209, 203, 196, 229, 228, 227, 220, 214, 41, 35, 37, 33, 63, 129)
_PALE = frozenset((255, 223, 215, 209, 229, 228, 227, 220, 214, 41))
# The top, middle and bottom rules (each its left end, dash, joint and right end), and the bar.
_BOX_LINES = ("┌─┬┐", "├─┼┤", "└─┴┘", "│")
_ASCII_LINES = ("+-++", "+-++", "+-++", "|")


def draw_text(scene: Snapshot, color: bool) -> str:
    rows, cols = scene.board.shape
    width = max(_DIGITS, len(str(scene.board.max()))) + 2
    top, middle, bottom, bar = _BOX_LINES if color else _ASCII_LINES

    def ruled(text: str) -> str:
        return paint(text, _RULE) if color else text

    def rule(left: str, dash: str, joint: str, right: str) -> str:
        return ruled(left + joint.join([dash * width] * cols) + right)

    last = f"   Last move: {scene.last_name}" if scene.last_name else ""
    lines = [f"Score: {scene.score}{last}", rule(*top)]
    labelled = (False, True, False) if color and rows <= _TALL_ROWS else (True,)
    for index, row in enumerate(scene.board.tolist()):
        for label in labelled:
            cells = [_cell(tile, width, label, color) for tile in row]
            lines.append(ruled(bar).join(["", *cells, ""]))
        lines.append(rule(*(bottom if index == rows - 1 else middle)))
    if scene.status:
        lines.append(scene.status)
    return "\n".join(lines) + "\n"


def _cell(tile: int, width: int, label: bool, color: bool) -> str:
    if tile == BLOCKER:
        return paint("▒" * width, 245, 237) if color else ("#" * (width - 2)).center(width)
    if tile == EMPTY:
        return " " * width if color else ".".center(width)
    text = (str(tile) if label else "").center(width)
    if not color:
        return text
    background = _TILES[min(tile.bit_length() - 2, len(_TILES) - 1)]
    return paint(text, _DARK if background in _PALE else _LIGHT, background, bold=True)
