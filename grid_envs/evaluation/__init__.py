"""Whole games: `evaluate` measures an agent, `tournament` rates several, `collect` keeps moves."""

from grid_envs import pickling
from grid_envs.evaluation.collecting import collect
from grid_envs.evaluation.evaluating import evaluate
from grid_envs.evaluation.ranking.standings import Tournament
from grid_envs.evaluation.ranking.tournaments import tournament
from grid_envs.evaluation.results import Evaluation

__all__ = ["Evaluation", "Tournament", "collect", "evaluate", "tournament"]

pickling.publish(__name__)
