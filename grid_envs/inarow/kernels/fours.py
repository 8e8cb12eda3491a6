"""Victory by continuous fours (VCF), in five in a row for two players.

A *four* is a move that threatens to win at once, so the defender has to block it. The attacker who
goes on making fours keeps the move, and wins with one that can't be blocked: it leaves two cells to
win on, or in Renju its block is forbidden to Black.

Every win that is found is real, but some are missed. From the third four on, each must build on one
of the two before it, which keeps the search from trying unrelated fours in every order. The second
four is free, so that the rest of a line is found again once its first four has been played.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, subroutine
from grid_envs.compiled.memory import clear_bytes, stack_array
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.prng import pick
from grid_envs.inarow.kernels.renju import is_foul
from grid_envs.inarow.kernels.rules import (
    AXES,
    BLACK,
    EMPTY,
    MAX_CELLS,
    Lines,
    Rules,
    next_seat,
    piece_at,
    wins,
    wins_along,
)
from grid_envs.support.arrays import Bools, Bytes, Ints

_MOST_FOURS = 12  # In one line of play.
_MOST_TRIES = 500  # Fours that are tried for one position.
_LONGEST_LIST = MAX_CELLS + AXES * 8  # A stone shares windows of five with 8 cells on each axis.

# What comes of a four, from worst to best. With `TOO_LONG`, a longer line may yet win.
FAILS, TOO_LONG, WINS = range(3)


class Attack(NamedTuple):
    stones: Bytes  # The board. Each move that is made on it is taken back.
    attacker: int  # These two are marks.
    defender: int
    first_fours: Ints  # The cells that make a four before any move is made.
    tries_left: Ints  # Its one entry counts down.


@inline
def decided_move(
    rules: Rules,
    lines: Lines,
    windows: Lines,
    shapes: Ints | None,
    stones: Bytes,
    legal: Bools,
    seat: int,
    bits: np.uint64,
) -> int:
    """The first move of the shortest VCF that is found, or `NO_MOVE`.

    It is for positions in which `moves.forced_move` has found no win and no block. If a block is
    needed but forbidden, every move loses, and a random one is returned.
    """
    own = seat + 1
    other = next_seat(rules, seat) + 1
    for cell in range(len(lines)):
        is_forbidden = stones[cell] == EMPTY and not legal[cell]
        if is_forbidden and wins(rules, lines, stones, cell, other):
            return pick(legal.view(np.int8), bits)

    fours = stack_array(MAX_CELLS, np.int64)
    count = _list_fours(rules, windows, stones, own, fours)
    attack = Attack(stones, own, other, fours[:count], stack_array(1, np.int64))
    attack.tries_left[0] = _MOST_TRIES
    nowhere = int64(NO_MOVE)  # A constant would compile `_try_four` twice.
    for length in range(1, _MOST_FOURS + 1):  # Iterative deepening.
        best = FAILS
        for cell in attack.first_fours:
            result = _try_four(rules, lines, shapes, attack, cell, nowhere, nowhere, length)
            if result == WINS:
                return int64(cell)
            best = max(best, result)
        if best == FAILS:
            break
    return NO_MOVE


@kernel
def _try_four(
    rules: Rules,
    lines: Lines,
    shapes: Ints | None,
    attack: Attack,
    cell: int,
    last_four: int,
    last_block: int,
    fours_left: int,
) -> int:
    """What comes of a four on the empty `cell`, with at most `fours_left` fours, this one included.

    :param last_four: The attacker's previous move, and `last_block` its answer, or `NO_MOVE`.
    """
    stones = attack.stones
    if attack.tries_left[0] == 0 or _is_forbidden(lines, shapes, stones, cell, attack.attacker):
        return FAILS
    attack.tries_left[0] -= 1
    stones[cell] = attack.attacker
    block = _winning_cell(rules, lines, stones, cell, attack.attacker)
    counter = _winning_cell(rules, lines, stones, last_block, attack.defender)
    if block == NO_MOVE or counter != NO_MOVE:
        result = FAILS  # The move is no real four, or the defender's last block made one too.
    elif _is_forbidden(lines, shapes, stones, block, attack.defender):
        result = WINS
    else:
        stones[block] = attack.defender
        if _winning_cell(rules, lines, stones, cell, attack.attacker) != NO_MOVE:
            result = WINS
        elif fours_left == 1:
            result = TOO_LONG
        else:
            result = FAILS
            fours = stack_array(_LONGEST_LIST, np.int64)
            count = _list_follow_ups(rules, lines, attack, cell, last_four, fours)
            for four in fours[:count]:
                after = _try_four(rules, lines, shapes, attack, four, cell, block, fours_left - 1)
                result = max(result, after)
                if result == WINS:
                    break
        stones[block] = EMPTY
    stones[cell] = EMPTY
    return result


@inline
def _list_fours(rules: Rules, windows: Lines, stones: Bytes, mark: int, fours: Ints) -> int:
    """Fill `fours` with the cells on which `mark` would make one, and return their number."""
    is_listed = stack_array(MAX_CELLS, np.bool_)
    clear_bytes(is_listed, MAX_CELLS)
    count = 0
    for window in range(len(windows)):
        own = 0
        empty = 0
        for step in range(rules.k):
            own += stones[windows[window, step]] == mark
            empty += stones[windows[window, step]] == EMPTY
        if own != rules.k - 2 or empty != 2:
            continue
        for cell in windows[window]:
            if stones[cell] == EMPTY and not is_listed[cell]:
                is_listed[cell] = True
                fours[count] = cell
                count += 1
    return count


@inline
def _list_follow_ups(
    rules: Rules, lines: Lines, attack: Attack, four: int, last_four: int, fours: Ints
) -> int:
    """Fill `fours` with the cells to try after `four`, and return their number."""
    count = _add_fours_through(rules, lines, attack, four, fours, int64(0))
    if last_four != NO_MOVE:
        return _add_fours_through(rules, lines, attack, last_four, fours, count)
    for cell in attack.first_fours:
        if attack.stones[cell] == EMPTY:
            fours[count] = cell
            count += 1
    return count


@subroutine
def _add_fours_through(
    rules: Rules, lines: Lines, attack: Attack, stone: int, fours: Ints, count: int
) -> int:
    """Append the cells that make a four with `stone` to `count` others. Return the new count."""
    for axis in range(AXES):
        line = lines[stone, axis]
        gaps = _gaps(rules, attack.stones, line, attack.attacker, int64(2))
        for place in range(1, 2 * rules.k):
            if gaps >> place & 1:
                fours[count] = line[place]
                count += 1
    return count


@subroutine
def _gaps(rules: Rules, stones: Bytes, line: Lines, mark: int, missing: int) -> int:
    """The empty places, as bits, of the windows round a line's centre that lack so many stones."""
    own = 0
    empty = 0
    for place in range(1, 2 * rules.k):
        own |= int64(piece_at(stones, line, place) == mark) << place
        empty |= int64(piece_at(stones, line, place) == EMPTY) << place
    gaps = 0
    for first in range(1, rules.k + 1):
        window = (2**rules.k - 1) << first
        is_open = (own | empty) & window == window
        if is_open and _bit_count(empty & window) == missing:
            gaps |= empty & window
    return gaps


@inline
def _bit_count(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@subroutine
def _winning_cell(rules: Rules, lines: Lines, stones: Bytes, stone: int, mark: int) -> int:
    """A cell on which `mark` would win with a row through `stone`, or `NO_MOVE`."""
    if stone == NO_MOVE:
        return NO_MOVE
    for axis in range(AXES):
        line = lines[stone, axis]
        gaps = _gaps(rules, stones, line, mark, int64(1))
        for place in range(1, 2 * rules.k):
            if gaps >> place & 1 and wins_along(rules, stones, lines[line[place], axis], mark):
                return int64(line[place])
    return NO_MOVE


@inline
def _is_forbidden(lines: Lines, shapes: Ints | None, stones: Bytes, cell: int, mark: int) -> bool:
    if shapes is None:
        return False
    return mark == BLACK and is_foul(lines, shapes, stones, cell)
