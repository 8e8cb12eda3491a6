"""An ONNX file as an evaluator. It needs onnxruntime, and no PyTorch."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance.training_setup import PROVENANCE_ATTRIBUTE, Provenance
from grid_envs.errors import needs_extra
from grid_envs.networks.onnx_weights import self_contained
from grid_envs.support.arrays import Array

with needs_extra("onnx"):
    import onnxruntime

_LOG_ONLY_FATAL_ERRORS = 4


class OnnxEvaluator(Evaluator):
    """Runs a graph with the inputs and outputs that `export_onnx` writes, on one thread.

    :param content: The bytes of the file.
    :param name: The file's path, for messages and for finding weights that lie beside the file.
    """

    STORED: ClassVar = {"content": "_content", "name": "_name"}
    NOT_STORED = (
        "provenance",
        "discount",
        "_session",
        "_input_shapes",
        "_output_shapes",
        "_fixed_batch_size",
        "_min_batch_size",
    )

    is_user_supplied = False
    is_batch_invariant = False

    def __init__(self, content: bytes, name: str) -> None:
        self._content = self_contained(content, Path(name))
        self._name = name
        self._session = _open_session(self._content, name)

        # These shapes leave out the batch's axis.
        inputs = self._session.get_inputs()
        self._input_shapes = {node.name: tuple(node.shape[1:]) for node in inputs}
        self._output_shapes = {node.name: node.shape[1:] for node in self._session.get_outputs()}
        self._require_known_names()

        # A network that calls len() on its batch is exported for one batch size only.
        batch_axis = inputs[0].shape[0]
        self._fixed_batch_size = batch_axis if isinstance(batch_axis, int) else None
        # A Squeeze node that names no axes would drop the axis of a batch of one.
        self._min_batch_size = 2 if b"Squeeze" in self._content else 1

        note = self._session.get_modelmeta().custom_metadata_map.get(PROVENANCE_ATTRIBUTE)
        self.provenance = Provenance.parse(note) if note else None
        self.discount = self.provenance.discount if self.provenance else None

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        OnnxEvaluator.__init__(self, fields["content"], fields["name"])

    def __call__(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        count = len(masks)
        inputs = {"observation": observations, "action_mask": masks}
        batch_size = self._fixed_batch_size or max(count, self._min_batch_size)
        batches = []
        for first in range(0, count, batch_size):
            # A short batch is filled up with copies of the last row.
            rows = np.arange(first, first + batch_size).clip(max=count - 1)
            feed = {
                name: inputs[name].take(rows, 0).reshape(-1, *shape).astype(np.float32)
                for name, shape in self._input_shapes.items()
            }
            batches.append(self._session.run(None, feed))
        outputs = {
            name: np.concatenate([batch[index] for batch in batches])[:count]
            for index, name in enumerate(self._output_shapes)
        }
        values = outputs.get("value", np.zeros(count))
        if values.shape[1:] == (1,):
            values = values[:, 0]
        return outputs["logits"], values

    def describe_mismatch(self, box: spaces.Box, actions: int) -> str | None:
        shape = self._input_shapes["observation"]
        takes_observations = shape in (box.shape, (math.prod(box.shape),))
        logits = self._output_shapes["logits"][0]
        has_symbolic_width = not isinstance(logits, int)
        if takes_observations and (logits == actions or has_symbolic_width):
            return None
        return f"observations of shape {shape} and has {logits} actions"

    def _require_known_names(self) -> None:
        required_inputs = self._input_shapes.keys() - {"action_mask"}
        if required_inputs != {"observation"} or "logits" not in self._output_shapes:
            raise ValueError(
                f"{self._name} must lead from 'observation' to 'logits' and 'value', as the files "
                f"of export do, not from {list(self._input_shapes)} to {list(self._output_shapes)}"
            )


def _open_session(content: bytes, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # More threads gain little on these batches, and stall when a core is busy.
    options.intra_op_num_threads = 1
    options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # The errors of onnxruntime share no narrower class.
        raise ValueError(f"{name} is damaged, cut short or no ONNX file: {error}") from error
