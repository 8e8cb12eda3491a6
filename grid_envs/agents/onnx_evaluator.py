"""An ONNX file as an evaluator. It needs onnxruntime, and no PyTorch."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance.training_setup import MARK, Provenance
from grid_envs.errors import needs_extra
from grid_envs.networks.onnx_weights import self_contained
from grid_envs.support.arrays import Array

with needs_extra("onnx"):
    import onnxruntime


class OnnxEvaluator(Evaluator):
    """Runs a graph with the inputs and outputs that `export` writes."""

    is_bare = ties_exactly = False

    def __init__(self, content: bytes, name: str) -> None:
        content = self_contained(content, Path(name))
        self._content = content
        self._name = name
        options = onnxruntime.SessionOptions()
        # More threads gain little on these batches, and stall when a core is busy.
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower class.
            raise ValueError(f"{name} is damaged, cut short or no ONNX file: {error}") from error
        self._inputs = {each.name: each.shape[1:] for each in self._session.get_inputs()}
        self._outputs = {each.name: each.shape[1:] for each in self._session.get_outputs()}
        if (
            self._inputs.keys() - {"action_mask"} != {"observation"}
            or "logits" not in self._outputs
        ):
            raise ValueError(
                f"{name} must lead from 'observation' to 'logits' and 'value', as the files of "
                f"export do, not from {list(self._inputs)} to {list(self._outputs)}"
            )
        # A network that calls len() on its batch is exported for one length only.
        self._batch = self._session.get_inputs()[0].shape[0]
        # A Squeeze that names no axes would drop that of a batch of one.
        self._least_batch = 2 if b"Squeeze" in content else 1
        note = self._session.get_modelmeta().custom_metadata_map.get(MARK)
        self.provenance = Provenance.parse(note) if note else None
        self.gamma = self.provenance.discount if self.provenance else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._content, self._name), {"origin": self.provenance}

    def __call__(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        given, count = {"observation": observations, "action_mask": masks}, len(masks)
        size = self._batch if isinstance(self._batch, int) else max(count, self._least_batch)
        parts = []
        for first in range(0, count, size):
            rows = np.arange(first, first + size).clip(max=count - 1)
            feed = {
                name: given[name].take(rows, 0).reshape(-1, *shape).astype(np.float32)
                for name, shape in self._inputs.items()
            }
            parts.append(self._session.run(None, feed))
        found = {
            name: np.concatenate(column)[:count]
            for name, column in zip(self._outputs, zip(*parts, strict=True), strict=True)
        }
        values = found.get("value", np.zeros(count))
        return found["logits"], values[:, 0] if values.shape[1:] == (1,) else values

    def misfit(self, box: spaces.Box, actions: int) -> str | None:
        shape, own_actions = tuple(self._inputs["observation"]), self._outputs["logits"][0]
        fits = shape in (box.shape, (math.prod(box.shape),))
        if fits and (own_actions == actions or not isinstance(own_actions, int)):
            return None
        return f"observations of shape {shape} and has {own_actions} actions"
