"""How a game is drawn if it has no drawing of its own."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np
from rich.color import Color, ColorSystem

from grid_envs.display.ansi import paint
from grid_envs.display.scene import Snapshot
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Array

_LONGEST_SIDE = 40  # Of a board that is drawn as a grid.
_FAINT, _FAINT_ON_COLOR, _BLACK = 244, 252, 16
_HEAT = ("#ffffd7", "#ffffaf", "#ffd787", "#ffaf5f", "#ff875f", "#ff5f5f")
_PALETTE = (  # Readable on dark and on light.
    *("#8a8c12", "#e04848", "#2f8fdd", "#2ca02c", "#f28500"),
    *("#9a5fe0", "#0fa3b1", "#e05aae", "#a86a45", "#70798a"),
)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Look:
    """How to draw a position, from `Game.look`. All but `seats` and `caption` need a 2-D board.

    :param seats: A name for each seat.
    :param caption: A line to show under the board.
    :param marks: What stands for the numbers 0, 1, 2 and so on, such as `".XO"`.
    :param colors: The colour of each number's disc, from 0, as `"#rrggbb"`. A disc whose colour is
        not its own shows its mark too.
    :param background: The colour of the board.
    :param columns: A label for each column. By default it is the index,
    :param rows: and likewise for each row.
    :param actions: The action that each cell stands for, or -1, in the shape of the board. It marks
        the last move and the legal ones, and lets a person play by clicking.
    """

    seats: Sequence[str] = ()
    caption: str = ""
    marks: Sequence[str] = "."
    colors: Sequence[str] = ()
    background: str | None = None
    columns: Sequence[str] = ()
    rows: Sequence[str] = ()
    actions: Array | None = None

    def mark(self, number: int) -> str:
        return _as_text(self.marks[number]) if 0 <= number < len(self.marks) else str(number)

    def color(self, number: int) -> str:
        return self.colors[number] if 0 <= number < len(self.colors) else _PALETTE[number % 10]

    def disc(self, number: int) -> tuple[str | None, str]:
        """The colour of a number's disc in a picture, if it has one, and what is written on it."""
        color = self.color(number) if number or self.colors else None
        return color, "" if color is None or self.colors.count(color) == 1 else self.mark(number)


class GridScene:
    """A board as a grid, as the game's `own_text` or as plain numbers, and how the game stands."""

    def __init__(self, snapshot: Snapshot, look: Look | None, own_text: str | None) -> None:
        self.heat: dict[int, tuple[str, str]] = {}  # A colour and a label in place of some cells.
        self.board, self.look, self._own_text = snapshot.board, look or Look(), own_text
        fits = self.board.ndim == 2 and max(self.board.shape) <= _LONGEST_SIDE
        self.is_grid = fits and (own_text is None or look is not None)
        self.status = self._status(snapshot)
        given = self.look.actions
        self.actions = np.broadcast_to(-1 if given is None else given, self.board.shape)
        # Where cells share an action, pieces fall: the last is on top, and the next lands lowest.
        self.last = np.flatnonzero((self.actions == snapshot.last) & (self.board != 0))[:1].tolist()
        lowest = {
            self.actions.flat[cell]: cell for cell in np.flatnonzero(self.board == 0).tolist()
        }
        self.legal: list[int] = (
            [] if snapshot.terminated else np.flatnonzero(snapshot.legal).tolist()
        )
        self.cell_of = {action: lowest[action] for action in self.legal if action in lowest}
        self.playable = list(self.cell_of.values())

    def add_heat(self, amounts: Mapping[int, float], form: str) -> None:
        """Write a number in the cell of some actions, on a colour that grows hotter with it."""
        low, high = min(amounts.values(), default=0), max(amounts.values(), default=0)
        for action in amounts.keys() & self.cell_of.keys():
            share = (amounts[action] - low) / (high - low) if high > low else 1
            color = _HEAT[round(share * (len(_HEAT) - 1))]
            self.heat[self.cell_of[action]] = color, format(amounts[action], form)
        self.playable = []

    def text(self, color: bool) -> str:
        """In a grid, the last move is in (), and * marks a legal one."""
        lines = self._grid(color) if self.is_grid and self._own_text is None else self._lines()
        return "\n".join([*lines, *filter(None, self.status)]) + "\n"

    def picture(self) -> Array:
        from grid_envs.display import grid_picture  # Pillow is optional.

        if not self.is_grid:
            return grid_picture.draw_lines(self._lines(), self.status)
        ground = self.look.background
        tiles = [(ground, *self.look.disc(number)) for number in self.board.ravel().tolist()]
        for cell, (color, label) in self.heat.items():  # As a disc, it would pass for a piece.
            tiles[cell] = color, None, label
        return grid_picture.draw_grid(tiles, self._labels(), self.last + self.playable, self.status)

    def action_at(self, x: int, y: int) -> int | None:
        """The action that a pixel of the picture stands for. Any stands for a forced pass."""
        from grid_envs.display import grid_picture

        if len(self.legal) == 1 and self.legal[0] not in self.actions:
            return self.legal[0]
        cell = grid_picture.cell_at(self.board.shape, x, y) if self.is_grid else None
        return None if cell is None or self.actions.flat[cell] < 0 else int(self.actions.flat[cell])

    def _lines(self) -> list[str]:
        """The board, if it is not drawn as a grid."""
        text = np.array2string(self.board, 80) if self._own_text is None else self._own_text
        return [_as_text(line.expandtabs()) for line in text.splitlines()]

    def _labels(self) -> list[list[str]]:
        """Those of the rows, and those of the columns."""
        pairs = zip((self.look.rows, self.look.columns), self.board.shape, strict=True)
        labels = [[_as_text(each) for each in given or range(count)] for given, count in pairs]
        if tuple(map(len, labels)) != self.board.shape:
            raise RulesError(f"look must label all rows and columns or none: {self.board.shape}")
        return labels

    def _status(self, snapshot: Snapshot) -> list[str]:
        """Two lines, of which the first may be empty."""
        names = self.look.seats or [f"Seat {seat}" for seat in range(snapshot.players)]
        scores = ", ".join("?" if math.isnan(score) else f"{score:g}" for score in snapshot.scores)
        is_news = np.nan_to_num(snapshot.scores).any() and not snapshot.terminated
        caption = self.look.caption or (f"Score: {scores}" if is_news else "")
        last = "" if snapshot.last_name is None else f"   Last move: {snapshot.last_name}"
        return [_as_text(caption), _as_text(snapshot.describe(names) + last)]

    def _grid(self, color: bool) -> list[str]:
        (rows, columns), look = self._labels(), self.look
        marks = [look.mark(number) for number in self.board.ravel().tolist()]
        for cell, (_, amount) in self.heat.items():
            marks[cell] = amount
        margin, width = max(map(len, rows)), max(map(len, marks + columns))
        ground = None if look.background is None else _ansi(look.background)

        def label(text: str) -> str:
            return paint(text, _FAINT) if color else text

        def piece(cell: int) -> str:
            number, mark = int(self.board.flat[cell]), "*" if cell in self.playable else marks[cell]
            text = f"({mark:>{width}})" if cell in self.last else f" {mark:>{width}} "
            if color and cell in self.heat:
                return paint(text, _BLACK, _ansi(self.heat[cell][0]))
            faint = _FAINT if ground is None else _FAINT_ON_COLOR
            ink = _ansi(look.color(number)) if number else faint
            return paint(text, ink, ground, bold=bool(number)) if color else text

        lines = [label(" " * (margin + 1) + "".join(f" {name:>{width}} " for name in columns))]
        for row, name in enumerate(rows):
            cells = range(row * len(columns), (row + 1) * len(columns))
            lines.append(label(f"{name:>{margin}} ") + "".join(map(piece, cells)))
        return lines


def _as_text(given: object) -> str:
    """A game's words, with no character that a terminal would obey."""
    return "".join(each if each.isprintable() else "?" for each in str(given))


def _ansi(color: str) -> int:
    return Color.parse(color).downgrade(ColorSystem.EIGHT_BIT).number or 0
