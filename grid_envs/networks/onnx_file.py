"""Writing a PyTorch module as an ONNX file, which runs without Python or the module's class."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from grid_envs.core.provenance.training_setup import MARK, Provenance
from grid_envs.errors import needs_extra

with needs_extra("train"):
    import onnx
    from onnxscript import opset18
    from onnxscript.optimizer import optimize

LOWEST_OPSET = 18  # The lowest that PyTorch's exporter writes.
HIGHEST_OPSET = onnx.defs.onnx_opset_version()
EXAMPLE_BATCH = 16  # The exporter would take a length of 1 for a constant.


def trace(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: list[str],
    opset: int = LOWEST_OPSET,
) -> torch.onnx.ONNXProgram:
    """The graph of a module, for batches of any length. Its weights can still be replaced."""
    with _exporter_settings(), torch.no_grad():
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
    if written != opset:  # If it can't convert, it says nothing.
        raise ValueError(f"this model can't be written in opset {opset}: try {written}")
    return program


def write(program: torch.onnx.ONNXProgram, provenance: Provenance | None, file: BinaryIO) -> None:
    """Write an optimized copy. Else a runtime would work out constant tables anew at each call."""
    content = optimize(program.model_proto)
    _drop_notes(content)
    if provenance is not None:
        content.metadata_props.add(key=MARK, value=provenance.text())
    onnx.save_model(content, file, "protobuf")


def _squeeze(tensor: Any) -> Any:
    """`squeeze()` with its axes named, so that a batch of one keeps its own."""
    axes: Any = [axis for axis, length in enumerate(tensor.shape) if length == 1]  # A constant.
    return opset18.Squeeze(tensor, axes) if axes else opset18.Identity(tensor)


def _drop_notes(message: Any) -> None:
    """The exporter notes where each part came from, with paths on the author's machine."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                _drop_notes(part)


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
