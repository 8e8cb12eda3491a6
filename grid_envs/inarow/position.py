"""A batch of positions, and the making of moves in them."""

from typing import Any, NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, kernel, section
from grid_envs.core import episode
from grid_envs.core.episode import Episodes
from grid_envs.core.turns import NOBODY
from grid_envs.inarow import renju, threats
from grid_envs.inarow.rules import EMPTY, WALL, Lines, next_seat, wins
from grid_envs.support.arrays import Array, Bools, Bytes, Ints, Struct, Words


class Batch(NamedTuple):
    """A row or entry per game. The last four fields are derived or scratch, and not saved.

    A field that is None drops the code behind it from the kernel, which then compiles sooner.
    """

    streams: Words
    boards: Bytes  # (n, cells + 1)
    legal: Bytes  # (n, cells): 1 where the seat to move may play
    moves: Array  # (n, cells) int16: the cells played, in order
    counts: Ints  # How many moves have been made.
    turns: Ints  # The seat to move.
    seats: Ints  # The caller's seat.
    winners: Ints
    starts: Ints  # `counts` at the caller's first turn, and -1 until then.
    deals: Ints  # How many openings this reset has drawn. 0 for a given position.
    waiting: Bools  # An opponent outside the kernel has to move.
    threats: Any  # (n, planes, cells) int8, or None while nothing reads the counts
    shapes: Any  # `renju.shape_table()` under Renju, else None
    blank: Bytes  # (cells,): the empty board's windows
    scores: Array  # (n, cells) float32. A thread uses the row of its first game.


def new_batch(streams: Words, blank: Bytes) -> Batch:
    n, cells = len(streams), len(blank)
    boards = np.zeros((n, cells + 1), np.int8)
    boards[:, cells] = WALL
    rows = (np.zeros((n, cells), dtype) for dtype in (np.int8, np.int16))
    integers = (np.zeros(n, np.int64) for _ in range(6))
    unsaved = (None, None, blank, np.zeros((n, cells), np.float32))
    return Batch._make((streams, boards, *rows, *integers, np.zeros(n, np.bool_), *unsaved))


@section
def clear(rules: Struct, lines: Lines, episodes: Episodes, batch: Batch, i: int) -> None:
    """Begin an episode on an empty board."""
    episode.begin(episodes, i)
    for cell in range(len(lines)):
        batch.boards[i, cell] = EMPTY
        batch.legal[i, cell] = 1
    batch.counts[i] = 0
    batch.turns[i] = 0
    batch.winners[i] = NOBODY
    batch.starts[i] = -1
    _count_none(batch.blank, batch.threats, i)


@inline
def _count_none(blank: Bytes, counts: Bytes | None, i: int) -> None:
    if counts is not None:
        threats.clear(blank, counts[i])


@inline
def _count_in(
    rules: Struct, lines: Lines, board: Bytes, counts: Bytes | None, i: int, cell: int, mark: int
) -> None:
    if counts is not None:
        threats.update(rules, lines, board, counts[i], cell, mark, np.int64(1))  # type: ignore[arg-type]


@inline
def _mark_legal(lines: Lines, shapes: Ints | None, batch: Batch, i: int) -> bool:
    """Under Renju, work out the whole mask anew. Say whether an empty cell may be played."""
    if shapes is None:
        return True
    board, counts, legal = batch.boards[i], batch.threats[i], batch.legal[i]
    return renju.mark_legal(lines, shapes, board, counts, batch.turns[i], legal)


@section
def place(rules: Struct, lines: Lines, episodes: Episodes, batch: Batch, i: int, cell: int) -> None:
    """Make a legal move for the seat to move, and end the game if that decides it."""
    board, seat = batch.boards[i], batch.turns[i]
    enough = batch.counts[i] >= rules.players * (rules.k - 1)
    won = enough and wins(rules, lines, board, cell, seat + 1)
    _count_in(rules, lines, board, batch.threats, i, cell, seat + 1)
    board[cell] = seat + 1
    batch.legal[i, cell] = 0
    batch.moves[i, batch.counts[i]] = cell
    batch.counts[i] += 1
    batch.turns[i] = next_seat(rules, seat)
    batch.winners[i] = seat if won else NOBODY
    allowed = _mark_legal(lines, batch.shapes, batch, i)
    episode.finish_if(episodes, i, won | (batch.counts[i] == len(lines)) | (not allowed))


@kernel
def replay(
    rules: Struct, lines: Lines, episodes: Episodes, batch: Batch, i: int, moves: Ints
) -> int:
    """Play `moves` on an empty board, as far as they are legal. Return how many were."""
    clear(rules, lines, episodes, batch, i)
    for made in range(len(moves)):
        if episodes.terminated[i] or not batch.legal[i, moves[made]]:
            return made
        place(rules, lines, episodes, batch, i, moves[made])
    return len(moves)


@kernel
def recount(rules: Struct, lines: Lines, batch: Batch) -> None:
    """Work out every game's threat counts from its moves."""
    for i in range(len(batch.counts)):
        board = batch.boards[i]
        threats.clear(batch.blank, batch.threats[i])
        for cell in range(len(lines)):
            board[cell] = EMPTY
        for made in range(batch.counts[i]):
            cell, mark = int(np.int64(batch.moves[i, made])), made % rules.players + 1
            threats.update(rules, lines, board, batch.threats[i], cell, mark, np.int64(1))  # type: ignore[arg-type]
            board[cell] = mark
