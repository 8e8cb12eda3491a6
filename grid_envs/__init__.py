"""Gymnasium environments for 2048, tic-tac-toe, Gomoku and Renju. Importing registers them."""

from grid_envs import moved, registry
from grid_envs.errors import EngineError, IllegalMoveError, MissingExtraError, OpponentError
from grid_envs.game2048 import family as _game2048
from grid_envs.inarow import family as _inarow
from grid_envs.version import __version__

__all__ = [
    "ENV_IDS",
    "EngineError",
    "IllegalMoveError",
    "MissingExtraError",
    "OpponentError",
    "__version__",
]

moved.install()
_game2048.register_ids()
_inarow.register_ids()
registry.register_agents(
    "grid_envs.agents:make",
    common={
        "random": "grid_envs.core.agent:RandomAgent",
        "mcts": "grid_envs.agents.mcts:MctsAgent",
    },
)

ENV_IDS = tuple(registry.PRESETS)
"""The IDs that come with the package."""
