"""A trained model as the function that tree search calls."""

from typing import Any

import torch
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.core.engine import Engine
from grid_envs.sb3.fitting import observation_for
from grid_envs.sb3.heads import Heads
from grid_envs.sb3.line_policy import LinePolicy
from grid_envs.sb3.loading import FilePath, trained
from grid_envs.sb3.model_agent import ModelAgent
from grid_envs.support.arrays import Array


class ModelEvaluator:
    """`evaluate(observations, masks) -> (logits, values)`, by any model that has no memory.

    `observation` is the kind of observation to give it, and `gamma` the discount that the model
    was trained with, or None if that is unknown.

    :param source: An SB3 model or policy, its agent, or the path of a model file or run folder.
    :param engine: Any engine of the game.
    :param statistics: As for `ModelAgent`.
    """

    def __init__(
        self, source: object, engine: Engine[Any], statistics: VecNormalize | FilePath | None = None
    ) -> None:
        model = trained(source.model if isinstance(source, ModelAgent) else source, statistics)
        self._heads = Heads(model)
        if self._heads.is_recurrent:
            raise ValueError("a recurrent model can't guide a search: it needs a game's history")
        model.check_values()
        self.policy, self.gamma, self.origin = model.policy, model.gamma, model.origin
        self.observation = observation_for(model, engine)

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
