import csv
import functools
import inspect
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import A2C, DQN
from stable_baselines3.common import env_util
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecMonitor,
    VecNormalize,
)

from grid_envs import ENV_IDS
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import make_vec_env
from tests.driving import assert_same, legal_actions, quick_or_slow, unix_only

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"n_steps": 16, "batch_size": 32, "n_epochs": 1, "seed": 0}
# The VecEnv is the same for every game, so by default one game of each kind stands for the rest.
SAMPLED_IDS = ["Grid2048Hard-v0", "TicTacToe-v0", "MultiTicTacToe-v0", "Nim-v0"]
some_ids = pytest.mark.parametrize(
    "env_id",
    quick_or_slow([(name,) for name in SAMPLED_IDS], [(name,) for name in (*ENV_IDS, "Nim-v0")]),
)


def monitored(env_id, **options):
    return Monitor(gym.make(f"grid_envs:{env_id}", **options))


class CountIllegal(BaseCallback):
    illegal = 0
    steps = 0

    def _on_step(self):
        self.illegal += sum(info["illegal"] for info in self.locals["infos"])
        self.steps += 1
        return True


@pytest.mark.parametrize("env_id", [*ENV_IDS, "Nim-v0"])
def test_sb3_checker_passes_and_no_encoding_is_an_image(env_id):
    for kind in gym.make(env_id).unwrapped.engine.game.OBSERVATIONS:
        env = gym.make(env_id, observation=kind)
        check_env(env)
        assert not is_image_space(env.observation_space)


@some_ids
def test_native_equals_dummy_vec_env(env_id):
    options = {"illegal": "ignore", "max_stall": 2, "mask_in_observation": "Hard" in env_id}
    native = make_vec_env(env_id, 4, seed=5, **options)
    dummy = DummyVecEnv([functools.partial(monitored, env_id, **options)] * 4)
    dummy.seed(5)
    assert_same(native.reset(), dummy.reset())
    rng = np.random.default_rng(0)
    episodes = 0
    for _ in range(200):
        assert_same(get_action_masks(native), get_action_masks(dummy))
        actions = legal_actions(native.action_masks(), rng)
        actions[0] = 0
        ours = native.step(actions)
        theirs = dummy.step(actions)
        for a, b in zip(ours[3], theirs[3], strict=True):
            if "episode" in b:
                episodes += 1
                assert a.pop("episode") | {"t": 0} == pytest.approx(b.pop("episode") | {"t": 0})
        assert_same((ours, native.reset_infos), (theirs, dummy.reset_infos))
    assert episodes


@some_ids
def test_maskable_ppo_needs_no_wrapper(env_id):
    for env in (make_vec_env(env_id, 2), DummyVecEnv([functools.partial(monitored, env_id)] * 2)):
        counter = CountIllegal()
        MaskablePPO("MlpPolicy", env, **SMALL).learn(128, counter)
        assert (counter.steps, counter.illegal) == (64, 0)


@pytest.mark.parametrize(
    "method", [pytest.param("fork", marks=unix_only), pytest.param("spawn", marks=pytest.mark.slow)]
)
def test_masks_work_in_subprocesses(method):
    def make():
        import gymnasium

        return gymnasium.make("grid_envs:TicTacToe-v0")

    env = SubprocVecEnv([make] * 2, method)
    counter = CountIllegal()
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


def test_each_game_can_have_its_own_start_and_a_bad_one_changes_none():
    native, stock = both("TicTacToe-v0", env_kwargs={"opponent": None})
    for options in ([{"moves": [0]}, {}, {"moves": [8, 1]}], {"moves": [4]}):
        for env in (native, stock):
            env.set_options(options)
        assert_same((native.reset(), native.reset_infos), (stock.reset(), stock.reset_infos))
    native.set_options([{}, {"moves": [1]}, {"moves": [2, 2]}])
    with pytest.raises(ValueError, match=r"game 2: .*occupied"):
        native.reset()
    assert native.get_attr("moves") == [[4]] * 3


def both(env_id, **arguments):
    """Our `VecEnv` and SB3's from the same arguments, after some episodes."""
    arguments["env_kwargs"] = {"render_mode": None} | arguments.get("env_kwargs", {})
    native, stock = (
        make(env_id=env_id, n_envs=3, seed=5, **arguments | folder)
        for make, name in ((make_vec_env, "native"), (env_util.make_vec_env, "stock"))
        for folder in [{"monitor_dir": name} if "monitor_dir" in arguments else {}]
    )
    assert_same(native.reset(), stock.reset())
    rng = np.random.default_rng(0)
    for _ in range(12):
        actions = legal_actions(get_action_masks(native), rng)
        assert_same(native.step(actions)[:3], stock.step(actions)[:3])
    return native, stock


def test_every_argument_and_public_name_of_the_stock_ones_is_there():
    ours, theirs = (
        list(inspect.signature(f).parameters) for f in (make_vec_env, env_util.make_vec_env)
    )
    assert ours[1 : len(theirs)] == theirs[1:] and theirs[0] in ours
    native, stock = both("TicTacToe-v0")
    buffers = {"actions", "keys", "buf_obs", "buf_dones", "buf_rews", "buf_infos"}
    assert {name for name in dir(stock) if name[0] != "_" and not hasattr(native, name)} <= buffers


@pytest.mark.parametrize("limit", [None, 2])
def test_attributes_and_methods_answer_as_the_stock_ones_do(limit):
    options = {"render_mode": "rgb_array", "max_episode_steps": limit}
    native, stock = both("TicTacToe-v0", env_kwargs=options, start_index=2)
    assert (native.metadata, native.render_mode) == (stock.metadata, stock.render_mode)
    assert native.action_space.sample() == stock.action_space.sample()
    assert_same((native.get_images(), native.render()), (stock.get_images(), stock.render()))
    assert native.get_attr("spec", 0)[0].id == "TicTacToe-v0"
    for indices in (None, 1, [2, 0], [-1]):
        for name in ("moves", "board", "np_random_seed", "episode_lengths", "total_steps"):
            assert_same(native.get_attr(name, indices), stock.get_attr(name, indices))
        for name in ("action_masks", "get_episode_rewards", "get_total_steps", "render"):
            assert_same(*(env.env_method(name, indices=indices) for env in (native, stock)))
        for wrapper in (Monitor, gym.Wrapper, gym.wrappers.TimeLimit, gym.wrappers.ClipReward):
            assert native.env_is_wrapped(wrapper, indices) == stock.env_is_wrapped(wrapper, indices)
    assert len(native.env_method("get_episode_times")[0]) == len(stock.envs[0].episode_times) > 1
    for env in (native, stock):
        env.set_attr("level", 3, [0, 1])
        assert env.get_attr("level", [0, 1]) == [3, 3]
        assert env.has_attr("moves") and not env.has_attr("nothing")
        with pytest.raises(AttributeError):
            env.get_attr("level")
        with pytest.raises(IndexError):
            env.get_attr("board", 3)
    with pytest.raises(ValueError, match="all games at once"):
        native.env_method("set_opponent", "greedy", indices=0)


def test_monitor_files_read_as_the_stock_ones_do():
    keywords = {"info_keywords": ("winner",)}
    for env in both("TicTacToe-v0", monitor_dir=True, start_index=4, monitor_kwargs=keywords):
        env.close()

    def read(path):
        header, *lines = path.read_text().splitlines()
        rows = [row | {"t": 0} for row in csv.DictReader(lines)]
        return json.loads(header.removeprefix("#")) | {"t_start": 0}, rows

    ours, theirs = ({p.name: read(p) for p in Path(name).iterdir()} for name in ("native", "stock"))
    assert ours == theirs and len(ours["6.monitor.csv"][1]) > 1


@pytest.mark.parametrize(
    "arguments",
    [
        {"wrapper_class": gym.wrappers.ClipReward, "wrapper_kwargs": {"max_reward": -0.5}},
        {"vec_env_cls": DummyVecEnv},
        {"monitor_kwargs": {"allow_early_resets": False}},
    ],
)
def test_arguments_that_need_an_object_for_each_game_get_the_stock_vec_env(arguments):
    assert type(both("TicTacToe-v0", **arguments)[0]) is DummyVecEnv
    assert type(make_vec_env(lambda: gym.make("TicTacToe-v0"))) is DummyVecEnv


def test_without_full_info_only_a_game_that_ended_has_any():
    env = make_vec_env("TicTacToe-v0", 2, opponent=None, full_info=False)
    env.set_options({"moves": [0, 3, 1, 4]})
    env.reset()
    won, playing = env.step(np.array([2, 8]))[3]
    assert (won["winner"], won["episode"]["r"], won["episode"]["l"], playing) == (0, 1, 1, {})


def test_bad_arguments_are_named():
    for words, arguments in {
        "both as a keyword and in env_kwargs": {"size": 3, "env_kwargs": {"size": 4}},
        "info keyword": {"monitor_kwargs": {"info_keywords": ("score",)}},
        "no copy option": {"copy": False},
        "ID once": {"env_id": "Gomoku-v0"},
    }.items():
        with pytest.raises((TypeError, ValueError), match=words):
            make_vec_env("TicTacToe-v0", 2, **arguments)


def test_a_state_is_the_whole_batch_unless_games_are_named():
    env = make_vec_env("Grid2048-v0", 3, seed=0)
    env.reset()
    boards = np.array(env.get_attr("board"))
    whole = env.env_method("get_state")[0]
    each = env.env_method("get_state", indices=[0, 1, 2])
    env.reset()
    env.env_method("set_state", whole)
    assert np.array_equal(env.get_attr("board"), boards)
    env.env_method("set_state", each[2], indices=0)
    assert np.array_equal(env.get_attr("board"), boards[[2, 1, 2]])


def test_set_attr_changes_an_option_of_all_games_or_refuses():
    env = make_vec_env("TicTacToe-v0", 32, seed=0)
    rng = np.random.default_rng(0)
    for name, value, indices in [("opponent", "greedy", 0), ("size", 4, None), ("seat", 7, None)]:
        with pytest.raises(ValueError, match=name):
            env.set_attr(name, value, indices)
    env.reset()
    env.set_attr("reward", {"survival": 2})
    assert set(env.step(legal_actions(env.action_masks(), rng))[1]) == {2}
    assert env.get_attr("reward", 3) == [{"survival": 2}]


class Levelled(gym.RewardWrapper):
    level = 1

    def reward(self, reward):
        return self.level * reward


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        pytest.param(
            {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}},
            marks=unix_only,
        ),
    ],
)
def test_set_attr_reaches_through_wrappers_or_refuses(arguments):
    def wrap(env):
        return gym.Wrapper(Levelled(env))

    env = VecMonitor(
        make_vec_env("TicTacToe-v0", 2, opponent=None, wrapper_class=wrap, **arguments)
    )
    for name, value in [("size", 4), ("seat", 7)]:
        with pytest.raises(ValueError, match=name):
            env.set_attr(name, value)
    env.set_attr("starts", [{"moves": [4, 0]}])
    env.set_attr("reward", {"survival": 2})
    env.set_attr("level", 3, indices=1)
    env.reset()
    assert env.get_attr("moves") == [[4, 0], [4, 0]]
    assert env.step(np.array([1, 1]))[1].tolist() == [2, 6]
    env.close()
