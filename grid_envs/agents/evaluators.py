"""From any kind of model to an `Evaluator`. PyTorch and onnxruntime load only when needed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

from grid_envs.agents.pretrained import PretrainedEvaluator
from grid_envs.core.players.evaluator import Evaluator
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.registry import Family
from grid_envs.runs.storage.stored_model import is_pretrained, kind_of, model_source
from grid_envs.support import checks
from grid_envs.support.model_kinds import is_sb3_model, is_sb3_or_torch_model

if TYPE_CHECKING:
    from torch import nn


def as_evaluator(
    source: object, statistics: object = None, family: Family | None = None
) -> Evaluator:
    """Return the evaluator for a model of any kind.

    :param source: A function, a PyTorch module, an SB3 model or policy, a run folder, a model file,
        `"pretrained"`, or the agent that `agents.make` gave for one of those.
    :param statistics: The `VecNormalize` of an SB3 model's training, or the path of its file.
    :param family: The family of the game, which alone can read a file of TD weights.
    """
    if isinstance(source, EvaluatorAgent) and statistics is None:
        return source.evaluator
    if isinstance(source, str | os.PathLike):
        source = model_source(source)
    is_sb3_file = isinstance(source, Path) and kind_of(source) == "SB3 model"
    if is_sb3_file or is_sb3_model(source):
        from grid_envs.sb3.models.loading import trained
        from grid_envs.sb3.models.model_evaluator import ModelEvaluator

        return ModelEvaluator(trained(source, statistics))
    if statistics is not None:
        raise ValueError("there is no use for statistics without a model of SB3")
    if is_pretrained(source):
        return PretrainedEvaluator()
    if isinstance(source, Path):
        return _file_evaluator(source, family)
    if is_sb3_or_torch_model(source):
        from grid_envs.agents.module_evaluator import ModuleEvaluator

        return ModuleEvaluator(cast("nn.Module", source))
    if callable(source):
        return Evaluator(source)
    raise TypeError(
        "a model must be a function, a PyTorch module, an SB3 model, a run folder, a file or "
        f"'pretrained', not {checks.brief(source)}"
    )


def _file_evaluator(file: Path, family: Family | None) -> Evaluator:
    if kind_of(file) == "ONNX":
        from grid_envs.agents.onnx_evaluator import OnnxEvaluator

        return OnnxEvaluator(file.read_bytes(), str(file))
    if family is None:
        raise TypeError(f"{file} holds weights, which only the family of their game can read")
    evaluator: Evaluator = family.load("weights_evaluator", f"playing by {file}")(file)
    return evaluator
