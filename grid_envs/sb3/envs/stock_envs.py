"""Making SB3's own `VecEnv`s, which have an object for each game, behave as the native one does.

Their class is the caller's choice, so two methods are replaced on the instance.
"""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs

from grid_envs.sb3.stacking import check_stacks_around

Env = gym.Env[Any, Any]
_SETTER = "set_on_owner"


def wrap_game(wrapper_class: Callable[..., Env] | None, env: Env, /, **settings: object) -> Env:
    """The caller's wrapper, if any, around one game. It runs in the game's own process."""
    if wrapper_class is not None:
        env = wrapper_class(env, **settings)
    setattr(env, _SETTER, functools.partial(_set_on_owner, env))
    return env


def adapted(env: VecEnv) -> VecEnv:
    """An env whose games went through `wrap_game`, with our `set_attr` and `reset`."""
    env.set_attr = functools.partial(_set_attr, env)  # type: ignore[method-assign]
    env.reset = functools.partial(_reset, env)  # type: ignore[method-assign]
    return env


def _set_attr(env: VecEnv, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
    """SB3's own sets it on the outermost wrapper, where it only hides the game's."""
    for error in env.env_method(_SETTER, attr_name, value, indices=indices):
        if error is not None:
            raise error


def _set_on_owner(env: Env, name: str, value: object) -> Exception | None:
    """Set an attribute where it is defined. An error is returned, since it would end a worker."""
    # These options share their names with the methods of Gymnasium's wrappers.
    owner = env.unwrapped if name in ("reward", "observation") else env
    try:
        owner.set_wrapper_attr(name, value)
    except Exception as error:
        return error
    return None


def _reset(env: VecEnv) -> VecEnvObs:
    check_stacks_around(env)
    return type(env).reset(env)
