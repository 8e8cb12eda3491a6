"""The in-a-row step kernel: openings, the caller's move, opponents' replies and the report."""

from grid_envs.compiled.jit import inline, section, vectorised
from grid_envs.core import episode, turns
from grid_envs.core.episode import IDLE, LOOK, RESTART, RESUME, Episodes, Report, span
from grid_envs.core.streams import below, draw, pick
from grid_envs.core.turns import CALLER, OUTSIDE, RANDOM_SEAT
from grid_envs.inarow import position, small_boards
from grid_envs.inarow.agents.heuristic import greedy_move
from grid_envs.inarow.observations import observe
from grid_envs.inarow.position import NOT_STARTED, Batch
from grid_envs.inarow.rewards import potential
from grid_envs.inarow.rules import NO_CELL, Lines, seats_after
from grid_envs.support.arrays import Array, Bytes, Ints, Struct

SEAT, WINNER = range(2)  # Rows of `Report.counts`.

RANDOM, GREEDY = OUTSIDE + 1, OUTSIDE + 2  # The opponents that this kernel plays by itself.

_DEALS_PER_LENGTH = 32  # After this many openings that ended the game, try one a move shorter.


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
            _carry_out(rules, lines, episodes, batch, i, commands[i], batch.scores[first])
        waiting += batch.waiting[i]

    _report(rules, episodes, batch, commands, report, first, last)
    return waiting


@section
def _report(
    rules: Struct,
    episodes: Episodes,
    batch: Batch,
    commands: Ints,
    report: Report,
    first: int,
    last: int,
) -> None:
    cells = batch.legal.shape[1]
    small = small_boards.is_small(cells)
    for i in span(first, last):
        if commands[i] == LOOK or (commands[i] != IDLE and not batch.waiting[i]):
            viewer = batch.turns[i] if batch.waiting[i] else batch.seats[i]
            observe(rules, batch.boards[i], batch.threats, i, viewer, report.observations[i])
            if small:  # So many of these games end that `report_episodes`' branch would be slow.
                small_boards.write_mask(batch.legal[i], episodes.terminated[i], report.masks[i])
    for i in span(first, last):
        report.counts[SEAT, i] = batch.seats[i]
        report.counts[WINNER, i] = batch.winners[i]
    if small:
        episode.report_outcomes(episodes, report, first, last)
    else:
        for entry in span(first * cells, last * cells):
            report.masks.flat[entry] = batch.legal.flat[entry]
        episode.report_episodes(episodes, report, first, last)


@section
def _carry_out(
    rules: Struct,
    lines: Lines,
    episodes: Episodes,
    batch: Batch,
    i: int,
    command: int,
    scratch: Array,
) -> None:
    """Carry out a command, then play on until the caller or an outside opponent has to move.

    So one step can take several commands, and `episodes.rewards` gathers its reward meanwhile.
    """
    cell, deal = NO_CELL, False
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
        episodes.rewards[i] = -_potential(rules, batch, i) if rules.shaped else 0.0
    else:
        _refuse(rules, episodes, batch, i)
        return
    _play_on(rules, lines, episodes, batch, i, cell, deal, scratch)
    if not batch.waiting[i]:
        _hand_back(rules, episodes, batch, i)


@section
def _refuse(rules: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    episode.refuse(rules, episodes, i)
    if rules.illegal_ends and rules.players == 2:
        batch.winners[i] = 1 - batch.seats[i]
    if rules.shaped:
        before = _potential(rules, batch, i)
        after = 0.0 if episodes.terminated[i] else before
        episodes.rewards[i] += rules.gamma * after - before


@section
def _play_on(
    rules: Struct,
    lines: Lines,
    episodes: Episodes,
    batch: Batch,
    i: int,
    cell: int,
    deal: bool,
    scratch: Array,
) -> None:
    """Deal a new game or play `cell`, if either is given, and then the kernel's own moves."""
    while True:
        if deal:
            position.clear(rules, lines, episodes, batch, i)
            batch.deals[i] += 1
        elif cell != NO_CELL:
            position.place(rules, lines, episodes, batch, i, cell)

        if episodes.terminated[i]:
            deal = _is_dealing(batch, i)  # An opening that decides the game is drawn again.
            if not deal:
                return
        else:
            cell, deal = _automatic_move(rules, lines, batch, i, scratch), False
            if cell == NO_CELL:
                return


@section
def _hand_back(rules: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Finish a reset, which pays nothing, or a step."""
    if batch.starts[i] == NOT_STARTED:
        batch.starts[i] = batch.counts[i]
    else:
        terminated = episodes.terminated[i]
        episodes.rewards[i] += turns.pay(rules, terminated, batch.winners[i], batch.seats[i])
        if rules.shaped and not terminated:
            episodes.rewards[i] += rules.gamma * _potential(rules, batch, i)
    if rules.players_after[1] == CALLER:  # The caller plays every seat.
        batch.seats[i] = batch.turns[i]


@inline
def _potential(rules: Struct, batch: Batch, i: int) -> float:
    return potential(rules, batch.boards[i], batch.threats, i, batch.seats[i])


@inline
def _is_dealing(batch: Batch, i: int) -> bool:
    """Whether a reset that was given no position has yet to reach the caller's first turn."""
    return bool((batch.starts[i] == NOT_STARTED) & (batch.deals[i] > 0))


@inline
def _is_in_opening(rules: Struct, batch: Batch, i: int) -> bool:
    length = rules.opening - batch.deals[i] // _DEALS_PER_LENGTH
    return bool(batch.counts[i] < length and _is_dealing(batch, i))


@section
def _automatic_move(rules: Struct, lines: Lines, batch: Batch, i: int, scratch: Array) -> int:
    """The next move if the kernel makes it. Else `NO_CELL`, and `waiting` says who has to."""
    if rules.opening and _is_in_opening(rules, batch, i):
        return _opening_move(rules, lines, batch, i, scratch)
    player = rules.players_after[seats_after(rules, batch.seats[i], batch.turns[i])]
    batch.waiting[i] = player == OUTSIDE
    if player == RANDOM:
        legal, word = batch.legal[i], draw(batch.streams, i)
        small = small_boards.is_small(len(lines))
        return small_boards.pick(legal, word) if small else pick(legal, word)
    if player == GREEDY:
        return _greedy_move(rules, lines, batch, batch.threats, i, scratch)
    return NO_CELL


@section
def _opening_move(rules: Struct, lines: Lines, batch: Batch, i: int, scratch: Array) -> int:
    """A random move near the centre that doesn't win, if there is any."""
    legal, word = batch.legal[i], draw(batch.streams, i)
    for reach in range(rules.opening_reach, max(rules.rows, rules.cols) + 1):
        top = max((rules.rows - 1) // 2 - reach, 0)
        left = max((rules.cols - 1) // 2 - reach, 0)
        found = 0
        for row in range(top, rules.rows - top):
            for col in range(left, rules.cols - left):
                cell = row * rules.cols + col
                if legal[cell] and not position.would_win(rules, lines, batch, i, cell):
                    scratch[found] = cell
                    found += 1
        if found:
            return int(scratch[below(word, found)])
    return pick(legal, word)


@inline
def _greedy_move(
    rules: Struct, lines: Lines, batch: Batch, threats: Bytes | None, i: int, scratch: Array
) -> int:
    if threats is None:  # The engine keeps the counts whenever this opponent is seated.
        return NO_CELL
    board, legal, word = batch.boards[i], batch.legal[i], draw(batch.streams, i)
    return greedy_move(rules, lines, board, threats[i], legal, batch.turns[i], word, scratch)
