"""An in-a-row game as ANSI text or plain ASCII."""

import string

from grid_envs.display.ansi import paint
from grid_envs.inarow.notation import cell_name, marks
from grid_envs.inarow.snapshot import Snapshot

_SEATS = (203, 39, 41, 214, 171, 44, 218, 142, 105, 173)  # Readable on dark and on light.
_FAINT, _FORBIDDEN, _WINNING_INK = 244, 196, 16


def draw_text(
    scene: Snapshot, color: bool, cursor: int | None = None, signs: str | None = None
) -> str:
    """The last move is in (), the winning line in [], a cursor in <>; * is forbidden.

    `signs` has a character for each seat, in place of the usual marks.
    """
    cols = scene.board.shape[1]
    signs = signs or marks(scene.players)

    def faint(text: str) -> str:
        return paint(text, _FAINT) if color else text

    lines = [faint("   " + "".join(f" {letter} " for letter in string.ascii_uppercase[:cols]))]
    for row in range(len(scene.board)):
        cells = (_cell(scene, row * cols + col, signs, color, cursor) for col in range(cols))
        lines.append(faint(f"{row + 1:>2} ") + "".join(cells))
    lines.append(faint("   " + "".join(f"{col + 1:>2} " for col in range(cols))))
    last = "" if scene.last is None else f"   Last move: {cell_name(scene.last, cols)}"
    lines.append(scene.describe(signs) + last)
    return "\n".join(lines) + "\n"


def _cell(scene: Snapshot, cell: int, signs: str, color: bool, cursor: int | None) -> str:
    piece = int(scene.board.flat[cell])
    left, right = _brackets(scene, cell, cursor)
    if piece:
        sign, ink = signs[piece - 1], _SEATS[piece - 1]
    elif cell in scene.forbidden:
        sign, ink = "*", _FORBIDDEN
    else:
        sign, ink = "·" if color else ".", _FAINT
    text = left + sign + right
    if not color:
        return text
    if cell in scene.line or cell == cursor:
        return paint(text, _WINNING_INK, ink if piece else _SEATS[scene.turn], bold=True)
    return paint(text, ink, bold=bool(piece))


def _brackets(scene: Snapshot, cell: int, cursor: int | None) -> tuple[str, str]:
    if cell == cursor:
        return "<", ">"
    if cell in scene.line:
        return "[", "]"
    if cell == scene.last:
        return "(", ")"
    return " ", " "
