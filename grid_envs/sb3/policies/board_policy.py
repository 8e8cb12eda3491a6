"""The base of policies that work out logits and a value in one function."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import Tensor, nn

from grid_envs.sb3.policies.inputs import board_space, boards_of, check_boards, is_exporting
from grid_envs.support.arrays import Array

POLICY_FORMAT = 1
_MASKED = -1e8
_FEW_ACTIONS = 8

Masks = Array | Tensor | None


def masked(logits: Tensor, masks: Masks) -> Tensor:
    """The logits, with no chance left for the actions that `masks` rules out."""
    if masks is None:
        return logits
    legal = masks if isinstance(masks, Tensor) else torch.as_tensor(masks)
    return logits.masked_fill(legal.to(logits.device).reshape(logits.shape) == 0, _MASKED)


def over_actions(function: Callable[[Tensor, int], Tensor], logits: Tensor) -> Tensor:
    """`function(logits, 1)`. PyTorch's softmax is several times quicker down short columns."""
    return function(logits.T, 0).T if logits.shape[1] < _FEW_ACTIONS else function(logits, 1)


def perceptron(inputs: int, width: int, outputs: int) -> nn.Module:
    hidden = (nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class BoardPolicy(MaskableActorCriticPolicy):
    """A subclass builds its modules and optimizer in `_build`, and defines `score`.

    The training path uses plain tensor operations: building distribution objects would take
    longer than these small networks do.
    """

    ANY_SIZE: ClassVar[bool] = False  # Whether it has an action for each cell of any board.
    SETTINGS: ClassVar[tuple[str, ...]]  # The attributes that rebuild it, as `policy_kwargs`.

    @abstractmethod
    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, actions)` and values `(n,)`. It begins by calling `check_boards`."""

    def check_boards(self, boards: Tensor) -> None:
        """Raise `ValueError` unless this is a batch of the observations that it was built for."""
        if is_exporting():
            return
        shape = board_space(self.observation_space).shape
        if self.ANY_SIZE and boards.ndim == 1 + len(shape):
            shape = (shape[0], *boards.shape[2:])
        check_boards(self, boards, shape, self._bounds())

    def _bounds(self) -> tuple[float, float]:
        box = board_space(self.observation_space)
        return float(box.low.min()), float(box.high.max())

    def forward(
        self, obs: PyTorchObs, deterministic: bool = False, action_masks: Masks = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self.score(boards_of(obs))
        legal_logits = masked(logits, action_masks)
        log_probs = over_actions(torch.log_softmax, legal_logits)
        if deterministic:
            actions = log_probs.argmax(1, keepdim=True)
        else:
            # The first action whose running sum reaches a draw from (0, total] has probability.
            running = over_actions(torch.softmax, legal_logits).cumsum(1)
            drawn = (1 - torch.rand_like(running[:, :1])) * running[:, -1:]
            actions = (running < drawn).sum(1, keepdim=True)
        return actions[:, 0], values[:, None], log_probs.gather(1, actions)[:, 0]

    def evaluate_actions(
        self, obs: PyTorchObs, actions: Tensor, action_masks: Masks = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self.score(boards_of(obs))
        legal_logits = masked(logits, action_masks)
        log_probs = over_actions(torch.log_softmax, legal_logits)
        entropy = -(over_actions(torch.softmax, legal_logits) * log_probs).sum(1)
        return values[:, None], log_probs.gather(1, actions[:, None])[:, 0], entropy

    def get_distribution(self, obs: PyTorchObs, action_masks: Masks = None) -> MaskableDistribution:
        distribution = self.action_dist.proba_distribution(self.score(boards_of(obs))[0])
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return self.score(boards_of(obs))[1][:, None]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in self.SETTINGS}
        return super()._get_constructor_parameters() | own

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if torch.onnx.is_in_onnx_export():  # The exporter takes every entry for a tensor.
            del destination[f"{prefix}_extra_state"]

    def get_extra_state(self) -> dict[str, Any]:
        """What a saved policy holds besides its parameters."""
        return {"format": POLICY_FORMAT}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """Take back what `get_extra_state` gave."""
        if state["format"] > POLICY_FORMAT:
            raise ValueError(f"the policy has format {state['format']}: upgrade grid_envs")
