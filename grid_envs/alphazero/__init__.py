"""AlphaZero for any game, with your own network or a default one."""

from grid_envs import pickling
from grid_envs.errors import needs_extra

with needs_extra("train"):
    from grid_envs.alphazero.learner import AlphaZero

__all__ = ["AlphaZero"]

pickling.publish(__name__)
