"""The step kernel of 2048, which resets, moves, rewards and observes a batch of games.

The kernel makes several short passes over a block of games. The passes that every game needs have
no branches, so on 4×4 boards the compiler steps several games per instruction. That is why they
join conditions with `&` and `|`, and multiply by a condition instead of testing it.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, section, span, vectorised_part
from grid_envs.core.batch import episode
from grid_envs.core.batch.episode import COMMON_FLAGS, LOOK, RESUME, Episodes, Report
from grid_envs.core.rules.prng import below, random_bits, random_bits_if
from grid_envs.game2048.kernels import features, moves, observations, rewards
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import BLOCKER, DIRECTIONS, EMPTY, UNDO, top_exponent
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct, Words

WON = COMMON_FLAGS  # A row of `Report.flags`.
SCORE, MAX_TILE = range(2)  # The rows of `Report.numbers`.
NO_ACTION = -1
_BLOCK = 256  # Few enough games that they stay in the first-level cache between passes.


class Batch(NamedTuple):
    """The arrays of a batch. All but `starts` have a row or an entry for each of its `n` games."""

    rng_states: Words
    boards: Bytes  # (n, cells)
    previous: Bytes  # (n, cells): the board before the last move, if undo is on.
    legal: Ints  # A bit for each action.
    scores: Ints
    tops: Ints  # The largest tile's exponent.
    last_actions: Ints
    last_gains: Ints  # The last move's score, which an undo takes back.
    last_rewards: Floats  # The last move's reward, which an undo takes back.
    potentials: Floats  # The named shaping terms' potential. It is not saved, but recomputed.

    # Scratch space, which the passes of one step share.
    playing: Bools  # The command is an action, and the game isn't over.
    moving: Bools  # The game is `playing`, and the action is a legal direction.
    old_tops: Ints  # `tops` before the move.
    merges: Ints  # How many merges the move made. Valid only where `moving`.
    move_rewards: Floats  # The move's reward. Valid only where `moving`.

    starts: Bytes  # The boards that a reset samples from. An empty board means the usual start.


SAVED = Batch._fields.index("potentials")
"""A saved state holds this many of a `Batch`'s first arrays, in their order."""


def new_batch(rng_states: Words, cells: int) -> Batch:
    n = len(rng_states)
    return Batch(
        rng_states=rng_states,
        boards=np.zeros((n, cells), np.int8),
        previous=np.zeros((n, cells), np.int8),
        legal=np.zeros(n, np.int64),
        scores=np.zeros(n, np.int64),
        tops=np.zeros(n, np.int64),
        last_actions=np.zeros(n, np.int64),
        last_gains=np.zeros(n, np.int64),
        last_rewards=np.zeros(n, np.float64),
        potentials=np.zeros(n, np.float64),
        playing=np.zeros(n, np.bool_),
        moving=np.zeros(n, np.bool_),
        old_tops=np.zeros(n, np.int64),
        merges=np.zeros(n, np.int64),
        move_rewards=np.zeros(n, np.float64),
        starts=np.zeros((0, cells), np.int8),
    )


@vectorised_part
def run(
    commands: Ints,
    report: Report,
    uses: Struct,
    rules: Struct,
    limits: Struct,
    table: Table,
    episodes: Episodes,
    batch: Batch,
    first: int,
    last: int,
) -> None:
    """Carry out one command in each game from `first` up to `last`.

    `uses` holds flags that are constants while compiling, so code under a false one is left out.
    """
    for start in range(first, last, _BLOCK):
        stop = min(start + _BLOCK, last)
        _sort_commands(episodes, batch, commands, start, stop)
        for i in span(start, stop):
            if (not batch.moving[i]) & (commands[i] > LOOK):
                _reset_undo_or_refuse(uses, rules, limits, table, episodes, batch, i, commands[i])
        if uses.undo:
            for i in span(start, stop):
                if batch.moving[i]:
                    moves.copy(table, batch.boards, i, batch.previous, i)

        _move(rules, table, batch, commands, start, stop)
        _update_status(rules, limits, table, episodes, batch, commands, start, stop)
        _set_rewards(uses, rules, episodes, batch, start, stop)

        _observe(uses, rules, table, batch.boards, report.observations, start, stop)
        _report(uses, rules, episodes, batch, report, start, stop)
        episode.report_outcomes(episodes, report, start, stop)
        if uses.shaping:  # This comes last, since an undo must not take shaping rewards back.
            for i in span(start, stop):
                potential = rewards.potential(rules, table, batch.boards, i, batch.tops[i])
                shaping_reward = episode.shaping(
                    limits.gamma, batch.potentials[i], potential, episodes.terminated[i]
                )
                report.rewards[i] += shaping_reward * batch.playing[i]
                batch.potentials[i] = potential


@inline
def reset_board(rules: Struct, table: Table, boards: Bytes, rng_states: Words, i: int) -> None:
    """Set up a new board in row `i`. Try again if the blockers leave it without a legal move."""
    blockers = rules.blockers
    if rules.blocker_choices > 1:
        blockers = rules.blocker_counts[below(random_bits(rng_states, i), rules.blocker_choices)]
    while True:
        for cell in range(moves.cell_count(table, boards)):
            boards[i, cell] = EMPTY
        for _ in range(blockers):
            moves.scatter(table, boards, i, random_bits(rng_states, i), BLOCKER)
        for _ in range(rules.start_tiles):
            moves.spawn(rules, table, boards, i, random_bits(rng_states, i))
        if moves.legal_directions(rules, table, boards, i):
            return


@section
def _sort_commands(episodes: Episodes, batch: Batch, commands: Ints, first: int, last: int) -> None:
    """Flag the games that `_move` plays. `_reset_undo_or_refuse` handles the others."""
    for i in span(first, last):
        playing = (commands[i] >= 0) & (not episode.is_over(episodes, i))
        legal = (batch.legal[i] >> (commands[i] % DIRECTIONS)) & 1 == 1
        batch.playing[i] = playing
        batch.moving[i] = playing & (commands[i] < DIRECTIONS) & legal


@section
def _reset_undo_or_refuse(
    uses: Struct,
    rules: Struct,
    limits: Struct,
    table: Table,
    episodes: Episodes,
    batch: Batch,
    i: int,
    command: int,
) -> None:
    """Carry out a command that is no move: a reset, an undo or an illegal action."""
    if not batch.playing[i]:
        is_given = command == RESUME
        if uses.starts and not is_given:
            sampled = below(random_bits(batch.rng_states, i), len(batch.starts))
            moves.copy(table, batch.starts, sampled, batch.boards, i)
            is_given = top_exponent(batch.boards[i]) > 0
        if not is_given:
            reset_board(rules, table, batch.boards, batch.rng_states, i)
        episode.begin(episodes, i)
        batch.scores[i] = 0
        batch.last_actions[i] = NO_ACTION
    elif uses.undo and (batch.legal[i] >> command) & 1:  # The only legal action here is undo.
        episode.accept(limits, episodes, i, False)
        moves.copy(table, batch.previous, i, batch.boards, i)
        episodes.rewards[i] = 0.0 - batch.last_rewards[i]  # Unlike `-x`, this never gives -0.0.
        batch.scores[i] -= batch.last_gains[i]
        batch.last_actions[i] = UNDO
    else:
        episode.refuse(limits, episodes, i, rewards.for_giving_up(rules, batch.tops[i]))
    batch.tops[i] = top_exponent(batch.boards[i])


@inline
def _set_if(values: Ints, i: int, value: int, wanted: bool) -> None:
    """`if wanted: values[i] = value`, without a conditional store, which is slow in SIMD."""
    values[i] += (value - values[i]) * wanted


@section
def _move(rules: Struct, table: Table, batch: Batch, commands: Ints, first: int, last: int) -> None:
    """Slide, spawn and score."""
    for i in span(first, last):
        moving = batch.moving[i]
        bits = random_bits_if(batch.rng_states, i, moving)
        gain, merges, top = moves.play_if(rules, table, batch.boards, i, commands[i], bits, moving)
        batch.merges[i] = merges
        batch.old_tops[i] = batch.tops[i]
        _set_if(batch.tops, i, top, moving)
        _set_if(batch.last_gains, i, gain, moving)
        batch.scores[i] += gain * moving


@section
def _update_status(
    rules: Struct,
    limits: Struct,
    table: Table,
    episodes: Episodes,
    batch: Batch,
    commands: Ints,
    first: int,
    last: int,
) -> None:
    """Work out what is legal now, and whether the game has ended."""
    for i in span(first, last):
        if batch.moving[i]:
            # A move after an undo only regains lost ground, so undo loops count as a stall.
            episode.accept(limits, episodes, i, batch.last_actions[i] != UNDO)
            batch.last_actions[i] = commands[i]
    for i in span(first, last):
        directions = moves.legal_directions(rules, table, batch.boards, i)
        action = batch.last_actions[i]
        can_undo = rules.undo & (action != NO_ACTION) & (action != UNDO)
        batch.legal[i] = directions | (can_undo << UNDO)
        reached_target = rules.goal_ends & (batch.tops[i] >= rules.goal)
        episode.finish_if(episodes, i, (directions == 0) | reached_target)


@section
def _set_rewards(
    uses: Struct, rules: Struct, episodes: Episodes, batch: Batch, first: int, last: int
) -> None:
    """Set the reward of each game that moved."""
    for i in span(first, last):
        events = rewards.for_events(rules, batch.old_tops[i], batch.tops[i], episodes.terminated[i])
        slide = rewards.for_slide(rules, batch.last_gains[i], batch.merges[i])
        batch.move_rewards[i] = slide + events
    if uses.logarithm:
        for i in span(first, last):
            if batch.moving[i]:
                batch.move_rewards[i] += rewards.for_logarithm(rules, batch.last_gains[i])
    for i in span(first, last):
        if batch.moving[i]:
            reward = batch.move_rewards[i]
            episodes.rewards[i] = reward
            batch.last_rewards[i] = reward
    if uses.undo:  # A loop of undos is the one way to stall by legal actions.
        for i in span(first, last):
            if batch.playing[i] & episodes.truncated[i] & (not episodes.illegal[i]):
                episodes.rewards[i] += rewards.for_giving_up(rules, batch.tops[i])


@inline
def _observe(
    uses: Struct, rules: Struct, table: Table, boards: Bytes, out: Array, first: int, last: int
) -> None:
    if uses.planes:
        observations.planes(table, boards, out, first, last)
    elif uses.exponents:
        observations.exponents(table, boards, out, first, last)
    elif uses.afterstates:
        observations.afterstates(rules, table, boards, out, first, last)
    else:
        features.describe(rules, table, boards, out, first, last)


@section
def _report(
    uses: Struct,
    rules: Struct,
    episodes: Episodes,
    batch: Batch,
    report: Report,
    first: int,
    last: int,
) -> None:
    """Write each game's action mask and `info` values."""
    actions = DIRECTIONS + uses.undo  # The sum is a constant, so the inner loop unrolls.
    for i in span(first, last):
        for action in range(actions):
            is_legal = (batch.legal[i] >> action) & 1
            is_allowed = is_legal | episodes.terminated[i]  # After the end, a mask allows all.
            report.masks.flat[int64(i) * actions + action] = is_allowed
    for i in span(first, last):
        report.flags[WON, i] = batch.tops[i] >= rules.goal
        report.numbers[SCORE, i] = batch.scores[i]
        report.numbers[MAX_TILE, i] = 1 << batch.tops[i]
