"""Grouping a batch's cells by what their planes hold.

Most cells of a large board look alike, so a per-cell network only has to run on a few of them.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.support.arrays import Array, Bytes, Ints, Words

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio.
_FREE = -1  # An empty slot of the hash table.


class Grouping(NamedTuple):
    """A batch's cells, as kinds. Two cells are of one kind if all their planes are equal."""

    kinds: Bytes  # (kinds, planes): the distinct cells
    kind_of_cell: Ints  # (n, cells)
    totals: Array  # (n, 2 * planes) float32: each board's sum of every plane, then its maximum


class _Scratch(NamedTuple):
    hashes: Words  # Of one board's cells.
    slots: Array  # A hash table of kinds, with linear probing. Its length is a power of two.
    keys: Words  # The hash of each kind.


def cell_kinds(planes: Bytes) -> Grouping:
    """Group the cells of a contiguous batch `(n, planes, cells)`."""
    n, depth, cells = planes.shape
    grouping = Grouping(
        np.empty((n * cells, depth), np.int8),
        np.empty((n, cells), np.int64),
        np.empty((n, 2 * depth), np.float32),
    )
    scratch = _Scratch(
        np.empty(cells, np.uint64),
        np.full(2 << (n * cells).bit_length(), _FREE, np.int32),
        np.empty(n * cells, np.uint64),
    )
    count = _group(planes, scratch, grouping)
    return grouping._replace(kinds=grouping.kinds[:count])


@inline
def _hash_and_total(planes: Bytes, i: int, hashes: Words, totals: Array) -> None:
    """Hash each cell of board `i`, and fill in the board's totals in the same pass."""
    _, depth, cells = planes.shape
    for cell in range(cells):
        hashes[cell] = 0
    for plane in range(depth):
        total = 0
        highest = 0
        for cell in range(cells):
            mixed = (hashes[cell] + np.uint64(planes[i, plane, cell])) * _HASH_MULTIPLIER
            hashes[cell] = mixed ^ (mixed >> np.uint64(32))
            total += planes[i, plane, cell]
            highest = max(highest, planes[i, plane, cell])
        totals[i, plane] = total
        totals[i, depth + plane] = highest


@kernel
def _group(planes: Bytes, scratch: _Scratch, grouping: Grouping) -> int:
    """Fill `grouping`, and return the number of kinds."""
    n, depth, cells = planes.shape
    hashes, slots, keys = scratch
    count = 0
    slot_mask = np.uint64(len(slots) - 1)
    for i in range(n):
        _hash_and_total(planes, i, hashes, grouping.totals)
        for cell in range(cells):
            slot = hashes[cell] & slot_mask
            while slots[slot] != _FREE and keys[slots[slot]] != hashes[cell]:
                slot = (slot + np.uint64(1)) & slot_mask
            if slots[slot] == _FREE:
                slots[slot] = count
                keys[count] = hashes[cell]
                for plane in range(depth):
                    grouping.kinds[count, plane] = planes[i, plane, cell]
                count += 1
            grouping.kind_of_cell[i, cell] = slots[slot]
    return count
