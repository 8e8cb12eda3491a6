"""The position of any `Game`, and the moves in it. Every env, simulator and agent moves by these.

A position is one row of bytes: a header, each seat's score, the mask of legal actions and the
board. `rules` comes from a `Rulebook`. It holds the offsets of those parts and the game's compiled
methods. Whatever a method returns is checked here before anything depends on it.
"""

import math

import numpy as np

from grid_envs.compiled.jit import inline, int64, section, span, subroutine, unsigned
from grid_envs.compiled.memory import clear_bytes, clear_words, load_word, stack_array, view_at
from grid_envs.compiled.per_game.methods import invoke
from grid_envs.core.rules.game import CHANCE, NO_MOVE, OVER
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Bytes, Floats, Struct

# The bytes of the header.
TURN = 0  # The seat to move. While chance moves, it is the seat that has just moved.
PHASE = 1
WINNER = 2  # A seat, or `NOBODY`.
HEADER = 8  # The length of the header, and so the offset of the scores.

# The phases.
TO_MOVE = 0  # A seat moves next.
TO_RESOLVE = 1  # Chance moves next.
ENDED = 2  # `TURN` is then the seat after the one that moved last.

NOBODY = -1  # The winner of a game that is drawn, unfinished, or for one player.

_FEW_WORDS = 16  # In a mask of up to so many 8-byte words, an early exit is often mispredicted.
_TIE_TOLERANCE = 1e-12  # Relative. Scores such as 0.1 + 0.2 and 0.3 differ only by rounding.


@section
def scores(rules: Struct, position: Bytes) -> Floats:
    """Each seat's score: the sum of the rewards that the rules have given it so far."""
    totals: Floats = view_at(position, HEADER, rules.players, np.float64)
    return totals


@section
def legal(rules: Struct, position: Bytes) -> Bytes:
    """The mask of the seat to move, with a 1 for each legal action. It is empty after the end."""
    mask: Bytes = view_at(position, rules.legal_offset, rules.actions, np.int8)
    return mask


@inline
def is_legal(rules: Struct, position: Bytes, action: int) -> bool:
    """Whether the seat to move may take an action."""
    return bool(position[unsigned(rules.legal_offset + action)])


@inline
def play(rules: Struct, position: Bytes, action: int, rewards: Floats) -> bool:
    """Make a legal move, fill in each seat's reward, and return whether any reward is not zero."""
    clear_words(rewards, 0, rules.players)
    next_turn = invoke(rules.play, position, rules.board_offset, position[TURN], action, rewards)
    if not _is_seat_or_over(rules, next_turn):
        if next_turn != CHANCE:
            raise RulesError("play must return a seat from 0 to players - 1, OVER or CHANCE")
        if not rules.outcomes:
            raise RulesError("play returned CHANCE, but chance_count gives no outcomes")
    has_rewards = _any_nonzero(rewards, 0, rules.players)
    if has_rewards and not _add_scores(rules, position, rewards):
        raise RulesError("play must add finite numbers to rewards")
    if not give_turn(rules, position, next_turn):
        raise RulesError("legal set no action, though play had not returned OVER")
    return has_rewards


@inline
def ends_game(rules: Struct, scratch: Bytes, action: int, rewards: Floats) -> bool:
    """Whether a legal move ends the game. This saves a call of `legal`, but spoils `scratch`."""
    clear_words(rewards, 0, rules.players)
    next_turn = invoke(rules.play, scratch, rules.board_offset, scratch[TURN], action, rewards)
    return bool(next_turn == OVER)


@subroutine
def resolve(rules: Struct, position: Bytes, outcome: int, rewards: Floats) -> None:
    """Apply an outcome of chance whose probability is above 0, and fill in each seat's reward."""
    clear_words(rewards, 0, rules.players)
    seat = position[TURN]
    next_turn = invoke(rules.resolve, position, rules.board_offset, seat, outcome, rewards)
    if not _is_seat_or_over(rules, next_turn):
        raise RulesError("resolve must return a seat from 0 to players - 1, or OVER")
    if not _add_scores(rules, position, rewards):
        raise RulesError("resolve must add finite numbers to rewards")
    if not give_turn(rules, position, next_turn):
        raise RulesError("legal set no action, though resolve had not returned OVER")


@inline
def give_turn(rules: Struct, position: Bytes, next_turn: int) -> bool:
    """Give the turn to a seat or to `CHANCE`, or end the game with `OVER`, and update the mask.

    Return False if the turn went to a seat that has no legal action.
    """
    mask_words = (rules.board_offset - rules.legal_offset) >> 3
    is_seat = next_turn >= 0
    if not is_seat or rules.clears_outputs:
        clear_words(position, rules.legal_offset, mask_words)
    if next_turn == OVER:
        position[PHASE] = ENDED
        position[WINNER] = _leader(rules, position)
        position[TURN] = 0 if position[TURN] + 1 == rules.players else position[TURN] + 1
        return True
    if next_turn == CHANCE:
        position[PHASE] = TO_RESOLVE
        return True
    position[PHASE] = TO_MOVE
    position[TURN] = next_turn
    mask = view_at(position, rules.legal_offset, rules.actions, np.int8)
    invoke(rules.legal, position, rules.board_offset, next_turn, 0, mask)
    return _any_nonzero(position, rules.legal_offset >> 3, mask_words)


@subroutine
def fill_odds(rules: Struct, position: Bytes, odds: Floats) -> None:
    """Fill in the probability of each outcome of chance."""
    clear_words(odds, 0, rules.outcomes)
    invoke(rules.odds, position, rules.board_offset, position[TURN], 0, odds)
    total = 0.0
    is_negative = False
    for outcome in span(0, rules.outcomes):
        total += odds[outcome]
        is_negative |= odds[outcome] < 0
    if is_negative or not 0 < total < math.inf:
        raise RulesError("odds must give finite weights, none below 0 and at least one above")
    for outcome in span(0, rules.outcomes):
        odds[outcome] /= total


@inline
def sample_outcome(odds: Floats, bits: np.uint64) -> int:
    """Sample an outcome by its probability, from 64 random bits."""
    remaining = (bits >> np.uint64(11)) / 2**53  # Uniform in [0, 1).
    chosen = 0
    for outcome in range(len(odds)):
        if odds[outcome] > 0 and remaining >= 0:
            remaining -= odds[outcome]
            chosen = outcome
    return chosen


@inline
def observe(rules: Struct, position: Bytes, seat: int, out: Bytes) -> None:
    """Write a seat's observation, whatever its dtype, to the bytes of `out`."""
    if rules.clears_outputs:
        clear_bytes(out, rules.observation_bytes)
    invoke(rules.observe, position, rules.board_offset, seat, 0, out)


@inline
def suggest(rules: Struct, method: Struct, position: Bytes, bits: np.uint64) -> int:
    """The legal move that a method such as an opponent chooses, or `NO_MOVE`."""
    mask = view_at(position, rules.legal_offset, rules.actions, np.int8)
    action: int = invoke(method, position, rules.board_offset, position[TURN], int64(bits), mask)
    if action == NO_MOVE or (0 <= action < rules.actions and mask[action]):
        return action
    raise RulesError("an opponent, opening_move or forced_move must return a legal action")


@subroutine
def potential(rules: Struct, position: Bytes, seat: int) -> float:
    """A seat's potential: the weighted sum of the named shaping terms, or 0 after the end."""
    total = 0.0
    value = stack_array(1, np.float64)
    if position[PHASE] != ENDED:
        for term in range(rules.shaping_count):
            invoke(rules.shaping_methods[term], position, rules.board_offset, seat, 0, value)
            total += rules.shaping_weights[term] * value[0]
    if not math.isfinite(total):
        raise RulesError("each method that SHAPING names must return a finite number")
    return total


@inline
def named_reward(
    rules: Struct, position: Bytes, seat: int, score_gain: float, moved: bool
) -> float:
    """A seat's reward from the named terms, for a step that led to `position`.

    :param score_gain: How much the seat's score rose in the step.
    :param moved: Whether the seat took the step's action, for which it gets the survival reward.
    """
    survival = rules.survival_reward if moved else 0.0
    reward: float = rules.score_weight * score_gain + survival
    if position[PHASE] == ENDED:
        if position[WINNER] == NOBODY:
            reward += rules.draw_reward
        else:
            reward += rules.win_reward if position[WINNER] == seat else rules.loss_reward
    return reward


@inline
def _is_seat_or_over(rules: Struct, next_turn: int) -> bool:
    is_seat = unsigned(next_turn) < unsigned(rules.players)  # Unsigned, a negative number is huge.
    return is_seat | (next_turn == OVER)


@inline
def _any_nonzero(array: Bytes | Floats, first: int, count: int) -> bool:
    """Whether any of `count` 8-byte words, from word number `first` on, is not zero."""
    if count > _FEW_WORDS and load_word(array, first):
        return True
    bits = np.uint64(0)
    for word in range(first, first + count):
        bits |= load_word(array, word)
    return bool(bits)


@inline
def _add_scores(rules: Struct, position: Bytes, rewards: Floats) -> bool:
    """Add the rewards to the scores, and return whether all of them were finite."""
    totals = view_at(position, HEADER, rules.players, np.float64)
    for seat in span(0, rules.players):
        if not math.isfinite(rewards[seat]):
            return False
        totals[seat] += rewards[seat]
    return True


@inline
def _leader(rules: Struct, position: Bytes) -> int:
    """The seat with the highest score. A tie at the top, and a game for one, have `NOBODY`."""
    totals = view_at(position, HEADER, rules.players, np.float64)
    leader = 0
    for seat in range(1, rules.players):
        if totals[seat] > totals[leader]:
            leader = seat
    seats_at_the_top = 0
    for seat in range(rules.players):
        if totals[leader] - totals[seat] <= _TIE_TOLERANCE * abs(totals[leader]):
            seats_at_the_top += 1
    return leader if (seats_at_the_top == 1) & (rules.players > 1) else NOBODY
