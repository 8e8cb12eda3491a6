"""How good an agent is: `evaluate` plays exactly N whole episodes and reports with intervals."""

from grid_envs.evaluation.evaluating import evaluate
from grid_envs.evaluation.results import Evaluation

__all__ = ["Evaluation", "evaluate"]
