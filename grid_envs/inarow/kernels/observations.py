"""The three observations of an in-a-row position, each from the view of the seat `viewer`."""

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import inline, span, unsigned
from grid_envs.inarow.kernels.rules import AXES, EMPTY, Rules, seats_after
from grid_envs.inarow.kernels.threats import EMPTY_PLANE, plane, plane_count
from grid_envs.support.arrays import Bytes

NAMES = ("planes", "board", "threats")
PLANES, BOARD, THREATS = range(3)


def box(rules: Rules, encoding: int) -> spaces.Box:
    size = (rules.rows, rules.cols)
    if encoding == PLANES:
        return spaces.Box(0, 1, (rules.players + 1, *size), np.int8)
    if encoding == BOARD:
        return spaces.Box(0, rules.players, size, np.int8)
    return spaces.Box(0, AXES * rules.k, (plane_count(rules.players, rules.k), *size), np.int8)


# Below, marks are cast to int8: comparing bytes with bytes fits far more cells into a register.


@inline
def write_planes(rules: Rules, stones: Bytes, viewer: int, out: Bytes) -> None:
    """Write a 0/1 plane for each seat, in turn order from the viewer, then one for empty cells."""
    cells = rules.rows * rules.cols
    for mark in range(rules.players + 1):
        index = rules.players if mark == EMPTY else seats_after(rules, viewer, mark - 1)
        for cell in span(0, cells):
            out.flat[unsigned(index * cells) + cell] = stones[cell] == np.int8(mark)


@inline
def write_board(rules: Rules, stones: Bytes, viewer: int, out: Bytes) -> None:
    """Write the board with its marks rotated, so that the viewer's mark is 1."""
    shift = np.int8(viewer)
    players = np.int8(rules.players)
    for cell in span(0, out.size):
        shown = np.int8(stones[cell] - shift)
        shown = np.int8(shown + players) if shown < 1 else shown
        out.flat[cell] = np.int8(EMPTY) if stones[cell] == EMPTY else shown


@inline
def write_threats(rules: Rules, threats: Bytes, viewer: int, out: Bytes) -> None:
    """Write the plane of empty windows, then each seat's planes, in turn order from the viewer."""
    cells = rules.rows * rules.cols
    last_plane = len(threats) - 1
    source = EMPTY_PLANE
    for index in range(len(threats)):
        counts = threats[source]
        for cell in span(0, cells):
            out.flat[unsigned(index * cells) + cell] = counts[cell]
        # After the last seat's last plane comes plane 1, which is seat 0's first.
        source = plane(rules, viewer, 1) if index == 0 else source % last_plane + 1
