"""Writing a trained model as an ONNX file, which runs without Python or PyTorch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn
from torch.distributions import Distribution

from grid_envs.errors import needs_extra
from grid_envs.sb3.boards import board_space
from grid_envs.sb3.heads import Heads
from grid_envs.sb3.loading import FilePath, trained
from grid_envs.support.files import replacing

_EXAMPLE_BATCH = 2  # The exporter takes a dimension of 1 for a constant.


def export_onnx(
    model: object, path: FilePath, statistics: VecNormalize | FilePath | None = None
) -> None:
    """Write a model from a float32 batch `observation` to `logits` and `value`.

    The batch may have any length. Logits are `(n, actions)` and not masked; values are `(n,)`.
    A stock network that was trained with `mask_in_observation` takes `action_mask` too. An ARS
    model has no `value`. If anything fails, the file at `path` stays as it was.

    :param model: An SB3 model or policy, or the path of a model file or run folder.
    :param statistics: The `VecNormalize` that the model was trained under, or its file. It is
        only needed if it is neither the model's env nor in the model's folder.
    """
    with needs_extra("export"):
        import onnx
        import onnxscript  # noqa: F401 (PyTorch's exporter needs it)

    if Path(path).suffix.lower() != ".onnx":
        raise ValueError(f"the file to write must end in .onnx, not be {path}")
    heads = Heads(trained(model, statistics))
    if heads.is_recurrent:
        raise ValueError("a recurrent model can't be exported: its outputs need a game's history")
    inputs = _example_inputs(heads)
    batch = {0: torch.export.Dim("batch")}
    with replacing(path) as file, _exporter_settings(), torch.no_grad():
        program = torch.onnx.export(
            _Graph(heads).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["logits", "value"] if heads.has_value else ["logits"],
            dynamic_shapes=[batch] * len(inputs),
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        onnx.save_model(program.model_proto, file, "protobuf")


class _Graph(nn.Module):
    """The heads, with no output that the model hasn't learned."""

    def __init__(self, heads: Heads) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, observation: Tensor, action_mask: Tensor | None = None) -> tuple[Tensor, ...]:
        logits, values = self.heads(observation, action_mask)
        return (logits, values) if self.heads.has_value else (logits,)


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
