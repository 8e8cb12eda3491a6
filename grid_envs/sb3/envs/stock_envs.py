"""Making `set_attr` reach a game through its wrappers, in SB3's own `VecEnv`s."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

Env = gym.Env[Any, Any]

# These options share their names with methods of Gymnasium's wrappers.
_SHADOWED_OPTIONS = ("reward", "observation")


def wrap_game(wrapper_class: Callable[..., Env] | None, env: Env, /, **settings: object) -> Env:
    """Put the caller's wrapper, if any, around one game, and prepare the game for `set_attr`.

    This runs in the game's own process, which may be a worker.
    """
    if wrapper_class is not None:
        env = wrapper_class(env, **settings)
    env.set_on_owner = functools.partial(set_on_owner, env)  # type: ignore[attr-defined]
    return env


def set_attr(env: VecEnv, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
    """`VecEnv.set_attr`, for an env whose games went through `wrap_game`."""
    for error in env.env_method("set_on_owner", attr_name, value, indices=indices):
        if error is not None:
            raise error


def set_on_owner(env: Env, name: str, value: object) -> Exception | None:
    """Set an attribute on the wrapper or game that has it.

    An error is returned, because raising it would end a worker process.
    """
    owner = env.unwrapped if name in _SHADOWED_OPTIONS else env
    try:
        owner.set_wrapper_attr(name, value)
    except Exception as error:
        return error
    return None
