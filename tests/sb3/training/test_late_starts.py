from pathlib import Path

import numpy as np
import pytest
from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from grid_envs.sb3 import LateStarts, make_vec_env
from tests.driving import legal_actions


def play(share, seed=0):
    """For each ending, yield the next board, the running games' boards, the game and its info."""
    env = LateStarts(make_vec_env("Grid2048-v0", 16, seed, size=3, observation="exponents"), share)
    rng = np.random.default_rng(0)
    env.reset()
    for _ in range(600):
        observations, _, dones, infos = env.step(legal_actions(env.action_masks(), rng))
        boards = env.unwrapped.vector_env.board
        assert np.array_equal(np.where(observations > 0, 2 ** observations.astype(int), 0), boards)
        for game in np.flatnonzero(dones):
            yield boards[game], boards[~dones], game, infos[game]


def test_a_share_of_games_goes_on_from_a_running_one_and_says_so():
    began_late = {}
    endings = list(play(0.7))
    for board, running, game, info in endings:
        if began_late.get(game):
            assert info["late_start"]
        began_late[game] = np.count_nonzero(board) > 2  # A new game has two tiles.
        if began_late[game]:
            assert (board == running).all((1, 2)).any()
    flagged = np.mean([info.get("late_start", False) for *_, info in endings[16:]])
    assert flagged == pytest.approx(0.7, abs=0.08)


def test_the_further_of_two_games_is_copied():
    leads = [
        np.sign(board.sum() - running.sum((1, 2))).mean()
        for board, running, *_ in play(0.5)
        if np.count_nonzero(board) > 2
    ]
    assert np.mean(leads) == pytest.approx(1 / 3, abs=0.12)  # One sampled at random would give 0.


def test_the_seed_fixes_the_starts():
    first, again = ([board.tolist() for board, *_ in play(0.5)] for _ in range(2))
    assert first == again


def test_other_envs_are_refused():
    for env in (make_vec_env("TicTacToe-v0", 2), VecNormalize(make_vec_env("Grid2048-v0", 2))):
        with pytest.raises(TypeError, match="unwrapped 2048 env"):
            LateStarts(env)


def test_part_games_are_no_episodes():
    env = LateStarts(make_vec_env("Grid2048-v0", 8, 0, monitor_dir="log", size=2), 0.5)
    env.reset()
    infos = [info for _ in range(60) for info in env.step(env.action_masks().argmax(1))[3]]
    ended = [info for info in infos if "terminal_observation" in info]
    assert {("episode" in info, "late_start" in info) for info in ended} == {(1, 0), (0, 1)}
    scores = sorted(info["score"] for info in ended if "episode" in info)
    assert sorted(np.concatenate(env.env_method("get_episode_rewards"))) == scores
    env.close()
    assert sum(len(log.read_text().splitlines()) - 2 for log in Path("log").iterdir()) == len(
        scores
    )
    with pytest.warns(UserWarning, match="already wrapped"):
        model = A2C("MlpPolicy", VecMonitor(env))
    with pytest.raises(ValueError, match="VecMonitor would count"):
        model.learn(1)
