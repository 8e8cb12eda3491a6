from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from grid_envs import runs
from grid_envs.runs import curve
from grid_envs.sb3 import RunCallback, SelfPlay, make_vec_env
from tests.driving import START_METHOD

# Our own VecEnv agrees with its model by itself. SB3's needs RunCallback.
native_or_stock = pytest.mark.parametrize("stock", [None, DummyVecEnv])


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr(curve, "save_picture", lambda *_: None)


def learn(env, gamma=0.99, callback=None):
    return A2C("MlpPolicy", env, n_steps=2, gamma=gamma).learn(4, callback)


@pytest.mark.parametrize(
    ("algorithm", "policy", "stock"),
    [
        (PPO, "MlpPolicy", DummyVecEnv),
        (A2C, "MlpPolicy", None),
        (TRPO, "MlpPolicy", None),
        (RecurrentPPO, "MlpLstmPolicy", None),
        (MaskablePPO, "MultiInputPolicy", None),
    ],
)
def test_a_rollout_holds_the_scaled_observations_that_the_policy_saw(algorithm, policy, stock):
    masked = policy == "MultiInputPolicy"
    env = VecNormalize(
        make_vec_env("TicTacToe-v0", 4, 0, vec_env_cls=stock, mask_in_observation=masked)
    )
    small = {} if algorithm is A2C else {"batch_size": 16}
    model = algorithm(policy, env, n_steps=4, **small)
    seen = []

    def board(observations):
        return observations["observation"] if masked else observations

    look = ConvertCallback(lambda *_: seen.append(board(model._last_obs)) or True)
    model.learn(16, [look, RunCallback("run")] if stock else look)
    stored = board(model.rollout_buffer.observations)
    np.testing.assert_array_equal(np.sort(stored, None), np.sort(seen, None))
    assert (stored % 1).any()


@pytest.mark.parametrize(
    ("algorithm", "policy", "stock"),
    [(DQN, "MlpPolicy", None), (DQN, "MultiInputPolicy", None), (QRDQN, "MlpPolicy", DummyVecEnv)],
)
def test_a_replay_buffer_holds_the_board_on_which_a_game_was_cut_short(algorithm, policy, stock):
    def next_boards(scale, folder):
        masked = policy == "MultiInputPolicy"
        options = {
            "observation": "exponents",
            "max_episode_steps": 3,
            "mask_in_observation": masked,
        }
        env = scale(make_vec_env("Grid2048-v0", 4, vec_env_cls=stock, **options))
        model = algorithm(policy, env, buffer_size=48, seed=0)
        boards = model.learn(48, stock and RunCallback(folder)).replay_buffer.next_observations
        return boards["observation"] if masked else boards

    plain = next_boards(lambda env: env, "plain")
    scaled = next_boards(lambda env: VecNormalize(env, clip_obs=np.inf), "scaled")
    np.testing.assert_allclose(scaled, plain, atol=1e-5)


@native_or_stock
def test_shaping_uses_each_learners_discount(stock):
    def constant(boards):
        return np.full(len(boards), 10.0)

    options = {"reward": {"survival": 0}, "shaping": constant}
    env = make_vec_env("Grid2048-v0", 2, vec_env_cls=stock, **options)
    for gamma in (0.5, 0.75):
        callback = stock and RunCallback(str(gamma), env_options={})
        assert set(learn(env, gamma, callback).rollout_buffer.rewards.flat) == {10 * gamma - 10}


@native_or_stock
def test_a_discount_that_conflicts_with_shaping_is_refused(stock):
    learn(make_vec_env("Grid2048-v0", 2, gamma=0.9))
    env = make_vec_env("Grid2048-v0", 2, vec_env_cls=stock, shaping={"empty": 1}, gamma=0.99)
    with pytest.raises(ValueError, match=r"gamma=0\.99, and the model learns with 0\.9,"):
        learn(env, 0.9, stock and RunCallback("run"))
    assert not Path("run").exists()


def test_games_in_other_processes_get_the_discount_too():
    forked = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": START_METHOD}}
    env = make_vec_env("grid_envs:Grid2048-v0", 1, shaping={"empty": 1}, **forked)
    learn(env, 0.9, RunCallback("run"))
    assert env.get_attr("gamma") == [0.9]
    env.close()


def test_a_run_stores_the_discount_that_it_shaped_with():
    env = make_vec_env("TicTacToe-v0", 2, opponent=None, shaping={"center": 1})
    learn(env, -0.9, RunCallback("run"))
    assert runs.read_run("run").env_options["gamma"] == env.get_attr("gamma")[0] == 0.9


@native_or_stock
@pytest.mark.parametrize(
    ("options", "gamma", "words"),
    [
        ({"opponent": None}, 0.9, "or the model gamma=-0.9"),
        ({"opponent": None, "players": 3}, -0.9, "give the env an opponent"),
        ({}, -0.9, "positive gamma"),
    ],
)
def test_the_discounts_sign_must_say_who_moves_next(options, gamma, words, stock):
    env = make_vec_env("MultiTicTacToe-v0", 2, vec_env_cls=stock, **{"players": 2} | options)
    with pytest.raises(ValueError, match=words):
        learn(env, gamma, stock and RunCallback("run"))
    assert not Path("run").exists()


def test_a_callback_or_wrapper_may_bring_the_opponent():
    class Replying(gym.Wrapper):
        def step(self, action):
            result = self.env.step(action)
            return result if result[2] else self.env.step(result[4]["action_mask"].argmax())

    learn(make_vec_env("TicTacToe-v0", 2, opponent=None), 0.9, [RunCallback("a"), SelfPlay()])
    learn(
        make_vec_env("TicTacToe-v0", 2, opponent=None, wrapper_class=Replying),
        0.9,
        RunCallback("b"),
    )
    assert runs.read_run("a").steps == runs.read_run("b").steps == 4
