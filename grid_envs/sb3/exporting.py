"""Writing a trained model as an ONNX file, which runs without Python or PyTorch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor
from torch.distributions import Distribution

from grid_envs.core.consent import consenting
from grid_envs.core.origin import MARK
from grid_envs.errors import needs_extra
from grid_envs.sb3.boards import board_space
from grid_envs.sb3.heads import Heads
from grid_envs.sb3.loading import FilePath, trained
from grid_envs.support import checks
from grid_envs.support.files import check_output, replacing

LOWEST_OPSET = 18  # The lowest that PyTorch's exporter writes.
_EXAMPLE_BATCH = 2  # The exporter takes a dimension of 1 for a constant.


def export_onnx(
    model: object,
    path: FilePath,
    statistics: VecNormalize | FilePath | None = None,
    *,
    opset: int = LOWEST_OPSET,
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
    with needs_extra("export"):
        import onnx
        import onnxscript  # noqa: F401 (PyTorch's exporter needs it)

    check_output(path, model, statistics, endings=[".onnx"])
    opset = checks.integer("opset", opset, LOWEST_OPSET, onnx.defs.onnx_opset_version())
    with consenting(trust):
        source = trained(model, statistics)
    source.check_values()
    heads = _Graph(source)
    if heads.is_recurrent:
        raise ValueError("a recurrent model can't be exported: its outputs need a game's history")
    inputs = _example_inputs(heads)
    batch = {0: torch.export.Dim("batch")}
    with replacing(path) as file, _exporter_settings(), torch.no_grad():
        program = torch.onnx.export(
            heads.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["logits", "value"] if heads.has_value else ["logits"],
            dynamic_shapes=[batch] * len(inputs),
            opset_version=opset,
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        written = program.model.opset_imports[""]
        if written != opset:  # The exporter keeps its own if it can't convert.
            raise ValueError(f"this model can't be written in opset {opset}: try {written}")
        content = program.model_proto
        _drop_notes(content)
        if source.origin is not None:
            content.metadata_props.add(key=MARK, value=source.origin.text())
        onnx.save_model(content, file, "protobuf")


def _drop_notes(message: Any) -> None:
    """The exporter notes where each part came from, with paths on the author's machine."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                _drop_notes(part)


class _Graph(Heads):
    """The heads, with no output that the model hasn't learned."""

    def forward(self, observation: Tensor, action_mask: Tensor | None = None) -> Any:
        return super().forward(observation, action_mask)[: 2 if self.has_value else 1]


def _example_inputs(heads: Heads) -> dict[str, Tensor]:
    space = heads.policy.observation_space
    shapes = {"observation": board_space(space).shape}
    if heads.takes_masks:
        shapes["action_mask"] = (heads.actions,)
    arrays = (np.zeros((_EXAMPLE_BATCH, *shape), np.float32) for shape in shapes.values())
    return dict(zip(shapes, heads.tensors(*arrays), strict=True))


@contextmanager
def _exporter_settings() -> Iterator[None]:
    """Keep checks of values out of the graph, and the exporter's remarks off the screen."""
    logger, validating = logging.getLogger("torch.onnx"), Distribution._validate_args
    level = logger.level
    Distribution.set_default_validate_args(False)
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
        Distribution.set_default_validate_args(validating)
