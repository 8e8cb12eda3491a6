"""Looking ahead: a batched simulator of every game, a tree search over it, and analysis."""

from grid_envs.planning.analysis import Analysis, analyse
from grid_envs.planning.batched import search
from grid_envs.planning.results import SearchResult
from grid_envs.planning.simulator import Simulator
from grid_envs.planning.states import States

__all__ = ["Analysis", "SearchResult", "Simulator", "States", "analyse", "search"]
