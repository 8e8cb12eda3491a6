"""Writing a PyTorch module as an ONNX file, which runs without Python or the module's class."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import torch
from torch import Tensor, nn

from grid_envs.core.provenance.training_setup import PROVENANCE_ATTRIBUTE, Provenance
from grid_envs.errors import needs_extra
from grid_envs.support.torch_modules import without_distribution_checks

with needs_extra("train"):
    import onnx
    from google.protobuf.message import Message  # type: ignore[import-untyped]
    from onnxscript import opset18
    from onnxscript.optimizer import optimize

LOWEST_OPSET = 18  # The lowest that PyTorch's exporter writes.
HIGHEST_OPSET = onnx.defs.onnx_opset_version()
EXAMPLE_BATCH = 16  # The batch size to trace with. The exporter would take 1 for a constant.


def trace(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: list[str],
    opset: int = LOWEST_OPSET,
) -> torch.onnx.ONNXProgram:
    """Return a module's graph, for batches of any size. The weights can still be replaced."""
    with without_distribution_checks(), _quiet_exporter(), torch.no_grad():
        program = torch.onnx.export(
            module,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=[{0: torch.export.Dim("batch")}] * len(inputs),
            opset_version=opset,
            dynamo=True,
            custom_translation_table={torch.ops.aten.squeeze.default: _squeeze},
            optimize=False,
            verbose=False,
        )
    assert program is not None
    written = program.model.opset_imports[""]
    if written != opset:  # The exporter doesn't report that a conversion has failed.
        raise ValueError(f"this model can't be written in opset {opset}: try {written}")
    return program


def write(program: torch.onnx.ONNXProgram, provenance: Provenance | None, file: BinaryIO) -> None:
    """Write the graph with its provenance.

    Constants are folded first, or a runtime would work out constant tables anew at each call.
    """
    content = optimize(program.model_proto)
    _drop_notes(content)
    if provenance is not None:
        content.metadata_props.add(key=PROVENANCE_ATTRIBUTE, value=provenance.text())
    onnx.save_model(content, file, "protobuf")


def _squeeze(tensor: Any) -> Any:
    """Translate `squeeze()` with its axes named, so that a batch of one keeps the batch's axis."""
    # onnxscript's annotations don't cover the symbolic tensors and lists that it takes here.
    axes: Any = [axis for axis, length in enumerate(tensor.shape) if length == 1]
    return opset18.Squeeze(tensor, axes) if axes else opset18.Identity(tensor)


def _drop_notes(message: Message) -> None:
    """Remove the exporter's notes of where each part came from, which hold the author's paths."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            parts = [value] if isinstance(value, Message) else value
            for part in parts:
                _drop_notes(part)


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Keep the exporter's warnings and log off the screen."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
