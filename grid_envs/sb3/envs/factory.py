"""`make_vec_env`, which makes our native `VecEnv` where it can, and else SB3's own."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode
from stable_baselines3.common import env_util
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from grid_envs.core.envs.factory import make_vector
from grid_envs.sb3 import patches
from grid_envs.sb3.envs import stock_envs
from grid_envs.sb3.envs.monitoring import keep_earlier_files
from grid_envs.sb3.envs.vec_env import GridVecEnv
from grid_envs.sb3.models.model_provenance import marked
from grid_envs.support import checks

Maker = Callable[..., gym.Env[Any, Any]]

_NATIVE_MONITOR_KEYWORDS = {"info_keywords", "override_existing"}


def make_vec_env(
    id: str | Maker | None = None,
    n_envs: int = 1,
    seed: int | None = None,
    start_index: int = 0,
    monitor_dir: str | os.PathLike[str] | None = None,
    wrapper_class: Maker | None = None,
    env_kwargs: Mapping[str, object] | None = None,
    vec_env_cls: type[DummyVecEnv | SubprocVecEnv] | None = None,
    vec_env_kwargs: Mapping[str, object] | None = None,
    monitor_kwargs: Mapping[str, object] | None = None,
    wrapper_kwargs: Mapping[str, object] | None = None,
    *,
    env_id: str | Maker | None = None,
    full_info: bool = True,
    **options: object,
) -> VecEnv:
    """Make `n_envs` games that step together. It takes every argument of SB3's `make_vec_env`.

    :param id: The game's ID. `env_id` is SB3's name for it.
    :param seed: Game `i` gets `seed + i`.
    :param monitor_dir: A folder for each game's `monitor.csv`, numbered from `start_index`. Files
        that are there are kept under other names, unless `override_existing` is given.
    :param full_info: With False, only a game that has just ended gets an info dict with anything
        in it, which saves much of the step's time.
    :param options: Those of `gym.make`, and `threads`. `env_kwargs` may hold them too.

    Some arguments need an object for each game: a function as the ID, `wrapper_class`,
    `vec_env_cls`, `vec_env_kwargs`, and `monitor_kwargs` other than `info_keywords` and
    `override_existing`. With any of these arguments the result is SB3's own `VecEnv`, which is
    much slower.
    """
    source = _one_source(id, env_id)
    n_envs = checks.integer("n_envs", n_envs, 1)
    seed = None if seed is None else checks.integer("seed", seed, 0)
    start_index = checks.integer("start_index", start_index, 0)
    full_info = checks.flag("full_info", full_info)
    options = _all_options(options, checks.mapping("env_kwargs", env_kwargs or {}))
    monitor_settings = checks.mapping("monitor_kwargs", monitor_kwargs or {})
    if monitor_dir is not None and "override_existing" not in monitor_settings:
        keep_earlier_files(Path(monitor_dir), range(start_index, start_index + n_envs))

    needs_real_monitors = monitor_settings.keys() - _NATIVE_MONITOR_KEYWORDS
    if callable(source) or wrapper_class or vec_env_cls or vec_env_kwargs or needs_real_monitors:
        options.pop("threads", None)
        stock_env = env_util.make_vec_env(
            source if callable(source) else _maker_of(source),
            n_envs=n_envs,
            seed=seed,
            start_index=start_index,
            monitor_dir=None if monitor_dir is None else os.fspath(monitor_dir),
            wrapper_class=functools.partial(stock_envs.wrap_game, wrapper_class),
            env_kwargs=options,
            vec_env_cls=vec_env_cls,
            vec_env_kwargs=dict(vec_env_kwargs or {}),
            monitor_kwargs=monitor_settings,
            wrapper_kwargs=dict(wrapper_kwargs or {}),
        )
        patches.replace_set_attr(stock_env, stock_envs.set_attr)
        return marked(stock_env)

    vector_env = make_vector(source, n_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options)
    env = GridVecEnv(vector_env, full_info, monitor_settings.get("info_keywords", ()))
    if monitor_dir is not None:
        overwrite = monitor_settings.get("override_existing", True)
        env.monitor.write_to(monitor_dir, source.removeprefix("grid_envs:"), start_index, overwrite)
    if seed is not None:
        env.seed(seed)
        env.action_space.seed(seed + start_index)
    return marked(env)


def _one_source(id: str | Maker | None, env_id: str | Maker | None) -> str | Maker:
    given = [source for source in (id, env_id) if source is not None]
    if len(given) != 1:
        raise TypeError("make_vec_env takes the game's ID once, as id or as env_id")
    return given[0]


def _all_options(keywords: dict[str, object], env_kwargs: dict[str, object]) -> dict[str, object]:
    if given_twice := env_kwargs.keys() & keywords.keys():
        raise TypeError(f"{min(given_twice)} is given both as a keyword and in env_kwargs")
    options = keywords | env_kwargs
    if "copy" in options:
        raise TypeError("make_vec_env has no copy option: SB3 keeps each step's observations")
    return options


def _maker_of(env_id: str) -> Maker:
    """Make envs from the ID's spec, which takes a user's game along to a worker process."""
    return functools.partial(gym.make, gym.spec(env_id.removeprefix("grid_envs:")))
