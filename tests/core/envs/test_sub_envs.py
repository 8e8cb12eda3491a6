"""The native vector env beside `SyncVectorEnv`, over all that it offers beyond stepping."""

import copy
import inspect
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from tests.driving import assert_same, every_id_and_nim, legal_actions

GAMES = 3


def pair(env_id, vector_kwargs=None, steps=2, **options):
    native = gym.make_vec(env_id, GAMES, **vector_kwargs or {}, **options)
    sync = gym.make_vec(env_id, GAMES, "sync", vector_kwargs, **options)
    assert_same(native.reset(seed=4), sync.reset(seed=4))
    step_both(native, sync, steps)
    return native, sync


def step_both(native, sync, steps):
    rng = np.random.default_rng(0)
    for _ in range(steps):
        actions = legal_actions(native.action_masks(), rng)
        assert_same(native.step(actions), sync.step(actions))


def test_every_public_name_and_argument_of_the_stock_class_is_there():
    native, sync = pair("TicTacToe-v0")
    assert not [name for name in dir(sync) if name[0] != "_" and not hasattr(native, name)]
    stock = {*inspect.signature(SyncVectorEnv).parameters, *inspect.signature(gym.make).parameters}
    assert stock - {"env_fns", "id", "kwargs"} <= set(inspect.signature(type(native)).parameters)
    for name in ("metadata", "copy", "observation_mode", "autoreset_mode", "closed", "num_envs"):
        assert getattr(native, name) == getattr(sync, name)
    assert_same(native.env_fns[0]().reset(seed=1), sync.envs[0].reset(seed=1))
    assert_same(gym.make_vec(native.spec).reset(seed=1), sync.reset(seed=1))


@every_id_and_nim
def test_every_attribute_of_a_single_env_is_there_for_each_game(env_id):
    native, sync = pair(env_id, render_mode="ansi", steps=1)
    single = sync.envs[0]
    not_of_the_game = {"engine", "unwrapped", "STORED", "NOT_STORED"}
    values = [n for n in dir(single) if n[0] != "_" and not callable(getattr(single, n))]
    for name in {*values, "action_masks", "render", "get_state"} - not_of_the_game:
        ours = native.get_attr(name)
        theirs = sync.get_attr(name)
        if name == "symmetries":
            ours, theirs = ([turn.action_order for turn in each[1]] for each in (ours, theirs))
        if name == "metadata":  # Gymnasium 1.1 writes its autoreset mode into the first env's.
            ours, theirs = (each[1] | {"autoreset_mode": None} for each in (ours, theirs))
        if name == "np_random":
            ours, theirs = ([rng.random() for rng in each] for each in (ours, theirs))
        if name.endswith("_space") or name in ("spec", "get_state"):
            assert ours == theirs, name
        else:
            assert_same(ours, theirs)
    assert native.call("action_name", 1) == sync.call("action_name", 1)
    with pytest.raises(AttributeError, match="no_such_thing"):
        native.get_attr("no_such_thing")


def test_a_method_changes_the_game_that_it_is_called_on():
    native, sync = pair("Gomoku-v0", size=7, opponent="greedy", max_episode_steps=5)
    assert_same(native.call("undo"), sync.call("undo"))
    assert_same(native.envs[1].reset(seed=9), sync.envs[1].reset(seed=9))
    state = sync.envs[0].unwrapped.get_state()
    for envs in (native, sync):
        envs.envs[2].unwrapped.set_state(state)
        envs.call("set_opponent", "random")
    assert native.get_attr("np_random_seed") == sync.get_attr("np_random_seed") == (4, 9, 6)
    step_both(native, sync, 8)
    with pytest.raises(ValueError, match="all games at once"):
        native.envs[0].set_opponent("greedy")


def test_set_attr():
    native, sync = pair("Grid2048-v0")
    for envs in (native, sync):
        envs.set_attr("label", ["a", "b", "c"])
        envs.set_attr("level", 2)
        envs.set_attr("np_random", [np.random.default_rng(game) for game in range(GAMES)])
        with pytest.raises(ValueError, match="3"):
            envs.set_attr("label", [1, 2])
        with pytest.raises(AttributeError):
            envs.set_attr("board", 0)
    for envs in (native, pickle.loads(pickle.dumps(native)), copy.copy(native)):
        for name in ("label", "level", "np_random_seed"):
            assert envs.get_attr(name) == sync.get_attr(name)
    step_both(native, sync, 10)


def test_a_game_is_refused_before_the_first_reset():
    envs = gym.make_vec("TicTacToe-v0", 2)
    for name in ("moves", "board", "action_masks", "reset"):
        with pytest.raises(ResetNeeded):
            envs.call(name)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("render_mode", ["ansi_list", "rgb_array_list"])
def test_list_render_modes(render_mode, mode):
    native, sync = pair("TicTacToe-v0", {"autoreset_mode": mode}, 0, render_mode=render_mode)
    assert (native.render_mode, native.metadata) == (sync.render_mode, sync.metadata)
    for steps in (0, 0, 2, 5):
        step_both(native, sync, steps)
        assert_same(native.render(), sync.render())
    for envs in (native, sync):
        envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert_same(native.render(), sync.render())


def test_the_other_arguments():
    native, _ = pair("Grid2048-v0", steps=9, max_episode_steps=-1, disable_env_checker=True)
    spaces = (gym.spaces.Box(0, 9, (GAMES, 3, 3, 3), np.int8), gym.spaces.Box(0, 9, (3, 3, 3)))
    for observation_mode in ("different", spaces):
        native = gym.make_vec("TicTacToe-v0", GAMES, observation_mode=observation_mode)
    assert (native.observation_space, native.single_observation_space) == spaces
    for name, value in {"max_episode_steps": 0, "copy": 1, "observation_mode": "any"}.items():
        with pytest.raises((TypeError, ValueError), match=name):
            gym.make_vec("TicTacToe-v0", 2, **{name: value})
