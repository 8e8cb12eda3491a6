"""The turn machine: the step kernel of every `Game`.

A step makes the caller's move and then plays on, through chance and the opponents' replies, until
it is the caller's turn again. A reset begins a new game and plays on in the same way, through any
random opening moves.

An opponent that is a Python agent can't move in the kernel. At its turn the game is left `waiting`.
The engine then asks the agent, and gives its move to the kernel as the game's next command.

`run` is linked for one game under one set of options. `rules` comes from `Rulebook.scope` and
`seating` from `seating_of`. Code under one of their flags, such as `rules.has_chance`, is compiled
only for the envs that need it. `i` is always the index of a game in the batch.

`replay` is compiled once for all games. Its `rules` are `Rulebook.rules`, a struct with the same
fields that calls the game's methods by address.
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
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.options import MAX_PLAYERS
from grid_envs.core.rules.position import (
    ENDED,
    HEADER,
    NOBODY,
    PHASE,
    TO_RESOLVE,
    TURN,
    WINNER,
    fill_odds,
    is_legal,
    named_reward,
    observe,
    play,
    potential,
    resolve,
    sample_outcome,
    suggest,
)
from grid_envs.core.rules.prng import below, pick, random_bits
from grid_envs.core.turn_machine.move_log import log_move
from grid_envs.core.turn_machine.turn_batch import NOT_STARTED, Batch
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Bytes, Floats, Ints, Struct

# The rows of `Report.numbers`. Scores and rewards are held there as the bits of float64s.
SEAT_ROW = 0
WINNER_ROW = 1
SCORE_ROW = 2
FIRST_REWARD_ROW = 3  # Each seat has a row, from this one on.

# Who plays a seat.
CALLER = 0
OUTSIDE = 1  # A Python agent.
RANDOM = 2
FIRST_METHOD = 3  # `FIRST_METHOD + n` is the game's method `seating.methods[n]`.

RANDOM_SEAT = -1  # As `seating.settings.seat`: each reset samples the caller's seat.

_BLOCK = 16  # Few enough games that they stay in the first-level cache between two passes.
_ATTEMPTS_PER_LENGTH = 32  # After so many openings that ended the game, try one a move shorter.
_SPARE_ATTEMPTS = 1000  # A reset gives up after so many more attempts with no opening at all.
_MAX_REPLIES = 1_000_000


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
    """Carry out one command in each game from `first` up to `last`, and fill in the report."""
    for start in range(first, last, _BLOCK):
        stop = start + _BLOCK if start + _BLOCK < last else last
        for i in span(start, stop):
            if commands[i] > LOOK:  # Neither `LOOK` nor `IDLE` changes the game.
                _carry_out(rules, seating, episodes, batch, i, commands[i])
        # In a pass of their own, the many writes of observations don't hold up the moves' reads.
        for i in span(start, stop):
            if commands[i] != IDLE and not batch.progress[i].waiting:
                _show(rules, seating, episodes, batch, i, report.observations[i], report.masks[i])
    _report_numbers(rules, seating, batch, report.numbers, first, last)
    episode.report_outcomes(episodes, report, first, last)


@kernel
def replay(
    rules: Struct, episodes: Episodes, batch: Batch, i: int, start_position: Bytes, moves: Ints
) -> int:
    """Play `moves` from `start_position`, as far as they are legal, and return how many were.

    In `moves`, each move that was made is overwritten with the seat that made it.
    """
    _begin(rules, episodes, batch, i, start_position)
    for ply in range(len(moves)):
        if not is_legal(rules, batch.positions[i], moves[ply]):
            return ply
        seat = batch.positions[i, TURN]
        _move(rules, batch, i, moves[ply])
        moves[ply] = seat
    return len(moves)


@inline
def _carry_out(
    rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int, command: int
) -> None:
    """Carry out a command, then play on until the caller or an outside opponent has to move."""
    progress = batch.progress[i]
    is_move = False
    if seating.has_outside and progress.waiting:  # The command is that opponent's checked move.
        progress.waiting = False
        is_move = True
    elif command == RESUME:
        _resume(seating, batch, i)
    elif (command == RESET) | episode.is_over(episodes, i):
        _reset(rules, seating, episodes, batch, i)
    elif is_legal(rules, batch.positions[i], command):
        episode.accept(seating.limits, episodes, i, True)
        clear_words(batch.score_gains[i], 0, rules.players)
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
    _finish_step(rules, seating, episodes, batch, i)


@inline
def _refuse(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Account for an illegal action. If that ends a game for two, the other seat has won."""
    episode.refuse(seating.limits, episodes, i, seating.settings.least_reward)
    if seating.limits.illegal_ends and rules.players == 2:
        batch.progress[i].winner = 1 - batch.progress[i].seat


# Moves.


@inline
def _move(rules: Struct, batch: Batch, i: int, action: int) -> None:
    """Make a legal move for the seat to move, and then chance's move if that follows."""
    position = batch.positions[i]
    rewards = stack_array(MAX_PLAYERS, np.float64)
    has_rewards = play(rules, position, action, rewards)
    if has_rewards:
        _add(rules, batch.score_gains[i], rewards)
    log_move(batch, i, action)
    if rules.has_chance and position[PHASE] == TO_RESOLVE:
        _sample_chance(rules, batch, i, rewards)
        _add(rules, batch.score_gains[i], rewards)


@subroutine
def _sample_chance(rules: Struct, batch: Batch, i: int, rewards: Floats) -> None:
    """Sample an outcome of chance, apply it, and fill in each seat's reward for it."""
    fill_odds(rules, batch.positions[i], batch.odds[i])
    outcome = sample_outcome(batch.odds[i], random_bits(batch.chance_rng_states, i))
    resolve(rules, batch.positions[i], outcome, rewards)


@inline
def _add(rules: Struct, totals: Floats, amounts: Floats) -> None:
    for seat in span(0, rules.players):
        totals[seat] += amounts[seat]


@inline
def _play_on(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Make opening moves and opponents' replies, until the kernel has no more to make.

    If a new game ends before the caller's first turn, the reset begins another.
    """
    progress = batch.progress[i]
    for _ in range(_MAX_REPLIES):
        if batch.positions[i, PHASE] == ENDED:
            is_resetting = progress.start == NOT_STARTED
            if is_resetting and batch.reset_plans[i].may_retry:
                _new_game(rules, seating, episodes, batch, i)
                continue
            return
        player = _next_player(rules, seating, batch, i)
        if (player == CALLER) | (player == OUTSIDE):
            progress.waiting = player == OUTSIDE
            return
        _move(rules, batch, i, _reply(rules, seating, batch, i, player))
    raise RulesError("play made a million moves without ending or giving the caller a turn")


@inline
def _next_player(rules: Struct, seating: Struct, batch: Batch, i: int) -> int:
    """Who makes the next move: `CALLER`, `OUTSIDE`, `RANDOM` or one of the game's methods."""
    progress = batch.progress[i]
    is_resetting = progress.start == NOT_STARTED
    if is_resetting & (progress.moves < batch.reset_plans[i].opening):
        return int64(seating.opener)
    seats_after_caller = int64(batch.positions[i, TURN] - progress.seat)
    if seats_after_caller == 0:
        return CALLER
    if seats_after_caller < 0:
        seats_after_caller += rules.players
    return int64(seating.players_after[unsigned(seats_after_caller)])


@inline
def _reply(rules: Struct, seating: Struct, batch: Batch, i: int, player: int) -> int:
    """The move of a player that moves in the kernel. A method's `NO_MOVE` gives a random move."""
    position = batch.positions[i]
    bits = random_bits(batch.rng_states, i)
    if seating.has_methods and player >= FIRST_METHOD:
        action = suggest(rules, seating.methods[player - FIRST_METHOD], position, bits)
        if action != NO_MOVE:
            return action
    return pick(view_at(position, rules.legal_offset, rules.actions, np.int8), bits)


# Resets.


@inline
def _resume(seating: Struct, batch: Batch, i: int) -> None:
    """Reset to a user's position, which the engine has loaded. It gets no opening and no retry."""
    progress = batch.progress[i]
    progress.attempts = 0
    progress.seat = seating.settings.seat
    if progress.seat == RANDOM_SEAT:
        progress.seat = batch.positions[i, TURN]
    batch.reset_plans[i].opening = 0
    batch.reset_plans[i].may_retry = False


@inline
def _reset(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Choose the caller's seat, and make the first attempt at a new game."""
    progress = batch.progress[i]
    progress.attempts = 0
    progress.seat = seating.settings.seat
    if seating.settings.seat == RANDOM_SEAT:
        progress.seat = below(random_bits(batch.rng_states, i), rules.players)
    batch.log_sides[i] ^= 1  # Leave the last episode's moves as they are, in case this one fails.
    batch.reset_plans[i].may_retry = True
    _new_game(rules, seating, episodes, batch, i)


@inline
def _new_game(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Make one attempt at a new game, from one of the `starts` or else from the game's own start.

    The attempt fails if the game ends before the caller's first turn, as a long random opening
    may make it. So the opening gets shorter as attempts fail.
    """
    progress = batch.progress[i]
    progress.attempts += 1
    progress.from_board = False
    if progress.attempts > _ATTEMPTS_PER_LENGTH * seating.settings.opening + _SPARE_ATTEMPTS:
        raise RulesError(
            "play ends every game before the caller's first turn: change seat, opponent or starts"
        )
    if rules.has_chance:
        progress.chance = random_bits(batch.rng_states, i)
    if seating.has_starts:
        index = below(random_bits(batch.rng_states, i), len(batch.starts))
        if batch.starts[index].is_given:
            _begin_at_start(rules, seating, episodes, batch, i, index)
            return
    shortening = progress.attempts // _ATTEMPTS_PER_LENGTH
    batch.reset_plans[i].opening = seating.settings.opening - shortening
    _begin(rules, episodes, batch, i, batch.first_position)


@subroutine
def _begin_at_start(
    rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int, index: int
) -> None:
    """Begin an episode from entry `index` of the `starts` option."""
    start = batch.starts[index]
    start_position = batch.start_positions[index]
    _begin(rules, episodes, batch, i, start_position)
    batch.reset_plans[i].opening = 0
    batch.progress[i].from_board = start.from_board
    if start.from_board:
        copy_row(batch.initial_positions[i], start_position, batch.initial_positions.shape[1])
    for ply in range(start.length):
        action = int64(batch.start_moves[start.moves_offset + ply])
        if not rules.has_chance:
            log_move(batch, i, action)  # With no chance, the move was made when the env was built.
        elif is_legal(rules, batch.positions[i], action):
            _move(rules, batch, i, action)
        else:
            # This time chance has made the move illegal. Ending the game fails the attempt.
            batch.positions[i, PHASE] = ENDED
            return
    if seating.settings.seat == RANDOM_SEAT:
        batch.progress[i].seat = batch.positions[i, TURN]


@inline
def _begin(rules: Struct, episodes: Episodes, batch: Batch, i: int, start_position: Bytes) -> None:
    """Begin an episode from a position, with chance's first outcomes if it waits for any."""
    progress = batch.progress[i]
    position = batch.positions[i]
    episode.begin(episodes, i)
    copy_row(position, start_position, rules.width)
    progress.moves = 0
    progress.start = NOT_STARTED
    progress.winner = NOBODY
    if rules.has_chance:
        batch.chance_rng_states[i] = progress.chance
        rewards = stack_array(MAX_PLAYERS, np.float64)
        start_chances = rules.start_chances if position[PHASE] == TO_RESOLVE else 0
        for _ in range(start_chances):
            if position[PHASE] != ENDED:
                _sample_chance(rules, batch, i, rewards)


# What the caller gets.


@inline
def _finish_step(rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int) -> None:
    """Note the end of the game and the rewards, after a step or a reset. A reset's reward is 0."""
    progress = batch.progress[i]
    position = batch.positions[i]
    if not episodes.illegal[i]:
        progress.winner = position[WINNER]
        episode.finish_if(episodes, i, position[PHASE] == ENDED)

    caller = int64(progress.seat)
    is_resetting = progress.start == NOT_STARTED
    seats_of_caller = rules.players if seating.plays_all else 1
    for n in range(seats_of_caller):
        seat = n if seating.plays_all else caller
        reward = _reward(rules, seating, episodes, batch, i, seat)
        batch.rewards[i, unsigned(seat)] = 0.0 if is_resetting else reward
    episodes.rewards[i] = batch.rewards[i, unsigned(caller)]

    if is_resetting:
        progress.start = progress.moves
    if seating.plays_all:
        progress.seat = position[TURN]


@inline
def _reward(
    rules: Struct, seating: Struct, episodes: Episodes, batch: Batch, i: int, seat: int
) -> float:
    """A seat's reward for the step. This also brings the seat's potential up to date."""
    position = batch.positions[i]
    is_caller = seat == batch.progress[i].seat
    terminated = episodes.terminated[i]
    reward: float
    if not episodes.illegal[i]:
        score_gain = batch.score_gains[i, unsigned(seat)]
        reward = named_reward(rules, position, seat, score_gain, is_caller)
    elif is_caller:
        reward = episodes.rewards[i]  # `episode.refuse` has set it.
    else:
        reward = rules.forfeit_share if terminated else 0.0
    if rules.is_shaped:
        before = batch.potentials[i, seat]
        after = potential(rules, position, seat)
        reward += episode.shaping(seating.limits.gamma, before, after, terminated)
        batch.potentials[i, seat] = after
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
    """Write the caller's observation and mask. A game that has terminated allows every action."""
    position = batch.positions[i]
    observe(rules, position, int64(batch.progress[i].seat), observation)
    legal = view_at(position, rules.legal_offset, rules.actions, np.int8)
    copy_row(mask, seating.every_action if episodes.terminated[i] else legal, rules.actions)


@inline
def _report_numbers(
    rules: Struct, seating: Struct, batch: Batch, numbers: Ints, first: int, last: int
) -> None:
    """Fill in those rows of `Report.numbers` that the env's `info` names."""
    for i in span(first, last):
        numbers[SEAT_ROW, i] = batch.progress[i].seat
        numbers[WINNER_ROW, i] = batch.progress[i].winner
        if rules.players == 1:
            numbers[SCORE_ROW, i] = load_word(batch.positions[i], HEADER // 8)
        elif seating.plays_all:
            for seat in range(rules.players):
                numbers[FIRST_REWARD_ROW + seat, i] = load_word(batch.rewards[i], seat)
