"""The three encodings of an in-a-row position, each from one seat's view."""

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import inline, kernel
from grid_envs.inarow.options import InARowOptions
from grid_envs.inarow.rules import AXES, EMPTY, seats_after
from grid_envs.inarow.threats import plane, plane_count
from grid_envs.support.arrays import Bytes, Struct

PLANES, BOARD, THREATS = range(3)


def box(options: InARowOptions, observation: str) -> spaces.Box:
    if observation == "planes":
        return spaces.Box(0, 1, (options.players + 1, *options.size), np.int8)
    if observation == "board":
        return spaces.Box(0, options.players, options.size, np.int8)
    planes = plane_count(options.players, options.k)
    return spaces.Box(0, AXES * options.k, (planes, *options.size), np.int8)


@inline
def observe(
    rules: Struct, board: Bytes, threats: Bytes | None, i: int, viewer: int, out: Bytes
) -> None:
    """Write a game's observation to the flat array `out`."""
    cells = len(board) - 1  # Below, comparing int8 with int8 fits far more cells into a register.
    if rules.observation == PLANES:
        for mark in range(rules.players + 1):
            index = rules.players if mark == EMPTY else seats_after(rules, viewer, mark - 1)
            for cell in range(cells):
                out[np.uint64(index * cells + cell)] = board[cell] == np.int8(mark)
    elif rules.observation == BOARD:
        for cell in range(cells):
            out[cell] = EMPTY
        for seat in range(rules.players):
            stone, shown = np.int8(seat + 1), np.int8(seats_after(rules, viewer, seat) + 1)
            for cell in range(cells):
                out[cell] |= shown * (board[cell] == stone)
    elif threats is not None:
        # Seats' planes lie end to end, so the view is a rotation of all but plane 0.
        counts = threats[i]
        split, size = plane(rules, viewer, 1) * cells, counts.size
        for entry in range(cells):
            out[entry] = counts.flat[entry]
        for entry in range(size - split):
            out[np.uint64(cells + entry)] = counts.flat[np.uint64(split + entry)]
        for entry in range(split - cells):
            out[np.uint64(cells + size - split + entry)] = counts.flat[np.uint64(cells + entry)]


@kernel
def view(rules: Struct, board: Bytes, threats: Bytes | None, i: int, seat: int, out: Bytes) -> None:
    """`observe`, for Python to call."""
    observe(rules, board, threats, i, seat, out)
