"""A batch of positions, and the making of moves in them."""

from typing import Any, NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, section
from grid_envs.core import episode
from grid_envs.core.episode import Episodes, span
from grid_envs.core.turns import NOBODY
from grid_envs.inarow import renju, small_boards, threats
from grid_envs.inarow.rules import EMPTY, WALL, Lines, next_seat, wins
from grid_envs.support.arrays import Array, Bools, Bytes, Ints, Struct, Words

NOT_STARTED = -1  # In `Batch.starts`.


class Batch(NamedTuple):
    """A row or entry per game.

    A field that is None drops the code behind it from a kernel, which then compiles sooner.
    Numba drops it only where the None is an argument, so small functions below take such fields.
    """

    streams: Words
    boards: Bytes  # (n, cells + 1)
    legal: Bytes  # (n, cells): 1 where the seat to move may play
    moves: Array  # (n, cells) int16: the cells played, in order
    counts: Ints  # How many moves have been made.
    turns: Ints  # The seat to move.
    seats: Ints  # The caller's seat.
    winners: Ints
    starts: Ints  # `counts` at the caller's first turn, and `NOT_STARTED` until then.
    deals: Ints  # How many openings this reset has drawn. 0 for a given position.
    waiting: Bools  # An opponent outside the kernel has to move.
    threats: Any  # (n, planes, cells) int8, or None while nothing reads the counts
    shapes: Any  # `renju.shape_table()` under Renju, else None
    blank: Bytes  # (cells,): the empty board's windows
    winning: Bools  # `small_boards.win_table()`
    scores: Array  # (n, cells) float32 scratch. A thread uses the row of its first game.


SAVED = (
    "streams",
    "boards",
    "legal",
    "moves",
    "counts",
    "turns",
    "seats",
    "winners",
    "starts",
    "deals",
    "waiting",
)


def new_batch(rules: Struct, lines: Lines, streams: Words) -> Batch:
    n, cells = len(streams), len(lines)
    boards = np.zeros((n, cells + 1), np.int8)
    boards[:, cells] = WALL
    return Batch(
        streams=streams,
        boards=boards,
        legal=np.zeros((n, cells), np.int8),
        moves=np.zeros((n, cells), np.int16),
        counts=np.zeros(n, np.int64),
        turns=np.zeros(n, np.int64),
        seats=np.zeros(n, np.int64),
        winners=np.zeros(n, np.int64),
        starts=np.zeros(n, np.int64),
        deals=np.zeros(n, np.int64),
        waiting=np.zeros(n, np.bool_),
        threats=None,
        shapes=None,
        blank=threats.empty_windows(lines),
        winning=small_boards.win_table(rules, lines),
        scores=np.zeros((n, cells), np.float32),
    )


@section
def clear(rules: Struct, lines: Lines, episodes: Episodes, batch: Batch, i: int) -> None:
    """Begin an episode on an empty board."""
    episode.begin(episodes, i)
    cells = len(lines)
    if small_boards.is_small(cells):
        small_boards.fill(batch.boards[i], cells, EMPTY)
        small_boards.fill(batch.legal[i], cells, 1)
    else:
        for cell in span(0, cells):
            batch.boards[i, cell] = EMPTY
            batch.legal[i, cell] = 1
    batch.counts[i] = 0
    batch.turns[i] = 0
    batch.winners[i] = NOBODY
    batch.starts[i] = NOT_STARTED
    _clear_threats(batch.blank, batch.threats, i)


@inline
def would_win(rules: Struct, lines: Lines, batch: Batch, i: int, cell: int) -> bool:
    """Whether the seat to move wins by playing `cell`."""
    board, mark, cells = batch.boards[i], batch.turns[i] + 1, len(lines)
    if small_boards.is_small(cells):
        stones = small_boards.stone_bits(board, cells, mark)
        return small_boards.wins_by_table(batch.winning, stones, cell)
    if batch.counts[i] < rules.players * (rules.k - 1):  # It would not yet have k stones.
        return False
    return wins(rules, lines, board, cell, mark)


@section
def place(rules: Struct, lines: Lines, episodes: Episodes, batch: Batch, i: int, cell: int) -> None:
    """Make a legal move for the seat to move, and end the game if that decides it."""
    board, seat, made = batch.boards[i], batch.turns[i], batch.counts[i]
    won = would_win(rules, lines, batch, i, cell)
    _count_threats(rules, lines, board, batch.threats, i, cell, seat + 1)
    board[cell] = seat + 1
    batch.legal[i, cell] = 0
    batch.moves[i, made] = cell
    batch.counts[i] = made + 1
    batch.turns[i] = next_seat(rules, seat)
    batch.winners[i] = seat if won else NOBODY
    full = made + 1 == len(lines)
    all_forbidden = not _mark_legal(lines, batch.shapes, batch, i)
    episode.finish_if(episodes, i, won | full | all_forbidden)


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
        board, counts = batch.boards[i], batch.threats[i]
        threats.clear(batch.blank, counts)
        for cell in range(len(lines)):
            board[cell] = EMPTY
        for made in range(batch.counts[i]):
            mark = made % rules.players + 1
            threats.put(rules, lines, board, counts, int64(batch.moves[i, made]), mark)


@inline
def _clear_threats(blank: Bytes, counts: Bytes | None, i: int) -> None:
    if counts is not None:
        threats.clear(blank, counts[i])


@inline
def _count_threats(
    rules: Struct, lines: Lines, board: Bytes, counts: Bytes | None, i: int, cell: int, mark: int
) -> None:
    if counts is not None:
        threats.update(rules, lines, board, counts[i], cell, mark, threats.IN)


@inline
def _mark_legal(lines: Lines, shapes: Ints | None, batch: Batch, i: int) -> bool:
    """Under Renju, work out the whole mask anew. Say whether an empty cell may be played."""
    if shapes is None:
        return True
    board, counts, legal = batch.boards[i], batch.threats[i], batch.legal[i]
    return renju.mark_legal(lines, shapes, board, counts, batch.turns[i], legal)
