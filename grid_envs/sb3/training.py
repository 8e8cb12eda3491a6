"""Training MaskablePPO into a run folder."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.utils import ConstantSchedule, get_device

from grid_envs.game2048.family import GAME_2048
from grid_envs.registry import preset
from grid_envs.runs.folder import MODEL_FILE
from grid_envs.runs.run import Run
from grid_envs.sb3.loading import explaining_damage
from grid_envs.sb3.vec_env import make_vec_env
from grid_envs.support.files import replacing


def train(
    run: Run,
    policy: Any,
    *,
    n_envs: int,
    learning_rate: tuple[float, float],
    callbacks: Sequence[BaseCallback] = (),
    env_options: Mapping[str, Any] | None = None,
    **settings: Any,
) -> MaskablePPO:
    """Train a new or resumed `MaskablePPO(policy, env, **settings)` until the budget is spent.

    The learning rate moves linearly from its first value to its second over the whole run.
    `env_options` override the run's own, in training only.
    """
    info, path, device = run.info, run.path / MODEL_FILE, _checked_device(run.device)
    options = {**info.env_options, **(env_options or {})}
    env = make_vec_env(info.env_id, n_envs, full_info=False, **options)
    if run.resumed:
        with explaining_damage(path):
            model = MaskablePPO.load(path, env, device)
        info.steps = model.num_timesteps
    else:
        model = MaskablePPO(policy, env, learning_rate[0], seed=run.seed, device=device, **settings)
    model.set_random_seed(run.seed)
    logs = run.tensorboard and str(run.tensorboard)
    model.set_logger(configure(logs or str(run.path), ["tensorboard"] if logs else []))
    scored = preset(info.env_id).family == GAME_2048
    with run.training("mean score" if scored else "win rate", lambda: _save(model, path)) as go_on:
        every = [_Follow(run, go_on, learning_rate), *callbacks]
        model.learn(2**62, every, 1 if logs else 2**62, reset_num_timesteps=False)
    model.logger.close()
    return model


class _Follow(BaseCallback):
    """Reports to the run, sets the learning rate, and stops when the run says so."""

    def __init__(self, run: Run, go_on: Callable[[int], bool], rates: tuple[float, float]) -> None:
        super().__init__()
        self._run, self._go_on, self._rates = run, go_on, rates

    def _on_step(self) -> bool:
        for game in np.flatnonzero(self.locals["dones"]).tolist():
            info = self.locals["infos"][game]
            self._run.results.append(info.get("score", info.get("winner") == info.get("seat")))
        return self._go_on(self.num_timesteps)

    def _on_rollout_end(self) -> None:
        first, last = self._rates
        self.model.lr_schedule = ConstantSchedule(last + (first - last) * self._run.remaining)


def _save(model: MaskablePPO, path: Path) -> None:
    with replacing(path) as file:
        model.save(file)  # type: ignore[arg-type]


def _checked_device(name: str) -> torch.device:
    try:
        device = get_device(name) if name == "auto" else torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"--device {name} is not available: {str(error).splitlines()[0]}"
        ) from None
    return device
