"""The drawing that any game gets."""

import re

import numpy as np
import pytest

from grid_envs import Look, RulesError
from grid_envs.display.grid import GridScene
from grid_envs.display.scene import Snapshot
from tests.driving import episode, started


def scene(board, look=None, text=None, scores=(0, 0)):
    snapshot = Snapshot(np.array(board), np.ones(2, bool), 2, 1, 0, "0", scores, None, *[False] * 3)
    return GridScene(snapshot, look, text)


def test_a_grid_has_coordinates_and_any_other_board_is_plain_numbers():
    assert scene([[0, 12], [-3, 1]], scores=(2, 0.5)).text(False).splitlines() == [
        "    0   1 ",
        "0   .  12 ",
        "1  -3   1 ",
        "Score: 2, 0.5",
        "Seat 1 to move   Last move: 0",
    ]
    assert scene([3, 0, 5]).text(False) == "[3 0 5]\nSeat 1 to move   Last move: 0\n"


def test_a_look_names_the_seats_and_marks_the_last_move_and_the_legal_ones():
    env = started("Othello-v0", start={"moves": [1]}, size=4, opponent=None, render_mode="ansi")
    assert re.sub(r"\x1b\[[\d;]*m", "", env.render()).splitlines() == [
        "   a  b  c  d ",
        "1  * (B) *  . ",
        "2  .  B  B  . ",
        "3  *  B  W  . ",
        "4  .  .  .  . ",
        "Black 4, White 1",
        "White to move   Last move: b1",
    ]
    assert "\x1b[1;38;5;" in env.render()


def test_too_few_labels_are_refused():
    with pytest.raises(RulesError, match="look must label all"):
        scene([[0, 1, 2]], Look(columns="ab")).text(False)


def test_a_games_words_stay_text():
    words = "[red]\x1b[2J\x07"
    look = Look(seats=[words] * 2, caption=words, marks=[words] * 2, rows=[words], columns=[words])
    for drawn in scene([[1]], look), scene([[1]], text=f"{words}\n{words}"):
        assert all(line.isprintable() for line in drawn.text(False).split("\n"))
        assert drawn.text(True).count("[red]?[2J?") >= 2 and drawn.picture().std() > 0


@pytest.mark.parametrize("env_id", ["ConnectFour-v0", "Catch-v0", "Kalah-v0", "Nim-v0"])
def test_pictures_keep_their_size_and_show_each_move(env_id):
    env = started(env_id, render_mode="rgb_array")
    frames = [env.render(), *(env.render() for _ in episode(env))]
    assert len({frame.shape for frame in frames}) == 1 and frames[0].dtype == np.uint8
    assert len({frame[:-60].tobytes() for frame in frames}) == len(frames)
