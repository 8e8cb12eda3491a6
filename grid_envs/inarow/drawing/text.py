"""An in-a-row game as ANSI text or plain ASCII."""

import dataclasses
import string

from grid_envs.display.ansi import paint
from grid_envs.display.scene import Snapshot
from grid_envs.inarow.notation import marks

_SEATS = (203, 39, 41, 214, 171, 44, 218, 142, 105, 173)  # Readable on dark and on light.
_FAINT, _FORBIDDEN, _WINNING_INK = 244, 196, 16


@dataclasses.dataclass(frozen=True, eq=False)
class TextScene(Snapshot):
    k: int
    line: tuple[int, ...]  # The winning cells, in order.
    forbidden: tuple[int, ...]

    def text(self, color: bool, cursor: int | None = None, signs: str | None = None) -> str:
        """The last move is in (), the winning line in [], a cursor in <>; * is forbidden.

        `signs` has a character for each seat, in place of the usual marks.
        """
        cols = self.board.shape[1]
        signs = signs or marks(self.players)

        def faint(text: str) -> str:
            return paint(text, _FAINT) if color else text

        lines = [faint("   " + "".join(f" {letter} " for letter in string.ascii_uppercase[:cols]))]
        for row in range(len(self.board)):
            cells = (self._cell(row * cols + col, signs, color, cursor) for col in range(cols))
            lines.append(faint(f"{row + 1:>2} ") + "".join(cells))
        lines.append(faint("   " + "".join(f"{col + 1:>2} " for col in range(cols))))
        last = "" if self.last is None else f"   Last move: {self.last_name}"
        lines.append(self.describe(signs) + last)
        return "\n".join(lines) + "\n"

    def _cell(self, cell: int, signs: str, color: bool, cursor: int | None) -> str:
        piece = int(self.board.flat[cell])
        if piece:
            sign, ink = signs[piece - 1], _SEATS[piece - 1]
        elif cell in self.forbidden:
            sign, ink = "*", _FORBIDDEN
        else:
            sign, ink = ".", _FAINT
        text = sign.join(self._brackets(cell, cursor))
        if not color:
            return text
        if cell in self.line or cell == cursor:
            return paint(text, _WINNING_INK, ink if piece else _SEATS[self.turn], bold=True)
        return paint(text, ink, bold=bool(piece))

    def _brackets(self, cell: int, cursor: int | None) -> str:
        if cell == cursor:
            return "<>"
        if cell in self.line:
            return "[]"
        return "()" if cell == self.last else "  "
