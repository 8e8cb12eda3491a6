"""The `"features"` observation: the board, and what each direction would leave, as floats.

A row holds each cell's exponent over 10, and then four entries, one for each direction, of each
measure in turn. The measures are of the afterstate, and all are 0 for an illegal direction.
"""

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from grid_envs.compiled.jit import inline, span
from grid_envs.compiled.memory import array_at, stack_array
from grid_envs.game2048.kernels import lines, moves
from grid_envs.game2048.kernels.lines import Survey
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import DIRECTIONS, MAX_SIDE
from grid_envs.support.arrays import Bytes, Ints, Struct

Single = np.float32
Singles = NDArray[Single]

LEGAL, POINTS, EMPTY_CELLS, PAIRS, DISORDER, ROUGHNESS, DANGER, RATING = range(8)
MEASURES = 8

_PER_EXPONENT = Single(0.1)
_HALF_POINTS = Single(64)  # The score at which `POINTS` is a half.
_HALF_RATING = Single(2_500)  # How far behind the best promise `RATING` is a half.
_DANGER_COST = Single(85_000)  # In promise.
_HOPELESS = Single(-1e30)  # The promise of an illegal direction.

_MOST_CELLS = MAX_SIDE * MAX_SIDE


def box(cells: int, lowest: int, top: int) -> spaces.Box:
    length = cells + MEASURES * DIRECTIONS
    low, high = np.zeros(length, Single), np.ones(length, Single)
    low[:cells] = _PER_EXPONENT * Single(lowest)
    high[:cells] = _PER_EXPONENT * Single(top)
    high[cells:].reshape(MEASURES, DIRECTIONS)[[DISORDER, ROUGHNESS]] = 2 * top
    return spaces.Box(low, high, dtype=Single)


def order(cells: Ints, directions: Ints) -> Ints:
    """The old entry that each new one shows, once the cells and directions are in this order."""
    measures = cells.size + np.arange(MEASURES * DIRECTIONS).reshape(MEASURES, DIRECTIONS)
    return np.concatenate([cells.ravel(), measures[:, directions].ravel()], dtype=np.int64)


@inline
def describe(
    rules: Struct, table: Table, boards: Bytes, out: Singles | None, first: int, last: int
) -> None:
    """Write each board's features to its row of `out`, if there is one."""
    if out is None:
        return
    cells = moves.cell_count(table, boards)
    after = array_at(stack_array(_MOST_CELLS, np.int8).ctypes.data, boards[:1])  # For one board.
    for i in span(first, last):
        for cell in range(cells):
            out[i, cell] = _PER_EXPONENT * Single(boards[i, cell])
        measures, allowed = out[i][cells:], moves.legal_directions(rules, table, boards, i)
        for direction in range(DIRECTIONS):
            gain, _ = moves.afterstate(rules, table, boards, i, direction, after, 0)
            legal, survey = Single((allowed >> direction) & 1), lines.survey(rules, table, after, 0)
            _note(legal, Single(gain), survey, cells, measures[direction:])
    for i in span(first, last):  # Apart, since a wide read of narrow writes waits for them.
        measures = out[i][cells:]
        _rate(measures[LEGAL * DIRECTIONS :], measures[RATING * DIRECTIONS :])


@inline
def _note(legal: Single, gain: Single, after: Survey, cells: int, measures: Singles) -> None:
    """Write one direction's measures, but with its promise in the place of its rating."""
    points, share = legal * gain, legal * (Single(1) / Single(cells))
    # With one empty cell, no pair, and no 2 beside it, the game is as good as lost.
    room = Single(max(after.empty + after.pairs + (after.openings > 0), 1))
    danger = legal / (room * room)
    promise = Single(after.promise) - _DANGER_COST * danger
    measures[LEGAL * DIRECTIONS] = legal
    measures[POINTS * DIRECTIONS] = points / (points + _HALF_POINTS)
    measures[EMPTY_CELLS * DIRECTIONS] = share * Single(after.empty)
    measures[PAIRS * DIRECTIONS] = share * Single(after.pairs)
    measures[DISORDER * DIRECTIONS] = share * Single(after.disorder)
    measures[ROUGHNESS * DIRECTIONS] = share * Single(after.roughness)
    measures[DANGER * DIRECTIONS] = danger
    measures[RATING * DIRECTIONS] = promise + _HOPELESS * (Single(1) - legal)


@inline
def _rate(legal: Singles, promises: Singles) -> None:
    """Turn promises into ratings: 1 for the best direction, and toward 0 for worse ones."""
    best = _HOPELESS
    for direction in range(DIRECTIONS):
        best = max(best, promises[direction])
    for direction in range(DIRECTIONS):
        behind = best - promises[direction]
        promises[direction] = legal[direction] * _HALF_RATING / (_HALF_RATING + behind)
