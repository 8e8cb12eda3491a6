"""The seat to move on a given board, and boards of the widest integers."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

from grid_envs import multiagent
from grid_envs.core.batch.reset_options import checked_board
from grid_envs.sb3 import make_vec_env
from tests.driving import started

ONE_DISC = [[0] * 7] * 5 + [[1, 0, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize(("turn", "mover"), [(None, 1), (0, 0), (1, 1)])
def test_turn_names_the_seat_to_move_and_outlasts_undo_and_a_pickle(turn, mover):
    start = {"board": ONE_DISC, "turn": turn}
    for env in (
        started("ConnectFour-v0", start=start, opponent=None),
        started("ConnectFour-v0", starts=[start], opponent=None),
    ):
        assert env.engine.initial_turn(0) == (0 if turn == 0 else None)
        env.step(3)
        assert env.board[5, 3] == mover + 1
        assert pickle.loads(pickle.dumps(env)).undo()[1]["seat"] == mover


def test_a_batch_takes_one_turn_or_one_for_each_board():
    envs = gym.make_vec("ConnectFour-v0", 3, opponent=None)
    for turn, seats in ((0, [0, 0, 0]), (np.array([1, 0, 1]), [1, 0, 1])):
        info = envs.reset(options={"board": [ONE_DISC] * 3, "turn": turn})[1]
        assert info["seat"].tolist() == seats
    with pytest.raises(ValueError, match="one for each of the 3 games"):
        envs.reset(options={"board": [ONE_DISC] * 3, "turn": [0, 1]})


def test_the_sb3_env_takes_a_turn_for_each_game():
    envs = make_vec_env("ConnectFour-v0", 4, opponent=None)
    starts = [{"board": ONE_DISC, "turn": turn} for turn in (0, None, 1)]
    envs.set_options([*starts, {"moves": [3, 3]}])
    envs.reset()
    assert [info["seat"] for info in envs.reset_infos] == [0, 1, 1, 0]


def test_the_pettingzoo_env_takes_a_turn():
    env = multiagent.env("ConnectFour-v0")
    env.reset(options={"board": ONE_DISC, "turn": 0, "another library's": 1})
    assert env.agent_selection == "player_0"


@pytest.mark.parametrize(
    ("env_id", "start", "words"),
    [
        ("ConnectFour-v0", {"board": ONE_DISC, "turn": 2}, "turn must be"),
        ("ConnectFour-v0", {"board": ONE_DISC, "turn": True}, "turn must be"),
        ("ConnectFour-v0", {"moves": [3], "turn": 1}, "give a 'board' with it"),
        ("TicTacToe-v0", {"board": np.diag([1, 0, 0]), "turn": 0}, "seat 1 is to move"),
        ("Grid2048-v0", {"board": np.diag([2, 2, 0, 0]), "turn": 1}, "turn must be"),
    ],
)
def test_a_bad_turn_is_refused_and_changes_nothing(env_id, start, words):
    env = started(env_id)
    before = env.get_state()
    with pytest.raises((TypeError, ValueError), match=words):
        env.reset(options=start)
    assert env.get_state() == before


def test_a_listed_board_keeps_every_bit_of_a_uint64():
    assert checked_board([1, 2**63 + 1], (2,)).tolist() == [1, 2**63 + 1]
    for wrong in ([-1, 2**63], [1.0, 2**63], [1, 2**64]):
        with pytest.raises(ValueError, match="must be integers"):
            checked_board(wrong, (2,))
