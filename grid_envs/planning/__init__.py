"""Looking ahead: a batched simulator of every game, a tree search over it, and analysis."""

from grid_envs import pickling
from grid_envs.planning.analysis import Analysis, analyse
from grid_envs.planning.batched_search import search
from grid_envs.planning.simulator import Simulator
from grid_envs.planning.states import States
from grid_envs.planning.tree_search.root_results import SearchResult

__all__ = ["Analysis", "SearchResult", "Simulator", "States", "analyse", "search"]

pickling.publish(__name__)
