"""An in-a-row game as ANSI text or plain ASCII."""

import string

from grid_envs.display.ansi import paint
from grid_envs.inarow.notation import cell_name, marks
from grid_envs.inarow.snapshot import Snapshot

_SEATS = (203, 39, 41, 214, 171, 44, 218, 142, 105, 173)  # Readable on dark and on light.
_FAINT, _FORBIDDEN, _WINNING_INK = 244, 196, 16


def draw_text(scene: Snapshot, color: bool, cursor: int | None = None) -> str:
    """The last move is in (), the winning line in [], a cursor in <>; * is forbidden."""
    cols = scene.board.shape[1]

    def faint(text: str) -> str:
        return paint(text, _FAINT) if color else text

    lines = [faint("   " + "".join(f" {letter} " for letter in string.ascii_uppercase[:cols]))]
    for row, pieces in enumerate(scene.board.tolist()):
        cells = (
            _cell(scene, row * cols + col, piece, color, cursor) for col, piece in enumerate(pieces)
        )
        lines.append(faint(f"{row + 1:>2} ") + "".join(cells))
    lines.append(faint("   " + "".join(f"{col + 1:>2} " for col in range(cols))))
    last = "" if scene.last is None else f"   Last move: {cell_name(scene.last, cols)}"
    lines.append(scene.describe() + last)
    return "\n".join(lines) + "\n"


def _cell(scene: Snapshot, cell: int, piece: int, color: bool, cursor: int | None) -> str:
    winning = cell in scene.line
    left, right = (
        "<>" if cell == cursor else "[]" if winning else "()" if cell == scene.last else "  "
    )
    if piece:
        sign, ink = marks(scene.players)[piece - 1], _SEATS[piece - 1]
    elif cell in scene.forbidden:
        sign, ink = "*", _FORBIDDEN
    else:
        sign, ink = "·" if color else ".", _FAINT
    text = left + sign + right
    if not color:
        return text
    if winning or cell == cursor:
        return paint(text, _WINNING_INK, ink if piece else _SEATS[scene.turn], bold=True)
    return paint(text, ink, bold=bool(piece))
