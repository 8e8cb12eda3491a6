"""The three encodings of a 2048 board."""

import numpy as np
from gymnasium import spaces

from grid_envs.core.arrays import Bytes, Record, Words
from grid_envs.core.jit import inline
from grid_envs.game2048 import moves
from grid_envs.game2048.options import Options2048
from grid_envs.game2048.rules import BLOCKER, DIRECTIONS, EMPTY

PLANES, EXPONENTS, AFTERSTATES = range(3)


def box(options: Options2048, observation: str) -> spaces.Box:
    if observation == "planes":
        planes = options.top_exponent + 1 + (options.blockers > 0)
        return spaces.Box(0, 1, (planes, *options.size), np.int8)
    shape = options.size if observation == "exponents" else (1 + DIRECTIONS, *options.size)
    return spaces.Box(BLOCKER if options.blockers else EMPTY, options.top_exponent, shape, np.int8)


@inline
def observe(rules: Record, table: Words, board: Bytes, out: Bytes) -> None:
    """Write a board's observation to the flat array `out`."""
    cells = len(board)
    if rules.observation == PLANES:
        for entry in range(len(out)):
            out[entry] = 0
        for cell in range(cells):
            plane = cells + 2 if board[cell] == BLOCKER else board[cell]
            out[np.uint64(plane * cells + cell)] = 1
        return
    moves.copy(rules, board, out)
    if rules.observation == AFTERSTATES:
        for direction in range(DIRECTIONS):
            start = (direction + 1) * cells
            moves.slide(rules, table, board, direction, out[start : start + cells])
