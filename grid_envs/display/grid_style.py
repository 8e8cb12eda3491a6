"""The settings of the grid renderer that a `Look` doesn't have, for a family to configure."""

import dataclasses
import enum
from collections.abc import Mapping
from typing import NamedTuple


class Surface(enum.Enum):
    """What the pieces of a picture stand on. The surface also decides how cells are highlighted."""

    TILES = enum.auto()  # Coloured squares. The last move and the legal ones get a dot.
    PAPER = enum.auto()  # Ruled cells. The last move, or the winning line, is shaded.
    WOOD = enum.auto()  # A Go board. The last move gets a dot, and the winning line a stroke.


class Shape(enum.Enum):
    """How a piece looks in a picture."""

    LABEL = enum.auto()  # Only its text.
    DISC = enum.auto()  # A flat disc, with its text in dark or light ink.
    BADGE = enum.auto()  # A flat disc, with its text large and white.
    CROSS = enum.auto()
    RING = enum.auto()
    BLACK_STONE = enum.auto()
    WHITE_STONE = enum.auto()
    FORBIDDEN = enum.auto()  # A small red cross.


class Piece(NamedTuple):
    shape: Shape
    color: str | None = None
    text: str = ""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Page:
    """The measurements of a picture, in pixels. A *pitch* is the step from one cell to the next."""

    board_side: int = 448  # The board's longer side, as far as the limits of the pitch allow.
    min_pitch: int = 0
    max_pitch: int = 80
    min_width: int = 512
    margin: int = 32  # Above and beside the board, where the labels stand.
    footer: int = 60  # Below the board, where the status stands.
    label_size: int = 14
    row_label_offset: int = 15  # From the board's edge to the middle of a label.
    column_label_offset: int = 14
    status_size: int = 17
    status_margin: int = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class GridStyle:
    """How a grid is rendered. The defaults serve any game.

    :param marks_legal_moves: Whether the cell of each legal move is marked.
    :param ansi_colors: In text, the ANSI colour of the numbers 1, 2 and so on. By default each
        number gets the colour that is nearest to the look's.
    :param row_label_width: In text, the least width of the row labels.
    :param numbers_columns: In text, whether the columns' numbers stand below the board.
    :param surface: In a picture, what the pieces stand on.
    :param pieces: In a picture, the piece for the numbers 1, 2 and so on. By default they are the
        look's discs.
    :param picture_seats: In a picture, the seats' names. Given these, the status leaves the last
        move to the board's highlight.
    :param page: The measurements of a picture.
    """

    marks_legal_moves: bool = True
    ansi_colors: tuple[int, ...] = ()
    row_label_width: int = 0
    numbers_columns: bool = False
    surface: Surface = Surface.TILES
    pieces: tuple[Piece, ...] = ()
    picture_seats: tuple[str, ...] = ()
    page: Page = Page()


class Labels(NamedTuple):
    rows: tuple[str, ...]
    columns: tuple[str, ...]


class Heat(NamedTuple):
    """What a heat map shows in one cell."""

    color: str
    text: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Highlights:
    """The cells that stand out in one position, by their indices in the flattened board."""

    last: int | None = None
    legal: frozenset[int] = frozenset()
    forbidden: tuple[int, ...] = ()
    line: tuple[int, ...] = ()  # The winning line, from one end to the other.
    heat: Mapping[int, Heat] = dataclasses.field(default_factory=dict)
