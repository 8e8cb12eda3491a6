"""Placing stones, and choosing the moves that an opening or a search makes without an agent.

A game's board is an int8 array whose rows have `cells + 2` entries. Row `STONES` is the flat board
of `rules.py`, followed by the mark of the `WINNER`, or `EMPTY` if nobody has won. The rows from
`COUNTS` on are the planes of `threats.py`, which a board has only if something reads them.
"""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, span
from grid_envs.compiled.memory import stack_array
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.prng import below
from grid_envs.inarow.kernels import renju, threats
from grid_envs.inarow.kernels.rules import BLACK, EMPTY, MAX_CELLS, Lines, Rules, next_seat, wins
from grid_envs.support.arrays import Bools, Bytes, Ints

STONES, COUNTS = range(2)
WINNER = -1  # The index of the last entry of row `STONES`.


@inline
def place(rules: Rules, lines: Lines, board: Bytes, cell: int, mark: int) -> bool:
    """Put a stone on an empty cell, and say whether it wins."""
    won = wins(rules, lines, board[STONES], cell, mark)
    board[STONES, cell] = mark
    board[STONES, WINNER] = mark if won else EMPTY
    return won


@inline
def count_in(rules: Rules, lines: Lines, board: Bytes, cell: int, mark: int) -> None:
    """Bring the threat counts up to date, for a stone that is about to be placed."""
    threats.update(rules, lines, board[STONES], board[COUNTS:], cell, mark, threats.IN)


@kernel
def set_up(rules: Rules, lines: Lines, marks: Bytes, boards: Bytes) -> None:
    """Put each row of `marks` on an empty board."""
    for i in range(len(boards)):
        board = boards[i]
        for cell in range(len(lines)):
            if marks[i, cell] != EMPTY:
                if len(board) > COUNTS:
                    count_in(rules, lines, board, cell, int64(marks[i, cell]))
                board[STONES, cell] = marks[i, cell]
        for cell in range(len(lines)):  # Only the whole board tells a row of k from a longer one.
            mark = int64(marks[i, cell])
            if mark != EMPTY and wins(rules, lines, board[STONES], cell, mark):
                board[STONES, WINNER] = mark


@inline
def has_move(lines: Lines, shapes: Ints | None, board: Bytes, seat: int) -> bool:
    """Whether an empty cell is left that `seat` may play."""
    stones = board[STONES]
    if shapes is None or seat + 1 != BLACK:
        has_room = False
        for cell in span(0, len(lines)):  # Going on to the end is quicker than a mispredicted exit.
            has_room |= stones[cell] == EMPTY
        return has_room
    for cell in range(len(lines)):
        if stones[cell] != EMPTY:
            continue
        if not renju.forbidden(lines, shapes, stones, board[COUNTS:], cell):
            return True
    return False


@kernel
def central_move(
    rules: Rules, lines: Lines, reach: int, stones: Bytes, legal: Bools, seat: int, bits: np.uint64
) -> int:
    """A random move that doesn't win, within `reach` of the centre or else as near as possible."""
    candidates = stack_array(MAX_CELLS, np.int16)
    for distance in range(reach, max(rules.rows, rules.cols) + 1):
        top = max((rules.rows - 1) // 2 - distance, 0)
        left = max((rules.cols - 1) // 2 - distance, 0)
        found = 0
        for row in range(top, rules.rows - top):
            for col in range(left, rules.cols - left):
                cell = row * rules.cols + col
                if legal[cell] and not wins(rules, lines, stones, cell, seat + 1):
                    candidates[found] = cell
                    found += 1
        if found:
            return int64(candidates[below(bits, found)])
    return NO_MOVE


@kernel
def forced_move(
    rules: Rules, lines: Lines, windows: Lines, stones: Bytes, legal: Bools, seat: int
) -> int:
    """A move that wins or, between two players, one that stops the opponent's win.

    With more players no block is forced: it may only decide which opponent wins, or be better left
    to another seat.
    """
    own = seat + 1
    other = next_seat(rules, seat) + 1
    block = NO_MOVE
    for window in range(len(windows)):
        lead = 0  # The mover's stones in the window, less the next seat's.
        for step in range(rules.k):
            piece = stones[windows[window, step]]
            lead += int64(piece == own) - int64(piece == other)
        if abs(lead) != rules.k - 1:  # Neither seat is one stone short of filling the window.
            continue
        leader = own if lead > 0 else other
        for step in range(rules.k):
            cell = int64(windows[window, step])
            if legal[cell] and wins(rules, lines, stones, cell, leader):
                if leader == own:
                    return cell
                block = cell
    return block if rules.players == 2 else NO_MOVE
