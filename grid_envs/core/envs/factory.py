"""Building a registered game by ID, with errors that stay one line long.

`gym.make` does the same, but appends every argument to an error's message.
"""

import dataclasses

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import GridEnv
from grid_envs.core.envs.vector import GridVectorEnv
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.registry import preset


def make_options(env_id: str, /, **options: object) -> Options[Game]:
    """Check options without compiling anything."""
    return Options.parse(preset(env_id).family, preset(env_id).options | options)


def make_engine(options: Options[Game], count: int = 1) -> Engine[Game]:
    engine: Engine[Game] = options.family.load("engine")(options, count)
    return engine


def make_env(env_id: str, /, **options: object) -> GridEnv[Engine[Game]]:
    family = preset(env_id).family
    options = preset(env_id).options | options
    env: GridEnv[Engine[Game]] = family.load("env")(family=family, **options)
    env.spec = _spec(env_id, options)
    return env


def make_vector(env_id: str, count: int, /, **options: object) -> GridVectorEnv[Engine[Game]]:
    family = preset(env_id).family
    options = preset(env_id).options | options
    envs: GridVectorEnv[Engine[Game]] = family.load("vector_env")(count, family=family, **options)
    envs.spec = _spec(env_id, options | {"num_envs": count})
    return envs


def _spec(env_id: str, options: dict[str, object]) -> EnvSpec:
    return dataclasses.replace(gym.spec(env_id.removeprefix("grid_envs:")), kwargs=options)


def solve_game(env_id: str, /, **options: object) -> dict[str, object]:
    """Return a small game's `value` under perfect play, its `measure` and a `summary` in words."""
    solve = preset(env_id).family.load("solver", "solving")
    checked = make_options(env_id, **options)
    return {"env_id": env_id, "options": checked.rules(), **solve(checked)}
