"""What it takes to repeat an SB3 training, in the form that `run.json` holds."""

import inspect
import re

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from grid_envs.sb3.envs.queries import wrappers
from grid_envs.support.plain import plain
from grid_envs.support.torch_modules import uncompiled, weight_shapes

_NOT_HYPERPARAMETERS = {"self", "policy", "env", "seed", "verbose", "tensorboard_log", "device"}
_SCHEDULE_POINTS = np.linspace(1, 0, 5)  # Values of SB3's `progress_remaining`.


def hyperparameters(model: BaseAlgorithm) -> dict[str, object]:
    """The algorithm, its network, and every argument of its constructor."""
    policy = uncompiled(model.policy)
    settings: dict[str, object] = {
        "algorithm": type(model).__name__,
        "policy": type(policy).__name__,
        "network": weight_shapes(policy) if isinstance(policy, torch.nn.Module) else {},
        "n_envs": model.n_envs,
        "wrappers": [type(wrapper).__name__ for wrapper in wrappers(model.env)],
    }
    names = inspect.signature(type(model).__init__).parameters.keys() - _NOT_HYPERPARAMETERS
    for name in sorted(names & vars(model).keys()):
        settings[name] = _stored_value(getattr(model, name))
    return {name: plain(value, _name_of) for name, value in settings.items()}


def _stored_value(argument: object) -> object:
    """A schedule becomes some of its values from start to end, or one value if it is constant."""
    if callable(argument) and not isinstance(argument, type):
        values = [float(argument(remaining)) for remaining in _SCHEDULE_POINTS]
        return values if len(set(values)) > 1 else values[0]
    if argument in (np.inf, -np.inf):  # JSON has no infinity.
        return str(argument)
    return argument


def _name_of(value: object) -> str:
    """A name for a value that JSON can't hold, which is the same in every process."""
    return getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", repr(value))
