"""An SB3 model or policy as an evaluator."""

import math
from typing import Any

from gymnasium import spaces

from grid_envs.core.players.evaluator import Evaluator, describe
from grid_envs.sb3.models.heads import Heads
from grid_envs.sb3.models.loading import Trained
from grid_envs.sb3.policies.board_policy import BoardPolicy
from grid_envs.sb3.policies.inputs import board_space
from grid_envs.sb3.policies.line_policy import LinePolicy
from grid_envs.support.arrays import Array


class ModelEvaluator(Evaluator):
    """Its values are in the env's reward, and for every seat if the policy has those."""

    is_bare = False

    def __init__(self, model: Trained) -> None:
        self.model, self.heads = model, Heads(model)
        self.provenance, self.gamma = model.provenance, model.gamma
        self.ties_exactly = isinstance(model.policy, BoardPolicy)
        self.free = ["size"] if getattr(model.policy, "ANY_SIZE", False) else []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    def __call__(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        policy = self.model.policy
        with self.heads.playing():
            boards, legal = self.heads.tensors(observations, masks)
            if isinstance(policy, LinePolicy) and self.heads.statistics is None:
                logits, values = policy.score_seats(boards)
            else:
                logits, values = self.heads(boards, legal)
        return logits.cpu().numpy(), values.cpu().numpy()

    def logits(self, observations: Array, masks: Array, players: int) -> Array:
        with self.heads.playing():
            return self.heads.logits(*self.heads.tensors(observations, masks)).cpu().numpy()

    def require_values(self) -> None:
        if self.heads.is_recurrent:
            raise ValueError("a recurrent model can't guide a search: it needs a game's history")
        self.model.check_values()

    def misfit(self, box: spaces.Box, actions: int) -> str | None:
        space, own_actions = self.model.policy.observation_space, self.model.policy.action_space
        wanted = board_space(space)
        if self.free:
            fits = box.shape[:-2] == wanted.shape[:-2] and box.high[0].size == actions
        else:
            same_shape = wanted.shape in (box.shape, (math.prod(box.shape),))
            fits = same_shape and own_actions == spaces.Discrete(actions)
        has_more = isinstance(space, spaces.Dict) and space.keys() != {"observation", "action_mask"}
        if fits and not has_more and box.high.max() == wanted.high.max():
            return None
        return f"observations of {describe(wanted)} and has actions {own_actions}"
