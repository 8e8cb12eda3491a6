"""How the in-a-row games configure the grid renderer."""

import functools
import string

import numpy as np

from grid_envs.display.grid import Look
from grid_envs.display.grid_style import GridStyle, Page, Piece, Shape, Surface
from grid_envs.inarow.notation import marks

# The seats' colours in text and in pictures. They are readable on dark and on light.
_ANSI_COLORS = (203, 39, 41, 214, 171, 44, 218, 142, 105, 173)
_COLORS = (
    *("#d62728", "#1f77b4", "#2ca02c", "#f28500", "#8a4fd0"),
    *("#0fa3b1", "#e05aae", "#8a8c12", "#7a4a35", "#3a3f47"),
)
_HEAT_MAP_COLORS = ("#ece5cf", "#222222", "#ffffff")  # An empty cell, Black and White.


def look(size: tuple[int, int], players: int) -> Look:
    """The seats' marks, the labels of the rows and columns, and the action of each cell."""
    rows, cols = size
    return Look(
        seats=marks(players),
        marks=f".{marks(players)}",
        colors=_HEAT_MAP_COLORS if players == 2 else (),
        columns=string.ascii_uppercase[:cols],
        rows=[str(row + 1) for row in range(rows)],
        actions=np.arange(rows * cols).reshape(size),
    )


@functools.cache
def style(players: int, k: int) -> GridStyle:
    """Stones on a wooden board for five or more in a row between two, or else marks on paper."""
    is_wooden = players == 2 and k >= 5
    return GridStyle(
        marks_legal_moves=False,
        ansi_colors=_ANSI_COLORS,
        row_label_width=2,
        numbers_columns=True,
        surface=Surface.WOOD if is_wooden else Surface.PAPER,
        pieces=_pieces(players, is_wooden),
        picture_seats=("Black", "White") if is_wooden else tuple(marks(players)),
        page=Page(
            board_side=480,
            min_pitch=24,
            max_pitch=48 if is_wooden else 96,
            min_width=320,
            margin=28,
            footer=36,
            label_size=13,
            row_label_offset=13,
            column_label_offset=12,
            status_size=18,
            status_margin=8,
        ),
    )


def _pieces(players: int, is_wooden: bool) -> tuple[Piece, ...]:
    if is_wooden:
        return Piece(Shape.BLACK_STONE), Piece(Shape.WHITE_STONE)
    if players == 2:
        return Piece(Shape.CROSS, _COLORS[0]), Piece(Shape.RING, _COLORS[1])
    letters = enumerate(marks(players))
    return tuple(Piece(Shape.BADGE, _COLORS[seat], letter) for seat, letter in letters)
