"""How good agents are: `evaluate` measures one over whole games, and `tournament` rates several."""

from grid_envs.evaluation.evaluating import evaluate
from grid_envs.evaluation.results import Evaluation
from grid_envs.evaluation.tournaments import Tournament, tournament

__all__ = ["Evaluation", "Tournament", "evaluate", "tournament"]
