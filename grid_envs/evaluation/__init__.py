"""Whole games: `evaluate` measures one, `tournament` rates several, `collect` keeps moves."""

from grid_envs.evaluation.collecting import collect
from grid_envs.evaluation.evaluating import evaluate
from grid_envs.evaluation.ranking.tournaments import Tournament, tournament
from grid_envs.evaluation.results import Evaluation

__all__ = ["Evaluation", "Tournament", "collect", "evaluate", "tournament"]
