"""An SB3 model or policy as an evaluator."""

import math
from collections.abc import Mapping
from typing import Any

from gymnasium import spaces

from grid_envs.core.players.evaluator import Evaluator, describe
from grid_envs.sb3.models.heads import Heads
from grid_envs.sb3.models.loading import Trained
from grid_envs.sb3.policies.board_policy import BoardPolicy
from grid_envs.sb3.policies.inputs import board_space
from grid_envs.sb3.policies.line_policy import LinePolicy
from grid_envs.support.arrays import Array, Floats


class ModelEvaluator(Evaluator):
    """Runs an SB3 policy, which may have been trained with or without masks.

    The values are in the unit of the env's reward. They are for every seat if the policy has that.
    """

    NOT_STORED = (
        "model",
        "heads",
        "provenance",
        "discount",
        "is_batch_invariant",
        "irrelevant_rules",
        "memory_shape",
    )

    is_user_supplied = False

    def __init__(self, model: Trained) -> None:
        self.model = model
        self.heads = Heads(model)
        self.provenance = model.provenance
        self.discount = model.discount()
        self.is_batch_invariant = isinstance(model.policy, BoardPolicy)
        self.irrelevant_rules = ["size"] if self._takes_any_size else []
        self.memory_shape = self.heads.memory_shape

    def to_stored(self) -> dict[str, object]:
        return self.model._asdict()

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        ModelEvaluator.__init__(self, Trained(**fields))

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
            logits = self.heads.logits(*self.heads.tensors(observations, masks))
        return logits.cpu().numpy()

    def recurrent_logits(
        self, observations: Array, masks: Array, memory: Floats
    ) -> tuple[Array, Floats]:
        with self.heads.playing():
            inputs = self.heads.tensors(observations, masks, memory)
            logits, next_memory = self.heads.recurrent_logits(*inputs)
        return logits.cpu().numpy(), next_memory.cpu().numpy()

    def require_values(self) -> None:
        if self.memory_shape is not None:
            raise ValueError("a recurrent model can't guide a search: it needs a game's history")
        self.model.check_values()

    def describe_mismatch(self, box: spaces.Box, actions: int) -> str | None:
        if self._has_only_our_parts() and self._takes_shapes(box, actions) and self._in_range(box):
            return None
        policy = self.model.policy
        boards = board_space(policy.observation_space)
        return f"observations of {describe(boards)} and has actions {policy.action_space}"

    @property
    def _takes_any_size(self) -> bool:
        return bool(getattr(self.model.policy, "ANY_SIZE", False))

    def _has_only_our_parts(self) -> bool:
        """Return whether a dict observation has just the parts that `mask_in_observation` gives."""
        space = self.model.policy.observation_space
        if isinstance(space, spaces.Dict):
            return space.keys() == {"observation", "action_mask"}
        return True

    def _takes_shapes(self, box: spaces.Box, actions: int) -> bool:
        policy = self.model.policy
        shape = board_space(policy.observation_space).shape
        if self._takes_any_size:  # Such a policy needs its planes, and one action for each cell.
            return box.shape[:-2] == shape[:-2] and box.high[0].size == actions
        flattened = (math.prod(box.shape),)
        return shape in (box.shape, flattened) and policy.action_space == spaces.Discrete(actions)

    def _in_range(self, box: spaces.Box) -> bool:
        """Two kinds of observation may have one shape, and differ only in their highest value."""
        boards = board_space(self.model.policy.observation_space)
        return bool(box.high.max() == boards.high.max())
