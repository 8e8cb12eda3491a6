"""The seeds of an SB3 run: those that it began with, and those that it is resumed with."""

from weakref import WeakKeyDictionary

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from grid_envs.core.envs.seeding import is_chosen
from grid_envs.runs.run import Run, resume_seed
from grid_envs.support import checks

_SEED_LIMIT = 2**32  # NumPy's legacy generator, which SB3 seeds too, takes no larger seed.
# For each env, a map from each seed that resuming gave it to the user's seed that it had before.
_users_seeds: WeakKeyDictionary[VecEnv, dict[int, int]] = WeakKeyDictionary()


def of(model: BaseAlgorithm) -> dict[str, int | None]:
    """The seeds of the model, of its env's first game, and of PyTorch, which made the weights."""
    env_seed = _users_seed(model.env) if model.env else None
    return {"model": model.seed, "env": env_seed, "torch": torch.initial_seed()}


def require_same(env: VecEnv, run: Run) -> None:
    """Refuse an env that was given another seed than the run's."""
    if run.script is not None:  # A script's flags have checked the seed already.
        return
    seed = _users_seed(env)
    run_seed = run.info.seeds.get("env")
    if run_seed is None or not is_chosen(seed):
        return
    # A run that began before seeds were stored has the seed with which it was first resumed.
    evaluations = run.info.evaluations
    first_resumed_at = evaluations[0]["steps"] if evaluations else 0
    if run_seed not in (seed, resume_seed(seed, first_resumed_at)):
        shown = run_seed if checks.is_integer(run_seed) and is_chosen(run_seed) else "none"
        raise ValueError(f"can't resume with the env's seed {seed}: the run has {shown}")


def reseed(model: BaseAlgorithm, env: VecEnv, run: Run, steps: int) -> None:
    """Have the next reset begin new games. An env that was given no seed takes the run's."""
    seed = _users_seed(env)
    run_seed = run.info.seeds.get("env")
    base_seed = run_seed if not is_chosen(seed) and checks.is_integer(run_seed) else seed
    new_seed = resume_seed(abs(base_seed), steps) % _SEED_LIMIT
    _users_seeds.setdefault(env.unwrapped, {})[new_seed] = seed
    model.set_random_seed(new_seed)


def _users_seed(env: VecEnv) -> int:
    """The seed that the first game had before any resuming, be it from the env or the model."""
    seed: int = env.get_attr("np_random_seed", 0)[0]
    return _users_seeds.get(env.unwrapped, {}).get(seed, seed)
