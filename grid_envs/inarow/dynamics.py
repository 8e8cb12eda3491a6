"""The in-a-row rules on bare positions, for the simulator.

A position is one int8 row: the seat to move, the winner, whether the game is over, the board with
its wall cell, the legal moves and, if anything reads them, the threat counts.

The kernels take `blank`, the empty board's windows, or None if positions hold no counts, and
`shapes`, Renju's table, or None under other rules. Numba drops the code that None makes needless.
"""

from typing import Any

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core import turns
from grid_envs.core.dynamics import NO_MOVE, Dynamics
from grid_envs.core.turns import NOBODY
from grid_envs.inarow import observations, renju, rewards, threats
from grid_envs.inarow.engine import InARowEngine
from grid_envs.inarow.rules import EMPTY, WALL, Lines, next_seat, wins
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct

_TURN, _WINNER, _OVER, _BOARD = range(4)


class InARowDynamics(Dynamics[InARowEngine]):
    def __init__(self, engine: InARowEngine) -> None:
        super().__init__(engine)
        self._cells = cells = engine.options.cells
        self._legal = slice(_BOARD + cells + 1, _BOARD + 2 * cells + 1)
        self._width, blank = self._legal.stop, None
        if engine.options.reads_threats:
            self._width += threats.plane_count(engine.options.players, engine.options.k) * cells
            blank = threats.empty_windows(engine.table)
        self._game = engine.rules, engine.table, blank, engine.batch.shapes
        onward = engine.table[:, :, engine.options.k : 2 * engine.options.k]
        self._windows = np.ascontiguousarray(onward[onward[:, :, -1] != cells])

    def from_engine(self, engine: InARowEngine) -> Bytes:
        return self._build(engine.boards(), engine.batch.turns)

    def from_boards(self, boards: Array, seats: Ints | None) -> Bytes:
        players = self.engine.options.players
        if ((boards < EMPTY) | (boards > players)).any():
            raise ValueError(f"boards must hold 0 for an empty cell, or a mark from 1 to {players}")
        if seats is None:
            stones = np.stack([(boards == seat + 1).sum((1, 2)) for seat in range(players)], 1)
            rounds, seats = np.divmod(stones.sum(1, dtype=np.int64), players)
            in_order = stones == rounds[:, None] + (np.arange(players) < seats[:, None])
            if len(odd := np.flatnonzero(~in_order.all(1))):
                raise ValueError(
                    f"the stone counts of board {odd[0]}, {stones[odd[0]].tolist()}, don't fit "
                    "the turn order: say who moves with seats="
                )
        return self._build(boards, seats)

    def adopt(self, positions: Bytes) -> Bytes:
        if positions.shape[1] == self._width:
            return positions
        return self._build(self.boards(positions), self.seats(positions))

    def play(self, positions: Bytes, actions: Ints) -> Bytes:
        after = positions.copy()
        _play(*self._game, after, actions)
        return after

    def play_forced(self, positions: Bytes) -> tuple[Ints, Ints]:
        firsts, counts = np.empty((2, len(positions)), np.int64)
        _play_forced(*self._game, self._windows, positions, firsts, counts)
        return firsts, counts

    def pay(self, before: Bytes, actions: Ints, after: Bytes) -> Floats:
        paid = np.empty((len(after), self.engine.options.players))
        _pay(self.engine.rules, before, after, paid)
        return paid

    def potentials(self, positions: Bytes) -> Floats:
        worths = np.empty((len(positions), self.engine.options.players))
        _fill_potentials(*self._game[:3], positions, worths)
        return worths

    def shaping_boards(self, positions: Bytes, seats: Ints) -> Bytes:
        walled = positions[:, _BOARD : self._legal.start].copy()
        relative = np.empty((len(positions), self._cells), np.int8)
        observations.relative_boards(self.engine.rules, walled, seats, relative)
        return relative.reshape(-1, *self.engine.options.size)

    def info(self, positions: Bytes) -> dict[str, Array]:
        return {"seat": self.seats(positions), "winner": positions[:, _WINNER].astype(np.int64)}

    def observe(self, positions: Bytes) -> Bytes:
        seen = self.new_observations(len(positions))
        _observe(*self._game[:3], positions, seen)
        return seen

    def masks(self, positions: Bytes) -> Bools:
        return positions[:, self._legal].view(np.bool_).copy()

    def terminated(self, positions: Bytes) -> Bools:
        return positions[:, _OVER].astype(np.bool_)

    def seats(self, positions: Bytes) -> Ints:
        return positions[:, _TURN].astype(np.int64)

    def boards(self, positions: Bytes) -> Bytes:
        flat = positions[:, _BOARD : _BOARD + self._cells].copy()
        return flat.reshape(-1, *self.engine.options.size)

    def _build(self, boards: Array, seats: Ints) -> Bytes:
        positions = np.zeros((len(boards), self._width), np.int8)
        positions[:, _TURN] = seats
        flat = np.ascontiguousarray(boards, np.int8).reshape(-1, self._cells)
        _set_up(*self._game, flat, positions)
        return positions


@inline
def _parts(lines: Lines, blank: Bytes | None, position: Bytes) -> tuple[Bytes, Bytes, Any]:
    """Views of a position's board, its legal moves, and its counts as a batch of one, or None."""
    cells = len(lines)
    legal_at, counts_at = _BOARD + cells + 1, _BOARD + 2 * cells + 1
    board, legal, counts = (
        position[_BOARD:legal_at],
        position[legal_at:counts_at],
        position[counts_at:],
    )
    if blank is None:
        return board, legal, None
    return board, legal, counts.reshape((1, len(counts) // cells, cells))


@inline
def _put(
    rules: Struct, lines: Lines, board: Bytes, counts: Bytes | None, cell: int, mark: int
) -> None:
    if counts is None:
        board[cell] = mark
    else:
        threats.put(rules, lines, board, counts[0], cell, mark)


@inline
def _judge(
    lines: Lines, shapes: Ints | None, position: Bytes, board: Bytes, legal: Bytes, counts: Bytes
) -> None:
    """Rule out forbidden moves, and end a game that is won or that leaves no move."""
    if shapes is not None:
        renju.mark_legal(lines, shapes, board, counts[0], int64(position[_TURN]), legal)
    if position[_WINNER] != NOBODY:
        for cell in range(len(legal)):
            legal[cell] = 0
    position[_OVER] = True
    for cell in range(len(legal)):
        if legal[cell]:
            position[_OVER] = False
            break


@inline
def _place(
    rules: Struct,
    lines: Lines,
    blank: Bytes | None,
    shapes: Ints | None,
    position: Bytes,
    cell: int,
) -> None:
    board, legal, counts = _parts(lines, blank, position)
    seat = int64(position[_TURN])
    position[_WINNER] = seat if wins(rules, lines, board, cell, seat + 1) else NOBODY
    position[_TURN] = next_seat(rules, seat)
    _put(rules, lines, board, counts, cell, seat + 1)
    legal[cell] = 0
    _judge(lines, shapes, position, board, legal, counts)


@kernel
def _set_up(
    rules: Struct,
    lines: Lines,
    blank: Bytes | None,
    shapes: Ints | None,
    boards: Bytes,
    positions: Bytes,
) -> None:
    """Fill in positions that hold only their seat to move."""
    for i in range(len(boards)):
        position = positions[i]
        board, legal, counts = _parts(lines, blank, position)
        board[len(lines)], position[_WINNER] = WALL, NOBODY
        if blank is not None:
            threats.clear(blank, counts[0])
        for cell in range(len(lines)):
            legal[cell] = boards[i, cell] == EMPTY
            if not legal[cell]:
                _put(rules, lines, board, counts, cell, int64(boards[i, cell]))
        for cell in range(len(lines)):  # Only the whole board tells a row of k from a longer one.
            if not legal[cell] and wins(rules, lines, board, cell, int64(board[cell])):
                position[_WINNER] = board[cell] - 1
        _judge(lines, shapes, position, board, legal, counts)


@kernel
def _play(
    rules: Struct,
    lines: Lines,
    blank: Bytes | None,
    shapes: Ints | None,
    positions: Bytes,
    cells: Ints,
) -> None:
    for i in range(len(cells)):
        _place(rules, lines, blank, shapes, positions[i], cells[i])


@inline
def _forced_move(rules: Struct, lines: Lines, windows: Lines, position: Bytes) -> int:
    """A move that wins, or else one that stops the next seat's win, since any other would lose."""
    board, legal, _ = _parts(lines, None, position)
    seat, block = int64(position[_TURN]), NO_MOVE
    own, other = seat + 1, next_seat(rules, seat) + 1
    for window in range(len(windows)):
        lead = 0  # The mover's stones in the window, less the next seat's.
        for place in range(rules.k):
            piece = board[windows[window, place]]
            lead += int64(piece == own) - int64(piece == other)
        if abs(lead) == rules.k - 1:
            for place in range(rules.k):
                cell = int64(windows[window, place])
                if legal[cell] and wins(rules, lines, board, cell, own if lead > 0 else other):
                    if lead > 0:
                        return cell
                    block = cell
    return block


@kernel
def _play_forced(
    rules: Struct,
    lines: Lines,
    blank: Bytes | None,
    shapes: Ints | None,
    windows: Lines,
    positions: Bytes,
    firsts: Ints,
    counts: Ints,
) -> None:
    for i in range(len(positions)):
        position, firsts[i], counts[i] = positions[i], NO_MOVE, 0
        while not position[_OVER]:
            cell = _forced_move(rules, lines, windows, position)
            if cell == NO_MOVE:
                break
            _place(rules, lines, blank, shapes, position, cell)
            firsts[i] = cell if counts[i] == 0 else firsts[i]
            counts[i] += 1


@kernel
def _pay(rules: Struct, before: Bytes, after: Bytes, paid: Floats) -> None:
    for i in range(len(after)):
        over, winner = after[i, _OVER] != 0, int64(after[i, _WINNER])
        for seat in range(rules.players):
            if seat == before[i, _TURN]:
                paid[i, seat] = turns.pay(rules, over, winner, seat)
            elif over:
                paid[i, seat] = turns.ending_pay(rules.reward_weights, rules.players, winner, seat)
            else:
                paid[i, seat] = 0.0


@kernel
def _fill_potentials(
    rules: Struct, lines: Lines, blank: Bytes | None, positions: Bytes, worths: Floats
) -> None:
    for i in range(len(positions)):
        board, _, counts = _parts(lines, blank, positions[i])
        for seat in range(rules.players):
            worths[i, seat] = rewards.potential(rules, board, counts, 0, seat)


@kernel
def _observe(
    rules: Struct, lines: Lines, blank: Bytes | None, positions: Bytes, seen: Bytes
) -> None:
    for i in range(len(positions)):
        board, _, counts = _parts(lines, blank, positions[i])
        observations.observe(rules, board, counts, 0, int64(positions[i, _TURN]), seen[i])
