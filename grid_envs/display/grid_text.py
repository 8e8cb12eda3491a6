"""The grid renderer's text: a line for each row, with or without ANSI colours."""

from collections.abc import Sequence
from typing import NamedTuple

from grid_envs.display.ansi import nearest_color, paint
from grid_envs.display.grid_style import GridStyle, Highlights, Labels

# Colours of the ANSI palette.
_FAINT = 244
_FAINT_ON_COLOR = 252
_BLACK = 16
_RED = 196

_STAR = "*"  # It marks a legal cell or, in a style that doesn't mark those, a forbidden one.


class Cell(NamedTuple):
    mark: str
    ink: int | None  # The ANSI colour of the cell's piece, or None if the cell is empty.


class Cursor(NamedTuple):
    cell: int
    color: int  # Its ANSI colour on an empty cell.


def grid_lines(
    cells: Sequence[Cell],
    labels: Labels,
    highlights: Highlights,
    style: GridStyle,
    *,
    background: str | None,
    cursor: Cursor | None,
    color: bool,
) -> list[str]:
    """The board and its labels. The last move is in (), a winning line in [] and a cursor in <>."""
    marks = [cell.mark for cell in cells]
    for index, heat in highlights.heat.items():
        marks[index] = heat.text
    width = max(map(len, [*marks, *labels.columns]))
    for index in (*highlights.legal, *highlights.forbidden):
        marks[index] = _STAR

    brackets = _brackets(highlights, cursor)
    texts = []
    for index, mark in enumerate(marks):
        left, right = brackets.get(index, (" ", " "))
        texts.append(f"{left}{mark:>{width}}{right}")
    if color:
        ground = None if background is None else nearest_color(background)
        texts = [
            _painted(text, index, cells[index].ink, ground, highlights, cursor)
            for index, text in enumerate(texts)
        ]
    return _with_labels(texts, labels, width, style, color)


def _brackets(highlights: Highlights, cursor: Cursor | None) -> dict[int, tuple[str, str]]:
    """The brackets around the cells that have any. The cursor's win over the others."""
    brackets = {}
    if highlights.last is not None:
        brackets[highlights.last] = ("(", ")")
    for index in highlights.line:
        brackets[index] = ("[", "]")
    if cursor is not None:
        brackets[cursor.cell] = ("<", ">")
    return brackets


def _painted(
    text: str,
    index: int,
    ink: int | None,
    ground: int | None,
    highlights: Highlights,
    cursor: Cursor | None,
) -> str:
    """One cell's text in its colours. The cursor and the winning line are in inverse colours."""
    if index in highlights.heat:
        return paint(text, _BLACK, nearest_color(highlights.heat[index].color))
    if cursor is not None and index == cursor.cell:
        return paint(text, _BLACK, cursor.color if ink is None else ink, bold=True)
    if index in highlights.line:
        return paint(text, _BLACK, ink, bold=True)
    if ink is not None:
        return paint(text, ink, ground, bold=True)
    if index in highlights.forbidden:
        return paint(text, _RED, ground)
    return paint(text, _FAINT if ground is None else _FAINT_ON_COLOR, ground)


def _with_labels(
    texts: Sequence[str], labels: Labels, width: int, style: GridStyle, color: bool
) -> list[str]:
    """Arrange the cells' texts in rows. `width` is that of a cell without its brackets."""

    def faint(text: str) -> str:
        return paint(text, _FAINT) if color else text

    cols = len(labels.columns)
    margin = max(style.row_label_width, *map(len, labels.rows))
    indent = " " * (margin + 1)
    lines = [faint(indent + "".join(f" {name:>{width}} " for name in labels.columns))]
    for row, name in enumerate(labels.rows):
        lines.append(faint(f"{name:>{margin}} ") + "".join(texts[row * cols : (row + 1) * cols]))
    if style.numbers_columns:
        lines.append(faint(indent + "".join(f"{col + 1:>{width + 1}} " for col in range(cols))))
    return lines
