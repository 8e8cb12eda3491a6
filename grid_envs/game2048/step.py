"""The 2048 step kernel: dealing, moving, undoing and reporting, for a batch.

It makes several short passes over a block of games. The passes that every game needs have no
branches, so on 4×4 boards the compiler steps several games per instruction.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, section, vectorised
from grid_envs.core import episode
from grid_envs.core.episode import COMMON_FLAGS, LOOK, RESUME, Episodes, Report, span
from grid_envs.core.streams import draw, draw_if
from grid_envs.game2048 import moves
from grid_envs.game2048.moves import Table
from grid_envs.game2048.observations import observe
from grid_envs.game2048.rewards import pay
from grid_envs.game2048.rules import BLOCKER, DIRECTIONS, EMPTY, UNDO, top_exponent
from grid_envs.support.arrays import Bools, Bytes, Floats, Ints, Struct, Words

WON = COMMON_FLAGS  # A row of `Report.flags`.
SCORE, MAX_TILE = range(2)  # Rows of `Report.counts`.
NO_ACTION = -1
_BLOCK = 256  # Few enough games that they stay in the first-level cache between passes.


class Batch(NamedTuple):
    """A row or entry per game. The last three fields are scratch, and not saved."""

    streams: Words
    boards: Bytes  # (n, cells)
    previous: Bytes  # (n, cells): the board before the last move, kept if undo is on
    legal: Ints  # A bit per action.
    scores: Ints
    tops: Ints  # The largest tile's exponent.
    last_actions: Ints
    last_gains: Ints  # The last move's score and reward, for undo.
    last_rewards: Floats
    moving: Bools  # Within a step: the command is a legal direction,
    winning: Bools  # and it has just reached the goal.
    keys: Bytes  # (n, 16), for `moves.prepare`


def new_batch(streams: Words, cells: int) -> Batch:
    n = len(streams)
    boards = (np.zeros((n, cells), np.int8) for _ in range(2))
    integers = (np.zeros(n, np.int64) for _ in range(5))
    flags = (np.zeros(n, np.bool_) for _ in range(2))
    return Batch._make(
        (streams, *boards, *integers, np.zeros(n), *flags, np.zeros((n, 16), np.int8))
    )


@inline
def deal(rules: Struct, table: Table, boards: Bytes, streams: Words, i: int) -> None:
    """Set up a new board, again if walls leave it without a move."""
    while True:
        for cell in range(moves.cell_count(table, boards)):
            boards[i, cell] = EMPTY
        for _ in range(rules.blockers):
            moves.scatter(table, boards, i, draw(streams, i), np.int64(BLOCKER))  # type: ignore[arg-type]
        for _ in range(rules.start_tiles):
            moves.spawn(rules, table, boards, i, draw(streams, i))
        if moves.legal_directions(rules, table, boards, i):
            return


@section
def _move(
    rules: Struct,
    table: Table,
    episodes: Episodes,
    batch: Batch,
    commands: Ints,
    first: int,
    last: int,
) -> None:
    """Play every command that is a legal direction."""
    for i in span(first, last):
        direction = (commands[i] >= 0) & (commands[i] < DIRECTIONS)
        legal = (batch.legal[i] >> (commands[i] % DIRECTIONS)) & 1 == 1
        batch.moving[i] = direction & legal & (not episode.is_over(episodes, i))
    if rules.undo:
        for i in span(first, last):
            if batch.moving[i]:
                moves.copy(table, batch.boards, i, batch.previous, i)
    for i in span(first, last):
        moves.prepare(table, batch.boards, i, commands[i], batch.keys)
    for i in span(first, last):
        go = batch.moving[i]
        word = draw_if(batch.streams, i, go)
        gain, top = moves.play_if(rules, table, batch.boards, batch.keys, i, commands[i], word, go)
        batch.winning[i] = (batch.tops[i] < rules.goal) & (top >= rules.goal)
        batch.tops[i] += (top - batch.tops[i]) * go  # A conditional store is slow in SIMD.
        batch.last_gains[i] += (gain - batch.last_gains[i]) * go
        batch.scores[i] += gain * go
    pay(rules, batch.moving, batch.last_gains, batch.winning, batch.last_rewards, first, last)
    for i in span(first, last):
        if batch.moving[i]:
            # A move after an undo only regains lost ground, so undo loops count as a stall.
            episode.accept(rules, episodes, i, batch.last_actions[i] != UNDO)
            episodes.rewards[i] = batch.last_rewards[i]
            batch.last_actions[i] = commands[i]


@section
def _obey(
    rules: Struct, table: Table, episodes: Episodes, batch: Batch, i: int, command: int
) -> None:
    """Carry out any other command: a start, an undo or an illegal action."""
    if command < 0 or episode.is_over(episodes, i):
        if command != RESUME:
            deal(rules, table, batch.boards, batch.streams, i)
        episode.begin(episodes, i)
        batch.scores[i] = 0
        batch.last_actions[i] = NO_ACTION
    elif (batch.legal[i] >> command) & 1:
        episode.accept(rules, episodes, i, False)
        moves.copy(table, batch.previous, i, batch.boards, i)
        episodes.rewards[i] = 0.0 - batch.last_rewards[i]
        batch.scores[i] -= batch.last_gains[i]
        batch.last_actions[i] = UNDO
    else:
        episode.refuse(rules, episodes, i)
    batch.tops[i] = top_exponent(batch.boards[i])


@section
def _judge(rules: Struct, table: Table, episodes: Episodes, batch: Batch, i: int) -> None:
    """Work out what is legal now, and whether the game has ended."""
    directions = moves.legal_directions(rules, table, batch.boards, i)
    last = batch.last_actions[i]
    batch.legal[i] = directions | (rules.undo & (last != NO_ACTION) & (last != UNDO)) << UNDO
    won = rules.goal_ends & (batch.tops[i] >= rules.goal)
    episode.finish_if(episodes, i, (directions == 0) | won)


@section
def _report(rules: Struct, batch: Batch, report: Report, first: int, last: int) -> None:
    if rules.undo:
        for i in span(first, last):
            for action in range(UNDO + 1):
                report.masks[i, action] = (batch.legal[i] >> action) & 1
    else:  # With a constant row length the compiler vectorises across games.
        for i in span(first, last):
            for action in range(DIRECTIONS):
                report.masks.flat[np.int64(i) * DIRECTIONS + action] = (
                    batch.legal[i] >> action
                ) & 1
    for i in span(first, last):
        report.flags[WON, i] = batch.tops[i] >= rules.goal
        report.counts[SCORE, i] = batch.scores[i]
        report.counts[MAX_TILE, i] = 1 << batch.tops[i]


@vectorised
def run(
    rules: Struct,
    table: Table,
    episodes: Episodes,
    batch: Batch,
    commands: Ints,
    report: Report,
    first: int,
    last: int,
) -> int:
    """Carry out one command in each game from `first` up to `last`."""
    for start in range(first, last, _BLOCK):
        stop = min(start + _BLOCK, last)
        _move(rules, table, episodes, batch, commands, start, stop)
        for i in span(start, stop):
            if (not batch.moving[i]) & (commands[i] > LOOK):
                _obey(rules, table, episodes, batch, i, commands[i])
        for i in span(start, stop):
            _judge(rules, table, episodes, batch, i)
        observe(rules, table, batch.boards, report.observations, start, stop)
        _report(rules, batch, report, start, stop)
        episode.report_episodes(episodes, report, start, stop)
    return 0
