import functools

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import A2C, DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor, VecNormalize

from grid_envs.evaluation import evaluate
from grid_envs.sb3 import make_vec_env
from tests.driving import assert_same, every_id, legal_actions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"n_steps": 16, "batch_size": 32, "n_epochs": 1, "seed": 0}


def monitored(env_id, **options):
    return Monitor(gym.make(f"grid_envs:{env_id}", **options))


class CountIllegal(BaseCallback):
    illegal = steps = 0

    def _on_step(self):
        self.illegal += sum(info["illegal"] for info in self.locals["infos"])
        self.steps += 1
        return True


@every_id
def test_sb3_checker_passes_and_no_encoding_is_an_image(env_id):
    for kind in gym.make(env_id).unwrapped.engine.options.OBSERVATIONS:
        env = gym.make(env_id, observation=kind)
        check_env(env)
        assert not is_image_space(env.observation_space)


@every_id
def test_native_equals_dummy_vec_env(env_id):
    options = {"illegal": "ignore", "max_stall": 2, "mask_in_observation": "Hard" in env_id}
    native = make_vec_env(env_id, 4, seed=5, **options)
    dummy = DummyVecEnv([functools.partial(monitored, env_id, **options)] * 4)
    dummy.seed(5)
    assert_same(native.reset(), dummy.reset())
    rng, episodes = np.random.default_rng(0), 0
    for _ in range(200):
        assert_same(get_action_masks(native), get_action_masks(dummy))
        actions = legal_actions(native.action_masks(), rng)
        actions[0] = 0
        ours, theirs = native.step(actions), dummy.step(actions)
        for a, b in zip(ours[3], theirs[3], strict=True):
            if "episode" in b:
                episodes += 1
                assert a.pop("episode") | {"t": 0} == pytest.approx(b.pop("episode") | {"t": 0})
        assert_same((ours, native.reset_infos), (theirs, dummy.reset_infos))
    assert episodes


@every_id
def test_maskable_ppo_needs_no_wrapper(env_id):
    for env in (make_vec_env(env_id, 2), DummyVecEnv([functools.partial(monitored, env_id)] * 2)):
        counter = CountIllegal()
        MaskablePPO("MlpPolicy", env, **SMALL).learn(128, counter)
        assert (counter.steps, counter.illegal) == (64, 0)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_masks_work_in_subprocesses(method):
    def make():
        import gymnasium

        return gymnasium.make("grid_envs:TicTacToe-v0")

    env, counter = SubprocVecEnv([make] * 2, method), CountIllegal()
    MaskablePPO("MlpPolicy", env, **SMALL).learn(64, counter)
    env.close()
    assert (counter.steps, counter.illegal) == (32, 0)


def test_vec_wrappers_and_the_eval_callback_reach_the_masks():
    def make():
        return VecNormalize(VecMonitor(make_vec_env("Grid2048-v0", 2, 0, illegal="raise")))

    callback = MaskableEvalCallback(make(), n_eval_episodes=2, eval_freq=16, verbose=0)
    MaskablePPO("MlpPolicy", make(), **SMALL).learn(64, callback)
    assert callback.best_mean_reward > 0


@pytest.mark.parametrize("algorithm", [DQN, A2C])
def test_algorithms_without_masks_train_and_then_play_legally(algorithm):
    settings = {"buffer_size": 1000} if algorithm is DQN else {}
    model = algorithm("MlpPolicy", make_vec_env("TicTacToe-v0", 2), seed=0, **settings).learn(300)
    model.save("model.zip")
    assert (
        evaluate("TicTacToe-v0", "model.zip", 20)["wins"]
        == evaluate("TicTacToe-v0", model, 20)["wins"]
    )


def test_each_game_can_have_its_own_start():
    env = make_vec_env("TicTacToe-v0", 2, opponent=None)
    env.set_options([{"moves": [0]}, {"moves": [8]}])
    env.reset()
    assert [board.argmax() for board in env.get_attr("board")] == [0, 8]
