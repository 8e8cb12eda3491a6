"""Training MaskablePPO into a run folder in one call. `RunCallback` leaves more in the open."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule, get_device

from grid_envs.errors import needs_memory
from grid_envs.runs.folder import MODEL_FILE
from grid_envs.runs.run import Run
from grid_envs.sb3.callback import RunCallback
from grid_envs.sb3.loading import explaining_damage
from grid_envs.sb3.vec_env import make_vec_env


@needs_memory("n_envs, n_steps or batch_size, or the size of the board or the policy")
def train(
    run: Run,
    policy: str | type[MaskableActorCriticPolicy],
    *,
    n_envs: int,
    learning_rate: tuple[float, float],
    callbacks: Sequence[BaseCallback] = (),
    env_options: Mapping[str, Any] | None = None,
    **settings: Any,
) -> MaskablePPO:
    """Train a new or resumed `MaskablePPO(policy, env, **settings)` until the budget is spent.

    :param n_envs: Games that step together.
    :param learning_rate: It moves linearly from the first value to the second over the whole run.
    :param callbacks: Further SB3 callbacks, such as `SelfPlay`.
    :param env_options: These override the run's own, in training only, and may hold functions.
    :param settings: For a new model. A resumed one keeps those that it was saved with.
    """
    info, path, device = run.info, run.path / MODEL_FILE, checked_device(run.device)
    options = {**info.env_options, **(env_options or {})}
    env = make_vec_env(info.env_id, n_envs, full_info=False, **options)
    if run.resumed:
        with explaining_damage(path):
            model = MaskablePPO.load(path, env, device)
        info.steps = model.num_timesteps
    else:
        model = MaskablePPO(policy, env, learning_rate[0], seed=run.seed, device=device, **settings)
    model.lr_schedule = FloatSchedule(LinearSchedule(*learning_rate, end_fraction=1))
    model.set_random_seed(run.seed)
    model.set_logger(configure(str(run.path), []))
    model.learn(sys.maxsize, [RunCallback(run), *callbacks], reset_num_timesteps=False)
    return model


def checked_device(name: str) -> torch.device:
    """The PyTorch device of this name, or a `ValueError`. SB3 would silently use the CPU."""
    try:
        device = get_device(name) if name == "auto" else torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"--device {name} is not available: {reason}") from None
    return device
