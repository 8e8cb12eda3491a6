"""The `"features"` observation: the board, and what each direction would leave, as floats.

A row holds each cell's exponent over 10, and then four entries, one for each direction, of each
measure in turn. The measures are of the afterstate, and all are 0 for an illegal direction.
"""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from grid_envs.compiled.jit import inline, unsigned
from grid_envs.compiled.memory import stack_array
from grid_envs.core.episode import span
from grid_envs.game2048 import lines, moves, packed, padding
from grid_envs.game2048.lines import Survey
from grid_envs.game2048.moves import Table
from grid_envs.game2048.options import MAX_SIDE, Options2048
from grid_envs.game2048.packed import Word
from grid_envs.game2048.padding import Padded
from grid_envs.game2048.rules import BLOCKER, DIRECTIONS, EMPTY, slide
from grid_envs.support.arrays import Bytes, Ints, Struct, Words

Single = np.float32
Singles = NDArray[Single]

LEGAL, POINTS, EMPTY_CELLS, PAIRS, DISORDER, ROUGHNESS, DANGER, RATING = range(8)
MEASURES = 8

_PER_EXPONENT = Single(0.1)
_HALF_POINTS = Single(64)  # The score at which `POINTS` is a half.
_HALF_RATING = Single(2_500)  # How far behind the best promise `RATING` is a half.
_DANGER_COST = Single(85_000)  # In promise.
_HOPELESS = Single(-1e30)  # The promise of an illegal direction.

_GROUP = 64  # Games that are measured together.
_SCRATCH = MEASURES * DIRECTIONS * _GROUP
_MOST_CELLS = MAX_SIDE * MAX_SIDE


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
    quick_table, quick_boards = padding.quickest(table, boards, padded)
    measures = stack_array(_SCRATCH, Single)
    for start in range(first, last, _GROUP):
        games = min(last - start, _GROUP)
        _measure(rules, quick_table, quick_boards, start, games, measures)
        _rate(games, measures)
        for game in span(0, games):
            _write_row(boards, unsigned(start) + game, measures, game, out)


@inline
def _write_row(boards: Bytes, i: int, measures: Singles, game: int, out: Singles) -> None:
    """Board `i` is number `game` of the group that was measured."""
    cells = boards.shape[1]
    for cell in span(0, cells):
        out[i, cell] = _PER_EXPONENT * Single(boards[i, cell])
    for measure in range(MEASURES):
        for direction in range(DIRECTIONS):
            entry = unsigned(cells + measure * DIRECTIONS + direction)
            out[i, entry] = measures[_place(measure, direction, game)]


@inline
def _place(measure: int, direction: int, game: int) -> int:
    """Scratch keeps a group's games side by side, so that SIMD works on several at once."""
    return unsigned((measure * DIRECTIONS + direction) * _GROUP) + game


@inline
def _measure(
    rules: Struct, table: Table, boards: Bytes, start: int, games: int, measures: Singles
) -> None:
    """Work out every measure, but leave each direction's promise in the place of its rating."""
    allowed = stack_array(_GROUP, np.int64)
    for game in span(0, games):
        allowed[game] = moves.legal_directions(rules, table, boards, unsigned(start) + game)
    for direction in range(DIRECTIONS):
        for game in span(0, games):
            measures[_place(LEGAL, direction, game)] = np.int32((allowed[game] >> direction) & 1)
        if table is None:
            _try_on_cells(rules, boards, start, games, direction, measures)
        else:
            _try_on_words(rules, table, boards, start, games, direction, measures)


@inline
def _try_on_cells(
    rules: Struct, boards: Bytes, start: int, games: int, direction: int, measures: Singles
) -> None:
    """Measure one direction in each game of a group, on a board of any size."""
    board = stack_array(_MOST_CELLS, np.int8)
    for game in span(0, games):
        for cell in range(boards.shape[1]):
            board[cell] = boards[unsigned(start) + game, cell]
        gain = Single(slide(rules, board, direction))
        _note(rules, gain, lines.survey_cells(rules, board), direction, game, measures)


@inline
def _try_on_words(
    rules: Struct,
    table: Words,
    boards: Bytes,
    start: int,
    games: int,
    direction: int,
    measures: Singles,
) -> None:
    """The same for packed boards. Look-ups have loops of their own, so that the rest uses SIMD."""
    a, b = stack_array(_GROUP, Word), stack_array(_GROUP, Word)
    c, d = stack_array(_GROUP, Word), stack_array(_GROUP, Word)
    gains, sums = stack_array(_GROUP, np.int32), stack_array(_GROUP, np.int64)
    for game in span(0, games):
        upper, lower = packed.load(boards, unsigned(start) + game)
        a[game], b[game] = packed.move_keys(upper, lower, direction)
    for game in span(0, games):
        a[game], b[game], gains[game], _ = packed.slide(table, (a[game], b[game]), direction)
    for game in span(0, games):
        a[game], b[game], c[game], d[game] = lines.line_keys(rules, a[game], b[game])
    for game in span(0, games):
        sums[game] = lines.look_up(table, (a[game], b[game], c[game], d[game]))
    for game in span(0, games):
        _note(rules, Single(gains[game]), lines.unpack(sums[game]), direction, game, measures)


@inline
def _note(
    rules: Struct, gain: Single, after: Survey, direction: int, game: int, measures: Singles
) -> None:
    """Turn a move's score and the survey of its afterstate into measures."""
    legal = measures[_place(LEGAL, direction, game)]
    points, share = legal * gain, legal * (Single(1) / Single(rules.rows * rules.cols))
    # With one empty cell, no pair, and no 2 beside it, the game is as good as lost.
    room = max(_single(after.empty + after.pairs + (after.openings > 0)), Single(1))
    danger = legal / (room * room)
    promise = _single(after.promise) - _DANGER_COST * danger
    measures[_place(POINTS, direction, game)] = points / (points + _HALF_POINTS)
    measures[_place(EMPTY_CELLS, direction, game)] = share * _single(after.empty)
    measures[_place(PAIRS, direction, game)] = share * _single(after.pairs)
    measures[_place(DISORDER, direction, game)] = share * _single(after.disorder)
    measures[_place(ROUGHNESS, direction, game)] = share * _single(after.roughness)
    measures[_place(DANGER, direction, game)] = danger
    measures[_place(RATING, direction, game)] = promise + _HOPELESS * (Single(1) - legal)


@inline
def _single(count: int) -> Single:
    """By way of 32 bits, since most processors can convert only those several at a time."""
    return Single(np.int32(count))


@inline
def _rate(games: int, measures: Singles) -> None:
    """Turn promises into ratings: 1 for the best direction, and toward 0 for worse ones."""
    for game in span(0, games):
        best = _HOPELESS
        for direction in range(DIRECTIONS):
            best = max(best, measures[_place(RATING, direction, game)])
        for direction in range(DIRECTIONS):
            legal, place = measures[_place(LEGAL, direction, game)], _place(RATING, direction, game)
            measures[place] = legal * _HALF_RATING / (_HALF_RATING + (best - measures[place]))
