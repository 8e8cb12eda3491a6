"""The turn machine: the step kernel of every `Game`.

After the caller's move it plays on, through chance and opponents' replies, until it is the
caller's turn again. When an `OUTSIDE` seat is due, the game is left `waiting`. The engine then asks
that seat's agent, and gives its move to the kernel as the game's next command.

`run` is linked for one game under one set of options. A part that stands under a flag of `rules`
or `seating`, such as `has_chance`, is compiled only for the envs that use it.
"""

import numpy as np

from grid_envs.compiled.jit import (
    inline,
    int64,
    kernel,
    span,
    subroutine,
    unsigned,
    vectorised_part,
)
from grid_envs.compiled.memory import clear_words, copy_row, load_word, stack_array, view_at
from grid_envs.core.batch import episode
from grid_envs.core.batch.episode import IDLE, LOOK, RESET, RESUME, Episodes, Report
from grid_envs.core.rules import position as at
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.options import MAX_PLAYERS
from grid_envs.core.rules.position import ENDED, PHASE, TO_RESOLVE, TURN
from grid_envs.core.rules.prng import below, pick, random_bits
from grid_envs.core.turn_machine.move_log import note_move
from grid_envs.core.turn_machine.turn_batch import NOT_STARTED, Batch
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Bytes, Floats, Ints, Struct

# Rows of `Report.numbers`. The last two hold the bits of floats, and `PAID` has one a seat.
SEAT, WINNER, SCORE, REWARDS = range(4)

# Who plays a seat. From `METHODS` on, it is one of `seating.methods`.
CALLER, OUTSIDE, RANDOM, METHODS = range(4)
RANDOM_SEAT = -1  # In `seating.settings.seat`: each reset draws the caller's seat.

_BLOCK = 16  # Few enough games that they stay in the first-level cache between two passes.
_DEALS_PER_LENGTH = 32  # After this many openings that ended the game, try one a move shorter.
_SPARE_DEALS = 1000
_MOST_REPLIES = 1_000_000


@vectorised_part
def run(
    commands: Ints,
    report: Report,
    rules: Struct,
    seating: Struct,
    episodes: Episodes,
    batch: Batch,
    first: int,
    last: int,
) -> None:
    """Carry out one command in each game from `first` up to `last`."""
    for start in range(first, last, _BLOCK):
        stop = start + _BLOCK if start + _BLOCK < last else last
        for i in span(start, stop):
            if commands[i] > LOOK:
                _carry_out(rules, seating, episodes, batch, i, commands[i])
        for i in span(start, stop):  # Apart, these many writes don't hold up the moves' reads.
            if commands[i] != IDLE and not batch.progress[i].waiting:
                _show(rules, seating, episodes, batch, i, report.observations[i], report.masks[i])
    _report_numbers(rules, seating, batch, report.numbers, first, last)
    episode.report_outcomes(episodes, report, first, last)


@kernel
def replay(
    rules: Struct, episodes: Episodes, batch: Batch, i: int, start_position: Bytes, moves: Ints
) -> int:
    """Play `moves` from the position `origin`, as far as they are legal. Return how many were.

    Each of those is replaced by the seat that made it.
    """
    _begin(rules, episodes, batch, i, start_position)
    for made in range(len(moves)):
        if not at.is_legal(rules, batch.positions[i], moves[made]):
            return made
        seat = batch.positions[i, TURN]
        _move(rules, batch, i, moves[made])
        moves[made] = seat
    return len(moves)


@inline
def _carry_out(
    rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int, command: int
) -> None:
    """Carry out a command, then play on until the caller or an outside opponent has to move."""
    progress = batch.progress[i]
    is_move = False
    if seating.has_outside and progress.waiting:
        progress.waiting = False
        is_move = True
    elif command == RESUME:
        _resume(seating, batch, i)
    elif (command == RESET) | episode.is_over(episodes, i):
        _restart(rules, seating, episodes, batch, i)
    elif at.is_legal(rules, batch.positions[i], command):
        episode.accept(seating.limits, episodes, i, True)
        clear_words(batch.earned[i], 0, rules.players)
        is_move = True
    else:
        _refuse(rules, seating, episodes, batch, i)

    if is_move:
        _move(rules, batch, i, command)
    if seating.plays_on:
        if not episodes.illegal[i]:
            _play_on(rules, seating, episodes, batch, i)
        if seating.has_outside and progress.waiting:
            return
    _hand_back(rules, seating, episodes, batch, i)


@inline
def _refuse(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    episode.refuse(seating.limits, episodes, i, seating.settings.least_reward)
    if seating.limits.illegal_ends and rules.players == 2:
        batch.progress[i].winner = 1 - batch.progress[i].seat


# Moves.


@inline
def _move(rules: Struct, batch: Batch, i: int, action: int) -> None:
    """Make a legal move for the seat to move, and chance's if that follows."""
    position = batch.positions[i]
    rewards = stack_array(MAX_PLAYERS, np.float64)
    if at.play(rules, position, action, rewards):
        _add(rules, batch.earned[i], rewards)
    note_move(batch, i, action)
    if rules.has_chance and position[PHASE] == TO_RESOLVE:
        _draw_chance(rules, batch, i, rewards)
        _add(rules, batch.earned[i], rewards)


@subroutine
def _draw_chance(rules: Struct, batch: Batch, i: int, rewards: Floats) -> None:
    at.fill_odds(rules, batch.positions[i], batch.odds[i])
    outcome = at.sample_outcome(batch.odds[i], random_bits(batch.chances, i))
    at.resolve(rules, batch.positions[i], outcome, rewards)


@inline
def _add(rules: Struct, totals: Floats, amounts: Floats) -> None:
    for seat in span(0, rules.players):
        totals[seat] += amounts[seat]


@inline
def _play_on(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Make the kernel's own moves. A new game that ends before the caller's turn is dealt again."""
    progress = batch.progress[i]
    for _ in range(_MOST_REPLIES):
        if batch.positions[i, PHASE] == ENDED:
            if progress.start != NOT_STARTED or not batch.resets[i].may_repeat:
                return
            _deal(rules, seating, episodes, batch, i)
            continue
        player = _player_due(rules, seating, batch, i)
        if player < RANDOM:
            progress.waiting = player == OUTSIDE
            return
        _move(rules, batch, i, _reply(rules, seating, batch, i, player))
    raise RulesError("play made a million moves without ending or giving the caller a turn")


@inline
def _player_due(rules: Struct, seating: Struct, batch: Batch, i: int) -> int:
    progress = batch.progress[i]
    if (progress.start == NOT_STARTED) & (progress.moves < batch.resets[i].opening):
        return int64(seating.opener)
    turns = int64(batch.positions[i, TURN] - progress.seat)
    if turns == 0:
        return CALLER
    return int64(seating.players_after[unsigned(turns + rules.players * (turns < 0))])


@inline
def _reply(rules: Struct, seating: Struct, batch: Batch, i: int, player: int) -> int:
    """The move of an opponent that plays in the kernel."""
    position = batch.positions[i]
    word = random_bits(batch.rng_states, i)
    if seating.has_methods and player >= METHODS:
        action = at.suggest(rules, seating.methods[player - METHODS], position, word)
        if action != NO_MOVE:
            return action
    return pick(view_at(position, rules.legal_at, rules.actions, np.int8), word)


# New games.


@inline
def _resume(seating: Struct, batch: Batch, i: int) -> None:
    """Go on from a position that the engine has loaded."""
    progress = batch.progress[i]
    progress.deals = 0
    progress.seat = seating.settings.seat
    if progress.seat == RANDOM_SEAT:
        progress.seat = batch.positions[i, TURN]
    batch.resets[i].opening = 0
    batch.resets[i].may_repeat = False


@inline
def _restart(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    progress = batch.progress[i]
    progress.deals = 0
    progress.seat = seating.settings.seat
    if seating.settings.seat == RANDOM_SEAT:
        progress.seat = below(random_bits(batch.rng_states, i), rules.players)
    batch.sides[i] ^= 1
    batch.resets[i].may_repeat = True
    _deal(rules, seating, episodes, batch, i)


@inline
def _deal(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Begin a new game, from the game's own start or one of the `starts`."""
    progress = batch.progress[i]
    progress.deals += 1
    progress.from_board = False
    if progress.deals > _DEALS_PER_LENGTH * seating.settings.opening + _SPARE_DEALS:
        raise RulesError(
            "play ends every game before the caller's first turn: change seat, opponent or starts"
        )
    if rules.has_chance:
        progress.chance = random_bits(batch.rng_states, i)
    if seating.has_starts:
        number = below(random_bits(batch.rng_states, i), len(batch.starts))
        if batch.starts[number].is_given:
            _begin_at_start(rules, seating, episodes, batch, i, number)
            return
    batch.resets[i].opening = seating.settings.opening - progress.deals // _DEALS_PER_LENGTH
    _begin(rules, episodes, batch, i, batch.first)


@subroutine
def _begin_at_start(
    rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int, number: int
) -> None:
    start = batch.starts[number]
    start_position = batch.start_positions[number]
    _begin(rules, episodes, batch, i, start_position)
    batch.resets[i].opening = 0
    batch.progress[i].from_board = start.from_board
    if start.from_board:
        copy_row(batch.initial_positions[i], start_position, batch.initial_positions.shape[1])
    for made in range(start.length):
        action = int64(batch.start_moves[start.moves_at + made])
        if not rules.has_chance:
            note_move(batch, i, action)  # The position holds it already.
        elif at.is_legal(rules, batch.positions[i], action):
            _move(rules, batch, i, action)
        else:
            batch.positions[i, PHASE] = ENDED  # Chance has spoilt this start, so deal again.
            return
    if seating.settings.seat == RANDOM_SEAT:
        batch.progress[i].seat = batch.positions[i, TURN]


@inline
def _begin(rules: Struct, episodes: Episodes, batch: Batch, i: int, start_position: Bytes) -> None:
    """Begin an episode from a position, with chance's first outcomes if it has any."""
    progress = batch.progress[i]
    position = batch.positions[i]
    episode.begin(episodes, i)
    copy_row(position, start_position, rules.width)
    progress.moves = 0
    progress.start = NOT_STARTED
    progress.winner = at.NOBODY
    if rules.has_chance:
        batch.chances[i] = progress.chance
        rewards = stack_array(MAX_PLAYERS, np.float64)
        for _ in range(rules.start_chances if position[PHASE] == TO_RESOLVE else 0):
            if position[PHASE] != ENDED:
                _draw_chance(rules, batch, i, rewards)


# What the caller gets.


@inline
def _hand_back(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Finish a step, or a reset, which pays nothing."""
    progress = batch.progress[i]
    position = batch.positions[i]
    if not episodes.illegal[i]:
        progress.winner = position[at.WINNER]
        episode.finish_if(episodes, i, position[PHASE] == ENDED)

    caller = int64(progress.seat)
    is_reset = progress.start == NOT_STARTED
    for n in range(rules.players if seating.plays_all else 1):
        seat = n if seating.plays_all else caller
        reward = _reward(rules, seating, episodes, batch, i, seat)
        batch.paid[i, unsigned(seat)] = 0.0 if is_reset else reward
    episodes.rewards[i] = batch.paid[i, unsigned(caller)]

    if is_reset:
        progress.start = progress.moves
    if seating.plays_all:
        progress.seat = position[TURN]


@inline
def _reward(
    rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int, seat: int
) -> float:
    """What the step pays a seat. This also brings the seat's potential up to date."""
    position = batch.positions[i]
    is_caller = seat == batch.progress[i].seat
    ended = episodes.terminated[i]
    reward: float
    if episodes.illegal[i]:
        reward = episodes.rewards[i] if is_caller else rules.forfeit_share * ended
    else:
        reward = at.named_reward(rules, position, seat, batch.earned[i, unsigned(seat)], is_caller)
    if rules.is_shaped:
        potential = at.potential(rules, position, seat)
        reward += episode.shaping(seating.limits.gamma, batch.potentials[i, seat], potential, ended)
        batch.potentials[i, seat] = potential
    return reward


@inline
def _show(
    rules: Struct,
    seating: Struct,
    episodes: Episodes,
    batch: Batch,
    i: int,
    observation: Bytes,
    mask: Bytes,
) -> None:
    """Write the caller's observation and mask. A game that has terminated allows everything."""
    position = batch.positions[i]
    at.observe(rules, position, int64(batch.progress[i].seat), observation)
    legal = view_at(position, rules.legal_at, rules.actions, np.int8)
    copy_row(mask, seating.every_action if episodes.terminated[i] else legal, rules.actions)


@inline
def _report_numbers(
    rules: Struct, seating: Struct, batch: Batch, numbers: Ints, first: int, last: int
) -> None:
    """Fill in those rows of `Report.numbers` that the env's `info` names."""
    for i in span(first, last):
        numbers[SEAT, i] = batch.progress[i].seat
        numbers[WINNER, i] = batch.progress[i].winner
        if rules.players == 1:
            numbers[SCORE, i] = load_word(batch.positions[i], at.HEADER // 8)
        elif seating.plays_all:
            for seat in range(rules.players):
                numbers[REWARDS + seat, i] = load_word(batch.paid[i], seat)
