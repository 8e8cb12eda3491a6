"""Measures of a board that are sums over its rows and columns, for shaping and for features.

`_survey_line` defines them. On the packed path its results are looked up in a table.
"""

import functools
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, unsigned
from grid_envs.game2048.kernels import packed
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.packed import MOVES, ROWS, Word
from grid_envs.game2048.kernels.rules import BLOCKER, EMPTY
from grid_envs.support.arrays import Bytes, Ints, Struct, Words


class Survey(NamedTuple):
    """What a line, or a whole board, is like. Tiles count by their exponents."""

    empty: int  # Cells.
    pairs: int  # Of equal tiles that a move along their line would merge.
    openings: int  # Places where an empty cell touches a 2.
    disorder: int  # The lesser of each line's rises and falls.
    roughness: int  # The differences between touching tiles.
    promise: int  # Higher for lines that a good player would rather have.


# What `promise` counts for each thing in a line. An evolution strategy found the weights, for a
# player of the standard game that always takes the most promising direction.
_SQUARE = -370  # Each tile's square, so that merging is good.
_PAIR = 320  # The square of each pair's tile.
_EDGE_PAIR = -1850  # Each pair on the edge, where the tiles should stay put.
_OPENING = 740
_DESCENT = 93  # The tile at one end, times how many fall away from it with no gap or rise.
_ROUGHNESS = -330
_SQUARES_VARIATION = -66  # The rises and falls of the squares,
_SQUARES_DISORDER = -90  # and the lesser of the two.

# Where each field of a `Survey` starts in a table entry. Each has room for the sum of eight lines.
_PAIRS_AT, _OPENINGS_AT, _DISORDER_AT, _ROUGHNESS_AT, _PROMISE_AT = 6, 12, 18, 26, 36


@inline
def survey(rules: Struct, table: Table, boards: Bytes, i: int) -> Survey:
    """Of board `i`."""
    if table is None:
        return _survey_cells(rules, boards[i])
    upper, lower = packed.load(boards, i)
    left, right = packed.transpose(upper, lower)
    return _unpack(_four_entries(table, upper, lower) + _four_entries(table, left, right))


@inline
def _survey_cells(rules: Struct, board: Bytes) -> Survey:
    rows, cols, total = rules.rows, rules.cols, Survey(0, 0, 0, 0, 0, 0)
    for row in range(rows):
        total = _add(total, _survey_line(board, row * cols, 1, cols, _is_edge(row, rows)))
    for col in range(cols):
        total = _add(total, _survey_line(board, col, cols, rows, _is_edge(col, cols)))
    return _counting_cells_once(total)


@inline
def _is_edge(line: int, lines: int) -> bool:
    return (line == 0) | (line == lines - 1)


@inline
def _add(a: Survey, b: Survey) -> Survey:
    return Survey(
        a.empty + b.empty,
        a.pairs + b.pairs,
        a.openings + b.openings,
        a.disorder + b.disorder,
        a.roughness + b.roughness,
        a.promise + b.promise,
    )


@inline
def _counting_cells_once(total: Survey) -> Survey:
    """Every empty cell is in a row and in a column."""
    empty, pairs, openings, disorder, roughness, promise = total
    return Survey(empty >> 1, pairs, openings, disorder, roughness, promise)


@inline
def _survey_line(board: Bytes, first: int, step: int, length: int, on_edge: bool) -> Survey:
    """Of the line `first, first + step, ...`. A blocker is as low as an empty cell."""
    empty = pairs = openings = roughness = squares = paired_squares = 0
    variation = squares_variation = 0  # The rises plus the falls.
    falling = rising = 0  # How many tiles fall away from the first cell, and rise to this one.
    start = previous = max(int64(board[unsigned(first)]), 0)
    previous_piece, unpaired, is_falling = BLOCKER, EMPTY, True
    cell, end = first, first + length * step
    while cell != end:
        piece = int64(board[unsigned(cell)])
        height = max(piece, 0)
        square, difference = height * height, abs(height - previous)
        is_pair = (piece > 0) & (piece == unpaired)
        is_falling &= (height > 0) & (height <= previous)

        empty += piece == EMPTY
        pairs += is_pair
        openings += (min(piece, previous_piece) == EMPTY) & (piece + previous_piece == 1)
        roughness += difference * ((height > 0) & (previous > 0))
        squares += square
        paired_squares += square * is_pair
        variation += difference
        squares_variation += difference * (height + previous)
        falling += is_falling
        rising = (rising * (height >= previous) + 1) * (height > 0)

        unpaired = piece * (not is_pair) + unpaired * (piece == EMPTY)  # It outlasts a gap.
        previous_piece, previous, cell = piece, height, cell + step

    promise = (
        _SQUARE * squares
        + _PAIR * paired_squares
        + _EDGE_PAIR * on_edge * pairs
        + _OPENING * openings
        + _DESCENT * max(start * falling, previous * rising)
        + _ROUGHNESS * roughness
        + _SQUARES_VARIATION * squares_variation
        + _SQUARES_DISORDER * _disorder(squares_variation, start * start, previous * previous)
    )
    return Survey(empty, pairs, openings, _disorder(variation, start, previous), roughness, promise)


@inline
def _disorder(variation: int, start: int, end: int) -> int:
    """The lesser of a line's rises and falls, from their sum and the heights of its two ends."""
    return (variation - abs(end - start)) >> 1


def table_for(rules: Struct, with_surveys: bool = False) -> Table:
    """The table that kernels take with these rules. Only a 4×4 board has one.

    :param with_surveys: Whether it must serve `survey` too.
    """
    if not rules["rows"] == rules["cols"] == packed.SIDE:
        return None
    build = _table_with_surveys if with_surveys else packed.row_table
    return build(int(rules["merge"]), bool(rules["fixed"]))


@functools.cache
def _table_with_surveys(merge: int, fixed: bool) -> Words:
    """`packed.row_table`, then every row's survey as an inner line, then as one on the edge."""
    surveys = np.zeros((2, ROWS), np.int64)
    _fill_table(surveys, packed.every_row())
    return np.concatenate([packed.row_table(merge, fixed), surveys.view(np.uint64).ravel()])


@kernel
def _fill_table(surveys: Ints, rows: Bytes) -> None:
    for on_edge in range(2):
        for key in range(ROWS):
            surveys[on_edge, key] = _pack(_survey_line(rows[key], 0, 1, packed.SIDE, on_edge == 1))


@inline
def _four_entries(table: Words, upper: Word, lower: Word) -> int:
    """The sum of the entries of a packed board's rows."""
    top, second = packed.halves(packed.row_keys(upper))
    third, bottom = packed.halves(packed.row_keys(lower))
    inner, edge = Word(MOVES), Word(MOVES + ROWS)
    inside = table[inner + second] + table[inner + third]
    return int64(table[edge + top] + inside + table[edge + bottom])


@inline
def _pack(line: Survey) -> int:
    """One number, such that adding two of them adds their surveys."""
    return (
        line.empty
        | line.pairs << _PAIRS_AT
        | line.openings << _OPENINGS_AT
        | line.disorder << _DISORDER_AT
        | line.roughness << _ROUGHNESS_AT
        | line.promise << _PROMISE_AT
    )


@inline
def _unpack(entry: int) -> Survey:
    """A board's survey, from the sum of its lines' entries."""
    total = Survey(
        _bits(entry, 0, _PAIRS_AT),
        _bits(entry, _PAIRS_AT, _OPENINGS_AT),
        _bits(entry, _OPENINGS_AT, _DISORDER_AT),
        _bits(entry, _DISORDER_AT, _ROUGHNESS_AT),
        _bits(entry, _ROUGHNESS_AT, _PROMISE_AT),
        entry >> _PROMISE_AT,  # Signed.
    )
    return _counting_cells_once(total)


@inline
def _bits(entry: int, start: int, stop: int) -> int:
    return (entry & ((1 << stop) - 1)) >> start
