"""Muon, an optimizer that learns more than Adam from each sample.

Jordan et al., "Muon: An optimizer for hidden layers in neural networks" (2024). The size of a step
follows Liu et al., "Muon is Scalable for LLM Training" (2025), so that Adam's learning rate suits
it. `torch.optim.Muon` takes matrices only, and SB3 wants one optimizer for a whole policy.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from grid_envs.pickling import PickledByKind

_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_ADAM_STEP_SIZE = 0.2  # The typical root mean square of an Adam step, per unit of learning rate.


class Muon(PickledByKind, torch.optim.AdamW):
    """Orthogonalised momentum for the hidden layers' weights, and AdamW for the other parameters.

    Its state has Adam's keys, so a training that began with Adam can go on with it.

    :param parameters: All that is to be learnt.
    :param matrices: Those among them that are weights of hidden layers. A convolution's kernel
        counts as a matrix with a row for each output channel.
    :param settings: AdamW's. The first of its `betas` is also the momentum of the matrices.
    """

    def __init__(
        self, parameters: Iterable[Tensor], matrices: Iterable[Tensor], **settings: Any
    ) -> None:
        defaults: dict[str, Any] = {"betas": (0.9, 0.99), "weight_decay": 0.02, "fused": True}
        super().__init__(parameters, **defaults | settings)
        self.matrices = list(matrices)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"matrices": self.matrices}

    def step(self) -> None:  # type: ignore[override]
        """Update every parameter that has a gradient. The matrices' gradients are used up."""
        for matrix in self.matrices:
            if matrix.grad is not None:
                self._update_matrix(matrix, matrix.grad)
                matrix.grad = None  # AdamW skips a parameter that has no gradient.
        super().step()

    @torch.no_grad()
    def _update_matrix(self, matrix: Tensor, gradient: Tensor) -> None:
        settings = self.param_groups[0]
        beta = settings["betas"][0]
        state = self.state[matrix]
        if not state:
            state["step"] = torch.zeros((), device=matrix.device)
            state["exp_avg"] = torch.zeros_like(matrix)
            state["exp_avg_sq"] = torch.zeros_like(matrix)
        momentum = state["exp_avg"].lerp_(gradient, 1 - beta)
        nesterov = gradient.lerp(momentum, beta).flatten(1)
        step_size = settings["lr"] * _ADAM_STEP_SIZE * math.sqrt(max(nesterov.shape))
        matrix.mul_(1 - settings["lr"] * settings["weight_decay"])
        matrix.sub_(orthogonalised(nesterov).reshape(matrix.shape), alpha=step_size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    rows, columns = matrix.shape
    if rows > columns:  # The iteration is cheaper on a wide matrix.
        return orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x
