"""From any kind of model to an `Evaluator`. PyTorch and onnxruntime load only if it needs them."""

import os
from pathlib import Path
from typing import Any

from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.rules.options import is_model, is_network
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.runs.storage.stored_model import kind_of, stored_file
from grid_envs.support import checks


def as_evaluator(source: Any, statistics: Any = None) -> Evaluator:
    """Take a function, module, SB3 model or policy, an agent of those, a run folder or a file."""
    if isinstance(source, EvaluatorAgent) and statistics is None:
        return source.evaluator
    kind = None
    if isinstance(source, str | os.PathLike):
        source = stored_file(Path(source).expanduser())
        kind = kind_of(source)
    if kind == "SB3 model" or is_model(source):
        from grid_envs.sb3.models.loading import trained
        from grid_envs.sb3.models.model_evaluator import ModelEvaluator

        return ModelEvaluator(trained(source, statistics))
    if statistics is not None:
        raise ValueError("there is no use for statistics without a model of SB3")
    if kind == "ONNX":
        from grid_envs.agents.onnx_evaluator import OnnxEvaluator

        return OnnxEvaluator(source.read_bytes(), str(source))
    if kind == "TD weights":
        from grid_envs.game2048.agents.weights_evaluator import WeightsEvaluator

        return WeightsEvaluator(source)
    if is_network(source):
        from grid_envs.agents.module_evaluator import ModuleEvaluator

        return ModuleEvaluator(source)
    if not callable(source):
        raise TypeError(
            "a model must be a function, a PyTorch module, an SB3 model, a run folder or a file, "
            f"not {checks.brief(source)}"
        )
    return Evaluator(source)
