"""A PyTorch module as an evaluator."""

import itertools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.errors import is_out_of_memory
from grid_envs.support import checks
from grid_envs.support.arrays import Array
from grid_envs.support.torch_modules import in_eval_mode

VALUE_UNIT = "alphazero_value_unit"
"""The name of a module's buffer that holds the return which its value of 1 stands for."""


class ModuleEvaluator(Evaluator):
    """Calls `module(observations)` in eval mode with no gradients, and restores its mode after."""

    STORED: ClassVar = {"module": "module"}
    NOT_STORED = ("provenance", "is_user_supplied", "discount")

    is_batch_invariant = False

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.provenance = Provenance.marked_on(module)
        self.is_user_supplied = self.provenance is None
        self.discount = self.provenance.discount if self.provenance else None

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        ModuleEvaluator.__init__(self, fields["module"])

    def __call__(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        if len(observations) == 1:  # A `squeeze()` in the module would drop the batch's axis.
            logits, values = self(np.repeat(observations, 2, 0), masks)
            return _first_of_two(logits), _first_of_two(values)
        with in_eval_mode(self.module), torch.no_grad():
            tensors = outputs(self.module, as_input(self.module, observations))
        logits, values = (tensor.cpu().double().numpy() for tensor in tensors)
        return logits, self._value_unit() * values

    def _value_unit(self) -> float:
        """Return the unit from the module's buffer, or else from its provenance."""
        noted = self.provenance.value_unit if self.provenance else 1.0
        return float(getattr(self.module, VALUE_UNIT, noted))


def _first_of_two(batch: Array) -> Array:
    """Drop the repeated row. A batch of another length is left for the caller to refuse."""
    return batch[:1] if batch.shape[:1] == (2,) else batch


def as_input(module: nn.Module, observations: Array) -> Tensor:
    """Return a batch as a tensor with the device and dtype of the module's weights."""
    tensors = itertools.chain(module.parameters(), module.buffers())
    weights = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(0))
    return torch.as_tensor(observations).to(weights)


def outputs(module: nn.Module, observations: Tensor) -> tuple[Tensor, Tensor]:
    """Return a module's logits and values. Values of shape `(n, 1)` become `(n,)`."""
    try:
        answer = module(observations)
    except (RuntimeError, IndexError) as error:
        if is_out_of_memory(error):
            raise
        raise ValueError(
            f"{type(module).__name__} fails on this game's observations, which have the shape "
            f"{tuple(observations.shape[1:])}. Check the option observation: {error}"
        ) from error
    is_pair = isinstance(answer, tuple | list) and len(answer) == 2
    if not (is_pair and all(map(torch.is_tensor, answer))):
        raise ValueError(
            f"{type(module).__name__} must return two tensors, (logits, values), "
            f"not {checks.brief(answer)}"
        )
    logits, values = answer
    is_scalar = values.ndim == 0
    is_column = values.ndim == 2 and values.shape[1] == 1
    if is_scalar or is_column:
        values = values.reshape(-1)
    return logits, values
