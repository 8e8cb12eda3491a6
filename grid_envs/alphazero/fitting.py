"""Fitting a network to what the search made of the positions in a replay buffer."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from grid_envs.agents.module_evaluator import VALUE_UNIT, as_input, outputs
from grid_envs.alphazero.network_state import another_network
from grid_envs.alphazero.replay import Replay
from grid_envs.alphazero.settings import Settings
from grid_envs.core.envs.factory import make_engine
from grid_envs.core.rules.position import TURN
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support.arrays import Array

DIVERGED = "the training diverged: lower the learning_rate"
_LONGEST_GRADIENT = 2.0
_ILLEGAL = -1e4


def new_optimizer(network: nn.Module) -> torch.optim.Optimizer:
    learnt = [weights for weights in network.parameters() if weights.requires_grad]
    if not learnt:
        raise ValueError(f"{type(network).__name__} has no weights to learn")
    return torch.optim.AdamW(learnt, betas=(0.9, 0.99), weight_decay=0.02, fused=True)


def resumed_optimizer(network: nn.Module, state: dict[str, Any] | None) -> torch.optim.Optimizer:
    """A new optimizer with a stored state, if there is one. Its kernels check no shapes."""
    optimizer = new_optimizer(network)
    if state is None:
        return optimizer
    try:
        optimizer.load_state_dict(state)
        fits = all(
            moments["exp_avg"].shape == moments["exp_avg_sq"].shape == weights.shape
            for weights, moments in optimizer.state.items()
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        fits = False
    if not fits:
        raise another_network("the weights that it learns differ in their number or shapes")
    return optimizer


class Fitter:
    """Takes gradient steps on batches of a replay buffer, each turned by a random symmetry."""

    def __init__(
        self,
        network: nn.Module,
        optimizer: torch.optim.Optimizer,
        dynamics: Dynamics[Any],
        settings: Settings,
    ) -> None:
        self.network = network
        self._optimizer = optimizer
        self._dynamics = dynamics
        self._settings = settings
        symmetries = make_engine(dynamics.options).symmetries()
        self._symmetries = [each for each in symmetries if each.refusal is None]

    def update(self, replay: Replay, rate: float, rng: np.random.Generator) -> None:
        """Take one step at this learning rate."""
        loss = self._loss(*self._batch(replay, rng))
        if not loss.isfinite():
            raise ValueError(DIVERGED)
        group = self._optimizer.param_groups[0]
        group["lr"] = rate
        self._optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(group["params"], _LONGEST_GRADIENT, foreach=True)
        self._optimizer.step()

    def _batch(self, replay: Replay, rng: np.random.Generator) -> tuple[Array, ...]:
        places = replay.draw(self._settings.batch_size, rng)
        positions = replay.positions.take(places, 0)
        players = self._dynamics.options.players
        seats = (positions[:, TURN, None] + np.arange(players)) % players
        values = replay.values[places[:, None], seats] / float(getattr(self.network, VALUE_UNIT, 1))
        observations = self._dynamics.observe(positions)
        masks = self._dynamics.masks(positions)
        policies = replay.policies.take(places, 0)
        if len(self._symmetries) > 1:
            symmetry = self._symmetries[rng.integers(len(self._symmetries))]
            observations = symmetry.observations(observations)
            masks = symmetry.masks(masks)
            policies = symmetry.masks(policies)
        return observations, masks, policies, values

    def _loss(self, observations: Array, *targets: Array) -> Tensor:
        logits, guesses = outputs(self.network, as_input(self.network, observations))
        masks, policies, values = (torch.as_tensor(each).to(logits) for each in targets)
        log_odds = logits.masked_fill(masks == 0, _ILLEGAL).log_softmax(1)
        values = values[:, 0] if guesses.ndim == 1 else values
        # Returns may grow far past their unit, which must not drown out the policy.
        value_loss = (guesses - values).square().mean() / values.var().clamp(min=1)
        return self._settings.value_weight * value_loss - (policies * log_odds).sum(1).mean()
