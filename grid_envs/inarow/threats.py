"""Counts of open windows, kept up to date stone by stone.

A window is k cells in a row. It is open while it holds the stones of at most one seat. One game's
counts are an int8 array `threats[plane, cell]`. Plane 0 counts the empty windows through each
cell, and `plane(seat, j)` the open ones that hold j of that seat's stones, for j from 1 to k - 1.
"""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.episode import span
from grid_envs.inarow.rules import AXES, EMPTY, WALL, Lines, piece_at, wins
from grid_envs.support.arrays import Bytes, Struct

EMPTY_PLANE = 0
# As NumPy integers, these share one compiled `update`. Python's would each get their own.
IN, OUT = np.int64(1), np.int64(-1)
_CLOSED = WALL  # In place of the owner of a window that is not open.


def plane_count(players: int, k: int) -> int:
    return 1 + players * (k - 1)


@inline
def plane(rules: Struct, seat: int, stones: int) -> int:
    """The plane of `seat`'s windows that hold 1 to k - 1 `stones`."""
    index: int = seat * (rules.k - 1) + stones
    return index


def empty_windows(lines: Lines) -> Bytes:
    """Plane 0 of an empty board."""
    k = lines.shape[2] // 2
    on_board = lines != len(lines)
    first_cells, last_cells = on_board[:, :, 1 : k + 1], on_board[:, :, k : 2 * k]
    return np.asarray((first_cells & last_cells).sum((1, 2)), np.int8)


@inline
def clear(blank: Bytes, threats: Bytes) -> None:
    """Set the counts to those of an empty board, whose plane 0 is `blank`."""
    for entry in range(threats.size):
        threats.flat[entry] = 0
    for cell in range(len(blank)):
        threats[EMPTY_PLANE, cell] = blank[cell]


@kernel
def update(
    rules: Struct, lines: Lines, board: Bytes, threats: Bytes, cell: int, mark: int, sign: np.int64
) -> None:
    """Count a stone `IN` or `OUT`. Its cell must be empty during the call."""
    k = rules.k
    for axis in range(AXES):
        # The k windows through the cell begin at places 1 to k of its line. Two neighbours hold
        # the same stones if the piece that one loses is the piece that the other gains, and a
        # run of such windows is counted in one go.
        line, first = lines[cell, axis], 1
        for last in range(1, k + 1):
            if last == k or piece_at(board, line, last) != piece_at(board, line, last + k):
                _update_run(rules, board, threats, line, first, last, mark, sign)
                first = last + 1


@inline
def _update_run(
    rules: Struct,
    board: Bytes,
    threats: Bytes,
    line: Lines,
    first: int,
    last: int,
    mark: int,
    sign: np.int64,
) -> None:
    """Count a stone in or out of the like windows that begin at places `first` to `last`."""
    k = rules.k
    owner, stones = _contents(board, line, first, k)
    if owner == _CLOSED:
        return
    before = EMPTY_PLANE if owner == EMPTY else plane(rules, owner - 1, stones)
    _add_windows(threats[before], line, first, last, k, -sign)
    stays_open = (owner == EMPTY) | (owner == mark)
    if stays_open and stones + 1 < k:
        _add_windows(threats[plane(rules, mark - 1, stones + 1)], line, first, last, k, sign)


@inline
def _contents(board: Bytes, line: Lines, first: int, k: int) -> tuple[int, int]:
    """A window's owner (a mark, `EMPTY` or `_CLOSED`), and how many pieces it holds."""
    owner, pieces, mixed = EMPTY, 0, False
    for place in range(first, first + k):
        piece = piece_at(board, line, place)
        taken = piece != EMPTY
        mixed |= taken & (owner != EMPTY) & (piece != owner)
        owner = piece if taken else owner
        pieces += taken
    return _CLOSED if mixed else owner, pieces


@inline
def _add_windows(counts: Bytes, line: Lines, first: int, last: int, k: int, sign: np.int64) -> None:
    """Add `sign` to each cell of each window that begins at places `first` to `last`."""
    for place in range(first, last + k):
        windows_here = min(place, last) - max(place - k + 1, first) + 1
        counts[line[np.uint64(place)]] += sign * windows_here


@inline
def put(rules: Struct, lines: Lines, board: Bytes, threats: Bytes, cell: int, mark: int) -> None:
    """Place a stone on an empty cell, and count it."""
    update(rules, lines, board, threats, cell, mark, IN)
    board[cell] = mark


@inline
def take(rules: Struct, lines: Lines, board: Bytes, threats: Bytes, cell: int, mark: int) -> None:
    """Undo `put`."""
    board[cell] = EMPTY
    update(rules, lines, board, threats, cell, mark, OUT)


@inline
def total(threats: Bytes, index: int) -> int:
    """The sum of one plane, which is k times the number of its windows."""
    found = np.int16(0)  # It holds the largest board's sum, and narrow sums vectorise best.
    for cell in span(0, threats.shape[1]):
        found = np.int16(found + threats[index, cell])
    return int64(found)


@inline
def completes(
    rules: Struct, lines: Lines, board: Bytes, threats: Bytes, cell: int, seat: int
) -> bool:
    """Whether `seat` could win on `cell`: the counts rule out nearly every cell at once."""
    if threats[plane(rules, seat, rules.k - 1), cell] == 0 or board[cell] != EMPTY:
        return False
    return wins(rules, lines, board, cell, seat + 1)
