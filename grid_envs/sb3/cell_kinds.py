"""Grouping a batch's cells by what their planes hold.

Most cells of a large board look alike, so a per-cell network only has to run on a few of them.
"""

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.support.arrays import Array, Bytes, Ints, Words

_MIX = np.uint64(0x9E3779B97F4A7C15)


def cell_kinds(planes: Bytes) -> tuple[Bytes, Ints, Array]:
    """From `(n, planes, cells)`: the distinct columns, each cell's index among them, and each
    board's sum and maximum of every plane."""
    n, depth, cells = planes.shape
    kinds, index = np.empty((n * cells, depth), np.int8), np.empty((n, cells), np.int64)
    totals = np.empty((n, 2 * depth), np.float32)
    slots = np.full(2 << (n * cells).bit_length(), -1, np.int32)
    keys = np.empty(n * cells, np.uint64)
    count = _group(planes, np.empty(cells, np.uint64), slots, keys, kinds, index, totals)
    return kinds[:count], index, totals


@kernel
def _group(
    planes: Bytes,
    hashes: Words,
    slots: Array,
    keys: Words,
    kinds: Bytes,
    index: Ints,
    totals: Array,
) -> int:
    n, depth, cells = planes.shape
    count, last_slot = 0, np.uint64(len(slots) - 1)
    for i in range(n):
        for cell in range(cells):
            hashes[cell] = 0
        for plane in range(depth):
            total = most = 0
            for cell in range(cells):
                mixed = (hashes[cell] + np.uint64(planes[i, plane, cell])) * _MIX
                hashes[cell] = mixed ^ (mixed >> np.uint64(32))
                total, most = total + planes[i, plane, cell], max(most, planes[i, plane, cell])
            totals[i, plane], totals[i, depth + plane] = total, most
        for cell in range(cells):
            slot = hashes[cell] & last_slot
            while slots[slot] >= 0 and keys[slots[slot]] != hashes[cell]:
                slot = (slot + np.uint64(1)) & last_slot
            if slots[slot] < 0:
                slots[slot], keys[count] = count, hashes[cell]
                for plane in range(depth):
                    kinds[count, plane] = planes[i, plane, cell]
                count += 1
            index[i, cell] = slots[slot]
    return count
