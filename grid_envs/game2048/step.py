"""The 2048 step kernel: dealing, moving, undoing and reporting, for a batch."""

from typing import NamedTuple

import numpy as np

from grid_envs.core import episode
from grid_envs.core.arrays import Array, Bytes, Ints, Record, Words
from grid_envs.core.episode import COMMON_FLAGS, GAME_FIELDS, IDLE, LOOK, RESUME, Report
from grid_envs.core.jit import inline, kernel
from grid_envs.core.streams import draw
from grid_envs.game2048 import moves
from grid_envs.game2048.observations import observe
from grid_envs.game2048.rewards import move_reward
from grid_envs.game2048.rules import BLOCKER, EMPTY, UNDO

WON = COMMON_FLAGS  # A row of `Report.flags`.
SCORE, MAX_TILE = range(2)  # Rows of `Report.counts`.
NO_ACTION = -1

GAME = np.dtype(
    [
        *GAME_FIELDS,
        ("legal", "u1"),  # A bit per action.
        ("score", "i8"),
        ("last_gain", "i8"),  # The last move's score and reward, for undo.
        ("last_reward", "f8"),
        ("top", "i1"),  # The largest tile's exponent.
        ("last_action", "i1"),
    ],
    align=True,
)


class Batch(NamedTuple):
    games: Array  # (n,) of GAME
    streams: Words  # (n,)
    boards: Bytes  # (n, cells)
    previous: Bytes  # (n, cells): the board before the last move, kept if undo is on


@kernel
def _deal(rules: Record, table: Words, board: Bytes, stream: Words) -> None:
    """Set up a new board, again if walls leave it without a move."""
    while True:
        for cell in range(len(board)):
            board[cell] = EMPTY
        for _ in range(rules.blockers):
            moves.scatter(rules, board, draw(stream, 0), BLOCKER)
        for _ in range(rules.start_tiles):
            moves.spawn(rules, board, draw(stream, 0))
        if moves.legal_directions(rules, table, board):
            return


@inline
def _begin(game: Record, board: Bytes) -> None:
    episode.begin(game)
    game.score = 0
    game.top = moves.top_exponent(board)
    game.last_action = NO_ACTION


@inline
def _move(rules: Record, table: Words, batch: Batch, i: int, direction: int) -> None:
    game, board = batch.games[i], batch.boards[i]
    if rules.undo:
        moves.copy(rules, board, batch.previous[i])
    gain, top = moves.slide(rules, table, board, direction, board)
    top = max(top, moves.spawn(rules, board, draw(batch.streams, i)))
    game.reward = move_reward(rules, gain, (game.top < rules.goal) & (top >= rules.goal))
    game.score += gain
    game.top = top
    game.last_gain = gain
    game.last_reward = game.reward


@inline
def _undo(rules: Record, batch: Batch, i: int) -> None:
    game = batch.games[i]
    moves.copy(rules, batch.previous[i], batch.boards[i])
    game.reward = 0.0 - game.last_reward
    game.score -= game.last_gain
    game.top = moves.top_exponent(batch.boards[i])


@inline
def _play(rules: Record, table: Words, batch: Batch, i: int, command: int) -> None:
    game, board = batch.games[i], batch.boards[i]
    # A move that follows an undo only regains lost ground, so undo loops count as a stall.
    progress = (command != UNDO) & (game.last_action != UNDO)
    if command < 0 or episode.is_over(game):
        if command != RESUME:
            _deal(rules, table, board, batch.streams[i : i + 1])
        _begin(game, board)
        progress = True
    elif not (game.legal >> command) & 1:
        episode.refuse(rules, game)
        return
    else:
        if command == UNDO:
            _undo(rules, batch, i)
        else:
            _move(rules, table, batch, i, command)
        game.last_action = command
    directions = moves.legal_directions(rules, table, board)
    can_undo = rules.undo & (game.last_action != NO_ACTION) & (game.last_action != UNDO)
    game.legal = directions | can_undo << UNDO
    game.terminated = (directions == 0) | (rules.goal_ends & (game.top >= rules.goal))
    episode.accept(rules, game, progress)


@inline
def _report(rules: Record, table: Words, batch: Batch, i: int, report: Report) -> None:
    game = batch.games[i]
    observe(rules, table, batch.boards[i], report.observations[i])
    legal = game.legal
    for direction in range(UNDO):
        report.masks[i, direction] = (legal >> direction) & 1
    if rules.undo:
        report.masks[i, UNDO] = legal >> UNDO
    report.flags[WON, i] = game.top >= rules.goal
    report.counts[SCORE, i] = game.score
    report.counts[MAX_TILE, i] = 1 << game.top
    episode.report_episode(game, report, i)


@kernel
def run(
    rules: Record, table: Words, batch: Batch, commands: Ints, report: Report, first: int, last: int
) -> int:
    """Carry out one command in each game from `first` up to `last`."""
    for i in range(max(first, 0), last):  # `max` proves `i` non-negative, which speeds indexing.
        command = commands[i]
        if command != IDLE:
            if command != LOOK:
                _play(rules, table, batch, i, command)
            _report(rules, table, batch, i, report)
    return 0
