"""Othello, on bitboards: a set of cells is an int64, whose bit `row * size + col` is one cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gymnasium import spaces

from grid_envs import NO_MOVE, OVER, Game, Look

BLACK = 0
WHITE = 1
LETTERS = "abcdefgh"


def bit(cell: int) -> int:
    """The set of one cell. It is an int64, so that cell 63 is the sign bit in plain Python too."""
    return np.int64(1) << cell  # type: ignore[return-value]


def bits_of(grid: np.ndarray) -> int:
    """The set of the cells that are true in a grid."""
    cells: int = (np.int64(1) << np.flatnonzero(grid)).sum()
    return cells


def count(cells: int) -> int:
    """How many cells a set has."""
    total = 0
    for cell in range(64):
        total += (cells >> cell) & 1
    return total


def runs(starts: int, through: int, step: int) -> tuple[int, int]:
    """The cells of `through` in an unbroken line from one of `starts`: forwards, and backwards.

    Shifting a set left by `step` moves each of its cells one place forwards along the line.
    """
    # A shift to the right copies the sign bit, which is cell 63, so the copies are masked out.
    without_copies = ~(-1 << (64 - step))
    ahead = (starts << step) & through
    behind = (starts >> step) & without_copies & through
    ahead |= (ahead << step) & through
    behind |= (behind >> step) & through
    # A run has at most six cells. Two are found by now, and the others are found two at a time.
    pairs_ahead = through & (through << step)
    pairs_behind = through & (through >> step)
    for _ in range(2):
        ahead |= (ahead << (2 * step)) & pairs_ahead
        behind |= (behind >> (2 * step)) & pairs_behind
    return ahead, behind


@dataclass(frozen=True)
class Othello(Game):
    """A new disc flips each line of the opponent's discs that it closes, and the most discs win.

    The board is two sets of cells, Black's discs and White's. It is shown as `(size, size)` int8,
    where a cell is 0 if empty, else seat + 1. An action is `row * size + col`, and the last action
    is the pass.

    :param size: 4, 6 or 8.
    """

    size: int = 8

    OBSERVATIONS = ("planes", "board")
    SHAPING = ("discs", "mobility", "corners")
    OPPONENTS = ("greedy",)
    DEFAULTS = {"reward": "outcome"}  # noqa: RUF012 (it is a ClassVar)
    CHECKED = False  # Leave the bounds checks on until a game has passed `grid_envs.check`.
    FILLS_ALL = True

    def __post_init__(self) -> None:
        if type(self.size) is not int or self.size not in (4, 6, 8):
            raise ValueError(f"size must be 4, 6 or 8, not {self.size!r}")

    @property
    def cells(self) -> int:
        """The number of cells, which is also the action that passes."""
        return self.size**2

    @cached_property
    def grid(self) -> np.ndarray:
        """The number of each cell, in the shape of the board."""
        return np.arange(self.cells, dtype=np.int64).reshape(self.size, self.size)

    @cached_property
    def axes(self) -> tuple[tuple[int, int], ...]:
        """For each axis: the step between its cells, and the cells with a neighbour on both sides.

        Only those cells can be flipped along the axis, so no line wraps around an edge.
        """
        inner_rows = np.isin(self.grid // self.size, range(1, self.size - 1))
        inner_cols = inner_rows.T
        interior = bits_of(inner_rows & inner_cols)
        return (
            (1, bits_of(inner_cols)),
            (self.size, bits_of(inner_rows)),
            (self.size - 1, interior),
            (self.size + 1, interior),
        )

    # The rules.

    def start(self) -> np.ndarray:
        shown = np.pad([[2, 1], [1, 2]], self.size // 2 - 1)
        return self.load(shown)

    def action_count(self) -> int:
        return self.cells + 1

    def longest(self) -> int:
        return 2 * self.cells  # No two passes follow each other.

    def moves(self, board: np.ndarray, seat: int) -> int:
        """The set of cells where a seat could play."""
        ends = 0
        for step, inner in self.axes:
            ahead, behind = runs(board[seat], board[1 - seat] & inner, step)
            ends |= (ahead << step) | (behind >> step)
        empty = ~(board[BLACK] | board[WHITE])
        return int(ends & empty)

    def legal(self, board: np.ndarray, seat: int, mask: np.ndarray) -> None:
        moves = self.moves(board, seat)
        for cell in range(self.cells):
            mask.flat[cell] = (moves & bit(cell)) != 0
        must_pass = moves == 0 and self.moves(board, 1 - seat) != 0
        mask[self.cells] = must_pass

    def flips(self, board: np.ndarray, seat: int, cell: int) -> int:
        """The set of discs that a move would flip."""
        flipped = 0
        for step, inner in self.axes:
            ahead, behind = runs(bit(cell), board[1 - seat] & inner, step)
            # A run is flipped if the seat's own disc closes it. Multiplying by a boolean is faster
            # here than `if`, which is hard to predict.
            is_closed_ahead = ((ahead << step) & board[seat]) != 0
            is_closed_behind = ((behind >> step) & board[seat]) != 0
            flipped |= ahead * is_closed_ahead
            flipped |= behind * is_closed_behind
        return flipped

    def play(self, board: np.ndarray, seat: int, action: int, rewards: np.ndarray) -> int:
        if action != self.cells:
            flipped = self.flips(board, seat, action)
            board[seat] |= bit(action) | flipped
            board[1 - seat] ^= flipped
        if self.moves(board, 1 - seat) or self.moves(board, seat):
            return 1 - seat
        outcome = np.sign(self.discs(board, BLACK))
        rewards[BLACK] += outcome
        rewards[WHITE] -= outcome
        return OVER

    # The greedy opponent.

    def greedy(self, board: np.ndarray, seat: int, word: np.uint64, mask: np.ndarray) -> int:
        """A random one of the moves that flip the most discs."""
        chosen = NO_MOVE
        most = 0
        ties = 0
        random_bits = word
        for cell in range(self.cells):
            if not mask[cell]:
                continue
            gain = count(self.flips(board, seat, cell))
            if gain > most:
                most = gain
                ties = 0
            if gain == most:
                # Reservoir sampling: the nth equal move replaces the choice one time in n.
                ties += 1
                random_bits, sample = divmod(random_bits, np.uint64(ties))
                if sample == 0:
                    chosen = cell
        return chosen

    # Observations.

    @property
    def as_planes(self) -> bool:
        return self.use.observation != "board"

    def observation_space(self) -> spaces.Box:
        if self.as_planes:
            return spaces.Box(0, 1, (3, self.size, self.size), np.int8)
        return self.shown_space()

    def observe(self, board: np.ndarray, seat: int, out: np.ndarray) -> None:
        """Planes of own discs, the opponent's and empty cells, or one board with 1, 2 and 0."""
        own = board[seat]
        opposing = board[1 - seat]
        if self.as_planes:
            empty = ~(own | opposing)
            for plane, members in enumerate((own, opposing, empty)):
                for cell in range(self.cells):
                    out.flat[plane * self.cells + cell] = (members & bit(cell)) != 0
        else:
            for cell in range(self.cells):
                out.flat[cell] = ((own >> cell) & 1) + 2 * ((opposing >> cell) & 1)

    def symmetries(self) -> list[tuple[np.ndarray, np.ndarray]]:
        grids = [np.rot90(side, turns) for side in (self.grid, self.grid.T) for turns in range(4)]
        return [(grid, np.append(grid, self.cells)) for grid in grids]

    # Potentials for reward shaping.

    def discs(self, board: np.ndarray, seat: int) -> float:
        """The seat's lead in discs, over the number of cells."""
        return (count(board[seat]) - count(board[1 - seat])) / self.cells

    def mobility(self, board: np.ndarray, seat: int) -> float:
        """The seat's lead in cells where it could play, over the number of cells."""
        return (count(self.moves(board, seat)) - count(self.moves(board, 1 - seat))) / self.cells

    def corners(self, board: np.ndarray, seat: int) -> float:
        """The seat's lead in corners, over 4."""
        lead = 0
        for cell in (0, self.size - 1, self.cells - self.size, self.cells - 1):
            lead += ((board[seat] >> cell) & 1) - ((board[1 - seat] >> cell) & 1)
        return lead / 4

    # Boards and moves as people give and read them.

    def shown(self, board: np.ndarray) -> np.ndarray:
        black = (board[..., BLACK, None, None] >> self.grid) & 1
        white = (board[..., WHITE, None, None] >> self.grid) & 1
        return np.asarray(black + 2 * white, np.int8)

    def shown_each(self, boards: np.ndarray) -> np.ndarray:
        return self.shown(boards)

    def shown_space(self) -> spaces.Box:
        return spaces.Box(0, 2, (self.size, self.size), np.int8)

    def load(self, shown: np.ndarray) -> np.ndarray:
        middle = slice(self.size // 2 - 1, self.size // 2 + 1)
        if not np.isin(shown, (0, 1, 2)).all():
            raise ValueError("a board's cells must be 0 (empty), 1 (Black) or 2 (White)")
        if not shown[middle, middle].all():
            raise ValueError("a board must have discs on the four middle cells")
        return np.array([bits_of(shown == 1), bits_of(shown == 2)], np.int64)

    def mover(self, board: np.ndarray) -> int:
        """A board doesn't show its passes, so this is the seat that would move without any."""
        return int(count(board[BLACK] | board[WHITE])) % 2

    def action_name(self, action: int) -> str:
        row, col = divmod(action, self.size)
        return "pass" if action == self.cells else f"{LETTERS[col]}{row + 1}"

    def why_illegal(self, board: np.ndarray, seat: int, action: int) -> str:
        if action == self.cells:
            return "you can pass only when you have no other move"
        reason = "is taken" if self.shown(board).flat[action] else "turns no disc over"
        advice = "" if self.moves(board, seat) else ": you have to pass"
        return f"{self.action_name(action)} {reason}{advice}"

    def look(self, board: np.ndarray) -> Look:
        return Look(
            seats=("Black", "White"),
            marks=".BW",
            colors=("#2e8b57", "#111111", "#ffffff"),
            background="#2e8b57",
            columns=LETTERS[: self.size],
            rows=[str(row + 1) for row in range(self.size)],
            actions=self.grid,
            caption=f"Black {count(board[BLACK])}, White {count(board[WHITE])}",
        )
