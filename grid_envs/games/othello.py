"""Othello, on bitboards: a set of cells is an int64, whose bit `row * size + col` is one cell."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from grid_envs import NO_MOVE, OVER, Game, Look

Array = NDArray[Any]

LETTERS = "abcdefgh"
ONE: Any = np.int64(1)  # Python's own 1 would not wrap into the sign bit.


def bits_of(grid: Array) -> Any:
    """The set of the cells that are true."""
    return (ONE << np.flatnonzero(grid)).sum()


def count(cells: int) -> int:
    total = 0
    for cell in range(64):
        total += cells >> cell & 1
    return total


def runs(starts: int, through: int, step: int) -> tuple[int, int]:
    """The cells of `through` in an unbroken line from one of `starts`: forwards, and backwards."""
    # A shift to the right copies the sign bit, which is the last cell: the copies are masked out.
    ahead = starts << step & through
    behind = starts >> step & ~(-1 << 64 - step) & through
    ahead |= ahead << step & through
    behind |= behind >> step & through
    for _ in range(2):  # Two cells at a time, since a line has at most six to pass through.
        ahead |= ahead << 2 * step & through & through << step
        behind |= behind >> 2 * step & through & through >> step
    return ahead, behind


@dataclass(frozen=True)
class Othello(Game):
    """A disc turns over the lines of the other's that it closes, and the most discs win.

    The board is the sets of Black's discs and of White's. It is shown as `(size, size)` int8, where
    a cell is 0 if empty, else seat + 1. An action is `row * size + col`, and the last is the pass.

    :param size: 4, 6 or 8.
    """

    size: int = 8

    OBSERVATIONS = ("planes", "board")
    SHAPING = ("discs", "mobility", "corners")
    OPPONENTS = ("greedy",)
    DEFAULTS = {"reward": "outcome"}  # noqa: RUF012 (it is a ClassVar)
    CHECKED = False
    FILLS_ALL = True

    def __post_init__(self) -> None:
        if type(self.size) is not int or self.size not in (4, 6, 8):
            raise ValueError(f"size must be 4, 6 or 8, not {self.size!r}")

    @property
    def cells(self) -> int:
        """How many there are. It is also the action that passes."""
        return self.size**2

    @cached_property
    def grid(self) -> Array:
        return np.arange(self.cells, dtype=np.int64).reshape(self.size, self.size)

    @cached_property
    def axes(self) -> tuple[tuple[int, int], ...]:
        """For each, the step between its cells, and the cells that have a neighbour both ways."""
        inner = np.isin(self.grid // self.size, range(1, self.size - 1))
        middle = bits_of(inner & inner.T)
        straight = (1, bits_of(inner.T)), (self.size, bits_of(inner))
        return *straight, (self.size - 1, middle), (self.size + 1, middle)

    # The rules.

    def start(self) -> Array:
        shown = np.pad([[2, 1], [1, 2]], self.size // 2 - 1)
        return self.load(shown)

    def action_count(self) -> int:
        return self.cells + 1

    def longest(self) -> int:
        return 2 * self.cells  # No two passes follow each other.

    def moves(self, board: Array, seat: int) -> int:
        """The set of cells where a seat could play."""
        ends = 0
        for step, inner in self.axes:
            ahead, behind = runs(board[seat], board[1 - seat] & inner, step)
            ends |= ahead << step | behind >> step
        return int(ends & ~(board[0] | board[1]))

    def legal(self, board: Array, seat: int, mask: Array) -> None:
        moves = self.moves(board, seat)
        for cell in range(self.cells):
            mask.flat[cell] = moves & ONE << cell != 0
        mask[self.cells] = moves == 0 and self.moves(board, 1 - seat) != 0

    def turned(self, board: Array, seat: int, cell: int) -> int:
        """The set of discs that a move would turn over."""
        turned = 0
        for step, inner in self.axes:
            ahead, behind = runs(ONE << cell, board[1 - seat] & inner, step)
            turned |= ahead * (ahead << step & board[seat] != 0)
            turned |= behind * (behind >> step & board[seat] != 0)
        return turned

    def play(self, board: Array, seat: int, action: int, rewards: Array) -> int:
        if action != self.cells:
            turned = self.turned(board, seat, action)
            board[seat] |= ONE << action | turned
            board[1 - seat] ^= turned
        if self.moves(board, 1 - seat) or self.moves(board, seat):
            return 1 - seat
        rewards[0] = np.sign(self.discs(board, 0))
        rewards[1] -= rewards[0]
        return OVER

    def greedy(self, board: Array, seat: int, word: np.uint64, mask: Array) -> int:
        """Any of the moves that turn over the most discs."""
        most, ties, chosen, luck = 0, 0, NO_MOVE, word
        for cell in range(self.cells):
            gain = count(self.turned(board, seat, cell)) if mask[cell] else -1
            if gain >= most:
                most, ties = gain, 1 if gain > most else ties + 1
                luck, draw = divmod(luck, np.uint64(ties))
                chosen = cell if draw == 0 else chosen
        return chosen

    # What a learner sees.

    @property
    def as_planes(self) -> bool:
        return self.use.observation != "board"

    def observation_space(self) -> spaces.Box:
        if self.as_planes:
            return spaces.Box(0, 1, (3, self.size, self.size), np.int8)
        return self.shown_space()

    def observe(self, board: Array, seat: int, out: Array) -> None:
        """Planes of the seat's discs, the other's and the empty cells, or a board of 1, 2 and 0."""
        own, other = board[seat], board[1 - seat]
        if self.as_planes:
            for plane, members in enumerate((own, other, ~(own | other))):
                for cell in range(self.cells):
                    out.flat[plane * self.cells + cell] = members & ONE << cell != 0
        else:
            for cell in range(self.cells):
                out.flat[cell] = (own >> cell & 1) + 2 * (other >> cell & 1)

    def symmetries(self) -> list[tuple[Array, Array]]:
        grids = [np.rot90(side, turns) for side in (self.grid, self.grid.T) for turns in range(4)]
        return [(grid, np.append(grid, self.cells)) for grid in grids]

    def discs(self, board: Array, seat: int) -> float:
        """The seat's lead in discs, over the number of cells."""
        return (count(board[seat]) - count(board[1 - seat])) / self.cells

    def mobility(self, board: Array, seat: int) -> float:
        """The seat's lead in cells where it could play, over the number of cells."""
        return (count(self.moves(board, seat)) - count(self.moves(board, 1 - seat))) / self.cells

    def corners(self, board: Array, seat: int) -> float:
        """The seat's lead in corners, over 4."""
        lead = 0
        for cell in (0, self.size - 1, self.cells - self.size, self.cells - 1):
            lead += (board[seat] >> cell & 1) - (board[1 - seat] >> cell & 1)
        return lead / 4

    # Boards and moves as people give and read them.

    def shown(self, board: Array) -> Array:
        black, white = (board[..., seat, None, None] >> self.grid & 1 for seat in (0, 1))
        return np.asarray(black + 2 * white, np.int8)

    def shown_each(self, boards: Array) -> Array:
        return self.shown(boards)

    def shown_space(self) -> spaces.Box:
        return spaces.Box(0, 2, (self.size, self.size), np.int8)

    def load(self, shown: Array) -> Array:
        middle = slice(self.size // 2 - 1, self.size // 2 + 1)
        if not np.isin(shown, (0, 1, 2)).all():
            raise ValueError("a board's cells must be 0 (empty), 1 (Black) or 2 (White)")
        if not shown[middle, middle].all():
            raise ValueError("a board must have discs on the four middle cells")
        return np.array([bits_of(shown == 1), bits_of(shown == 2)], np.int64)

    def mover(self, board: Array) -> int:
        """A board doesn't show its passes, so this is the seat that would move without any."""
        return int(count(board[0] | board[1])) % 2

    def action_name(self, action: int) -> str:
        row, col = divmod(action, self.size)
        return "pass" if action == self.cells else f"{LETTERS[col]}{row + 1}"

    def why_illegal(self, board: Array, seat: int, action: int) -> str:
        if action == self.cells:
            return "you can pass only when you have no other move"
        reason = "is taken" if self.shown(board).flat[action] else "turns no disc over"
        advice = "" if self.moves(board, seat) else ": you have to pass"
        return f"{self.action_name(action)} {reason}{advice}"

    def look(self, board: Array) -> Look:
        return Look(
            seats=("Black", "White"),
            marks=".BW",
            colors=("#2e8b57", "#111111", "#ffffff"),
            background="#2e8b57",
            columns=LETTERS[: self.size],
            rows=[str(row + 1) for row in range(self.size)],
            actions=self.grid,
            caption=f"Black {count(board[0])}, White {count(board[1])}",
        )
