"""Counts of open windows, kept up to date stone by stone.

A window is k cells in a row. It is open while it holds the stones of at most one seat. One game's
counts are an int8 array `threats[plane, cell]`. Plane 0 counts the empty windows through each
cell, and `plane(seat, j)` the open ones that hold j of that seat's stones, for j from 1 to k - 1.
A plane may have zeros after its last cell.

A new stone changes only the k windows through it on each axis. On the stone's line, where the
stone is at place k, these windows begin at the places 1 to k. With k = 3:

    place    0 1 2 3 4 5 6
    stone          X
    windows    - - -
                 - - -
                   - - -

Each of these windows that was open leaves its plane. If the window was empty or held the same
seat's stones, it joins that seat's plane for one more stone. Otherwise the new stone has closed it.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, span, unsigned
from grid_envs.inarow.kernels.rules import AXES, EMPTY, Lines, Rules, piece_at, wins
from grid_envs.support.arrays import Bytes

EMPTY_PLANE = 0
_NO_PLANE = -1

# The factors that add a stone to the counts, and that take it out again.
IN = 1
OUT = -1


class Contents(NamedTuple):
    """What is in a window, as three sums over its cells.

    To slide the window one place along its line, take one cell out of each sum and add another.
    """

    pieces: int  # How many cells are not empty.
    marks: int  # The sum of their marks.
    squares: int  # The sum of the squares of their marks.


def plane_count(players: int, k: int) -> int:
    return 1 + players * (k - 1)


@inline
def plane(rules: Rules, seat: int, stones: int) -> int:
    """The plane of `seat`'s windows that hold 1 to k - 1 `stones`."""
    return seat * (rules.k - 1) + stones


@kernel
def update(
    rules: Rules, lines: Lines, board: Bytes, threats: Bytes, cell: int, mark: int, sign: int
) -> None:
    """Count a stone `IN` or `OUT`, by `sign`. The stone's cell must be empty during the call."""
    k = rules.k
    for axis in range(AXES):
        line = lines[cell, axis]
        if _is_bare(board, line, k):  # The commonest case on a large board.
            _add_windows(threats[EMPTY_PLANE], line, 1, k, k, -sign)
            _add_windows(threats[plane(rules, mark - 1, 1)], line, 1, k, k, sign)
        else:
            _slide_along(rules, board, threats, line, mark, sign)


@inline
def _is_bare(board: Bytes, line: Lines, k: int) -> bool:
    """Whether all k windows through the line's centre are empty, and lie on the board."""
    pieces = EMPTY  # `EMPTY` is 0, so any stone or wall leaves a bit set.
    for place in range(1, 2 * k):
        pieces |= piece_at(board, line, place)
    return pieces == EMPTY


@inline
def _slide_along(
    rules: Rules, board: Bytes, threats: Bytes, line: Lines, mark: int, sign: int
) -> None:
    """Move each open window through the line's centre from its old plane to its new one."""
    k = rules.k
    contents = Contents(0, 0, 0)
    for place in range(1, k):  # The first window. Its last place is the stone's empty cell.
        contents = _changed(contents, piece_at(board, line, place), IN)
    first = 1
    for last in range(1, k + 1):
        # While the piece that leaves is like the one that enters, the contents stay the same.
        # Such a run of windows, which begin at `first` to `last`, is moved in one go.
        leaving = piece_at(board, line, last)
        entering = piece_at(board, line, last + k)
        run_ends = (last == k) | (leaving != entering)
        if run_ends & _is_open(contents):
            before, after = _planes(rules, contents, mark)
            _add_windows(threats[before], line, first, last, k, -sign)
            if after != _NO_PLANE:
                _add_windows(threats[after], line, first, last, k, sign)
        first = last + 1 if run_ends else first
        contents = _changed(contents, leaving, OUT)
        contents = _changed(contents, entering, IN)


@inline
def _changed(contents: Contents, piece: int, sign: int) -> Contents:
    """The contents with a piece counted `IN` or `OUT`."""
    return Contents(
        contents.pieces + sign * (piece != EMPTY),
        contents.marks + sign * piece,
        contents.squares + sign * piece * piece,
    )


@inline
def _is_open(contents: Contents) -> bool:
    """Whether a window holds the stones of at most one seat, and lies on the board.

    Its n marks are all alike exactly when their variance is zero, which is when n times the sum of
    their squares equals the square of their sum. A window that holds only walls passes that test
    too, but a wall is -1, so the sum is negative.
    """
    all_alike = contents.pieces * contents.squares == contents.marks * contents.marks
    return all_alike & (contents.marks >= 0)


@inline
def _planes(rules: Rules, contents: Contents, mark: int) -> tuple[int, int]:
    """The plane of an open window before a stone of `mark` joins it, and after."""
    stones = contents.pieces
    if stones == 0:
        return EMPTY_PLANE, plane(rules, mark - 1, 1)
    owner = contents.marks // stones
    before = plane(rules, owner - 1, stones)
    still_counts = (owner == mark) & (stones + 1 < rules.k)
    after = before + 1 if still_counts else _NO_PLANE
    return before, after


@inline
def _add_windows(counts: Bytes, line: Lines, first: int, last: int, k: int, sign: int) -> None:
    """Add `sign` to each cell of each window that begins at places `first` to `last`."""
    for place in range(first, last + k):
        # The windows that cover this place begin at most k - 1 places before it.
        windows_here = min(place, last) - max(place - k + 1, first) + 1
        counts[line[unsigned(place)]] += sign * windows_here


@inline
def total(threats: Bytes, index: int) -> int:
    """The sum of one plane, which is k times the number of its windows."""
    found = np.int16(0)  # Narrow sums vectorise best, and the largest board's sum fits.
    for cell in span(0, threats.shape[1]):
        found = np.int16(found + threats[index, cell])
    return int64(found)


@inline
def completes(
    rules: Rules, lines: Lines, board: Bytes, threats: Bytes, cell: int, seat: int
) -> bool:
    """Whether `seat` would win by playing `cell`. The counts rule out nearly every cell at once."""
    if threats[plane(rules, seat, rules.k - 1), cell] == 0 or board[cell] != EMPTY:
        return False
    return wins(rules, lines, board, cell, seat + 1)
