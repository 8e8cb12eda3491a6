"""Looking ahead: a batched simulator of every game, and a tree search over it."""

from grid_envs.planning.searching import SearchResult, search
from grid_envs.planning.simulator import Simulator
from grid_envs.planning.states import States

__all__ = ["SearchResult", "Simulator", "States", "search"]
