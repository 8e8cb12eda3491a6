"""N-tuple features: a board's value is a sum of table entries, each picked by a few cells.

This is the n-tuple network of Szubert and Jaśkowski, "Temporal Difference Learning of N-Tuple
Networks for the Game 2048", 2014. Each tuple is read under every symmetry of the board, and each
such reading is one feature. A tuple's features share one table (symmetric sampling).
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline
from grid_envs.compiled.memory import prefetch_item
from grid_envs.core.rules.symmetry import cell_orders
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes

Tuples = tuple[tuple[int, ...], ...]

MAX_CELLS = 6
MAX_TUPLES = 256
MAX_ENTRIES = 1 << 28
_DIGITS = 16
TOP_DIGIT = _DIGITS - 1  # Blockers and tiles from 32768 up share this digit: none merges soon.

SIX_CELL_TUPLES: Tuples = (
    (0, 1, 2, 3, 4, 5),
    (4, 5, 6, 7, 8, 9),
    (0, 1, 2, 4, 5, 6),
    (4, 5, 6, 8, 9, 10),
)
"""The usual network for 4×4 boards, in row-major cells."""
FOUR_CELL_TUPLES: Tuples = ((0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 4, 5), (1, 2, 5, 6), (5, 6, 9, 10))
"""Every line and square of a 4×4 board."""


class Features(NamedTuple):
    """A board's entry for feature f is `offsets[f] + sum(digit[cell] * scales[cell, f])`.

    Most scales are 0. The dense matrix is still faster, since its products vectorise.
    """

    scales: Array  # (cells, features) int32
    offsets: Array  # (features,) int32


def default_tuples(rows: int, cols: int) -> Tuples:
    """Six-cell tuples where they fit in memory; lines and squares of four on larger boards."""
    if (rows, cols) == (4, 4):
        return SIX_CELL_TUPLES
    line = (1, min(cols, 4))
    column = (min(rows, 4), 1)
    blocks = [(2, 3), (3, 2)] if 4 < rows * cols <= 16 else [(2, 2)]
    grid = np.arange(rows * cols).reshape(rows, cols)
    orders = cell_orders(rows, cols)
    found: dict[tuple[int, ...], tuple[int, ...]] = {}
    for height, width in (*blocks, line, column):
        for top, left in itertools.product(range(rows - height + 1), range(cols - width + 1)):
            cells = grid[top : top + height, left : left + width].ravel()
            # Tuples that a symmetry turns into each other have the same canonical form.
            canonical = min(tuple(sorted(order.ravel()[cells].tolist())) for order in orders)
            found.setdefault(canonical, tuple(cells.tolist()))
    return tuple(found.values())


def checked_tuples(tuples: object, cells: int) -> Tuples:
    """A user's tuples for a board of so many cells, as plain integers."""
    checked = []
    for entry in _checked_list(tuples, MAX_TUPLES, tuples):
        given = _checked_list(entry, MAX_CELLS, tuples)
        members = tuple(checks.integer("a tuple's cell", cell, 0, cells - 1) for cell in given)
        if len(set(members)) < len(members):
            raise ValueError(f"a tuple must not repeat a cell: {checks.brief(tuples)}")
        checked.append(members)
    entries = entry_count(tuple(checked))
    if entries > MAX_ENTRIES:
        raise ValueError(f"tuples need {entries:,} entries: at most {MAX_ENTRIES:,} fit")
    return tuple(checked)


def _checked_list(items: object, max_length: int, tuples: object) -> Sequence[object]:
    if isinstance(items, Sequence) and 1 <= len(items) <= max_length:
        return items
    raise ValueError(
        f"tuples must be 1 to {MAX_TUPLES} lists of 1 to {MAX_CELLS} cells, "
        f"not {checks.brief(tuples)}"
    )


def entry_count(tuples: Tuples) -> int:
    """The number of weights in all the tuples' tables."""
    return sum(_DIGITS ** len(cells) for cells in tuples)


def make_features(rows: int, cols: int, tuples: Tuples) -> Features:
    """The features of checked tuples, tuple by tuple."""
    orders = cell_orders(rows, cols)
    scales = np.zeros((rows * cols, len(tuples), len(orders)), np.int32)
    for t, cells in enumerate(tuples):
        for s, order in enumerate(orders):
            scales[order.ravel()[list(cells)], t, s] = _DIGITS ** np.arange(len(cells))
    offsets = np.repeat([entry_count(tuples[:t]) for t in range(len(tuples))], len(orders))
    return Features(scales.reshape(rows * cols, -1), offsets.astype(np.int32))


@inline
def find_entries(features: Features, board: Bytes, entries: Array) -> None:
    """Fill int32 `entries` with the table index of each feature of a flat exponent board."""
    for f in range(len(entries)):
        entries[f] = features.offsets[f]
    for cell in range(len(board)):
        # A blocker is negative, so the unsigned cast takes it above `TOP_DIGIT`.
        digit = np.int32(min(np.uint8(board[cell]), np.uint8(TOP_DIGIT)))
        for f in range(len(entries)):
            entries[f] += digit * features.scales[cell, f]


@inline
def prefetch(table: Array, entries: Array) -> None:
    """Start loading rows of a table. They are far apart, so waiting for each would dominate."""
    for f in range(len(entries)):
        prefetch_item(table, entries[f] * table.shape[1])


@inline
def total(table: Array, entries: Array) -> float:
    """A board's value: the sum of its entries in the first column of a table."""
    even = np.float32(0)  # Two sums halve the chain of dependent additions.
    odd = np.float32(0)
    for f in range(len(entries) // 2):  # A board has an even number of symmetries.
        even += table[np.uint32(entries[2 * f]), 0]
        odd += table[np.uint32(entries[2 * f + 1]), 0]
    return float(even + odd)
