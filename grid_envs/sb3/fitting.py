"""Finding which of a game's observations a policy was trained on."""

import math
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy

from grid_envs.core.engine import Engine
from grid_envs.sb3.boards import board_space, describe
from grid_envs.sb3.policy import BoardPolicy


def observation_for(policy: BasePolicy, engine: Engine[Any]) -> str:
    """The kind of observation that fits the policy. The engine's own is tried first."""
    options = engine.options
    for kind in (options.observation, *options.OBSERVATIONS):
        if _fits(policy, engine.box(kind), engine.action_count):
            return str(kind)
    raise ValueError(
        "the model doesn't fit this game: it takes observations of "
        f"{describe(board_space(policy.observation_space))} and has actions "
        f"{policy.action_space}, while the game has size {options.size} and "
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
    if isinstance(policy, BoardPolicy) and policy.ANY_SIZE:
        return offered.shape[:-2] == wanted.shape[:-2] and offered.high[0].size == actions
    same_shape = wanted.shape in (offered.shape, (math.prod(offered.shape),))
    return same_shape and policy.action_space == spaces.Discrete(actions)
