"""A board has a row for each heap, and 1 for a stick. A move takes a stick and all to its right."""

import numpy as np

from grid_envs.compiled.jit import kernel


def first_board(rows, cols):
    """The last heap is full, and each one above it has a stick less, but at least one."""
    heaps = np.arange(cols - rows + 1, cols + 1).clip(min=1)
    return (np.arange(cols) < heaps[:, None]).astype(np.int8).ravel()


@kernel
def take(board, cols, stick):
    """Make a legal move on a flat board, and say whether it took the last stick."""
    for cell in range(stick, stick - stick % cols + cols):
        board[cell] = 0
    return not board.any()
