"""A PyTorch module as an evaluator."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn

from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.errors import is_out_of_memory
from grid_envs.support import checks
from grid_envs.support.arrays import Array
from grid_envs.support.torch_modules import in_eval_mode

VALUE_UNIT = "alphazero_value_unit"  # The buffer with the reward that a value of 1 stands for.


class ModuleEvaluator(Evaluator):
    """Calls `module(observations)` in eval mode and with no gradients, and leaves it as it was."""

    ties_exactly = False

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.provenance = Provenance.marked_on(module)
        self.is_bare = self.provenance is None
        self.gamma = self.provenance.discount if self.provenance else None

    def __call__(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        if len(observations) == 1:  # A `squeeze()` in the module would drop the batch's axis.
            logits, values = self(np.repeat(observations, 2, 0), masks)
            return _first_of_two(logits), _first_of_two(values)
        with in_eval_mode(self.module), torch.no_grad():
            answer = outputs(self.module, as_input(self.module, observations))
        logits, values = (each.cpu().double().numpy() for each in answer)
        # A network that an earlier release pickled has its unit in its origin.
        unit = getattr(
            self.module, VALUE_UNIT, self.provenance.value_unit if self.provenance else 1.0
        )
        return logits, float(unit) * values


def _first_of_two(answers: Array) -> Array:
    """An answer of another length stays as it is, and so is refused."""
    return answers[:1] if answers.shape[:1] == (2,) else answers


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
