"""The three encodings of an in-a-row position, each from one seat's view."""

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import inline, kernel, unsigned, vectorised
from grid_envs.core.episode import span
from grid_envs.inarow import small_boards
from grid_envs.inarow.options import InARowOptions
from grid_envs.inarow.rules import AXES, EMPTY, seats_after
from grid_envs.inarow.threats import plane, plane_count
from grid_envs.support.arrays import Bytes, Ints, Struct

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
    """Write a game's observation to the flat array `out`. Its counts are `threats[i]`."""
    cells = len(board) - 1
    if rules.observation == PLANES and small_boards.is_small(cells):
        small_boards.write_planes(board, cells, rules.players, viewer, out)
    elif rules.observation == PLANES:
        _write_planes(rules, board, viewer, out)
    elif rules.observation == BOARD:
        _write_board(rules, board, viewer, out)
    elif threats is not None:
        _write_threats(rules, threats[i], viewer, out)


@kernel
def view(rules: Struct, board: Bytes, threats: Bytes | None, i: int, seat: int, out: Bytes) -> None:
    """`observe`, for Python to call."""
    observe(rules, board, threats, i, seat, out)


@vectorised
def relative_boards(rules: Struct, boards: Bytes, seats: Ints, out: Bytes) -> None:
    """Write each game's `"board"` observation, as its entry of `seats` sees it, to `out[i]`."""
    for i in range(len(boards)):
        _write_board(rules, boards[i], seats[i], out[i])


# Below, marks are cast to int8: comparing bytes with bytes fits far more cells into a register.


@inline
def _write_planes(rules: Struct, board: Bytes, viewer: int, out: Bytes) -> None:
    cells = len(board) - 1
    for mark in range(rules.players + 1):
        index = rules.players if mark == EMPTY else seats_after(rules, viewer, mark - 1)
        for cell in span(0, cells):
            out[unsigned(index * cells) + cell] = board[cell] == np.int8(mark)


@inline
def _write_board(rules: Struct, board: Bytes, viewer: int, out: Bytes) -> None:
    shift, players = np.int8(viewer), np.int8(rules.players)
    for cell in span(0, len(board) - 1):
        shown = np.int8(board[cell] - shift)  # The viewer's mark becomes 1.
        shown = np.int8(shown + players) if shown < 1 else shown
        out[cell] = np.int8(EMPTY) if board[cell] == EMPTY else shown


@inline
def _write_threats(rules: Struct, threats: Bytes, viewer: int, out: Bytes) -> None:
    """Plane 0, then the planes of the seats from the viewer on, then those of the seats before."""
    cells, size = threats.shape[1], threats.size
    viewers_start = plane(rules, viewer, 1) * cells
    _copy(threats, 0, cells, out, 0)
    _copy(threats, viewers_start, size, out, cells)
    _copy(threats, cells, viewers_start, out, cells + size - viewers_start)


@inline
def _copy(source: Bytes, start: int, end: int, out: Bytes, to: int) -> None:
    """`out[to : to + end - start] = source.flat[start:end]`, which Numba does more slowly."""
    for entry in range(end - start):
        out[unsigned(to + entry)] = source.flat[unsigned(start + entry)]
