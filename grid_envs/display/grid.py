"""The grid renderer's scene, which shows any game as text or as a picture, and its `Look`."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from grid_envs.display.ansi import nearest_color
from grid_envs.display.grid_layout import Layout
from grid_envs.display.grid_style import GridStyle, Heat, Highlights, Labels, Piece, Shape
from grid_envs.display.grid_text import Cell, Cursor, grid_lines
from grid_envs.display.scene import Snapshot
from grid_envs.errors import RulesError
from grid_envs.pickling import Stored
from grid_envs.support.arrays import Array

_MAX_SIDE = 40  # A larger board is not shown as a grid.
_LINE_WIDTH = 80
_NO_ACTION = -1  # In `Look.actions`.
_DEFAULT_STYLE = GridStyle()
_HEAT = ("#ffffd7", "#ffffaf", "#ffd787", "#ffaf5f", "#ff875f", "#ff5f5f")
_PALETTE = (  # Readable on dark and on light.
    *("#8a8c12", "#e04848", "#2f8fdd", "#2ca02c", "#f28500"),
    *("#9a5fe0", "#0fa3b1", "#e05aae", "#a86a45", "#70798a"),
)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Look:
    """How to show a position, from `Game.look`. All but `seats` and `caption` need a 2-D board.

    :param seats: A name for each seat.
    :param caption: A line to show under the board.
    :param marks: What stands for the numbers 0, 1, 2 and so on, such as `".XO"`.
    :param colors: The colour of each number's disc, from 0, as `"#rrggbb"`. A disc that shares its
        colour with another number, or that has no colour here, shows its mark too.
    :param background: The colour of the board.
    :param columns: A label for each column. The default is the column's index.
    :param rows: A label for each row. The default is the row's index.
    :param actions: The action that each cell stands for, or -1, in the shape of the board. With it,
        the last move and the legal ones are marked, and a person can play by clicking.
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
        """The text that stands for a number on the board."""
        return _as_text(self.marks[number]) if 0 <= number < len(self.marks) else str(number)

    def color(self, number: int) -> str:
        """The colour of a number: the one in `colors`, or else one from a fixed palette."""
        if 0 <= number < len(self.colors):
            return self.colors[number]
        return _PALETTE[number % len(_PALETTE)]

    def disc(self, number: int) -> tuple[str | None, str]:
        """The colour of a number's disc in a picture, if it has one, and the text on the disc."""
        if number == 0 and not self.colors:
            return None, ""
        color = self.color(number)
        is_told_by_color = self.colors.count(color) == 1
        return color, "" if is_told_by_color else self.mark(number)


class GridScene(Stored):
    """A board as a grid, as the game's `own_text` or as plain numbers, and how the game stands.

    :param line: The cells of a winning line, in order, as indices into the flattened board.
    :param forbidden: The empty cells that a rule forbids to the seat to move.
    """

    NOT_STORED = (  # `to_stored` gives these as plain data.
        "snapshot",
        "board",
        "look",
        "cell_of",
        "_own_text",
        "_style",
        "_line",
        "_forbidden",
        "_heat",
        "_is_grid",
        "_actions",
    )

    def __init__(
        self,
        snapshot: Snapshot,
        look: Look | None,
        own_text: str | None,
        *,
        style: GridStyle = _DEFAULT_STYLE,
        line: Sequence[int] = (),
        forbidden: Sequence[int] = (),
    ) -> None:
        self.snapshot = snapshot
        self.board = snapshot.board
        self.look = look or Look()
        self._own_text = own_text
        self._style = style
        self._line = tuple(line)
        self._forbidden = tuple(forbidden)
        self._heat: dict[int, Heat] | None = None
        fits = self.board.ndim == 2 and max(self.board.shape) <= _MAX_SIDE
        self._is_grid = fits and (own_text is None or look is not None)
        actions = _NO_ACTION if self.look.actions is None else self.look.actions
        self._actions = np.broadcast_to(actions, self.board.shape)

    @property
    def terminated(self) -> bool:
        return self.snapshot.terminated

    @property
    def winner(self) -> int | None:
        return self.snapshot.winner

    @functools.cached_property
    def cell_of(self) -> dict[int, int]:
        """The empty cell that each legal action fills, for the actions that have one.

        Where cells share an action, pieces fall, so the action fills the lowest of those cells.
        """
        empty = np.flatnonzero(self.board == 0).tolist()
        lowest = {self._actions.flat[cell]: cell for cell in empty}
        return {action: lowest[action] for action in self._legal_actions() if action in lowest}

    @property
    def layout(self) -> Layout:
        """Where the cells of a 2-D board lie in the picture."""
        rows, cols = self.board.shape
        return Layout(rows, cols, self._style.page)

    def with_look(self, look: Look) -> "GridScene":
        """The same position in another look."""
        return GridScene(
            self.snapshot,
            look,
            self._own_text,
            style=self._style,
            line=self._line,
            forbidden=self._forbidden,
        )

    def add_heat(self, amounts: Mapping[int, float], form: str) -> None:
        """Show a heat map of some actions' `amounts`, written in the format `form`."""
        low = min(amounts.values(), default=0)
        high = max(amounts.values(), default=0)
        self._heat = {}
        for action in amounts.keys() & self.cell_of.keys():
            share = (amounts[action] - low) / (high - low) if high > low else 1
            color = _HEAT[round(share * (len(_HEAT) - 1))]
            self._heat[self.cell_of[action]] = Heat(color, format(amounts[action], form))

    def text(self, color: bool, cursor: int | None = None) -> str:
        """ANSI text, or plain ASCII. In a grid, `cursor` is a cell to point at."""
        if self._is_grid and self._own_text is None:
            lines = self._grid_lines(color, cursor)
        else:
            lines = self._plain_lines()
        status = filter(None, [self._caption(), self._turn_and_last_move()])
        return "\n".join([*lines, *status]) + "\n"

    def picture(self) -> Array:
        """RGB, `(height, width, 3)` uint8."""
        from grid_envs.display import grid_picture  # Pillow is optional.

        style = self._style
        if style.picture_seats:
            status = [self._caption(), self.snapshot.describe(style.picture_seats)]
        else:
            status = [self._caption(), self._turn_and_last_move()]
        if not self._is_grid:
            return grid_picture.render_lines(self._plain_lines(), status, style.page)
        return grid_picture.render_grid(
            self._pieces(),
            self._labels(),
            self._highlights(),
            status,
            layout=self.layout,
            surface=style.surface,
            background=self.look.background,
        )

    def action_at(self, x: int, y: int) -> int | None:
        """The action that a pixel of the picture stands for. Any pixel stands for a forced pass."""
        legal = self._legal_actions()
        if len(legal) == 1 and legal[0] not in self._actions:
            return legal[0]
        cell = self.layout.cell_at(x, y) if self._is_grid else None
        if cell is None or self._actions.flat[cell] < 0:
            return None
        return int(self._actions.flat[cell])

    def to_stored(self) -> dict[str, object]:
        heat = None
        if self._heat is not None:
            heat = {cell: tuple(shown) for cell, shown in self._heat.items()}
        return {
            "snapshot": vars(self.snapshot),
            "look": self.look,
            "own_text": self._own_text,
            "is_grid": self._is_grid,
            "style": None if self._style is _DEFAULT_STYLE else self._style,
            "line": self._line,
            "forbidden": self._forbidden,
            "heat": heat,
        }

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        GridScene.__init__(
            self,
            Snapshot(**fields["snapshot"]),
            fields["look"],
            fields["own_text"],
            style=fields["style"] or _DEFAULT_STYLE,
            line=fields["line"],
            forbidden=fields["forbidden"],
        )
        self._is_grid = fields["is_grid"]
        if fields["heat"] is not None:
            self._heat = {cell: Heat(*heat) for cell, heat in fields["heat"].items()}

    def _legal_actions(self) -> list[int]:
        if self.snapshot.terminated:
            return []
        legal: list[int] = np.flatnonzero(self.snapshot.legal).tolist()
        return legal

    def _highlights(self) -> Highlights:
        # Where cells share an action, pieces fall, so the last piece is the highest of them.
        filled_by_last = np.flatnonzero((self._actions == self.snapshot.last) & (self.board != 0))
        marks_legal = self._style.marks_legal_moves and self._heat is None
        return Highlights(
            last=int(filled_by_last[0]) if len(filled_by_last) else None,
            legal=frozenset(self.cell_of.values() if marks_legal else ()),
            forbidden=self._forbidden,
            line=self._line,
            heat=self._heat or {},
        )

    def _labels(self) -> Labels:
        rows, cols = self.board.shape
        labels = Labels(
            rows=tuple(map(_as_text, self.look.rows or range(rows))),
            columns=tuple(map(_as_text, self.look.columns or range(cols))),
        )
        if (len(labels.rows), len(labels.columns)) != (rows, cols):
            raise RulesError(f"look must label all rows and columns or none: {self.board.shape}")
        return labels

    def _caption(self) -> str:
        """The look's caption or else, in a game that goes on, any scores that aren't all 0."""
        if self.look.caption:
            return _as_text(self.look.caption)
        scores = self.snapshot.scores
        has_scores = any(score != 0 and not math.isnan(score) for score in scores)
        if self.snapshot.terminated or not has_scores:
            return ""
        return "Score: " + ", ".join("?" if math.isnan(score) else f"{score:g}" for score in scores)

    def _turn_and_last_move(self) -> str:
        snapshot = self.snapshot
        names = self.look.seats or [f"Seat {seat}" for seat in range(snapshot.players)]
        last = "" if snapshot.last_name is None else f"   Last move: {snapshot.last_name}"
        return _as_text(snapshot.describe(names) + last)

    def _plain_lines(self) -> list[str]:
        """The board, when it is not shown as a grid."""
        text = self._own_text
        if text is None:
            text = np.array2string(self.board, _LINE_WIDTH)
        return [_as_text(line.expandtabs()) for line in text.splitlines()]

    def _grid_lines(self, color: bool, cursor_cell: int | None) -> list[str]:
        numbers = self.board.ravel().tolist()
        cell_by_number = {
            number: Cell(self.look.mark(number), self._ink(number) if color and number else None)
            for number in set(numbers)
        }
        cursor = None
        if cursor_cell is not None:  # The cursor has the colour of the seat to move.
            cursor = Cursor(cursor_cell, self._ink(self.snapshot.turn + 1))
        return grid_lines(
            [cell_by_number[number] for number in numbers],
            self._labels(),
            self._highlights(),
            self._style,
            background=self.look.background,
            cursor=cursor,
            color=color,
        )

    def _ink(self, number: int) -> int:
        """The ANSI colour of a number other than 0."""
        if self._style.ansi_colors:
            return self._style.ansi_colors[number - 1]
        return nearest_color(self.look.color(number))

    def _pieces(self) -> dict[int, Piece]:
        """The piece on each cell that has one."""
        numbers = enumerate(self.board.ravel().tolist())
        if self._style.pieces:
            return {cell: self._style.pieces[number - 1] for cell, number in numbers if number}
        pieces = {}
        for cell, number in numbers:
            color, text = self.look.disc(number)
            if color is not None:
                pieces[cell] = Piece(Shape.DISC, color, text)
        return pieces


def _as_text(given: object) -> str:
    """A game's words, with no character that a terminal would obey."""
    text = str(given)
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else "?" for character in text)
