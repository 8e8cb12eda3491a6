"""A PyTorch module as an evaluator."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from grid_envs.core.evaluator import Evaluator
from grid_envs.core.origin import Origin
from grid_envs.errors import is_out_of_memory
from grid_envs.support import checks
from grid_envs.support.arrays import Array


class ModuleEvaluator(Evaluator):
    """Calls `module(observations)` in eval mode and with no gradients, and leaves it as it was."""

    ties_exactly = False

    def __init__(self, module: nn.Module) -> None:
        self.module, self.origin = module, Origin.marked_on(module)
        self.is_bare, self.gamma = self.origin is None, getattr(self.origin, "discount", None)

    def __call__(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        with in_eval_mode(self.module), torch.no_grad():
            logits, values = outputs(self.module, as_input(self.module, observations))
        unit = self.origin.value_unit if self.origin else 1.0
        return logits.cpu().double().numpy(), unit * values.cpu().double().numpy()


@contextmanager
def in_eval_mode(module: nn.Module) -> Iterator[None]:
    """Afterwards each part is in the mode that it had."""
    training = [part for part in module.modules() if part.training]
    try:
        if training:
            module.eval()
        yield
    finally:
        for part in training:
            part.training = True


def as_input(module: nn.Module, observations: Array) -> Tensor:
    """A batch on the device of the module's weights, and in their type."""
    tensors = itertools.chain(module.parameters(), module.buffers())
    like = next((each for each in tensors if each.is_floating_point()), torch.zeros(0))
    return torch.as_tensor(observations).to(like)


def outputs(module: nn.Module, observations: Tensor) -> tuple[Tensor, Tensor]:
    """A module's logits and values. A single column of values counts as a row."""
    try:
        answer = module(observations)
    except (RuntimeError, IndexError) as error:
        if is_out_of_memory(error):
            raise
        raise ValueError(
            f"{type(module).__name__} fails on this game's observations, which have the shape "
            f"{tuple(observations.shape[1:])}. Check the option observation: {error}"
        ) from error
    if not isinstance(answer, tuple | list) or [*map(torch.is_tensor, answer)] != [True, True]:
        raise ValueError(
            f"{type(module).__name__} must return two tensors, (logits, values), "
            f"not {checks.brief(answer)}"
        )
    logits, values = answer
    is_column = values.ndim == 0 or (values.ndim == 2 and values.shape[1] == 1)
    return logits, values.reshape(-1) if is_column else values
