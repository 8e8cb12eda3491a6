"""Writing a trained model as an ONNX file, which runs without Python or PyTorch."""

import dataclasses
from pathlib import Path

import numpy as np
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from grid_envs import pretrained
from grid_envs.core.provenance.permissions import permitting
from grid_envs.networks.onnx_weights import self_contained
from grid_envs.runs.storage.folder import NETWORK_FILE
from grid_envs.runs.storage.stored_model import is_pretrained, model_source
from grid_envs.sb3.models.heads import Heads
from grid_envs.sb3.models.loading import FilePath, Trained, trained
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
    env_id: str | None = None,
) -> None:
    """Write an ONNX file that maps a float32 batch `observation` to `logits` and `value`.

    The batch may have any length. Logits are `(n, actions)` and not masked; values are `(n,)`.
    A stock network that was trained with `mask_in_observation` takes `action_mask` too. An ARS
    model has no `value`. If anything fails, the file at `path` stays as it was.

    :param model: An SB3 model or policy, the path of a model file or run folder, or `"pretrained"`.
    :param statistics: The `VecNormalize` that the model was trained under, or its file. It is
        only needed if it is neither the model's env nor was saved with the model.
    :param opset: The version of ONNX's operators, from 18 up. A lower one suits older runtimes.
    :param trust: Open a model file that needs more than the allow-list. It can run any code.
    :param env_id: With `"pretrained"`, the ID whose network to write.
    """
    from grid_envs.networks import onnx_file  # The exporter is slow to import.

    check_output(path, model, statistics, endings=[".onnx"])
    opset = checks.integer("opset", opset, onnx_file.LOWEST_OPSET, onnx_file.HIGHEST_OPSET)
    if env_id is not None and not is_pretrained(model):
        raise ValueError("env_id only chooses a pretrained network: leave it out for this model")
    source = model_source(model)
    is_network_file = isinstance(source, Path) and source.name == NETWORK_FILE
    if is_network_file or is_pretrained(source):
        if opset != onnx_file.LOWEST_OPSET:
            raise ValueError(f"{source} is in opset {onnx_file.LOWEST_OPSET}: leave out the opset")
        _copy_onnx(source, env_id, path)
    else:
        with permitting(trust):
            sb3_model = trained(source, statistics)
        _export_sb3_model(sb3_model, path, opset)


def _copy_onnx(source: object, env_id: str | None, path: FilePath) -> None:
    """Write a network that is in ONNX already: an AlphaZero run's, or a pretrained one."""
    if isinstance(source, Path):
        with replacing(path) as file:
            file.write(self_contained(source.read_bytes(), source))
    else:
        pretrained.export(env_id, path)


def _export_sb3_model(model: Trained, path: FilePath, opset: int) -> None:
    from grid_envs.networks import onnx_file

    model.check_values()
    heads = _ExportedHeads(model)
    if heads.memory_shape is not None:
        raise ValueError("a recurrent model can't be exported: its outputs need a game's history")
    inputs = _example_inputs(heads, onnx_file.EXAMPLE_BATCH)
    outputs = ["logits", "value"] if heads.has_value else ["logits"]
    provenance = model.provenance
    if provenance is not None:
        provenance = dataclasses.replace(provenance, discount=model.discount())
    # The graph shares the model's weights, and a module may have other weights in training mode.
    with in_eval_mode(heads), replacing(path) as file:
        program = onnx_file.trace(heads, inputs, outputs, opset)
        onnx_file.write(program, provenance, file)


class _ExportedHeads(Heads):
    """The heads under the file's input names, and without a value if the model has learnt none."""

    def forward(  # type: ignore[override]
        self, observation: Tensor, action_mask: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        logits, values = super().forward(observation, action_mask)
        return (logits, values) if self.has_value else (logits,)


def _example_inputs(heads: Heads, batch_size: int) -> dict[str, Tensor]:
    shapes = {"observation": board_space(heads.policy.observation_space).shape}
    if heads.takes_masks:
        shapes["action_mask"] = (heads.actions,)
    arrays = [np.zeros((batch_size, *shape), np.float32) for shape in shapes.values()]
    return dict(zip(shapes, heads.tensors(*arrays), strict=True))
