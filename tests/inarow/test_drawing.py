"""The grid renderer, as the in-a-row games configure it."""

import numpy as np
import pytest

from tests.driving import IDS_IN_A_ROW, episode, started


def test_plain_text_tells_ten_players_apart():
    start = {"moves": list(range(10))}
    env = started("MultiTicTacToe-v0", start=start, players=10, render_mode="ansi", color=False)
    assert env.render().splitlines()[1] == " 1  a  b  c  d  e  f  g  h  i (j) . "


def test_text_marks_the_winning_line_and_forbidden_points():
    options = {"render_mode": "ansi", "color": False, "opponent": None}
    env = started("TicTacToe-v0", start={"moves": [0, 3, 1, 4]}, **options)
    env.step(2)
    assert "[X][X][X]" in env.render() and "X wins   Last move: C1" in env.render()
    env = started("Renju-v0", start={"moves": [110, 0, 111, 2, 82, 4, 97, 6]}, **options)
    assert " X  X  * " in env.render().splitlines()[8]


@pytest.mark.parametrize("env_id", IDS_IN_A_ROW)
def test_plain_text_is_ascii(env_id):
    env = started(env_id, render_mode="ansi", color=False)
    assert all(env.render().isascii() for _ in episode(env))


def test_ten_players_have_distinct_colours():
    env = started(
        "MultiTicTacToe-v0", start={"moves": range(10)}, players=10, render_mode="rgb_array"
    )
    layout = env.engine.scene(0).layout
    frame = env.render().astype(int)
    colours = np.array([frame[y, x + layout.pitch // 3] for x, y in map(layout.centre, range(10))])
    assert (abs(colours[:, None] - colours).sum(2) + 999 * np.eye(10)).min() > 60


def test_the_cursor_and_the_winning_line_are_in_inverse_colours():
    env = started("TicTacToe-v0", start={"moves": [0, 3, 1, 4]}, opponent=None)
    black_on_x = "\x1b[1;38;5;16;48;5;203m"
    assert f"{black_on_x}<.>" in env.engine.scene(0).text(True, cursor=8)
    env.step(2)
    assert env.engine.scene(0).text(True).count(f"{black_on_x}[X]") == 3


def colours_in(scene, cells, across=0):
    """The picture's colour `across` pixels to the right of the middle of each cell."""
    picture = scene.picture()
    return [picture[y, x + across].tolist() for x, y in map(scene.layout.centre, cells)]


def test_a_picture_on_paper_shades_the_last_move_and_then_the_winning_line():
    env = started("TicTacToe-v0", start={"moves": [0, 3, 1, 4]}, opponent=None)
    paper, last, winning = [0xFA, 0xF8, 0xEF], [0xEC, 0xE5, 0xCF], [0xFF, 0xD9, 0x66]
    assert colours_in(env.engine.scene(0), [0, 4, 8], across=42) == [paper, last, paper]
    env.step(2)
    assert colours_in(env.engine.scene(0), [0, 2, 4], across=42) == [winning, winning, paper]


def test_a_picture_on_wood_has_stones_and_marks_the_last_move_and_a_foul_in_red():
    env = started("Renju-v0", start={"moves": [110, 0, 111, 2, 82, 4, 97, 6]}, opponent=None)
    black, white, last, foul = colours_in(env.engine.scene(0), [110, 0, 6, 112])
    assert max(black) < 100 and min(white) > 200
    assert np.abs(np.array([last, foul]) - [0xE0, 0x2D, 0x2D]).max() < 20
