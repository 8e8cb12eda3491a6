"""A compiled method does what its Python does, or is refused in a few lines."""

import collections
import enum
import functools
import runpy
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.experimental import jitclass

from grid_envs import RulesError
from grid_envs.compiled.per_game import linking
from grid_envs.compiled.per_game.methods import Method, MethodKind

BOARD = np.array([[3, 1], [4, 2]], np.int64)
STEPS = [1, 2]
Point = collections.namedtuple("Point", "flat count")
flat = 7


class Suit(enum.Enum):
    RED = 1
    BLACK = 2


class Owner:
    rows = 2
    weight = 0.5
    word = "wrap"
    suit = Suit.BLACK
    nothing = None
    point = Point(5, 6)
    tables = (np.arange(6).reshape(2, 3).T, np.arange(9)[::3])
    shape = [1]  # noqa: RUF012 (no compiled code reads it, though some reads a board's)
    listed = (1, [2])

    @property
    def size(self):
        raise KeyError("my own words")

    def index(self, row, col=1):
        return row * self.rows + col

    def flat(self, row):
        return 10 * row

    @staticmethod
    def twice(n):
        return 2 * n

    @classmethod
    def side(cls):
        return cls.rows

    @functools.cache  # noqa: B019
    def remembered(self):
        return 1


def method_of(rule, **members):
    owner = type("Mine", (Owner,), {"rule": rule, **members})()
    return Method(owner, "rule", MethodKind.FILLS, BOARD, np.zeros(1), checked=True), owner


def answer(method):
    out = np.zeros(1)
    method.fill(BOARD.copy(), 1, out)
    return out[0]


def negated(rule):
    @functools.wraps(rule)
    def wrapper(self, board, seat, out):
        rule(self, board, seat, out)
        out[0] *= -1

    return wrapper


def plus(amount):
    return lambda helper: functools.wraps(helper)(lambda *given: helper(*given) + amount)


@plus(100)
def decorated(n):
    return n


@numba.njit("int8(int64)")
def narrowed(n):
    return n


def is_even(n):
    if n == 0:
        return True
    return is_odd(n - 1)


def is_odd(n):
    if n == 0:
        return False
    return is_even(n - 1)


def names_like_numbas(self, board, seat, out):
    out[0] = self.index(1, col=0) + self.flat(2) + flat + self.point.flat + self.point.count
    out[0] += board.flat[-1] + board.shape[0] + board.size


def every_kind_of_attribute(self, board, seat, out):
    out[0] = self.weight + (self.word == "wrap") + (self.suit == Suit.BLACK) + self.tables[1][2]
    out[0] += (self.nothing is None) + self.tables[0][2, 0] + self.twice(3) + self.side()


@negated
def decorators(self, board, seat, out):
    out[0] = decorated(seat) + narrowed(300)


def local_collections(self, board, seat, out):
    seen = set(board.ravel())
    listed = [cell * 2 for cell in board.ravel()]
    listed.append(len(seen))
    named = {"a": 1, "b": 2}
    out[0] = sum(listed) + named["b"]


def calling_each_other(self, board, seat, out):
    out[0] = is_even(board[1, 0]) + 2 * is_even(board[0, 0])


def printing(self, board, seat, out):
    print(board[0])
    out[0] = 1


@pytest.mark.parametrize(
    "rule",
    [
        names_like_numbas,
        every_kind_of_attribute,
        decorators,
        local_collections,
        calling_each_other,
        printing,
    ],
)
def test_compiled_code_answers_as_python_does(rule, capsys):
    method, owner = method_of(rule)
    expected = np.zeros(1)
    owner.rule(BOARD.copy(), 1, expected)
    printed = capsys.readouterr().out
    assert answer(method) == expected[0] != 0
    assert capsys.readouterr().out == printed


def reading(self, board, seat, out):
    out[0] = self.rows * self.weight + self.tables[1][1]


def test_another_weight_or_table_compiles_nothing_and_another_size_only_links(monkeypatch):
    assert answer(method_of(reading)[0]) == 4
    monkeypatch.delattr(linking.Linked, "_compile")
    assert answer(method_of(reading, rows=4)[0]) == 5
    monkeypatch.delattr(linking.Linked, "_load")
    other = method_of(reading, weight=2.0, tables=(Owner.tables[0], 2 * Owner.tables[1]))[0]
    assert other.fingerprint() != method_of(reading)[0].fingerprint()
    tables = (Owner.tables[0], (2 * np.arange(9))[::3])
    assert answer(method_of(reading, weight=2.0, tables=tables)[0]) == 10


@pytest.mark.parametrize("decorator", ["numba.vectorize(['int64(int64)'])", "numba.njit"])
def test_a_redefined_helper_runs_its_new_code(decorator):
    cell = "import numba\n@{}\ndef helper(n):\n    return n + {}\n"
    cell += "def rule(self, board, seat, out):\n    out[0] = helper(seat)"
    for amount in (1, 2):
        exec(cell.format(decorator, amount), names := {"__name__": "__main__"})
        assert answer(method_of(names["rule"])[0]) == 1 + amount


def test_a_file_may_have_the_name_of_a_standard_module():
    for amount in (1, 2):
        source = f"def helper():\n    return {amount}\n"
        Path("turtle.py").write_text(source + "def rule(s, board, seat, out):\n out[0] = helper()")
        rule = runpy.run_path("turtle.py", run_name="turtle")["rule"]
        assert answer(method_of(rule)[0]) == amount


@jitclass([("n", numba.int64)])
class Counter:
    def __init__(self):
        self.n = 0


def in_a_helper(seat):
    return STEPS[seat]


MISTAKES = {
    "out[0] = in_a_helper(seat)": ("the global STEPS is a list", "return STEPS[seat]"),
    "out[0] = self.listed[0]": ("self.listed holds a list", None),
    "out[0] = self.size": ("self.size raised KeyError: 'my own words'", None),
    "out[0] = self.colour": ("self has no attribute 'colour'", None),
    "out[0] = self.remembered()": ("self.remembered is .* remove its decorator", None),
    "out[0] = Counter().n": ("Counter is a jitclass", None),
    "out[0] = Owner.rows": ("classes don't compile", None),
    "out[0] = sum(cell for cell in board[0])": ("generator expression", None),
    "out[0] = np.pad(board, 1).sum()": ("pad doesn't compile", None),
    "out[0] = board.tolist()[0][0]": (r"no \.tolist", None),
    "out[0] = board[0.5]": ("getitem doesn't compile for these types", None),
    "out[0] = unknown": ("unknown is not defined", None),
    "self.rows = 3": ("keep all that changes in the board", None),
    "self.tables[1][0] = 3": ("keep all that changes in the board", None),
    "cells = []": ("empty list", None),
    "super(Owner, self).rule(board, seat, out)": ("second name", None),
}


@pytest.mark.parametrize("statement", MISTAKES)
def test_a_compile_error_gives_the_line_the_cause_and_the_cure(statement):
    cause, line = MISTAKES[statement]
    path = Path("mine.py").resolve()
    path.write_text(f"def rule(self, board, seat, out):\n    out[0] = 0\n    {statement}\n")
    exec(compile(path.read_text(), str(path), "exec"), names := dict(globals()))
    with pytest.raises(RulesError, match=rf"^Mine\.rule can't be compiled: .*{cause}") as caught:
        answer(method_of(names["rule"])[0])
    lines = str(caught.value).splitlines()
    assert len(lines) == 4
    assert lines[2].strip() == (line or statement)


def test_a_method_with_other_parameters_or_a_cache_is_refused():
    with pytest.raises(RulesError, match=r"must take \(self, board, seat, array\)"):
        answer(method_of(lambda self, board: None)[0])
    with pytest.raises(RulesError, match="Make it a plain method"):
        method_of(functools.cache(reading))
