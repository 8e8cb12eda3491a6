"""Gradient steps that fit a network to the targets in a replay buffer."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from grid_envs.agents.module_evaluator import VALUE_UNIT, as_input, outputs
from grid_envs.alphazero.replay_buffer import ReplayBuffer
from grid_envs.alphazero.settings import Settings
from grid_envs.core.envs.factory import make_engine
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.position import TURN
from grid_envs.networks.muon import Muon
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support.arrays import Array, Bools
from grid_envs.support.torch_modules import has_bfloat16

DIVERGED = "the training diverged: lower the learning_rate"
_MAX_GRADIENT_NORM = 2.0
_ILLEGAL_LOGIT = -1e4
_NARROWEST_MATRIX = 16  # A narrower one is taken for an input or an output layer.


class Losses(NamedTuple):
    policy: float  # The cross-entropy with the search's policy.
    value: float  # The mean squared error, in the network's unit of value.


class _Batch(NamedTuple):
    observations: Array
    masks: Bools
    policies: Array
    values: Array  # From the seat to move on, in the network's unit.


def new_optimizer(network: nn.Module) -> Muon:
    """AdamW, until `Fitter` gives it a learning rate and the matrices that Muon is to update."""
    trainable = [weights for weights in network.parameters() if weights.requires_grad]
    if not trainable:
        raise ValueError(f"{type(network).__name__} has no weights to learn")
    return Muon(trainable, matrices=[])


class Fitter:
    """Takes gradient steps on batches of a replay buffer, each turned by a random symmetry.

    :ivar uses_bfloat16: Whether the settings allow mixed precision, and the processor gains by it.
    """

    def __init__(
        self,
        network: nn.Module,
        optimizer: Muon,
        dynamics: Dynamics[Game],
        settings: Settings,
    ) -> None:
        self.network = network
        self._optimizer = optimizer
        optimizer.matrices = _hidden_matrices(network) if settings.muon else []
        self._dynamics = dynamics
        self._settings = settings
        symmetries = make_engine(dynamics.options).symmetries()
        self._symmetries = [symmetry for symmetry in symmetries if symmetry.refusal is None]
        is_on_cpu = next(network.parameters()).is_cpu
        self.uses_bfloat16 = settings.mixed_precision and is_on_cpu and has_bfloat16()

    def precision(self) -> AbstractContextManager[object]:
        """The context in which the calling thread is to run the network."""
        return torch.autocast("cpu", torch.bfloat16, enabled=self.uses_bfloat16)

    def update(
        self, buffer: ReplayBuffer, learning_rate: float, rng: np.random.Generator
    ) -> Losses:
        """Take one gradient step."""
        policy_loss, value_loss = self._losses(self._batch(buffer, rng))
        loss = policy_loss + self._settings.value_weight * value_loss
        if not loss.isfinite():
            raise ValueError(DIVERGED)
        group = self._optimizer.param_groups[0]
        group["lr"] = learning_rate
        group["weight_decay"] = self._settings.weight_decay
        self._optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(group["params"], _MAX_GRADIENT_NORM, foreach=True)
        with self.precision():  # For Muon's products of matrices.
            self._optimizer.step()
        return Losses(policy_loss.item(), value_loss.item())

    def _batch(self, buffer: ReplayBuffer, rng: np.random.Generator) -> _Batch:
        rows = buffer.sample(self._settings.batch_size, rng)
        positions = buffer.positions.take(rows, 0)
        players = self._dynamics.options.players
        seats = (positions[:, TURN, None] + np.arange(players)) % players
        values = buffer.values[rows[:, None], seats] / float(getattr(self.network, VALUE_UNIT, 1))
        observations = self._dynamics.observe(positions)
        masks = self._dynamics.masks(positions)
        policies = buffer.policies.take(rows, 0)
        if len(self._symmetries) > 1:
            symmetry = self._symmetries[rng.integers(len(self._symmetries))]
            observations = symmetry.observations(observations)
            masks = symmetry.masks(masks)
            policies = symmetry.masks(policies)
        return _Batch(observations, masks, policies, values)

    def _losses(self, batch: _Batch) -> tuple[Tensor, Tensor]:
        inputs = as_input(self.network, batch.observations)
        with self.precision():
            logits, values = outputs(self.network, inputs)
        is_illegal = torch.as_tensor(~batch.masks, device=inputs.device)
        log_policy = logits.to(inputs).masked_fill(is_illegal, _ILLEGAL_LOGIT).log_softmax(1)
        policy_loss = -(torch.as_tensor(batch.policies).to(inputs) * log_policy).sum(1).mean()

        targets = torch.as_tensor(batch.values).to(inputs)
        if values.ndim == 1:
            targets = targets[:, 0]
        # Returns may grow far past their unit, and their loss must not drown out the policy's.
        value_loss = (values - targets).square().mean() / targets.var().clamp(min=1)
        return policy_loss, value_loss


def _hidden_matrices(network: nn.Module) -> list[Tensor]:
    return [
        weights
        for weights in network.parameters()
        if weights.ndim > 1 and min(weights.flatten(1).shape) >= _NARROWEST_MATRIX
    ]
