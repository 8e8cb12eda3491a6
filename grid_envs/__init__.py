"""Gymnasium environments for 2048, tic-tac-toe, Gomoku and Renju. Importing registers them."""

from grid_envs.errors import EngineError, IllegalMoveError, MissingExtraError, OpponentError
from grid_envs.registry import ENV_IDS, register_all

__all__ = [
    "ENV_IDS",
    "EngineError",
    "IllegalMoveError",
    "MissingExtraError",
    "OpponentError",
    "__version__",
]
__version__ = "0.1.0"

register_all()
