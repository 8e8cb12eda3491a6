"""A position of any `Game`, and the moves in it. Every env, simulator and agent moves by these.

A position is one row of bytes: a header of eight, each seat's score, the legal actions and the
board. `rules` is a `Rulebook`'s struct, which says where those lie, and holds the game's compiled
methods. Whatever a method answers is checked here before anything depends on it.
"""

import math

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, section, span, unsigned
from grid_envs.compiled.memory import clear_words, fill_bytes, floats_at, load_word
from grid_envs.compiled.methods import invoke
from grid_envs.core.game import CHANCE, NO_MOVE, OVER
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Array, Bytes, Floats, Struct

# The header. After chance's move or the last one, the turn is that of the seat before or after it.
TURN, PHASE, WINNER = range(3)
HEADER = 8
TO_MOVE, TO_RESOLVE, ENDED = range(3)  # The phases.
NOBODY = -1  # In place of a winner.


@section
def scores(rules: Struct, position: Bytes) -> Floats:
    """What the rules have paid each seat so far."""
    paid: Floats = floats_at(position.ctypes.data + HEADER, rules.players)
    return paid


@section
def legal(rules: Struct, position: Bytes) -> Bytes:
    """A 1 for each action of the seat to move. There is none after the end."""
    return position[rules.legal_at : rules.legal_at + rules.actions]


@inline
def _ask(rules: Struct, method: int, position: Bytes, seat: int, number: int, out: Array) -> float:
    return invoke(method, position.ctypes.data + rules.board_at, seat, number, out.ctypes.data)


@inline
def play(rules: Struct, position: Bytes, action: int, rewards: Floats) -> bool:
    """Make a legal move, fill `rewards` with what each seat earns by it, and say if any does."""
    clear_words(rewards.ctypes.data, len(rewards))
    after = _ask(rules, rules.play, position, position[TURN], action, rewards)
    if not _is_seat_or_over(rules, after):
        if after != CHANCE:
            raise RulesError("play must return a seat from 0 to players - 1, OVER or CHANCE")
        if not rules.outcomes:
            raise RulesError("play returned CHANCE, but chance_count gives no outcomes")
    pays = _any_nonzero(rewards)
    if pays and not _add_scores(rules, position, rewards):
        raise RulesError("play must add finite numbers to rewards")
    if not go_on(rules, position, int64(after)):
        raise RulesError("legal set no action, though play had not returned OVER")
    return pays


@inline
def ends_game(rules: Struct, spare: Bytes, action: int, rewards: Floats) -> bool:
    """Whether a legal move is the last. This spoils the position, but costs no call of `legal`."""
    clear_words(rewards.ctypes.data, len(rewards))
    return _ask(rules, rules.play, spare, spare[TURN], action, rewards) == OVER


@kernel
def resolve(rules: Struct, position: Bytes, outcome: int, rewards: Floats) -> None:
    """Like `play`, for an outcome of chance whose odds are above 0."""
    clear_words(rewards.ctypes.data, len(rewards))
    after = _ask(rules, rules.resolve, position, position[TURN], outcome, rewards)
    if not _is_seat_or_over(rules, after):
        raise RulesError("resolve must return a seat from 0 to players - 1, or OVER")
    if not _add_scores(rules, position, rewards):
        raise RulesError("resolve must add finite numbers to rewards")
    if not go_on(rules, position, int64(after)):
        raise RulesError("legal set no action, though resolve had not returned OVER")


@inline
def go_on(rules: Struct, position: Bytes, after: int) -> bool:
    """Give the turn to a seat, or to `CHANCE`, or end with `OVER`. Say if the game can go on so."""
    if after < 0 or rules.clears:
        clear_words(position.ctypes.data + rules.legal_at, (rules.board_at - rules.legal_at) >> 3)
    if after == OVER:
        position[PHASE], position[WINNER] = ENDED, _leader(rules, position)
        position[TURN] = (position[TURN] + 1) * (position[TURN] + 1 < rules.players)
        return True
    position[PHASE] = TO_RESOLVE if after == CHANCE else TO_MOVE
    if after == CHANCE:
        return True
    position[TURN] = after
    _ask(rules, rules.legal, position, after, 0, legal(rules, position))
    for word in range(rules.legal_at >> 3, rules.board_at >> 3):
        if load_word(position, word):
            return True
    return False


@kernel
def fill_odds(rules: Struct, position: Bytes, odds: Floats) -> None:
    """Fill in the probability of each outcome of chance."""
    clear_words(odds.ctypes.data, len(odds))
    _ask(rules, rules.odds, position, position[TURN], 0, odds)
    total, lowest = 0.0, 0.0
    for outcome in span(0, len(odds)):
        total, lowest = total + odds[outcome], min(lowest, odds[outcome])
    if lowest < 0 or not 0 < total < math.inf:
        raise RulesError("odds must give finite weights, none below 0 and at least one above")
    for outcome in span(0, len(odds)):
        odds[outcome] /= total


@inline
def draw_outcome(odds: Floats, word: np.uint64) -> int:
    """Choose an outcome by its probability, with 64 random bits."""
    left, chosen = (word >> np.uint64(11)) / 2**53, 0
    for outcome in range(len(odds)):
        if odds[outcome] > 0 and left >= 0:
            left, chosen = left - odds[outcome], outcome
    return chosen


@inline
def observe(rules: Struct, position: Bytes, seat: int, out: Bytes) -> None:
    """Write a seat's observation, whatever its dtype, to the bytes of `out`."""
    if rules.clears:
        fill_bytes(out.ctypes.data, 0, len(out))
    _ask(rules, rules.observe, position, seat, 0, out)


@inline
def suggest(rules: Struct, method: int, position: Bytes, word: np.uint64) -> int:
    """The legal move that a method such as an opponent chooses, or `NO_MOVE`."""
    mask = legal(rules, position)
    action = int64(_ask(rules, method, position, position[TURN], int64(word), mask))
    if action != NO_MOVE and not (0 <= action < len(mask) and mask[action]):
        raise RulesError("an opponent, opening_move or forced_move must return a legal action")
    return action


@kernel
def potential(rules: Struct, position: Bytes, seat: int) -> float:
    """The weighted sum of the named shaping terms. A game that has ended has none."""
    total = 0.0
    if position[PHASE] != ENDED:
        for term in range(rules.shaping_count):
            worth = _ask(rules, rules.shaping_methods[term], position, seat, 0, position)
            total += rules.shaping_weights[term] * worth
    if not math.isfinite(total):
        raise RulesError("each method that SHAPING names must return a finite number")
    return total


@inline
def named_pay(rules: Struct, position: Bytes, seat: int, earned: float, moved: bool) -> float:
    """What the named rewards pay a seat for a step to `position`, in which it `earned` so much."""
    pay: float = rules.score_weight * earned + rules.survival_pay * moved
    if position[PHASE] != ENDED:
        return pay
    if position[WINNER] == NOBODY:
        return float(pay + rules.draw_pay)
    return float(pay + (rules.win_pay if position[WINNER] == seat else rules.loss_pay))


@inline
def _is_seat_or_over(rules: Struct, after: float) -> bool:
    return bool(
        after == int64(after)
        and (unsigned(int64(after)) < unsigned(rules.players) or after == OVER)
    )


@inline
def _any_nonzero(numbers: Floats) -> bool:
    for place in span(0, len(numbers)):  # noqa: SIM110 (no generators here)
        if load_word(numbers, place):
            return True
    return False


@inline
def _add_scores(rules: Struct, position: Bytes, rewards: Floats) -> bool:
    """Say whether the rewards were finite."""
    for seat in span(0, len(rewards)):
        if not math.isfinite(rewards[seat]):
            return False
        scores(rules, position)[seat] += rewards[seat]
    return True


@inline
def _leader(rules: Struct, position: Bytes) -> int:
    """The seat with the highest score. A tie at the top, and a game for one, have `NOBODY`."""
    totals, leader = scores(rules, position), 0
    for seat in range(1, rules.players):
        leader = seat if totals[seat] > totals[leader] else leader
    for seat in range(rules.players):
        # Sums such as 0.1 + 0.2 and 0.3 differ only by rounding.
        if seat != leader and totals[leader] - totals[seat] <= 1e-12 * abs(totals[leader]):
            return NOBODY
    return leader if rules.players > 1 else NOBODY
