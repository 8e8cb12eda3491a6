"""The base of policies that work out logits and a value in one function."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import Tensor, nn

from grid_envs.sb3.policies.inputs import board_space, boards_of, check_boards
from grid_envs.support.arrays import Array
from grid_envs.support.torch_modules import is_exporting

POLICY_FORMAT = 1
_MASKED_LOGIT = -1e8
_FEW_ACTIONS = 8  # Below this, a softmax is quicker on the transposed batch.

Masks = Array | Tensor | None


def masked(logits: Tensor, masks: Masks) -> Tensor:
    """The logits, with no probability left for the actions that `masks` rules out."""
    if masks is None:
        return logits
    legal = masks if isinstance(masks, Tensor) else torch.as_tensor(masks)
    return logits.masked_fill(legal.to(logits.device).reshape(logits.shape) == 0, _MASKED_LOGIT)


def over_actions(function: Callable[[Tensor, int], Tensor], logits: Tensor) -> Tensor:
    """Apply `torch.softmax` or `torch.log_softmax` over the actions of logits `(n, actions)`."""
    if logits.shape[1] < _FEW_ACTIONS:
        return function(logits.T, 0).T
    return function(logits, 1)


def perceptron(inputs: int, width: int, outputs: int) -> nn.Module:
    """A multilayer perceptron with two hidden layers of `width` units."""
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, outputs),
    )


def _sample(probabilities: Tensor) -> Tensor:
    """An action `(n, 1)` for each row, by inverse transform sampling."""
    cumulative = probabilities.cumsum(1)
    # A threshold is above 0 and at most the row's total, so it never picks a masked action.
    thresholds = (1 - torch.rand_like(cumulative[:, :1])) * cumulative[:, -1:]
    return (cumulative < thresholds).sum(1, keepdim=True)


class BoardPolicy(MaskableActorCriticPolicy):
    """An actor-critic whose logits and value come from one function, `score`.

    A subclass defines `score`, and builds its modules and optimizer in SB3's hook `_build`.

    The training path uses plain tensor operations: building distribution objects would take
    longer than these small networks do.
    """

    ANY_SIZE: ClassVar[bool] = False  # Whether it has an action for each cell of any board.
    SETTINGS: ClassVar[tuple[str, ...]]  # The attributes that rebuild it, as `policy_kwargs`.

    @abstractmethod
    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, actions)` and values `(n,)`. An override first calls `check_boards`."""

    def check_boards(self, boards: Tensor) -> None:
        """Raise `ValueError` unless the policy was built for a batch of such observations."""
        if is_exporting():
            return
        shape = board_space(self.observation_space).shape
        if self.ANY_SIZE and boards.ndim == 1 + len(shape):
            shape = (shape[0], *boards.shape[2:])
        check_boards(self, boards, shape, self._bounds())

    def _bounds(self) -> tuple[float, float]:
        """The lowest and the highest value that the policy can read."""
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
            actions = _sample(over_actions(torch.softmax, legal_logits))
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
        logits, _ = self.score(boards_of(obs))
        distribution = self.action_dist.proba_distribution(logits)
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        _, values = self.score(boards_of(obs))
        return values[:, None]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in self.SETTINGS}
        return super()._get_constructor_parameters() | settings

    def _save_to_state_dict(
        self, destination: dict[str, object], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if torch.onnx.is_in_onnx_export():  # The exporter takes every entry for a tensor.
            del destination[f"{prefix}_extra_state"]

    def get_extra_state(self) -> dict[str, Any]:
        """What a saved policy holds besides its parameters."""
        return {"format": POLICY_FORMAT}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """Load what `get_extra_state` returned."""
        if state["format"] > POLICY_FORMAT:
            raise ValueError(f"the policy has format {state['format']}: upgrade grid_envs")
