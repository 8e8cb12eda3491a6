"""Gymnasium environments for built-in board games and your own. Importing registers the IDs."""

import pkgutil
from typing import TYPE_CHECKING

from grid_envs import pickling, registry
from grid_envs.core.envs.registration import register
from grid_envs.core.rules.game import CHANCE, NO_MOVE, OVER, Game
from grid_envs.display.grid import Look
from grid_envs.errors import (
    EngineError,
    IllegalMoveError,
    MissingExtraError,
    OpponentError,
    RulesError,
)
from grid_envs.game2048 import family as _game2048
from grid_envs.games import family as _games
from grid_envs.inarow import family as _inarow
from grid_envs.migrations.old_pickles import old_paths
from grid_envs.version import __version__

__all__ = [
    "CHANCE",
    "ENV_IDS",
    "NO_MOVE",
    "OVER",
    "EngineError",
    "Game",
    "IllegalMoveError",
    "Look",
    "MissingExtraError",
    "OpponentError",
    "RulesError",
    "__version__",
    "check",
    "register",
]

if TYPE_CHECKING:
    from grid_envs.checking import check
else:

    def __getattr__(name: str) -> object:
        """`check` needs Numba, which importing the package must not load."""
        if name != "check":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name("grid_envs.checking:check")


pickling.publish(__name__)
old_paths.install()
_game2048.register_ids()
_inarow.register_ids()
_games.register_ids()
registry.COMMON_AGENTS.update(
    random="grid_envs.core.players.agent:RandomAgent",
    greedy="grid_envs.agents.greedy:GreedyAgent",
    mcts="grid_envs.agents.mcts:MCTS",
    pretrained="grid_envs.agents.pretrained:PretrainedAgent",
)
registry.SERVICES.update(
    agent="grid_envs.agents:make",
    evaluator="grid_envs.agents.evaluators:as_evaluator",
    curve="grid_envs.evaluation.curve_points:Curve",
)

ENV_IDS = tuple(registry.PRESETS)
"""The IDs that come with the package."""

registry.BUILT_IN_IDS.update(ENV_IDS)
