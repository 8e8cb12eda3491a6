"""Connect Four."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from grid_envs import NO_MOVE, OVER, Game, Look

Array = NDArray[Any]

AXES = ((0, 1), (1, 0), (1, 1), (1, -1))  # Steps down and across.


@dataclass(frozen=True)
class ConnectFour(Game):
    """Discs fall down the columns, and the first seat with `k` in a line wins.

    The board is `(rows, cols)` int8 with row 0 at the top. A cell is 0 if empty, else seat + 1.

    :param rows: 2 to 20.
    :param cols: 2 to 20. An action is a column, from the left.
    :param k: From 2 to the longer side.
    """

    rows: int = 6
    cols: int = 7
    k: int = 4

    OBSERVATIONS = ("planes", "board")
    SHAPING = ("threats", "center")
    OPPONENTS = ("greedy",)
    DEFAULTS = {"reward": "outcome"}  # noqa: RUF012 (it is a ClassVar)
    CHECKED = False

    def __post_init__(self) -> None:
        for name in ("rows", "cols", "k"):
            value, most = getattr(self, name), max(self.rows, self.cols) if name == "k" else 20
            if type(value) is not int or not 2 <= value <= most:
                raise ValueError(f"{name} must be an integer from 2 to {most}, not {value!r}")

    # The rules.

    def start(self) -> Array:
        return np.zeros((self.rows, self.cols), np.int8)

    def action_count(self) -> int:
        return self.cols

    def longest(self) -> int:
        return self.rows * self.cols

    def legal(self, board: Array, seat: int, mask: Array) -> None:
        for col in range(self.cols):
            mask[col] = board[0, col] == 0

    def play(self, board: Array, seat: int, action: int, rewards: Array) -> int:
        row = self.landing(board, action)
        wins = self.makes_line(board, seat, row, action)
        board[row, action] = seat + 1
        if wins:
            rewards[seat], rewards[1 - seat] = 1, -1
            return OVER
        return OVER if row == 0 and board[0].all() else 1 - seat

    def forced_move(self, board: Array, seat: int, word: np.uint64, mask: Array) -> int:
        """A win, or else the block of one."""
        for owner in (seat, 1 - seat):
            for col in range(self.cols):
                if mask[col] and self.makes_line(board, owner, self.landing(board, col), col):
                    return col
        return NO_MOVE

    greedy = forced_move  # Where nothing is forced, it plays at random.

    def landing(self, board: Array, col: int) -> int:
        """The row that a disc would fall to."""
        empty = 0
        for row in range(self.rows):
            empty += board[row, col] == 0
        return empty - 1

    def makes_line(self, board: Array, seat: int, row: int, col: int) -> bool:
        """Whether a seat's disc in this empty cell would be one of `k` in a line."""
        rays = self.rays[row, col]
        longest = 0
        for axis in range(len(AXES)):
            length = 1
            for way in range(2):
                unbroken = True
                for step in range(self.k - 1):  # Leaving early would be slower than going on.
                    unbroken &= board.flat[rays[axis, way, step]] == seat + 1
                    length += unbroken
            longest = max(longest, length)
        return longest >= self.k

    @cached_property
    def rays(self) -> Array:
        """`[row, col, axis, way]` lists the next `k - 1` cells. Off the board, it has this one."""
        rays = np.empty((self.rows, self.cols, len(AXES), 2, self.k - 1), np.uint16)
        for row, col, axis, way, step in np.ndindex(rays.shape):
            down, across = AXES[axis]
            distance = (step + 1) * (1 - 2 * way)
            r = row + distance * down
            c = col + distance * across
            is_inside = 0 <= r < self.rows and 0 <= c < self.cols
            rays[row, col, axis, way, step] = (
                r * self.cols + c if is_inside else row * self.cols + col
            )
        return rays

    # What a learner sees.

    @property
    def as_planes(self) -> bool:
        return self.use.observation != "board"

    def observation_space(self) -> spaces.Box:
        if self.as_planes:
            return spaces.Box(0, 1, (3, self.rows, self.cols), np.int8)
        return self.shown_space()

    def observe(self, board: Array, seat: int, out: Array) -> None:
        """Planes of the seat's discs, the other's and the empty cells, or a board of 1, 2 and 0."""
        cells = board.size
        for plane, disc in enumerate((1 + seat, 2 - seat, 0)):
            if self.as_planes:
                for cell in range(cells):
                    out.flat[plane * cells + cell] = board.flat[cell] == np.int8(disc)
            elif disc:
                for cell in range(cells):
                    out.flat[cell] += (plane + 1) * (board.flat[cell] == disc)

    def symmetries(self) -> list[tuple[Array, Array]]:
        cells = np.arange(self.rows * self.cols).reshape(self.rows, self.cols)
        return [(each, each[0]) for each in (cells, np.fliplr(cells))]

    def threats(self, board: Array, seat: int) -> float:
        """The seat's lead in empty cells that would complete a line, over the number of columns."""
        lead = 0
        for row, col in np.ndindex(board.shape):
            if board[row, col] == 0:
                lead += self.makes_line(board, seat, row, col)
                lead -= self.makes_line(board, 1 - seat, row, col)
        return lead / self.cols

    def center(self, board: Array, seat: int) -> float:
        """The seat's lead in discs, each worth its distance from a side, over the cells."""
        lead = 0
        for row, col in np.ndindex(board.shape):
            if board[row, col]:
                lead += min(col, self.cols - 1 - col) * (1 if board[row, col] == seat + 1 else -1)
        return lead / (self.rows * self.cols)

    # Boards and moves as people give and read them.

    def shown_space(self) -> spaces.Box:
        return spaces.Box(0, 2, (self.rows, self.cols), np.int8)

    def load(self, shown: Array) -> Array:
        if not np.isin(shown, (0, 1, 2)).all():
            raise ValueError("a board's cells must be 0 (empty), 1 or 2")
        if (shown[:-1] * (shown[1:] == 0)).any():
            raise ValueError("a disc is above an empty cell: row 0 is the top of the board")
        if self.mover(shown) not in (0, 1):
            raise ValueError("a board must have as many 1s as 2s, or one more: seat 0 moves first")
        for row, col in np.argwhere(shown):
            others = shown.copy()
            others[row, col] = 0
            if self.makes_line(others, shown[row, col] - 1, row, col):
                raise ValueError(f"the game is already decided: the board has {self.k} in a line")
        return shown.astype(np.int8)

    def mover(self, board: Array) -> int:
        return int((board == 1).sum() - (board == 2).sum())

    def action_name(self, action: int) -> str:
        return str(action + 1)

    def why_illegal(self, board: Array, seat: int, action: int) -> str:
        return f"column {action + 1} is full"

    def look(self, board: Array) -> Look:
        return Look(
            seats=("Red", "Yellow"),
            marks=".RY",
            colors=("#faf8ef", "#f0503c", "#ffd23f"),
            background="#1b4499",
            columns=[self.action_name(col) for col in range(self.cols)],
            rows=[""] * self.rows,
            actions=np.indices(board.shape)[1],
        )
