"""How seats and cells are written and read."""

import re
import string

from grid_envs.support.checks import brief

_NUMBER = r"-?[0-9]{1,9}"
_GAP = r"(?:\s*[,;]\s*|\s+)"
_CELL_FORMS = (
    re.compile(rf"(?P<col>[a-z]){_GAP}?(?P<row>{_NUMBER})"),  # h8
    re.compile(rf"(?P<row>{_NUMBER}){_GAP}?(?P<col>[a-z])"),  # 8h
    re.compile(rf"(?P<row>{_NUMBER}){_GAP}(?P<col>{_NUMBER})"),  # 8 8
)


def marks(players: int) -> str:
    """Each seat's letter."""
    return "XO" if players == 2 else string.ascii_lowercase[:players]


def cell_name(cell: int, cols: int) -> str:
    """A cell as printed: its column's letter, then its row's number, from 1 at the top."""
    row, col = divmod(cell, cols)
    return f"{string.ascii_uppercase[col]}{row + 1}"


def read_cell(text: str, rows: int, cols: int) -> int:
    """Read `h8`, `row col` or `row,col`, as the board prints them: from 1 at the top left."""
    text = text.lower().strip(string.whitespace + "()")
    row, col = _row_and_col(text)
    if not (0 <= row < rows and 0 <= col < cols):
        last = cell_name(rows * cols - 1, cols)
        raise ValueError(
            f"{text} is off the board, which runs from A1 (1 1) to {last} ({rows} {cols})."
        )
    return row * cols + col


def _row_and_col(text: str) -> tuple[int, int]:
    """The row and the column that a text names, from 0. They may be off the board."""
    for form in _CELL_FORMS:
        found = form.fullmatch(text)
        if found is None:
            continue
        row = int(found["row"]) - 1
        if found["col"].isalpha():
            return row, string.ascii_lowercase.index(found["col"])
        return row, int(found["col"]) - 1
    raise ValueError(f"Can't read {brief(text)}: type a cell such as b2, or row col.")
