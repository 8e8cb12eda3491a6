"""Whether a model may play a game, and which of its observations it was trained on."""

import math
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy

from grid_envs.core.engine import Engine
from grid_envs.sb3.boards import board_space, describe
from grid_envs.sb3.loading import Trained


def observation_for(model: Trained, engine: Engine[Any]) -> str:
    """The kind of observation to give the model. A game that it didn't learn is refused."""
    policy, origin, options = model.policy, model.origin, engine.options
    kinds = engine.game.OBSERVATIONS
    learnt = origin.values("observation") if origin else []
    for kind in (*map(str, learnt), options.observation, *kinds):
        if kind in kinds and _fits(policy, engine.box(kind), engine.action_count):
            if origin is not None:
                origin.check(options, free=["size"] if getattr(policy, "ANY_SIZE", False) else [])
            return kind
    raise ValueError(
        "the model doesn't fit this game: it takes observations of "
        f"{describe(board_space(policy.observation_space))} and has actions "
        f"{policy.action_space}, while the game has observations of "
        f"{describe(engine.box(options.observation))} and "
        f"{engine.action_count} actions. A model that needs stacked frames or other changed "
        "observations can play as a function that prepares them"
    )


def _fits(policy: BasePolicy, offered: spaces.Box, actions: int) -> bool:
    space = policy.observation_space
    if isinstance(space, spaces.Dict) and space.keys() != {"observation", "action_mask"}:
        return False
    wanted = board_space(space)
    if offered.high.max() != wanted.high.max():
        return False
    if getattr(policy, "ANY_SIZE", False):
        return offered.shape[:-2] == wanted.shape[:-2] and offered.high[0].size == actions
    same_shape = wanted.shape in (offered.shape, (math.prod(offered.shape),))
    return same_shape and policy.action_space == spaces.Discrete(actions)
