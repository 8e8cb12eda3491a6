"""Statistics of a board that are sums over its rows and columns, for shaping and for features.

`_line_stats` defines them. On the packed path, its results are looked up in a table.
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


class LineStats(NamedTuple):
    """The statistics of one line, or their sums over a board. A tile counts as its exponent."""

    empty: int  # Empty cells.
    pairs: int  # Pairs of equal tiles that a move along the line would merge.
    openings: int  # Places where an empty cell touches a 2.
    disorder: int  # The sum of the line's rises or the sum of its falls, whichever is less.
    roughness: int  # The sum of the differences between touching tiles.
    heuristic: int  # A weighted sum, which is higher for lines that a good player prefers.


# The weights of the terms of `heuristic`. An evolution strategy found them, for a player of the
# standard game that always takes the direction with the highest heuristic.
_SQUARE = -370  # Times the square of each tile, so that merging is good.
_PAIR = 320  # Times the square of each pair's tile.
_EDGE_PAIR = -1850  # For each pair on the board's edge, where the tiles should stay put.
_OPENING = 740
_DESCENT = 93  # Times an end tile, times how many tiles fall away from it with no gap or rise.
_ROUGHNESS = -330
_SQUARES_VARIATION = -66  # Times the sum of the rises and the falls of the squared tiles.
_SQUARES_DISORDER = -90  # Times the disorder of the squared tiles.

# The bit at which each field of a `LineStats` starts in a table entry. `empty` starts at bit 0.
# Each field has room for the sum of eight lines.
_PAIRS_AT = 6
_OPENINGS_AT = 12
_DISORDER_AT = 18
_ROUGHNESS_AT = 26
_HEURISTIC_AT = 36


@inline
def board_stats(rules: Struct, table: Table, boards: Bytes, i: int) -> LineStats:
    """The statistics of board `i`, summed over its rows and columns."""
    if table is None:
        return _sum_over_lines(rules, boards[i])
    upper, lower = packed.load(boards, i)
    left, right = packed.transpose(upper, lower)
    return _unpack(_four_entries(table, upper, lower) + _four_entries(table, left, right))


@inline
def _sum_over_lines(rules: Struct, board: Bytes) -> LineStats:
    rows = rules.rows
    cols = rules.cols
    total = LineStats(0, 0, 0, 0, 0, 0)
    for row in range(rows):
        total = _add(total, _line_stats(board, row * cols, 1, cols, _is_edge(row, rows)))
    for col in range(cols):
        total = _add(total, _line_stats(board, col, cols, rows, _is_edge(col, cols)))
    return _counting_cells_once(total)


@inline
def _is_edge(line: int, lines: int) -> bool:
    return (line == 0) | (line == lines - 1)


@inline
def _add(a: LineStats, b: LineStats) -> LineStats:
    return LineStats(
        a.empty + b.empty,
        a.pairs + b.pairs,
        a.openings + b.openings,
        a.disorder + b.disorder,
        a.roughness + b.roughness,
        a.heuristic + b.heuristic,
    )


@inline
def _counting_cells_once(total: LineStats) -> LineStats:
    """Halve the empty cells, each of which was counted in its row and in its column."""
    empty, pairs, openings, disorder, roughness, heuristic = total
    return LineStats(empty >> 1, pairs, openings, disorder, roughness, heuristic)


@inline
def _line_stats(board: Bytes, first: int, step: int, length: int, on_edge: bool) -> LineStats:
    """The statistics of the line of cells `first, first + step, ...`.

    A cell's *height* is its tile's exponent, and 0 for an empty cell or a blocker. Conditions are
    added and multiplied as 0 or 1, since the processor would often mispredict branches on them.
    """
    empty = 0
    pairs = 0
    openings = 0
    roughness = 0
    squares = 0
    paired_squares = 0
    variation = 0  # The rises plus the falls.
    squares_variation = 0
    falling = 0  # How many tiles fall away from the first cell.
    rising = 0  # How many tiles rise to the current cell.

    first_height = max(int64(board[unsigned(first)]), 0)
    previous_height = first_height
    previous_piece = BLOCKER
    unpaired = EMPTY  # The piece that the next tile could merge with.
    is_falling = True
    cell = first
    end = first + length * step
    while cell != end:
        piece = int64(board[unsigned(cell)])
        height = max(piece, 0)
        square = height * height
        difference = abs(height - previous_height)
        is_pair = (piece > 0) & (piece == unpaired)
        # One of the two cells is empty, and the other holds a 2, whose exponent is 1.
        is_opening = (min(piece, previous_piece) == EMPTY) & (piece + previous_piece == 1)
        tiles_touch = (height > 0) & (previous_height > 0)
        is_falling &= (height > 0) & (height <= previous_height)

        empty += piece == EMPTY
        pairs += is_pair
        openings += is_opening
        roughness += difference * tiles_touch
        squares += square
        paired_squares += square * is_pair
        variation += difference
        squares_variation += difference * (height + previous_height)
        falling += is_falling
        # A fall restarts the count at 1, and a cell with no tile restarts it at 0.
        rising = (rising * (height >= previous_height) + 1) * (height > 0)

        # A pair uses up both tiles, and an empty cell leaves the unpaired piece as it was.
        unpaired = piece * (not is_pair) + unpaired * (piece == EMPTY)
        previous_piece = piece
        previous_height = height
        cell += step

    last_height = previous_height
    descent = max(first_height * falling, last_height * rising)
    disorder = _disorder(variation, first_height, last_height)
    squares_disorder = _disorder(
        squares_variation, first_height * first_height, last_height * last_height
    )
    heuristic = (
        _SQUARE * squares
        + _PAIR * paired_squares
        + _EDGE_PAIR * on_edge * pairs
        + _OPENING * openings
        + _DESCENT * descent
        + _ROUGHNESS * roughness
        + _SQUARES_VARIATION * squares_variation
        + _SQUARES_DISORDER * squares_disorder
    )
    return LineStats(empty, pairs, openings, disorder, roughness, heuristic)


@inline
def _disorder(variation: int, start: int, end: int) -> int:
    """The lesser of a line's rises and falls, from their sum and the heights of the line's ends."""
    return (variation - abs(end - start)) >> 1


def table_for(rules: Struct, with_stats: bool = False) -> Table:
    """The table that kernels take with these rules. Only a 4×4 board has one.

    :param with_stats: Whether the table must serve `board_stats` too.
    """
    if (rules["rows"], rules["cols"]) != (packed.SIDE, packed.SIDE):
        return None
    build = _table_with_stats if with_stats else packed.row_table
    return build(int(rules["merge"]), bool(rules["fixed"]))


@functools.cache
def _table_with_stats(merge: int, fixed: bool) -> Words:
    """`packed.row_table`, then every row's statistics as an inner line, then as an edge."""
    entries = np.zeros((2, ROWS), np.int64)
    _fill_table(entries, packed.every_row())
    return np.concatenate([packed.row_table(merge, fixed), entries.view(np.uint64).ravel()])


@kernel
def _fill_table(entries: Ints, rows: Bytes) -> None:
    for on_edge in range(2):
        for key in range(ROWS):
            entries[on_edge, key] = _pack(_line_stats(rows[key], 0, 1, packed.SIDE, on_edge == 1))


@inline
def _four_entries(table: Words, upper: Word, lower: Word) -> int:
    """The sum of the table entries of a packed board's four rows."""
    top, second = packed.halves(packed.row_keys(upper))
    third, bottom = packed.halves(packed.row_keys(lower))
    inner = Word(MOVES)  # Where the entries of inner lines begin.
    edge = Word(MOVES + ROWS)
    inside = table[inner + second] + table[inner + third]
    return int64(table[edge + top] + inside + table[edge + bottom])


@inline
def _pack(line: LineStats) -> int:
    """A line's statistics as one table entry. Adding two entries adds each of their fields."""
    return (
        line.empty
        | line.pairs << _PAIRS_AT
        | line.openings << _OPENINGS_AT
        | line.disorder << _DISORDER_AT
        | line.roughness << _ROUGHNESS_AT
        | line.heuristic << _HEURISTIC_AT
    )


@inline
def _unpack(entry: int) -> LineStats:
    """A board's statistics, from the sum of its lines' entries."""
    total = LineStats(
        _bits(entry, 0, _PAIRS_AT),
        _bits(entry, _PAIRS_AT, _OPENINGS_AT),
        _bits(entry, _OPENINGS_AT, _DISORDER_AT),
        _bits(entry, _DISORDER_AT, _ROUGHNESS_AT),
        _bits(entry, _ROUGHNESS_AT, _HEURISTIC_AT),
        entry >> _HEURISTIC_AT,  # The highest field keeps the entry's sign.
    )
    return _counting_cells_once(total)


@inline
def _bits(entry: int, start: int, stop: int) -> int:
    return (entry & ((1 << stop) - 1)) >> start
