"""The `"features"` observation: the board, and what each direction would leave, as floats.

A row holds each cell's exponent over 10, and then four entries, one for each direction, of each
measure in turn. The measures are of the afterstate, and all are 0 for an illegal direction.
"""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from grid_envs.compiled.jit import inline
from grid_envs.core.episode import span
from grid_envs.game2048 import lines, moves, packed, padding
from grid_envs.game2048.lines import Survey
from grid_envs.game2048.moves import Table
from grid_envs.game2048.options import Options2048
from grid_envs.game2048.padding import Padded
from grid_envs.game2048.rules import BLOCKER, DIRECTIONS, EMPTY, Index, slide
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


def length(cells: int) -> int:
    return cells + MEASURES * DIRECTIONS


def box(options: Options2048) -> spaces.Box:
    cells, top = options.cells, options.top_exponent
    low, high = np.zeros(length(cells), Single), np.ones(length(cells), Single)
    low[:cells] = _PER_EXPONENT * Single(BLOCKER if options.blockers else EMPTY)
    high[:cells] = _PER_EXPONENT * Single(top)
    high[cells:].reshape(MEASURES, DIRECTIONS)[[DISORDER, ROUGHNESS]] = 2 * top
    return spaces.Box(low, high, dtype=Single)


def order(cells: Ints, directions: Sequence[int]) -> Ints:
    """The old entry that each new one shows, once the cells and directions are in this order."""
    measures = cells.size + np.arange(MEASURES * DIRECTIONS).reshape(MEASURES, DIRECTIONS)
    return np.concatenate([cells.ravel(), measures[:, directions].ravel()], dtype=np.int64)


@inline
def describe(
    rules: Struct,
    table: Table,
    boards: Bytes,
    padded: Padded | None,
    out: Singles | None,
    first: int,
    last: int,
) -> None:
    """Write each board's features to its row of `out`, if there is one."""
    if out is None:
        return
    cells = moves.cell_count(table, boards)
    quick_table, quick_boards = padding.quickest(table, boards, padded)
    for i in span(first, last):
        legal = moves.legal_directions(rules, quick_table, quick_boards, i)
        for direction in range(DIRECTIONS):
            gain, after = _try(rules, quick_table, quick_boards, i, direction, out)
            _write_measures(out, i, cells, direction, (legal >> direction) & 1, gain, after)
    for i in span(first, last):
        _rate(out, i, cells)
        for cell in range(cells):
            out[i, cell] = _PER_EXPONENT * Single(boards[i, cell])


@inline
def _try(
    rules: Struct, table: Table, boards: Bytes, i: int, direction: int, out: Singles
) -> tuple[int, Survey]:
    """A move's score, and the survey of its afterstate."""
    if table is None:
        # The entries for the board are written last. Until then their bytes serve as scratch.
        after = out[i].view(np.int8)[: boards.shape[1]]
        for cell in range(len(after)):
            after[cell] = boards[i, cell]
        return slide(rules, after, direction), lines.survey_cells(rules, after)
    upper, lower = packed.load(boards, i)
    keys = packed.move_keys(upper, lower, direction)
    upper, lower, gain, _ = packed.slide(table, keys, direction)
    return gain, lines.survey_words(rules, table, upper, lower)


@inline
def _place(cells: int, measure: int, direction: int) -> Index:
    return Index(cells + measure * DIRECTIONS + direction)


@inline
def _write_measures(
    out: Singles, i: int, cells: int, direction: int, is_legal: int, gain: int, after: Survey
) -> None:
    """Write every measure, but leave the direction's promise in the place of its rating."""
    legal = Single(is_legal)
    per_cell = legal / Single(cells)
    # With room for just one tile, no pair, and no 2 for the new tile to join, the game is lost.
    room = Single(max(after.empty + after.pairs + min(after.openings, 1), 1))
    danger = legal / (room * room)
    promise = Single(after.promise) - _DANGER_COST * danger
    out[i, _place(cells, LEGAL, direction)] = legal
    out[i, _place(cells, POINTS, direction)] = legal * Single(gain) / (Single(gain) + _HALF_POINTS)
    out[i, _place(cells, EMPTY_CELLS, direction)] = per_cell * Single(after.empty)
    out[i, _place(cells, PAIRS, direction)] = per_cell * Single(after.pairs)
    out[i, _place(cells, DISORDER, direction)] = per_cell * Single(after.disorder)
    out[i, _place(cells, ROUGHNESS, direction)] = per_cell * Single(after.roughness)
    out[i, _place(cells, DANGER, direction)] = danger
    out[i, _place(cells, RATING, direction)] = promise + _HOPELESS * (Single(1) - legal)


@inline
def _rate(out: Singles, i: int, cells: int) -> None:
    """Turn promises into ratings: 1 for the best direction, and toward 0 for worse ones."""
    best = _HOPELESS
    for direction in range(DIRECTIONS):
        best = max(best, out[i, _place(cells, RATING, direction)])
    for direction in range(DIRECTIONS):
        legal, place = out[i, _place(cells, LEGAL, direction)], _place(cells, RATING, direction)
        out[i, place] = legal * _HALF_RATING / (_HALF_RATING + (best - out[i, place]))
