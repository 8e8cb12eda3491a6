"""Recursion, tests for None, and helpers or classes that a method reaches in a roundabout way."""

import collections
import enum

import numba
import numpy as np
import pytest

from grid_envs import RulesError
from grid_envs.compiled.per_game.methods import Method, MethodKind

BOARD = np.arange(4)
OFFSET = 1


def answer(owner, seat=1):
    out = np.zeros(1)
    Method(owner, "rule", MethodKind.FILLS, BOARD, out, checked=True).fill(BOARD.copy(), seat, out)
    return out[0]


class Countdown:
    def rule(self, board, seat, out):
        out[0] = self.odd(seat)

    def odd(self, n):
        if n == 0:
            return 0
        return 1 + self.even(n - 1)

    def even(self, n):
        if n == 0:
            return 0
        return 10 + self.odd(n - 1)


def test_methods_may_call_each_other_but_not_for_ever():
    assert answer(Countdown(), 5) == 23
    with pytest.raises(RecursionError):
        answer(Countdown(), -1)
    assert answer(Countdown(), 2000) == 11_000


@numba.njit
def cell(board, index):
    return board[index] + OFFSET


HELPERS = (cell,)


def by_default(board, index, helper=cell):
    return helper(board, index)


class Roundabout:
    def rule(self, board, seat, out):
        out[0] = HELPERS[0](board, seat) + 10 * by_default(board, seat)


@pytest.mark.filterwarnings("ignore:First-class function")
def test_a_helper_in_a_tuple_or_a_default_is_checked_and_never_stale(monkeypatch):
    assert answer(Roundabout()) == 22
    with pytest.raises(IndexError):
        answer(Roundabout(), 4)
    monkeypatch.setitem(globals(), "OFFSET", 2)
    assert answer(Roundabout()) == 33


class Optional:
    table = None
    Suit = enum.IntEnum("Suit", "RED BLACK")

    def rule(self, board, seat, out):
        out[0] = self.Suit.BLACK.value
        if self.table is not None:
            out[0] = self.table[seat]


def test_self_may_hold_none_and_the_class_of_an_enum(monkeypatch):
    assert answer(Optional()) == 2
    monkeypatch.setattr(Optional, "Suit", enum.IntEnum("Suit", "BLACK RED"))
    assert answer(Optional()) == 1


class Wrapped(collections.namedtuple("Wrapped", "row")):
    def __new__(cls, row):
        return super().__new__(cls, row % 3)


class Overriding:
    def rule(self, board, seat, out):
        out[0] = Wrapped(7).row


class Misleading:
    rows = 1

    def rule(self, board, seat, out):
        out[0] = self.rows is not None and board[seat / 2]


@pytest.mark.parametrize(
    ("owner", "cause"),
    [(Overriding, r"would ignore Wrapped\.__new__"), (Misleading, "an index is a float")],
)
def test_a_refusal_gives_the_true_cause_each_time(owner, cause):
    for _ in range(2):
        with pytest.raises(RulesError, match=rf"^.*{cause}"):
            answer(owner())
