"""The in-a-row step kernel: openings, the caller's move, opponents' replies and the report."""

from grid_envs.compiled.jit import inline, section, vectorised
from grid_envs.core import episode
from grid_envs.core.episode import IDLE, LOOK, RESTART, RESUME, Episodes, Report, span
from grid_envs.core.streams import below, draw, pick
from grid_envs.core.turns import CALLER, NOBODY, OUTSIDE, RANDOM_SEAT
from grid_envs.inarow import position
from grid_envs.inarow.agents.heuristic import greedy_move
from grid_envs.inarow.observations import observe
from grid_envs.inarow.position import Batch
from grid_envs.inarow.rewards import payoff
from grid_envs.inarow.rules import Lines, seats_after, wins
from grid_envs.support.arrays import Array, Bytes, Ints, Struct

SEAT, WINNER = range(2)  # Rows of `Report.counts`.

RANDOM, GREEDY = OUTSIDE + 1, OUTSIDE + 2  # The opponents that this kernel plays by itself.

_DEALS_PER_LENGTH = 32  # After this many openings that ended the game, try one a move shorter.


@section
def _opening_move(rules: Struct, lines: Lines, batch: Batch, i: int, scratch: Array) -> int:
    """A random move near the centre that doesn't win, if there is any."""
    board, legal, mark = batch.boards[i], batch.legal[i], batch.turns[i] + 1
    word = draw(batch.streams, i)
    for reach in range(rules.opening_reach, max(rules.rows, rules.cols) + 1):
        top, left = max((rules.rows - 1) // 2 - reach, 0), max((rules.cols - 1) // 2 - reach, 0)
        found = 0
        for row in range(top, rules.rows - top):
            for cell in range(row * rules.cols + left, (row + 1) * rules.cols - left):
                if legal[cell] and not wins(rules, lines, board, cell, mark):
                    scratch[found] = cell
                    found += 1
        if found:
            return int(scratch[below(word, found)])
    return pick(legal, word)


@inline
def _greedy(
    rules: Struct, lines: Lines, batch: Batch, threats: Bytes | None, i: int, scratch: Array
) -> int:
    if threats is None:
        return NOBODY
    board, legal, word = batch.boards[i], batch.legal[i], draw(batch.streams, i)
    return greedy_move(rules, lines, board, threats[i], legal, batch.turns[i], word, scratch)


@section
def _automatic_move(rules: Struct, lines: Lines, batch: Batch, i: int, scratch: Array) -> int:
    """The next move if the kernel makes it. Else NOBODY, and `waiting` says who has to."""
    seat, deals = batch.turns[i], batch.deals[i]
    opening = batch.starts[i] < 0 and deals > 0
    if opening and batch.counts[i] < rules.opening - deals // _DEALS_PER_LENGTH:
        return _opening_move(rules, lines, batch, i, scratch)
    player = rules.players_after[seats_after(rules, batch.seats[i], seat)]
    batch.waiting[i] = player == OUTSIDE
    if player == RANDOM:
        return pick(batch.legal[i], draw(batch.streams, i))
    if player == GREEDY:
        return _greedy(rules, lines, batch, batch.threats, i, scratch)
    return NOBODY


@section
def _play(
    rules: Struct,
    lines: Lines,
    episodes: Episodes,
    batch: Batch,
    i: int,
    command: int,
    scratch: Array,
) -> None:
    """Carry out a command, then play on until the caller or an outside opponent has to move."""
    cell, deal = NOBODY, False
    if batch.waiting[i]:
        cell, batch.waiting[i] = command, False
    elif command == RESUME:
        batch.deals[i] = 0
        batch.seats[i] = batch.turns[i] if rules.seat == RANDOM_SEAT else rules.seat
    elif command == RESTART or episode.is_over(episodes, i):
        batch.deals[i], deal = 0, True
        batch.seats[i] = rules.seat
        if rules.seat == RANDOM_SEAT:
            batch.seats[i] = below(draw(batch.streams, i), rules.players)
    elif batch.legal[i, command]:
        cell = command
        episode.accept(rules, episodes, i, True)
    else:
        episode.refuse(rules, episodes, i)
        if rules.illegal_ends and rules.players == 2:
            batch.winners[i] = 1 - batch.seats[i]
        return
    while True:
        if deal:
            position.clear(rules, lines, episodes, batch, i)
            batch.deals[i] += 1
        elif cell != NOBODY:
            position.place(rules, lines, episodes, batch, i, cell)
        if episodes.terminated[i]:
            # An opening that is decided before the caller's first turn is drawn again.
            deal = batch.starts[i] < 0 and batch.deals[i] > 0
            if not deal:
                break
        else:
            cell, deal = _automatic_move(rules, lines, batch, i, scratch), False
            if cell == NOBODY:
                break
    if not batch.waiting[i]:
        episodes.rewards[i] = payoff(rules.players, batch.winners[i], batch.seats[i])
        if batch.starts[i] < 0:
            batch.starts[i] = batch.counts[i]
        if rules.players_after[1] == CALLER:
            batch.seats[i] = batch.turns[i]


@vectorised
def run(
    rules: Struct,
    lines: Lines,
    episodes: Episodes,
    batch: Batch,
    commands: Ints,
    report: Report,
    first: int,
    last: int,
) -> int:
    """Carry out one command in each game from `first` up to `last`. Return how many wait."""
    waiting = 0
    for i in span(first, last):
        if commands[i] > LOOK:
            _play(rules, lines, episodes, batch, i, commands[i], batch.scores[first])
        waiting += batch.waiting[i]
    for i in span(first, last):
        if commands[i] == LOOK or (commands[i] != IDLE and not batch.waiting[i]):
            viewer = batch.turns[i] if batch.waiting[i] else batch.seats[i]
            observe(rules, batch.boards[i], batch.threats, i, viewer, report.observations[i])
    cells = len(lines)
    for entry in span(first * cells, last * cells):
        report.masks.flat[entry] = batch.legal.flat[entry]
    for i in span(first, last):
        report.counts[SEAT, i] = batch.seats[i]
        report.counts[WINNER, i] = batch.winners[i]
    episode.report_episodes(episodes, report, first, last)
    return waiting
