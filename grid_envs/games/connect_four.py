"""Connect Four."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gymnasium import spaces

from grid_envs import NO_MOVE, OVER, Game, Look

EMPTY = 0
MAX_SIDE = 20
AXES = ((0, 1), (1, 0), (1, 1), (1, -1))  # The step along each line, in rows and columns.


def check_range(name: str, value: int, most: int) -> None:
    """Refuse an option that is not an integer from 2 to `most`."""
    if type(value) is not int or not 2 <= value <= most:
        raise ValueError(f"{name} must be an integer from 2 to {most}, not {value!r}")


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
    CHECKED = False  # Leave the bounds checks on until a game has passed `grid_envs.check`.

    def __post_init__(self) -> None:
        check_range("rows", self.rows, MAX_SIDE)
        check_range("cols", self.cols, MAX_SIDE)
        check_range("k", self.k, max(self.rows, self.cols))

    # The rules.

    def start(self) -> np.ndarray:
        return np.zeros((self.rows, self.cols), np.int8)

    def action_count(self) -> int:
        return self.cols

    def longest(self) -> int:
        return self.rows * self.cols

    def legal(self, board: np.ndarray, seat: int, mask: np.ndarray) -> None:
        for col in range(self.cols):
            mask[col] = board[0, col] == EMPTY

    def play(self, board: np.ndarray, seat: int, action: int, rewards: np.ndarray) -> int:
        row = self.landing(board, action)
        wins = self.makes_line(board, seat, row, action)
        board[row, action] = seat + 1
        if wins:
            rewards[seat] = 1
            rewards[1 - seat] = -1
            return OVER
        is_full = row == 0 and board[0].all()
        return OVER if is_full else 1 - seat

    def landing(self, board: np.ndarray, col: int) -> int:
        """The row that a disc would fall to."""
        empty_cells = 0
        for row in range(self.rows):
            if board[row, col] == EMPTY:
                empty_cells += 1
        return empty_cells - 1

    def makes_line(self, board: np.ndarray, seat: int, row: int, col: int) -> bool:
        """Whether a seat's disc in this empty cell would be one of `k` in a line."""
        rays = self.rays[row, col]
        longest = 0
        for axis in range(len(AXES)):
            length = 1
            for way in range(2):
                # Adding a boolean is faster here than `break`, which is hard to predict.
                unbroken = True
                for step in range(self.k - 1):
                    unbroken &= board.flat[rays[axis, way, step]] == seat + 1
                    length += unbroken
            longest = max(longest, length)
        return longest >= self.k

    @cached_property
    def rays(self) -> np.ndarray:
        """A table whose entry `[row, col, axis, way]` lists the next `k - 1` cells, by flat index.

        Beyond the edge, a ray repeats the cell that it starts from. That cell is empty when
        `makes_line` asks, so it ends the line.
        """
        rays = np.empty((self.rows, self.cols, len(AXES), 2, self.k - 1), np.uint16)
        for row, col, axis, way, step in np.ndindex(rays.shape):
            down, across = AXES[axis]
            distance = step + 1 if way == 0 else -(step + 1)
            ray_row = row + distance * down
            ray_col = col + distance * across
            if 0 <= ray_row < self.rows and 0 <= ray_col < self.cols:
                rays[row, col, axis, way, step] = ray_row * self.cols + ray_col
            else:
                rays[row, col, axis, way, step] = row * self.cols + col
        return rays

    # Moves for the search and the greedy opponent.

    def forced_move(self, board: np.ndarray, seat: int, word: np.uint64, mask: np.ndarray) -> int:
        """A winning move, or else a move that blocks the opponent's win."""
        for owner in (seat, 1 - seat):
            for col in range(self.cols):
                if mask[col] and self.makes_line(board, owner, self.landing(board, col), col):
                    return col
        return NO_MOVE

    greedy = forced_move  # Where nothing is forced, `NO_MOVE` plays at random.

    # Observations.

    @property
    def as_planes(self) -> bool:
        return self.use.observation != "board"

    def observation_space(self) -> spaces.Box:
        if self.as_planes:
            return spaces.Box(0, 1, (3, self.rows, self.cols), np.int8)
        return self.shown_space()

    def observe(self, board: np.ndarray, seat: int, out: np.ndarray) -> None:
        """Planes of own discs, the opponent's and empty cells, or one board with 1, 2 and 0."""
        cells = board.size
        own = seat + 1
        opposing = 2 - seat
        if self.as_planes:
            for plane, content in enumerate((own, opposing, EMPTY)):
                for cell in range(cells):
                    out.flat[plane * cells + cell] = board.flat[cell] == np.int8(content)
        else:
            for cell in range(cells):
                if board.flat[cell] != EMPTY:
                    out.flat[cell] = 1 if board.flat[cell] == own else 2

    def symmetries(self) -> list[tuple[np.ndarray, np.ndarray]]:
        cells = np.arange(self.rows * self.cols).reshape(self.rows, self.cols)
        columns = np.arange(self.cols)
        return [(cells, columns), (np.fliplr(cells), np.flip(columns))]

    # Potentials for reward shaping.

    def threats(self, board: np.ndarray, seat: int) -> float:
        """The seat's lead in empty cells that would complete a line, over the number of columns."""
        lead = 0
        for row, col in np.ndindex(board.shape):
            if board[row, col] == EMPTY:
                if self.makes_line(board, seat, row, col):
                    lead += 1
                if self.makes_line(board, 1 - seat, row, col):
                    lead -= 1
        return lead / self.cols

    def center(self, board: np.ndarray, seat: int) -> float:
        """The seat's lead in its discs' distances from the sides, over the number of cells."""
        lead = 0
        for row, col in np.ndindex(board.shape):
            if board[row, col] != EMPTY:
                distance = min(col, self.cols - 1 - col)
                lead += distance if board[row, col] == seat + 1 else -distance
        return lead / (self.rows * self.cols)

    # Boards and moves as people give and read them.

    def shown_space(self) -> spaces.Box:
        return spaces.Box(0, 2, (self.rows, self.cols), np.int8)

    def load(self, shown: np.ndarray) -> np.ndarray:
        if not np.isin(shown, (0, 1, 2)).all():
            raise ValueError("a board's cells must be 0 (empty), 1 or 2")
        is_floating = (shown[:-1] != EMPTY) & (shown[1:] == EMPTY)
        if is_floating.any():
            raise ValueError("a disc is above an empty cell: row 0 is the top of the board")
        if self.mover(shown) not in (0, 1):
            raise ValueError("a board must have as many 1s as 2s, or one more: seat 0 moves first")
        for row, col in np.argwhere(shown):
            without_disc = shown.copy()
            without_disc[row, col] = EMPTY
            if self.makes_line(without_disc, shown[row, col] - 1, row, col):
                raise ValueError(f"the game is already decided: the board has {self.k} in a line")
        return shown.astype(np.int8)

    def mover(self, board: np.ndarray) -> int:
        return int((board == 1).sum() - (board == 2).sum())

    def action_name(self, action: int) -> str:
        return str(action + 1)

    def why_illegal(self, board: np.ndarray, seat: int, action: int) -> str:
        return f"column {action + 1} is full"

    def look(self, board: np.ndarray) -> Look:
        return Look(
            seats=("Red", "Yellow"),
            marks=".RY",
            colors=("#faf8ef", "#f0503c", "#ffd23f"),
            background="#1b4499",
            columns=[self.action_name(col) for col in range(self.cols)],
            rows=[""] * self.rows,
            actions=np.indices(board.shape)[1],
        )
