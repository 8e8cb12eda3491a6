"""The encodings of a 2048 board."""

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import inline, int64, kernel, unsigned
from grid_envs.compiled.memory import if_dtype
from grid_envs.core.episode import span
from grid_envs.game2048 import features, moves, padding
from grid_envs.game2048.moves import Table
from grid_envs.game2048.options import Options2048
from grid_envs.game2048.padding import Padded
from grid_envs.game2048.rules import BLOCKER, DIRECTIONS, EMPTY
from grid_envs.support.arrays import Array, Bytes, Struct

PLANES, EXPONENTS, AFTERSTATES, FEATURES = range(4)

_BOARDS = 1 + DIRECTIONS  # In an `afterstates` observation.


def box(options: Options2048, observation: str) -> spaces.Box:
    if observation == "features":
        return features.box(options)
    if observation == "planes":
        planes = options.top_exponent + 1 + (options.blockers > 0)
        return spaces.Box(0, 1, (planes, *options.size), np.int8)
    shape = options.size if observation == "exponents" else (_BOARDS, *options.size)
    return spaces.Box(BLOCKER if options.blockers else EMPTY, options.top_exponent, shape, np.int8)


@inline
def observe(rules: Struct, table: Table, boards: Bytes, out: Array, first: int, last: int) -> None:
    """Write each board's observation to its row of `out`, which has the dtype of its `box`."""
    observe_padded(rules, table, boards, None, out, first, last)


@kernel
def observe_all(rules: Struct, table: Table, boards: Bytes, out: Array) -> None:
    observe(rules, table, boards, out, 0, len(boards))


@inline
def observe_padded(
    rules: Struct,
    table: Table,
    boards: Bytes,
    padded: Padded | None,
    out: Array,
    first: int,
    last: int,
) -> None:
    """Like `observe`, but quicker for small boards whose padded copies are up to date."""
    # One of the two gets None for its array, and compiles to nothing.
    _encode(rules, table, boards, padded, if_dtype(out, np.int8), first, last)
    features.describe(rules, table, boards, padded, if_dtype(out, np.float32), first, last)


@inline
def _encode(
    rules: Struct,
    table: Table,
    boards: Bytes,
    padded: Padded | None,
    out: Bytes | None,
    first: int,
    last: int,
) -> None:
    if out is None:
        return
    cells = moves.cell_count(table, boards)
    if rules.observation == PLANES:
        for entry in span(first * out.shape[1], last * out.shape[1]):
            out.flat[entry] = 0
        for i in span(first, last):
            for cell in range(cells):
                # Read as unsigned, a blocker is above every tile: it gets the last plane.
                plane = min(int64(np.uint8(boards[i, cell])), cells + 2)
                out[i, unsigned(plane * cells + cell)] = 1
    elif rules.observation == EXPONENTS:
        for entry in span(first * cells, last * cells):
            out.flat[entry] = boards.flat[entry]
    elif padded is None:
        _afterstates(rules, table, boards, out, first, last)
    else:
        _afterstates(rules, padded.table, padded.boards, padded.afterstates, first, last)
        padding.trim(rules, padded.afterstates, out, first * _BOARDS, last * _BOARDS)


@inline
def _afterstates(
    rules: Struct, table: Table, boards: Bytes, out: Bytes, first: int, last: int
) -> None:
    for i in span(first, last):
        place = int64(i) * _BOARDS
        for direction in range(DIRECTIONS):
            after = unsigned(place + 1 + direction)
            moves.afterstate(rules, table, boards, i, direction, out, after)
        moves.copy(table, boards, i, out, unsigned(place))
