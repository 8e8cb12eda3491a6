"""The `"features"` observation: the board, and measures of each direction's afterstate, as floats.

A row begins with each cell's exponent divided by 10. Then each measure has four entries, one for
each direction. All the measures of an illegal direction are 0.
"""

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from grid_envs.compiled.jit import inline, span
from grid_envs.compiled.memory import array_at, stack_array
from grid_envs.game2048.kernels import lines, moves
from grid_envs.game2048.kernels.lines import LineStats
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import DIRECTIONS, MAX_SIDE
from grid_envs.support.arrays import Bytes, Ints, Struct

Single = np.float32
Singles = NDArray[Single]

LEGAL, POINTS, EMPTY_CELLS, PAIRS, DISORDER, ROUGHNESS, DANGER, RATING = range(8)
MEASURES = 8

_PER_EXPONENT = Single(0.1)
_HALF_POINTS = Single(64)  # The score at which `POINTS` is a half.
# These three are in the units of `LineStats.heuristic`.
_HALF_RATING = Single(2_500)  # `RATING` is a half for a direction this far behind the best.
_DANGER_COST = Single(85_000)  # What a `DANGER` of 1 takes off a direction's heuristic.
_ILLEGAL_HEURISTIC = Single(-1e30)

_MOST_CELLS = MAX_SIDE * MAX_SIDE


def box(cells: int, lowest: int, top: int) -> spaces.Box:
    """The space of the features, for boards whose exponents go from `lowest` to `top`."""
    length = cells + MEASURES * DIRECTIONS
    low = np.zeros(length, Single)
    high = np.ones(length, Single)
    low[:cells] = _PER_EXPONENT * Single(lowest)
    high[:cells] = _PER_EXPONENT * Single(top)
    high[cells:].reshape(MEASURES, DIRECTIONS)[[DISORDER, ROUGHNESS]] = 2 * top
    return spaces.Box(low, high, dtype=Single)


def order(cells: Ints, directions: Ints) -> Ints:
    """The permutation of the features that goes with a permutation of the cells and directions."""
    measures = cells.size + np.arange(MEASURES * DIRECTIONS).reshape(MEASURES, DIRECTIONS)
    return np.concatenate([cells.ravel(), measures[:, directions].ravel()], dtype=np.int64)


@inline
def describe(
    rules: Struct, table: Table, boards: Bytes, out: Singles | None, first: int, last: int
) -> None:
    """Write each board's features to its row of `out`. With None for `out`, do nothing."""
    if out is None:
        return
    cells = moves.cell_count(table, boards)
    after = array_at(stack_array(_MOST_CELLS, np.int8).ctypes.data, boards[:1])  # One board.
    for i in span(first, last):
        for cell in range(cells):
            out[i, cell] = _PER_EXPONENT * Single(boards[i, cell])
        measures = out[i][cells:]
        legal_bits = moves.legal_directions(rules, table, boards, i)
        for direction in range(DIRECTIONS):
            gain, _ = moves.afterstate(rules, table, boards, i, direction, after, 0)
            legal = Single((legal_bits >> direction) & 1)
            stats = lines.board_stats(rules, table, after, 0)
            _write_measures(legal, Single(gain), stats, cells, measures[direction:])
    # Rating is a pass of its own, since a wide read stalls on the narrow writes just before it.
    for i in span(first, last):
        measures = out[i][cells:]
        _rate(measures[LEGAL * DIRECTIONS :], measures[RATING * DIRECTIONS :])


@inline
def _write_measures(
    legal: Single, gain: Single, after: LineStats, cells: int, measures: Singles
) -> None:
    """Write one direction's measures, with its heuristic where `_rate` will put its rating.

    `legal` is 1 or 0, and multiplying by it blanks an illegal direction without a branch.
    """
    points = legal * gain
    per_cell = legal * (Single(1) / Single(cells))
    # With one empty cell, no pair, and no 2 beside that cell, the game is as good as lost.
    has_opening = after.openings > 0
    room = Single(max(after.empty + after.pairs + has_opening, 1))
    danger = legal / (room * room)
    heuristic = Single(after.heuristic) - _DANGER_COST * danger
    measures[LEGAL * DIRECTIONS] = legal
    measures[POINTS * DIRECTIONS] = points / (points + _HALF_POINTS)
    measures[EMPTY_CELLS * DIRECTIONS] = per_cell * Single(after.empty)
    measures[PAIRS * DIRECTIONS] = per_cell * Single(after.pairs)
    measures[DISORDER * DIRECTIONS] = per_cell * Single(after.disorder)
    measures[ROUGHNESS * DIRECTIONS] = per_cell * Single(after.roughness)
    measures[DANGER * DIRECTIONS] = danger
    measures[RATING * DIRECTIONS] = heuristic + _ILLEGAL_HEURISTIC * (Single(1) - legal)


@inline
def _rate(legal: Singles, heuristics: Singles) -> None:
    """Turn heuristics into ratings: 1 for the best direction, and toward 0 for worse ones."""
    best = _ILLEGAL_HEURISTIC
    for direction in range(DIRECTIONS):
        best = max(best, heuristics[direction])
    for direction in range(DIRECTIONS):
        behind = best - heuristics[direction]
        heuristics[direction] = legal[direction] * _HALF_RATING / (_HALF_RATING + behind)
