"""The one reader of moves, on games that differ only in how they name them."""

import re
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.notation import Notation
from tests.games.samples import Nim


@dataclass(frozen=True)
class Named(Nim):
    names: tuple = ()

    def action_count(self):
        return len(self.names)

    def action_name(self, action):
        return self.names[action]


class Sloppy(Named):
    def parse_action(self, text):
        return {"l": 0, "r": 1, "1": 0, "2": 1}[text[0]]


def reader(game):
    if isinstance(game, tuple):
        return Notation(Named(names=game))
    return Notation(make_options(game).game if isinstance(game, str) else game)


@pytest.mark.parametrize(
    "text",
    [
        *("4453", "4 4 5 3", "44 53", "4-4-5-3", "4,4;5\t3", "4\r\n4\r5\n3", '"4","4","5","3"'),
        *("(4, 4, 5, 3)", "[4, 4, 5, 3].", "(4, 4) (5, 3)", "4 4 5 3)", "4 4 5 3.", "4453."),
        *("1. 4 4 2. 5 3", "1.4 2.4 3.5 4.3", "1) 4 4 3) 5 3", "(1: 44 2: 53)", "7. 4453."),
        "```text\n4453\n```",
        *("# 1\n4453 # 2", "4453 // 1", "[Round 3]\n4453", "\uff14\uff14\u300053\u3002"),
    ],
)
def test_numbers_are_told_from_the_punctuation_and_move_numbers_around_them(text):
    assert reader("ConnectFour-v0").read(text) == [3, 3, 4, 2]


@pytest.mark.parametrize(
    "text",
    [
        *("h8i9j10", "H8 I9 J10.", "1. h8 i9 2. j10", '"h8-i9-j10"', "['h8', 'i9', 'j10']"),
        *("(1) h8 (2) i9 (3) j10 (4)", "8h 9i 10j", "(8, 8) (9, 9) (10, 10)", "8,8 9,9 10,10."),
    ],
)
def test_cells_may_be_spelt_in_any_way_that_the_game_reads(text):
    assert reader("Gomoku-v0").read(text) == [112, 128, 144]


@pytest.mark.parametrize(
    ("game", "text", "actions"),
    [
        (("take 1", "take 1 twice", "take 12"), "Take 1 twice, take  12 take 1.", [1, 2, 0]),
        (("a1-b2", "a1", "b2"), "a1-b2 a1 b2", [0, 1, 2]),
        (("(0,1)", "(1,0)"), "[(0,1), (1,0)(0,1)]", [0, 1, 0]),
        (("-1", "0", "1"), "-1 1 0-1", [0, 2, 1, 0]),
        (("1:2", "2:1", "1.5"), "1. 2:1 1:2 2. 1.5", [1, 0, 2]),
        (("a", "A", "left"), "aA LEFT", [0, 1, 2]),
        (("#1", "#2"), "#2 #1 # a note", [1, 0]),
        (("x²", "x2"), "x2 x²", [1, 0]),
        (("-", "|", "."), "- | .", [0, 1, 2]),
        (("roll", "hold"), "[roll, hold]\n[rollhold]", [0, 1, 0, 1]),
        (Sloppy(names=("left", "right")), "leftright r 1 2.", [0, 1, 1, 0, 1]),
    ],
)
def test_any_names_serve(game, text, actions):
    assert reader(game).read(text) == actions


@pytest.mark.parametrize(
    ("game", "text", "words"),
    [
        ("ConnectFour-v0", "4 4 8.", "move 3 is '8.'"),
        ("ConnectFour-v0", "4,#N/A,5", "move 2 is '#N/A'"),
        ("ConnectFour-v0", "4453 -1", "move 5 is '-1'"),
        ("ConnectFour-v0", "4. 4. 5. 3.", "move 2 is '.'"),
        ("ConnectFour-v0", "1. 4 4 2.", "may be a move or a move's number"),
        ("ConnectFour-v0", "(1) 4 (2) 4", "only some moves are in brackets"),
        ("ConnectFour-v0", "4" * 70_000, "more moves than a game can: over 42"),
        ("Gomoku-v0", "h8 (h9) i9", "only some moves are in brackets"),
        ("Gomoku-v0", "h8 h16", "move 2 is 'h16'"),
        ("Gomoku-v0", "Opening\nh8", "move 1 is 'Opening'"),
        ("Nim-v0", "15", "move 1 is '15'"),
        ("Nim-v0", "4.0 4.0", "move 2 is '.0'"),
        (("a", "b", "ab"), "aab", "two ways"),
        (("roll", "hold"), "[rol, hold]", "move 1 is 'rol'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_text_that_is_wrong_or_ambiguous_is_refused(game, text, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        reader(game).read(text)


def test_the_work_grows_in_step_with_the_text(monkeypatch):
    looked, names_at = [], Notation._names_at
    monkeypatch.setattr(Notation, "_names_at", lambda *a: looked.append(a[2]) or names_at(*a))
    assert reader(("roll", "hold")).read("rollhold" * 1000) == [0, 1] * 1000
    assert len(looked) <= 2 * 2000


@given(
    st.lists(st.text("aB1 2.-(#\x1b", max_size=3), min_size=1, max_size=4),
    st.lists(st.integers(0, 3)),
)
def test_what_is_written_is_read_back_or_refused(names, moves):
    notation = reader(tuple(names))
    actions = [move % len(names) for move in moves]
    try:
        text = notation.write(actions)
    except ValueError as error:
        assert "save this as .json" in str(error)
    else:
        assert text.isprintable() and notation.read(text) == actions
