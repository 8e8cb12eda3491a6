"""Writing a trained model as an ONNX file, which runs without Python or PyTorch."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from grid_envs.core.provenance.permissions import permitting
from grid_envs.networks.onnx_weights import self_contained
from grid_envs.runs.storage.folder import NETWORK_FILE
from grid_envs.runs.storage.stored_model import stored_file
from grid_envs.sb3.models.heads import Heads
from grid_envs.sb3.models.loading import FilePath, trained
from grid_envs.sb3.policies.inputs import board_space
from grid_envs.support import checks
from grid_envs.support.files import check_output, replacing
from grid_envs.support.torch_modules import in_eval_mode


def export_onnx(
    model: object,
    path: FilePath,
    statistics: VecNormalize | FilePath | None = None,
    *,
    opset: int = 18,
    trust: bool = False,
) -> None:
    """Write a model from a float32 batch `observation` to `logits` and `value`.

    The batch may have any length. Logits are `(n, actions)` and not masked; values are `(n,)`.
    A stock network that was trained with `mask_in_observation` takes `action_mask` too. An ARS
    model has no `value`. If anything fails, the file at `path` stays as it was.

    :param model: An SB3 model or policy, or the path of a model file or run folder.
    :param statistics: The `VecNormalize` that the model was trained under, or its file. It is
        only needed if it is neither the model's env nor was saved with the model.
    :param opset: The version of ONNX's operators, from 18 up. A lower one suits older runtimes.
    :param trust: Open a model file that needs more than the allow-list. It can run any code.
    """
    from grid_envs.networks import onnx_file  # The exporter is slow to import.

    check_output(path, model, statistics, endings=[".onnx"])
    opset = checks.integer("opset", opset, onnx_file.LOWEST_OPSET, onnx_file.HIGHEST_OPSET)
    stored = stored_file(Path(model).expanduser()) if isinstance(model, str | os.PathLike) else None
    if stored and stored.name == NETWORK_FILE:
        if opset != onnx_file.LOWEST_OPSET:
            raise ValueError(f"{stored} is in opset {onnx_file.LOWEST_OPSET}: leave out the opset")
        with replacing(path) as file:
            file.write(self_contained(stored.read_bytes(), stored))
        return
    with permitting(trust):
        source = trained(model, statistics)
    source.check_values()
    heads = _Graph(source)
    if heads.is_recurrent:
        raise ValueError("a recurrent model can't be exported: its outputs need a game's history")
    inputs = _example_inputs(heads, onnx_file.EXAMPLE_BATCH)
    outputs = ["logits", "value"] if heads.has_value else ["logits"]
    provenance = source.provenance and dataclasses.replace(source.provenance, discount=source.gamma)
    # The graph shares the model's weights, which are those of eval mode only within the block.
    with in_eval_mode(heads), replacing(path) as file:
        program = onnx_file.trace(heads, inputs, outputs, opset)
        onnx_file.write(program, provenance, file)


class _Graph(Heads):
    """The heads, with no output that the model hasn't learned."""

    def forward(self, observation: Tensor, action_mask: Tensor | None = None) -> Any:
        return super().forward(observation, action_mask)[: 2 if self.has_value else 1]


def _example_inputs(heads: Heads, batch: int) -> dict[str, Tensor]:
    space = heads.policy.observation_space
    shapes = {"observation": board_space(space).shape}
    if heads.takes_masks:
        shapes["action_mask"] = (heads.actions,)
    arrays = (np.zeros((batch, *shape), np.float32) for shape in shapes.values())
    return dict(zip(shapes, heads.tensors(*arrays), strict=True))
