"""The seeds of an SB3 run: those that it began with, and those that it goes on with."""

from weakref import WeakKeyDictionary

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from grid_envs.core.envs.seeding import is_chosen
from grid_envs.runs.run import Run, resume_seed
from grid_envs.support import checks

# For each env, the seeds that resuming gave it, with the program's seed that each replaced.
_replaced: WeakKeyDictionary[VecEnv, dict[int, int]] = WeakKeyDictionary()


def of(model: BaseAlgorithm) -> dict[str, int | None]:
    """The model's seed, that of the env's first game, and PyTorch's, which drew the weights."""
    env = _programs_seed(model.env) if model.env else None
    return {"model": model.seed, "env": env, "torch": torch.initial_seed()}


def require_same(env: VecEnv, run: Run) -> None:
    """Refuse an env that was given another seed than the run's. A script's flags check theirs."""
    info = run.info
    seed = _programs_seed(env)
    had = info.seeds.get("env")
    if run.script is not None or had is None or not is_chosen(seed):
        return
    # A run that was begun before seeds were stored has those of its first evaluated sitting.
    first_steps = info.evaluations[0]["steps"] if info.evaluations else 0
    if had not in (seed, resume_seed(seed, first_steps)):
        own = had if checks.is_integer(had) and is_chosen(had) else "none"
        raise ValueError(f"can't resume with the env's seed {seed}: the run has {own}")


def reseed(model: BaseAlgorithm, env: VecEnv, run: Run, steps: int) -> None:
    """Have the next reset begin new games. An env that was given no seed takes the run's."""
    seed = _programs_seed(env)
    had = run.info.seeds.get("env")
    first = had if not is_chosen(seed) and checks.is_integer(had) else seed
    new = resume_seed(abs(first), steps) % 2**32  # NumPy's legacy generator takes no more.
    _replaced.setdefault(env.unwrapped, {})[new] = seed
    model.set_random_seed(new)


def _programs_seed(env: VecEnv) -> int:
    """The seed of the first game, whether the program gave it to the env or to the model."""
    seed: int = env.get_attr("np_random_seed", 0)[0]
    return _replaced.get(env.unwrapped, {}).get(seed, seed)
