"""A position of any `Game`, and the moves in it. Every env, simulator and agent moves by these.

A position is one row of bytes: a header of eight, each seat's score, the legal actions and the
board. `rules` comes from a `Rulebook`, says where those lie, and holds the game's compiled methods.
Whatever a method answers is checked here before anything depends on it.
"""

import math

import numpy as np

from grid_envs.compiled.jit import inline, int64, section, span, subroutine, unsigned
from grid_envs.compiled.memory import clear_bytes, clear_words, load_word, stack_array, view_at
from grid_envs.compiled.per_game.methods import invoke
from grid_envs.core.rules.game import CHANCE, NO_MOVE, OVER
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Bytes, Floats, Struct

# The header. After chance's move or the last one, the turn is that of the seat before or after it.
TURN, PHASE, WINNER = range(3)
HEADER = 8
TO_MOVE, TO_RESOLVE, ENDED = range(3)  # The phases.
NOBODY = -1  # In place of a winner.
_FEW_WORDS = 16


@section
def scores(rules: Struct, position: Bytes) -> Floats:
    """What the rules have paid each seat so far."""
    paid: Floats = view_at(position, HEADER, rules.players, np.float64)
    return paid


@section
def legal(rules: Struct, position: Bytes) -> Bytes:
    """A 1 for each action of the seat to move. There is none after the end."""
    mask: Bytes = view_at(position, rules.legal_at, rules.actions, np.int8)
    return mask


@inline
def is_legal(rules: Struct, position: Bytes, action: int) -> bool:
    return bool(position[unsigned(rules.legal_at + action)])


@inline
def play(rules: Struct, position: Bytes, action: int, rewards: Floats) -> bool:
    """Make a legal move, fill `rewards` with what each seat earns by it, and say if any does."""
    clear_words(rewards, 0, rules.players)
    after = invoke(rules.play, position, rules.board_at, position[TURN], action, rewards)
    if not _is_seat_or_over(rules, after):
        if after != CHANCE:
            raise RulesError("play must return a seat from 0 to players - 1, OVER or CHANCE")
        if not rules.outcomes:
            raise RulesError("play returned CHANCE, but chance_count gives no outcomes")
    pays = _any_word(rewards, 0, rules.players)
    if pays and not _add_scores(rules, position, rewards):
        raise RulesError("play must add finite numbers to rewards")
    if not go_on(rules, position, after):
        raise RulesError("legal set no action, though play had not returned OVER")
    return pays


@inline
def ends_game(rules: Struct, spare: Bytes, action: int, rewards: Floats) -> bool:
    """Whether a legal move is the last. This spoils the position, but costs no call of `legal`."""
    clear_words(rewards, 0, rules.players)
    return bool(invoke(rules.play, spare, rules.board_at, spare[TURN], action, rewards) == OVER)


@subroutine
def resolve(rules: Struct, position: Bytes, outcome: int, rewards: Floats) -> None:
    """Like `play`, for an outcome of chance whose odds are above 0."""
    clear_words(rewards, 0, rules.players)
    after = invoke(rules.resolve, position, rules.board_at, position[TURN], outcome, rewards)
    if not _is_seat_or_over(rules, after):
        raise RulesError("resolve must return a seat from 0 to players - 1, or OVER")
    if not _add_scores(rules, position, rewards):
        raise RulesError("resolve must add finite numbers to rewards")
    if not go_on(rules, position, after):
        raise RulesError("legal set no action, though resolve had not returned OVER")


@inline
def go_on(rules: Struct, position: Bytes, after: int) -> bool:
    """Give the turn to a seat, or to `CHANCE`, or end with `OVER`. Say if the game can go on so."""
    mask_words = (rules.board_at - rules.legal_at) >> 3
    if after < 0 or rules.clears:
        clear_words(position, rules.legal_at, mask_words)
    if after == OVER:
        position[PHASE] = ENDED
        position[WINNER] = _leader(rules, position)
        position[TURN] = 0 if position[TURN] + 1 == rules.players else position[TURN] + 1
        return True
    if after == CHANCE:
        position[PHASE] = TO_RESOLVE
        return True
    position[PHASE] = TO_MOVE
    position[TURN] = after
    mask = view_at(position, rules.legal_at, rules.actions, np.int8)
    invoke(rules.legal, position, rules.board_at, after, 0, mask)
    return _any_word(position, rules.legal_at >> 3, mask_words)


@subroutine
def fill_odds(rules: Struct, position: Bytes, odds: Floats) -> None:
    """Fill in the probability of each outcome of chance."""
    clear_words(odds, 0, rules.outcomes)
    invoke(rules.odds, position, rules.board_at, position[TURN], 0, odds)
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
def sample_outcome(odds: Floats, word: np.uint64) -> int:
    """Choose an outcome by its probability, with 64 random bits."""
    left = (word >> np.uint64(11)) / 2**53
    chosen = 0
    for outcome in range(len(odds)):
        if odds[outcome] > 0 and left >= 0:
            left -= odds[outcome]
            chosen = outcome
    return chosen


@inline
def observe(rules: Struct, position: Bytes, seat: int, out: Bytes) -> None:
    """Write a seat's observation, whatever its dtype, to the bytes of `out`."""
    if rules.clears:
        clear_bytes(out, rules.observation_bytes)
    invoke(rules.observe, position, rules.board_at, seat, 0, out)


@inline
def suggest(rules: Struct, method: Struct, position: Bytes, word: np.uint64) -> int:
    """The legal move that a method such as an opponent chooses, or `NO_MOVE`."""
    mask = view_at(position, rules.legal_at, rules.actions, np.int8)
    action: int = invoke(method, position, rules.board_at, position[TURN], int64(word), mask)
    if action != NO_MOVE and not (0 <= action < rules.actions and mask[action]):
        raise RulesError("an opponent, opening_move or forced_move must return a legal action")
    return action


@subroutine
def potential(rules: Struct, position: Bytes, seat: int) -> float:
    """The weighted sum of the named shaping terms. A game that has ended has none."""
    total = 0.0
    value = stack_array(1, np.float64)
    if position[PHASE] != ENDED:
        for term in range(rules.shaping_count):
            invoke(rules.shaping_methods[term], position, rules.board_at, seat, 0, value)
            total += rules.shaping_weights[term] * value[0]
    if not math.isfinite(total):
        raise RulesError("each method that SHAPING names must return a finite number")
    return total


@inline
def named_reward(rules: Struct, position: Bytes, seat: int, earned: float, moved: bool) -> float:
    """What the named rewards pay a seat for a step to `position`, in which it `earned` so much."""
    pay: float = rules.score_weight * earned + rules.survival_pay * moved
    if position[PHASE] == ENDED:
        if position[WINNER] == NOBODY:
            pay += rules.draw_pay
        else:
            pay += rules.win_pay if position[WINNER] == seat else rules.loss_pay
    return pay


@inline
def _is_seat_or_over(rules: Struct, after: int) -> bool:
    return (unsigned(after) < unsigned(rules.players)) | (after == OVER)


@inline
def _any_word(array: Bytes | Floats, first: int, count: int) -> bool:
    """Whether any of so many words of eight bytes is not zero."""
    if count > _FEW_WORDS and load_word(array, first):
        return True
    bits = np.uint64(0)
    for word in range(first, first + count):  # Among few, an early exit is often mispredicted.
        bits |= load_word(array, word)
    return bool(bits)


@inline
def _add_scores(rules: Struct, position: Bytes, rewards: Floats) -> bool:
    """Say whether the rewards were finite."""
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
        leader = seat if totals[seat] > totals[leader] else leader
    at_the_top = 0
    for seat in range(rules.players):
        # Sums such as 0.1 + 0.2 and 0.3 differ only by rounding.
        at_the_top += totals[leader] - totals[seat] <= 1e-12 * abs(totals[leader])
    return leader if (at_the_top == 1) & (rules.players > 1) else NOBODY
