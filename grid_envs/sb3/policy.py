"""The base of policies that work out logits and a value in one function."""

from abc import abstractmethod
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor

POLICY_FORMAT = 1
_MASKED = -1e8


def board_space(space: spaces.Space[Any]) -> spaces.Box:
    """The board's part of an observation space, with or without `mask_in_observation`."""
    box = space["observation"] if isinstance(space, spaces.Dict) else space
    if not isinstance(box, spaces.Box):
        raise TypeError(f"expected the observation space of a grid_envs game, not {space}")
    return box


def boards_of(observations: Any) -> Tensor:
    boards: Tensor = observations["observation"] if isinstance(observations, dict) else observations
    return boards


def masked(logits: Tensor, masks: Any) -> Tensor:
    if masks is None:
        return logits
    legal = torch.as_tensor(masks, dtype=torch.bool, device=logits.device).reshape(logits.shape)
    return logits.masked_fill(~legal, _MASKED)


class BoardPolicy(MaskableActorCriticPolicy):
    """A subclass builds its modules and optimizer in `_build`, and defines `score`.

    The training path uses plain tensor operations: building distribution objects would take
    longer than these small networks do.
    """

    @abstractmethod
    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, actions)` and values `(n,)`."""

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self.score(boards_of(obs))
        log_probs = masked(logits, action_masks).log_softmax(1)
        if deterministic:
            actions = log_probs.argmax(1, keepdim=True)
        else:
            # The first action whose running sum reaches a draw from (0, total] has probability.
            running = log_probs.exp().cumsum(1)
            drawn = (1 - torch.rand_like(running[:, :1])) * running[:, -1:]
            actions = (running < drawn).sum(1, keepdim=True)
        return actions[:, 0], values[:, None], log_probs.gather(1, actions)[:, 0]

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self.score(boards_of(obs))
        log_probs = masked(logits, action_masks).log_softmax(1)
        entropy = -(log_probs.exp() * log_probs).sum(1)
        return values[:, None], log_probs.gather(1, actions[:, None])[:, 0], entropy

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        distribution = self.action_dist.proba_distribution(self.score(boards_of(obs))[0])
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> Tensor:
        return self.score(boards_of(obs))[1][:, None]

    def get_extra_state(self) -> dict[str, Any]:
        return {"format": POLICY_FORMAT}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        if state["format"] > POLICY_FORMAT:
            raise ValueError(f"the policy has format {state['format']}: upgrade grid_envs")
