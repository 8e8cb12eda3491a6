"""What alpha-beta asks of one two-player position: its threats, its value and its best moves.

The words are Gomoku's, for any k. A *four* is an open window that lacks one stone, so it wins
unless it is blocked. An *open three* is a shape in which one stone would leave two cells to win on.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.inarow.agents.heuristic import score_cells
from grid_envs.inarow.kernels import threats
from grid_envs.inarow.kernels.renju import forbidden
from grid_envs.inarow.kernels.rules import EMPTY, Lines, Rules
from grid_envs.inarow.kernels.threats import completes, plane
from grid_envs.support.arrays import Array, Bytes, Ints

# The kinds of moves that a search may try in a position.
ANY_MOVE = 0
DEFENCES = 1  # Moves that spoil an open three, or put it off by making a four.
FOURS = 2  # Moves that make a four.
BLOCK = 3  # The move that stops a four.

_GROWTH = 4  # Each stone multiplies a window's value by this.
_MAX_MISSING = 8  # Windows that lack more stones than this have no value.


class Position(NamedTuple):
    """A copy of one game, on which a search makes moves and takes them back."""

    board: Bytes
    threats: Bytes
    shapes: Ints | None  # Renju's table, or None under other rules.
    scores: Array  # (cells,) float32 scratch
    noise: Array  # (cells,) float32, near 1. It orders equal cells differently for each seed.


@inline
def make_move(rules: Rules, lines: Lines, position: Position, cell: int, seat: int) -> None:
    threats.update(rules, lines, position.board, position.threats, cell, seat + 1, threats.IN)
    position.board[cell] = seat + 1


@inline
def unmake_move(rules: Rules, lines: Lines, position: Position, cell: int, seat: int) -> None:
    position.board[cell] = EMPTY
    threats.update(rules, lines, position.board, position.threats, cell, seat + 1, threats.OUT)


@inline
def playable(lines: Lines, position: Position, cell: int, seat: int) -> bool:
    board = position.board
    if board[cell] != EMPTY:
        return False
    if seat != 0:  # Renju forbids moves only to the first player.
        return True
    return not forbidden(lines, position.shapes, board, position.threats, cell)


@inline
def winning_cell(rules: Rules, lines: Lines, position: Position, seat: int) -> int:
    """The first cell on which `seat` would win, or `NO_MOVE`."""
    if _windows(rules, position, seat, rules.k - 1):
        for cell in range(len(lines)):
            if completes(rules, lines, position.board, position.threats, cell, seat):
                return cell
    return NO_MOVE


@inline
def can_make_a_four(rules: Rules, position: Position, seat: int) -> bool:
    return _windows(rules, position, seat, rules.k - 2) > 0


@inline
def has_open_three(rules: Rules, lines: Lines, position: Position, seat: int) -> bool:
    fours_made = position.threats[plane(rules, seat, rules.k - 2)]  # By a stone on each cell.
    most = np.int8(0)
    for cell in range(len(lines)):  # This pass vectorises, and nearly always settles it.
        most = max(most, fours_made[cell] if position.board[cell] == EMPTY else np.int8(0))
    if most < 2:
        return False
    for cell in range(len(lines)):
        if fours_made[cell] >= 2 and playable(lines, position, cell, seat):
            make_move(rules, lines, position, cell, seat)
            ways_to_win = _winning_cells_near(rules, lines, position, cell, seat)
            unmake_move(rules, lines, position, cell, seat)
            if ways_to_win >= 2:
                return True
    return False


@inline
def share_a_window(rules: Rules, cell: int, other: int) -> bool:
    """Whether two cells lie on one line, close enough to be in the same winning row."""
    down = abs(cell // rules.cols - other // rules.cols)
    across = abs(cell % rules.cols - other % rules.cols)
    in_line = down == across or down == 0 or across == 0
    return bool(in_line and max(down, across) < rules.k)


@inline
def static_value(rules: Rules, position: Position, seat: int, is_searcher: bool) -> int:
    """The open windows of `seat`, who is to move, less the other's, weighted by their stones.

    A window's base share is 4. The share is multiplied by 1.5 for the seat to move. It is also
    multiplied by 1.5 for the searcher's opponent, since a side that lets an attack build up is lost
    before the search can see it.
    """
    own_share = 6 if is_searcher else 9
    other_share = 6 if is_searcher else 4
    value = 0
    weight = 1
    for stones in range(max(1, rules.k - _MAX_MISSING), rules.k):
        own = _windows(rules, position, seat, stones)
        other = _windows(rules, position, 1 - seat, stones)
        value += weight * (own_share * own - other_share * other)
        weight *= _GROWTH
    return value


@kernel
def best_moves(
    rules: Rules, lines: Lines, position: Position, seat: int, kind: int, hint: int, moves: Ints
) -> int:
    """Fill `moves` with the best moves of a `kind`, the `hint` first, and return their number."""
    scores = position.scores
    _score_moves(rules, position, seat, kind)
    if hint != NO_MOVE and scores[hint] > 0:
        scores[hint] = np.inf
    count = 0
    to_beat = np.float32(0)
    for cell in range(len(lines)):
        if scores[cell] > to_beat and playable(lines, position, cell, seat):
            count = min(count + 1, len(moves))  # When the list is full, its last move drops out.
            rank = count - 1
            while rank > 0 and scores[moves[rank - 1]] < scores[cell]:
                moves[rank] = moves[rank - 1]
                rank -= 1
            moves[rank] = cell
            if count == len(moves):
                to_beat = scores[moves[count - 1]]
    return count


@inline
def _score_moves(rules: Rules, position: Position, seat: int, kind: int) -> None:
    """Give each move of a `kind` a score above 0, and every other cell 0."""
    scores = position.scores
    own_threes = position.threats[plane(rules, seat, rules.k - 2)]
    other_threes = position.threats[plane(rules, 1 - seat, rules.k - 2)]
    score_cells(rules, position.threats, seat, scores)
    for cell in range(len(scores)):  # With & and | in place of branches, this loop vectorises.
        makes_a_four = own_threes[cell] > 0
        defends = (kind == DEFENCES) & (other_threes[cell] > 0)
        is_of_kind = (kind == ANY_MOVE) | makes_a_four | defends
        wanted = (position.board[cell] == EMPTY) & is_of_kind
        scores[cell] = (scores[cell] + 1) * position.noise[cell] if wanted else 0


@inline
def _windows(rules: Rules, position: Position, seat: int, stones: int) -> int:
    """k times the number of a seat's open windows with this many stones."""
    return threats.total(position.threats, plane(rules, seat, stones))


@inline
def _winning_cells_near(
    rules: Rules, lines: Lines, position: Position, cell: int, seat: int
) -> int:
    """On how many cells of the lines through `cell` a stone of `seat` would win."""
    found = 0
    for entry in lines[cell].flat:
        other = int64(entry)
        is_on_board = other < len(lines)  # A line ends in the wall, which has a higher number.
        if is_on_board and completes(rules, lines, position.board, position.threats, other, seat):
            found += 1
    return found
