"""Moves and spawns on row `i` of a contiguous array of boards, of any size.

`table` is the row table of `packed.py` if the boards are 4×4, and None otherwise. Numba settles
`table is None` while compiling, so each kernel holds only the path that it needs.
"""

from typing import TypeAlias

import numpy as np

from grid_envs.compiled.jit import inline, int64, span
from grid_envs.core.rules.prng import below
from grid_envs.game2048.kernels import packed
from grid_envs.game2048.kernels import rules as any_size
from grid_envs.game2048.kernels.rules import ALL_DIRECTIONS, EMPTY, top_exponent
from grid_envs.support.arrays import Bytes, Struct, Words

Table: TypeAlias = Words | None


@inline
def cell_count(table: Table, boards: Bytes) -> int:
    """How many cells a board has. On the packed path it is a constant, so loops over it unroll."""
    if table is None:
        return int64(boards.shape[1])
    return packed.CELLS


@inline
def copy(table: Table, boards: Bytes, i: int, out: Bytes, j: int) -> None:
    """Copy board `i` to the `j`th board of `out`, each of whose rows holds one or more boards."""
    if table is None:
        cells = boards.shape[1]
        for cell in range(cells):
            out.flat[int64(j) * cells + cell] = boards[i, cell]
    else:
        upper, lower = packed.load(boards, i)
        packed.store(out, j, upper, lower)


@inline
def afterstate(
    rules: Struct, table: Table, boards: Bytes, i: int, direction: int, out: Bytes, j: int
) -> tuple[int, int]:
    """Like `copy`, but slide the copy. Return the score gained and the top exponent."""
    if table is None:
        copy(table, boards, i, out, j)
        cells = boards.shape[1]
        row, start = divmod(int64(j) * cells, out.shape[1])
        after = out[row][start : start + cells]
        gain = any_size.slide(rules, after, direction)
        top = top_exponent(after)
    else:
        upper, lower = packed.load(boards, i)
        upper, lower, gain, top = packed.slide(table, upper, lower, direction)
        packed.store(out, j, upper, lower)
    return gain, top


@inline
def empty_cells(table: Table, boards: Bytes, i: int) -> int:
    if table is None:
        count = 0
        for cell in span(0, boards.shape[1]):
            count += boards[i, cell] == EMPTY
    else:
        upper, lower = packed.load(boards, i)
        count = packed.empty_cells(upper, lower)
    return count


@inline
def _nth_empty_cell(board: Bytes, nth: int) -> int:
    """The `nth` empty cell, counting from 0. Counting all the cells before it needs no branch."""
    cell = 0
    for place in span(0, len(board)):
        nth -= board[place] == EMPTY
        cell += nth >= 0
    return cell


@inline
def scatter(table: Table, boards: Bytes, i: int, bits: np.uint64, piece: int) -> None:
    """Put a piece on a uniformly chosen empty cell."""
    nth = below(bits, empty_cells(table, boards, i))
    if table is None:
        boards[i, _nth_empty_cell(boards[i], nth)] = piece
    else:
        upper, lower = packed.load(boards, i)
        upper, lower = packed.fill(upper, lower, nth, piece)
        packed.store(boards, i, upper, lower)


@inline
def spawn(rules: Struct, table: Table, boards: Bytes, i: int, bits: np.uint64) -> int:
    """Add a 2 or a 4, and return its exponent.

    The low half of the 64 random `bits` picks the tile, and the high half picks the cell.
    """
    is_four = int64(bits & packed.LOW_HALF) < rules.four_threshold
    exponent = 1 + int64(is_four)
    scatter(table, boards, i, bits, exponent)
    return exponent


@inline
def move(
    rules: Struct, table: Table, boards: Bytes, i: int, direction: int
) -> tuple[int, int, int]:
    """Slide in place. Return the score gained, the merges and the top exponent."""
    was_empty = empty_cells(table, boards, i)
    gain, top = afterstate(rules, table, boards, i, direction, boards, i)
    return gain, empty_cells(table, boards, i) - was_empty, top


@inline
def play_if(
    rules: Struct,
    table: Table,
    boards: Bytes,
    i: int,
    direction: int,
    bits: np.uint64,
    is_moving: bool,
) -> tuple[int, int, int]:
    """If `is_moving`, slide and then spawn. Return what `move` does, but counting the new tile.

    Unless `is_moving`, the board stays as it was and the returned values mean nothing.
    """
    if table is None and not is_moving:
        return 0, 0, 0
    if table is not None:
        old_upper, old_lower = packed.load(boards, i)
    gain, merges, top = move(rules, table, boards, i, direction)
    top = max(top, spawn(rules, table, boards, i, bits))
    if table is not None:
        # Playing regardless and then choosing has no branch, so a loop over games vectorises.
        new_upper, new_lower = packed.load(boards, i)
        upper = new_upper if is_moving else old_upper
        lower = new_lower if is_moving else old_lower
        packed.store(boards, i, upper, lower)
    return gain, merges, top


@inline
def has_won(rules: Struct, boards: Bytes, i: int) -> bool:
    """Whether the board holds a target that ends the game."""
    return bool(rules.goal_ends and top_exponent(boards[i]) >= rules.goal)


@inline
def legal_directions(rules: Struct, table: Table, boards: Bytes, i: int) -> int:
    """A bit for each legal direction. With none, the game is lost."""
    if table is None:
        bits = any_size.shifts(rules, boards[i])
    else:
        upper, lower = packed.load(boards, i)
        bits = packed.shifts(upper, lower, rules.fixed)
    if rules.spawn_on_noop | rules.end_when_full:
        full = empty_cells(table, boards, i) == 0
        if rules.spawn_on_noop & (not full):
            bits = ALL_DIRECTIONS
        if rules.end_when_full & full:
            bits = 0
    return int64(bits)


@inline
def playable(rules: Struct, table: Table, boards: Bytes, i: int) -> int:
    """Like `legal_directions`, but with no direction once a target has ended the game."""
    return 0 if has_won(rules, boards, i) else legal_directions(rules, table, boards, i)
