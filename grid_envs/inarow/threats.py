"""Counts of open windows, kept up to date stone by stone.

A window is k cells in a row. It is open while it holds the stones of at most one seat. For each
cell, plane 0 counts the empty windows through it, and `plane(seat, j)` the open ones that hold
j of that seat's stones, for j from 1 to k - 1.
"""

import numpy as np

from grid_envs.core.arrays import Bytes, Record
from grid_envs.core.episode import span
from grid_envs.core.jit import inline, kernel
from grid_envs.inarow.rules import AXES, EMPTY, Lines, wins


def plane_count(players: int, k: int) -> int:
    return 1 + players * (k - 1)


@inline
def plane(rules: Record, seat: int, stones: int) -> int:
    index: int = seat * (rules.k - 1) + stones
    return index


@kernel
def clear(rules: Record, lines: Lines, threats: Bytes) -> None:
    """Set the counts to those of an empty board."""
    k, cells = rules.k, len(lines)
    for entry in range(cells, threats.size):
        threats.flat[entry] = 0
    for cell in range(cells):
        windows = 0
        for axis in range(AXES):
            for start in range(1, k + 1):
                line = lines[cell, axis]
                windows += (line[start] != cells) & (line[start + k - 1] != cells)
        threats[0, cell] = windows


@kernel
def update(
    rules: Record, lines: Lines, board: Bytes, threats: Bytes, cell: int, mark: int, sign: int
) -> None:
    """Count a stone in (`sign` 1) or out (-1). Its cell must be empty during the call."""
    k = rules.k
    for axis in range(AXES):
        line = lines[cell, axis]
        stones = total = squares = owner = 0
        for end in range(1, 2 * k):  # Slide the window along, with running sums of its pieces.
            piece = np.int64(board[line[np.uint64(end)]])
            gone = np.int64(board[line[np.uint64(end - k)]]) if end > k else EMPTY
            stones += int(piece != EMPTY) - int(gone != EMPTY)
            total += piece - gone
            squares += piece * piece - gone * gone
            owner = piece if piece != EMPTY else owner
            # The pieces are all equal just when their variance is zero. Walls make `total` < 0.
            if end < k or total < 0 or total * total != stones * squares:
                continue
            window = span(end - k + 1, end + 1)
            before = threats[plane(rules, owner - 1, stones) if stones else 0]
            for place in window:
                before[line[place]] -= sign
            if (stones == 0 or owner == mark) and stones + 1 < k:
                after = threats[plane(rules, mark - 1, stones + 1)]
                for place in window:
                    after[line[place]] += sign


@inline
def completes(
    rules: Record, lines: Lines, board: Bytes, threats: Bytes, cell: int, seat: int
) -> bool:
    """Whether `seat` could win on `cell`: the counts rule out nearly every cell at once."""
    if threats[plane(rules, seat, rules.k - 1), cell] == 0 or board[cell] != EMPTY:
        return False
    return wins(rules, lines, board, cell, seat + 1)
