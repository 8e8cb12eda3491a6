"""An SB3 model or policy as an agent."""

from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.sb3.models.loading import trained
from grid_envs.sb3.models.model_evaluator import ModelEvaluator


class ModelAgent(EvaluatorAgent):
    def __init__(self, model: object, deterministic: bool = True) -> None:
        super().__init__(ModelEvaluator(trained(model)), deterministic)
