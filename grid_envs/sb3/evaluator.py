"""A trained model as the function that tree search calls."""

from typing import Any

import torch

from grid_envs.core.engine import Engine
from grid_envs.sb3.fitting import observation_for
from grid_envs.sb3.heads import Heads
from grid_envs.sb3.line_policy import LinePolicy
from grid_envs.sb3.loading import trained
from grid_envs.sb3.model_agent import ModelAgent
from grid_envs.support.arrays import Array


class ModelEvaluator:
    """`evaluate(observations, masks) -> (logits, values)`, by any model that has no memory.

    `observation` is the kind of observation to give it, and `gamma` the discount that the model
    was trained with, or None if that is unknown.

    :param source: An SB3 model or policy, its agent, or the path of a model file or run folder.
    :param engine: Any engine of the game.
    """

    def __init__(self, source: object, engine: Engine[Any]) -> None:
        model = source.model if isinstance(source, ModelAgent) else trained(source)
        self._heads = Heads(model)
        if self._heads.is_recurrent:
            raise ValueError("a recurrent model can't guide a search: it needs a game's history")
        self.policy, self.gamma = model.policy, model.gamma
        self.observation = observation_for(model.policy, engine)

    def __call__(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """Logits `(n, actions)`, which are not masked, and values `(n,)` for the seat to move.

        A policy that has a value for every seat gives `(n, players)`.
        """
        with torch.no_grad():
            boards, legal = self._heads.tensors(observations, masks)
            if isinstance(self.policy, LinePolicy) and self._heads.statistics is None:
                logits, values = self.policy.score_seats(boards)
            else:
                logits, values = self._heads(boards, legal)
        return logits.cpu().numpy(), values.cpu().numpy()
