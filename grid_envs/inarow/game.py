"""The game of k in a row."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import span
from grid_envs.core.rules.game import NO_MOVE, OVER, Game
from grid_envs.core.rules.options import MAX_PLAYERS
from grid_envs.core.rules.symmetry import cell_orders
from grid_envs.display.grid import GridScene, Look
from grid_envs.display.scene import Snapshot
from grid_envs.inarow import drawing, given_boards, notation
from grid_envs.inarow.agents.heuristic import greedy_move
from grid_envs.inarow.kernels import fours, moves, observations, renju, shaping
from grid_envs.inarow.kernels.moves import COUNTS, STONES, WINNER
from grid_envs.inarow.kernels.rules import (
    BLACK,
    EMPTY,
    MAX_SIDE,
    MIN_SIDE,
    RULES,
    WALL,
    Lines,
    Rules,
    line_table,
    next_seat,
    window_table,
    winning_row,
)
from grid_envs.inarow.kernels.threats import EMPTY_PLANE, plane_count
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints

MAX_PERFECT_CELLS = 16


@dataclass(frozen=True)
class InARow(Game):
    """Seats take turns to place a stone, and the first with `k` in a row wins.

    `InARowEnv` describes the fields, and `kernels/moves.py` says what a board holds.
    """

    size: tuple[int, int] = None  # type: ignore[assignment]  # None gives `players + 1`.
    k: int = 3
    players: int = 2
    rule: str = "freestyle"

    OBSERVATIONS = observations.NAMES
    SHAPING = ("threats", "center")
    OPPONENTS = ("greedy",)
    DEFAULTS: ClassVar = {"reward": "outcome"}
    CHECKED = False
    FILLS_ALL = True

    def __post_init__(self) -> None:
        players = checks.integer("players", self.players, 2, MAX_PLAYERS)
        size = players + 1 if self.size is None else self.size
        rows, cols = checks.board_size(size, MIN_SIDE, MAX_SIDE)
        cells = rows * cols
        if players > cells:
            raise ValueError(f"players must be at most {cells} for size {rows}x{cols}: {players}")
        k = checks.integer(f"k (on a {rows}x{cols} board)", self.k, 3, max(rows, cols))
        checks.choice("rule", self.rule, RULES)
        if self.is_renju and (players, k) != (2, 5):
            raise ValueError(f"rule='renju' needs players=2 and k=5, not players={players}, k={k}")
        object.__setattr__(self, "size", (rows, cols))  # The dataclass is frozen.
        object.__setattr__(self, "k", k)
        object.__setattr__(self, "players", players)
        checks.integer("opening", self.use.opening, 0, min(cells // 2, cells - players))
        if "perfect" in self.use.opponents:
            self.require_solvable("opponent='perfect'")

    @property
    def cells(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def is_solvable(self) -> bool:
        return self.players == 2 and self.cells <= MAX_PERFECT_CELLS

    @property
    def is_five_in_a_row(self) -> bool:
        """Whether this is the game that Gomocup's protocol, `.psq` and SGF are made for."""
        return self.players == 2 and self.k == 5

    def require_solvable(self, who: str) -> None:
        if not self.is_solvable:
            raise ValueError(
                f"{who} needs 2 players and at most {MAX_PERFECT_CELLS} cells, "
                f"not {self.players} players and {self.cells} cells"
            )

    # What compiled code reads.

    @cached_property
    def rules(self) -> Rules:
        return Rules(*self.size, self.k, self.players, RULES.index(self.rule))

    @property
    def lines(self) -> Lines:
        return line_table(*self.size, self.k)

    @cached_property
    def windows(self) -> Lines:
        return np.ascontiguousarray(window_table(self.lines)[:, 1:-1])

    @property
    def is_renju(self) -> bool:
        return self.rule == "renju"

    @property
    def shapes(self) -> Ints | None:
        """Renju's table. Under other rules, None keeps Renju's code from being compiled."""
        return renju.shape_table() if self.is_renju else None

    @property
    def closeness(self) -> Array:
        return shaping.closeness(*self.size)

    @property
    def encoding(self) -> int:
        return observations.NAMES.index(self.use.observation or "planes")

    @property
    def sees_threats(self) -> bool:
        return self.encoding == observations.THREATS

    @property
    def sees_board(self) -> bool:
        return self.encoding == observations.BOARD

    @property
    def opening_reach(self) -> int:
        """Openings fall in a central square: at least 5×5, with room for twice their stones."""
        return max(2, math.ceil((math.sqrt(2 * self.use.opening) - 1) / 2))

    @property
    def reads_threats(self) -> bool:
        """Whether the options need the counts of open windows, which take time to keep."""
        return (
            self.sees_threats
            or self.is_renju
            or "threats" in self.use.shaping
            or "greedy" in self.use.opponents
        )

    # The rules.

    def start(self) -> Bytes:
        return self._empty_board(self.reads_threats)

    def action_count(self) -> int:
        return self.cells

    def longest(self) -> int:
        return self.cells

    def legal(self, board: Bytes, seat: int, mask: Bools) -> None:
        # After a win, the cells are compared with `WALL`, which none holds. That needs no branch.
        free = np.int8(EMPTY if board[STONES, WINNER] == EMPTY else WALL)
        for cell in span(0, len(mask)):
            mask[cell] = board[STONES, cell] == free
        if self.is_renju and seat + 1 == BLACK:
            renju.strike_fouls(self.lines, self.shapes, board[STONES], board[COUNTS:], mask)

    def play(self, board: Bytes, seat: int, action: int, rewards: Floats) -> int:
        if self.reads_threats:
            moves.count_in(self.rules, self.lines, board, action, seat + 1)
        if moves.place(self.rules, self.lines, board, action, seat + 1):
            rewards[:] = -1 / (self.players - 1)
            rewards[seat] = 1
            return OVER
        after = next_seat(self.rules, seat)
        return after if moves.has_move(self.lines, self.shapes, board, after) else OVER

    def opening_move(self, board: Bytes, seat: int, word: np.uint64, mask: Bools) -> int:
        reach = self.opening_reach
        return moves.central_move(self.rules, self.lines, reach, board[STONES], mask, seat, word)

    def forced_move(self, board: Bytes, seat: int, word: np.uint64, mask: Bools) -> int:
        return moves.forced_move(self.rules, self.lines, self.windows, board[STONES], mask, seat)

    def decided_move(self, board: Bytes, seat: int, word: np.uint64, mask: Bools) -> int:
        """`forced_move` for two players, which also follows a win by continuous fours."""
        stones = board[STONES]
        move = moves.forced_move(self.rules, self.lines, self.windows, stones, mask, seat)
        if move != NO_MOVE:
            return move
        return fours.decided_move(
            self.rules, self.lines, self.windows, self.shapes, stones, mask, seat, word
        )

    def greedy(self, board: Bytes, seat: int, word: np.uint64, mask: Bools) -> int:
        """Win if possible, or else block the soonest win, or else take the best-scoring cell."""
        if len(board) == COUNTS:
            raise ValueError("it reads threat counts, which only opponent='greedy' asks for")
        return greedy_move(self.rules, self.lines, board[STONES], board[COUNTS:], mask, seat, word)

    # What a learner sees.

    def observation_space(self) -> spaces.Box:
        return observations.box(self.rules, self.encoding)

    def observe(self, board: Bytes, seat: int, out: Bytes) -> None:
        if self.sees_threats:
            observations.write_threats(self.rules, board[COUNTS:], seat, out)
        elif self.sees_board:
            observations.write_board(self.rules, board[STONES], seat, out)
        else:
            observations.write_planes(self.rules, board[STONES], seat, out)

    def threats(self, board: Bytes, seat: int) -> float:
        return shaping.lead_in_threats(self.rules, board[COUNTS:], seat)

    def center(self, board: Bytes, seat: int) -> float:
        return shaping.lead_in_the_centre(self.rules, self.closeness, board[STONES], seat)

    def symmetries(self) -> list[tuple[Ints, Ints]]:
        return [(cells, cells.ravel()) for cells in cell_orders(*self.size)]

    # Boards as users give and read them.

    def shown(self, board: Bytes) -> Bytes:
        return board[STONES, : self.cells].reshape(self.size)

    def shown_each(self, boards: Bytes) -> Bytes:
        return boards.reshape(len(boards), -1)[:, : self.cells].reshape(-1, *self.size)

    def shown_space(self) -> spaces.Box:
        return observations.box(self.rules, observations.BOARD)

    def load(self, shown: Array) -> Bytes:
        board: Bytes = self.load_each(shown[None])[0]
        return board

    def load_each(self, shown: Array, with_counts: bool = False) -> Bytes:
        """Boards from a batch of shown ones. `with_counts` adds the threat counts in any case."""
        wrong = shown[(shown < EMPTY) | (shown > self.players)]
        if len(wrong):
            raise ValueError(
                f"board must hold 0 for empty and 1 to {self.players} for the seats' stones, "
                f"not {wrong[0]}"
            )
        boards = np.tile(self._empty_board(with_counts or self.reads_threats), (len(shown), 1, 1))
        marks = np.array(shown, np.int8, order="C").reshape(len(shown), self.cells)
        moves.set_up(self.rules, self.lines, marks, boards)
        return boards

    def mover(self, board: Bytes) -> int:
        return given_boards.seat_to_move(self.shown(board), self.players)

    def moves_to(self, shown: Array) -> list[int]:
        return given_boards.moves_to(self.rules, self.lines, self.shapes, self.load(shown)[STONES])

    # Text and pictures.

    def action_name(self, action: int) -> str:
        return notation.cell_name(action, self.size[1])

    def parse_action(self, text: str) -> int:
        return notation.read_cell(text, *self.size)

    def why_illegal(self, board: Bytes, seat: int, action: int) -> str:
        name = self.action_name(action)
        if board[STONES, action] != EMPTY:
            return f"{name} is occupied"
        if self.shapes is None or board[STONES, WINNER] != EMPTY:
            return "the game is over"
        foul = renju.foul(self.lines, self.shapes, board[STONES].copy(), action)
        return f"{name} is forbidden to Black: it makes {renju.FOUL_NAMES[foul]}"

    def look(self, board: Bytes) -> Look:
        return drawing.look(self.size, self.players)

    def scene(self, board: Bytes, snapshot: Snapshot) -> GridScene:
        line = []
        if board[STONES, WINNER] != EMPTY and snapshot.last is not None:
            line = winning_row(self.rules, self.lines, board[STONES], snapshot.last)
        forbidden = []
        if not snapshot.terminated:
            is_empty = snapshot.board.ravel() == EMPTY
            forbidden = np.flatnonzero(is_empty & ~snapshot.legal).tolist()
        return GridScene(
            snapshot,
            drawing.look(self.size, self.players),
            own_text=None,
            style=drawing.style(self.players, self.k),
            line=line,
            forbidden=forbidden,
        )

    def _empty_board(self, with_counts: bool) -> Bytes:
        planes = plane_count(self.players, self.k) if with_counts else 0
        board = np.zeros((COUNTS + planes, self.cells + 2), np.int8)
        board[STONES, self.cells] = WALL
        if with_counts:
            windows_per_cell = np.bincount(self.windows.ravel(), minlength=self.cells)
            board[COUNTS + EMPTY_PLANE, : self.cells] = windows_per_cell
        return board
