"""Building a registered game by ID, with errors that stay one line long.

`gym.make` does the same, but appends every argument to an error's message.
"""

from typing import Any

from gymnasium.envs.registration import EnvSpec, load_env_creator

from grid_envs.core.engine import Engine
from grid_envs.core.env import GridEnv
from grid_envs.core.options import Options
from grid_envs.core.vector import GridVectorEnv
from grid_envs.registry import preset


def engine_class(env_id: str) -> type[Engine[Any]]:
    env_class: Any = load_env_creator(preset(env_id).family.env)
    found: type[Engine[Any]] = env_class.ENGINE
    return found


def make_options(env_id: str, /, **options: Any) -> Options:
    """Check options without compiling anything."""
    return engine_class(env_id).OPTIONS.parse(preset(env_id).options | options)


def make_engine(env_id: str, count: int, /, **options: Any) -> Engine[Any]:
    return engine_class(env_id).build(preset(env_id).options | options, count)


def make_env(env_id: str, /, **options: Any) -> GridEnv[Any]:
    family, _, defaults = preset(env_id)
    env: Any = load_env_creator(family.env)(**defaults | options)
    env.spec = EnvSpec(env_id.removeprefix("grid_envs:"), family.env, kwargs=defaults | options)
    return env  # type: ignore[no-any-return]


def make_vector(env_id: str, count: int, /, **options: Any) -> GridVectorEnv[Any]:
    family, _, defaults = preset(env_id)
    build: Any = load_env_creator(family.vector_env)
    return build(count, **defaults | options)  # type: ignore[no-any-return]
