"""What it takes to repeat an SB3 training, in the form that `run.json` holds."""

import inspect
import re
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from grid_envs.sb3.compatibility import wrappers
from grid_envs.support.plain import plain
from grid_envs.support.torch_modules import uncompiled, weight_shapes

_NO_PART_OF_LEARNING = {"self", "policy", "env", "seed", "verbose", "tensorboard_log", "device"}
_SCHEDULE_SAMPLES = np.linspace(1, 0, 5)  # Of the progress that remains.


def hyperparameters(model: BaseAlgorithm) -> dict[str, Any]:
    """The algorithm, its network, and every argument of its constructor."""
    names = inspect.signature(type(model).__init__).parameters.keys() - _NO_PART_OF_LEARNING
    arguments = {
        name: _value(getattr(model, name)) for name in sorted(names) if name in vars(model)
    }
    policy = uncompiled(model.policy)
    found = {
        "algorithm": type(model).__name__,
        "policy": type(policy).__name__,
        "network": weight_shapes(policy) if isinstance(policy, torch.nn.Module) else {},
        "n_envs": model.n_envs,
        "wrappers": [type(each).__name__ for each in wrappers(model.env)],
    }
    return dict(plain(found | arguments, _name))


def _value(argument: object) -> object:
    """A schedule becomes its values from the start to the end, or its only one."""
    if not callable(argument) or isinstance(argument, type):
        return str(argument) if argument in (np.inf, -np.inf) else argument  # JSON has neither.
    values = [float(argument(remaining)) for remaining in _SCHEDULE_SAMPLES]
    return values if len(set(values)) > 1 else values[0]


def _name(value: object) -> str:
    return getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", repr(value))
