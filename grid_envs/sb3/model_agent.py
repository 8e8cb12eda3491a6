"""An SB3 model or policy as an agent."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy

from grid_envs.core.agent import Agent
from grid_envs.core.engine import Engine
from grid_envs.sb3.cell_policy import PerCellPolicy
from grid_envs.sb3.policy import BoardPolicy, board_space, boards_of
from grid_envs.support.arrays import Array, Ints, Words


class ModelAgent(Agent):
    """Plays a model's best legal action, or samples one. Models trained without masks work too.

    It gives the model the kind of observation that it was trained on, whatever the env shows.
    """

    def __init__(self, model: Any, seed: int | None = None, deterministic: bool = True) -> None:
        super().__init__(seed)
        self.policy: BasePolicy = getattr(model, "policy", model)
        self.deterministic = deterministic
        self._kinds: dict[str, str] = {}

    def check(self, engine: Engine[Any]) -> None:
        self._kind(engine)

    def choose(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        boards, masks = engine.observe(games, self._kind(engine))
        preferences = self._preferences(boards, masks)
        if not np.isfinite(preferences).all():
            raise ValueError("the model's outputs are not finite: its training diverged")
        preferences = np.where(masks, preferences, -np.inf)
        if self.deterministic:
            return np.asarray(preferences.argmax(1))
        running = np.exp(preferences - preferences.max(1, keepdims=True)).cumsum(1)
        drawn = (1 - (seeds >> np.uint64(11)) / 2**53) * running[:, -1]
        return np.asarray((running < drawn[:, None]).sum(1))

    def _preferences(self, boards: Array, masks: Array) -> Array:
        policy: Any = self.policy
        policy.set_training_mode(False)
        given: Any = torch.as_tensor(boards, device=policy.device)
        if isinstance(policy.observation_space, spaces.Dict):
            given = {"observation": given, "action_mask": torch.as_tensor(masks).to(given.device)}
        with torch.no_grad():
            if isinstance(policy, BoardPolicy):
                preferences = policy.score(boards_of(given))[0]
            elif hasattr(policy, "q_net"):
                preferences = policy.q_net(given)
            else:
                preferences = policy.get_distribution(given).distribution.logits
        return np.asarray(preferences.cpu().numpy())

    def _kind(self, engine: Engine[Any]) -> str:
        """Which of the game's observations fits the model."""
        key = repr((engine.options.game(), engine.options.observation))
        if key not in self._kinds:
            trained, options = board_space(self.policy.observation_space), engine.options
            kinds = sorted(options.OBSERVATIONS, key=lambda kind: kind != options.observation)
            fitting = [kind for kind in kinds if self._fits(trained, engine, kind)]
            if not fitting:
                raise ValueError(
                    f"the model doesn't fit this game: it takes observations of shape "
                    f"{trained.shape} and has actions {self.policy.action_space}, while the game "
                    f"has size {options.size} and {engine.action_count} actions"
                )
            self._kinds[key] = fitting[0]
        return self._kinds[key]

    def _fits(self, trained: spaces.Box, engine: Engine[Any], kind: str) -> bool:
        offered = engine.box(kind)
        if offered.high.max() != trained.high.max():
            return False
        if isinstance(self.policy, PerCellPolicy):
            return kind == "threats" and offered.shape[0] == trained.shape[0]
        same_actions = self.policy.action_space == spaces.Discrete(engine.action_count)
        return offered.shape == trained.shape and same_actions
