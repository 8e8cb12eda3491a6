"""Asking any `VecEnv` over our games about its wrappers, its ID and its options."""

import pickle
from collections.abc import Iterator

from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv, VecEnvWrapper

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options


def wrappers(env: VecEnv | None) -> Iterator[VecEnvWrapper]:
    """The env's `VecEnvWrapper`s, from the outermost in."""
    while isinstance(env, VecEnvWrapper):
        yield env
        env = env.venv


def spec_of(env: VecEnv) -> EnvSpec | None:
    """The spec of an env's first game. A worker would die of sending a spec that holds a lambda."""
    spec: EnvSpec | None = None
    if not isinstance(env.unwrapped, SubprocVecEnv):
        spec = env.get_attr("spec", 0)[0]
    elif env.has_attr("pickled_spec"):
        pickled = env.env_method("pickled_spec", indices=0)[0]
        if isinstance(pickled, Exception):
            raise pickled
        spec = pickle.loads(pickled)
    return spec


def made_with(env: VecEnv) -> tuple[str, dict[str, object]]:
    """The ID and the options that an env's first game was made with."""
    spec = spec_of(env)
    if spec is None:
        raise ValueError("RunCallback needs an env that was made from a grid_envs ID")
    names = make_options(spec.id).as_dict()
    return spec.id, {name: value for name, value in spec.kwargs.items() if name in names}


def options_of(env: VecEnv) -> Options[Game]:
    """The options that an env's first game has now.

    For a game in a worker process, they are the options that the game was made with.
    """
    options: Options[Game]
    if isinstance(env.unwrapped, SubprocVecEnv):
        env_id, given = made_with(env)
        options = make_options(env_id, **given)
    else:
        options = env.get_attr("engine", 0)[0].options
    return options
