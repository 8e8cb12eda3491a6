"""AlphaZero's files in a run folder: one that plays by itself, and one to resume from."""

import copy
import dataclasses
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from grid_envs.agents.module_evaluator import ModuleEvaluator, as_input, outputs
from grid_envs.agents.onnx_evaluator import OnnxEvaluator
from grid_envs.core.origin import Origin
from grid_envs.runs import onnx_file
from grid_envs.runs.folder import MODEL_FILE, NETWORK_FILE
from grid_envs.sb3.line_policy import LinePolicy
from grid_envs.sb3.loading import trained
from grid_envs.support.arrays import Array
from grid_envs.support.files import check_format, replacing

STATE_FILE = "learner.pt"
STATE_FORMAT = 1


class _Exported(nn.Module):
    """A copy of a network on the CPU, from float32 to `logits` and a `value` in true rewards."""

    def __init__(self, network: nn.Module, unit: float) -> None:
        super().__init__()
        self.network, self.unit = copy.deepcopy(network).cpu().float(), unit

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = outputs(self.network, observation)
        return logits, self.unit * values


class NetworkFile:
    """Writes a network as ONNX. A network whose file wouldn't play is refused before it learns."""

    def __init__(self, network: nn.Module, origin: Origin, sample: Array, actions: int) -> None:
        self._network, self._unit = network, origin.value_unit
        self._origin = dataclasses.replace(origin, value_unit=1.0)
        seen = sample[: onnx_file.EXAMPLE_BATCH]
        self._batch = seen, np.ones((len(seen), actions), np.bool_)
        try:
            self._trace()
            onnx_file.write(self._program, self._origin, trial := io.BytesIO())
            OnnxEvaluator(trial.getvalue(), NETWORK_FILE)(*self._batch)
        except Exception as error:  # The exporter, its optimizer and the runtime share no class.
            raise ValueError(
                f"a run folder holds the network as ONNX, and this {type(network).__name__} can't "
                "be exported or run as that. Change it, or learn with no run: "
                f"{error.__cause__ or error}"
            ) from error

    def save(self, folder: Path) -> None:
        """Tracing takes seconds, so the graph gets the new weights, if those are all that's new."""
        self._copy.network.load_state_dict(self._network.state_dict())
        if not all(weights.isfinite().all() for weights in self._copy.parameters()):
            raise ValueError("the training diverged: lower the learning_rate")
        live, traced = (
            np.column_stack(ModuleEvaluator(each)(*self._batch))
            for each in (self._network, self._copy)
        )
        if not np.allclose(live, traced, rtol=1e-4, atol=1e-5):
            self._trace()
        with warnings.catch_warnings(action="ignore"):  # It warns of weights that the graph lacks.
            self._program.apply_weights(dict(self._copy.state_dict()))
        with replacing(folder / NETWORK_FILE) as file:
            onnx_file.write(self._program, self._origin, file)

    def _trace(self) -> None:
        """The copy stands for the graph in `save`, so it is replaced only once tracing is done."""
        exported = _Exported(self._network, self._unit).eval()
        inputs = {"observation": as_input(exported, self._batch[0])}
        self._program = onnx_file.trace(exported, inputs, ["logits", "value"])
        self._copy = exported


def write_state(folder: Path, state: dict[str, Any]) -> None:
    with replacing(folder / STATE_FILE) as file:
        torch.save({"format": STATE_FORMAT} | state, file)
    (folder / MODEL_FILE).unlink(missing_ok=True)  # Version 0.2's, which this has gone on from.


def read_state(folder: Path) -> dict[str, Any]:
    """What `write_state` was given. The file can run no code."""
    path = folder / STATE_FILE
    if not path.exists():
        return _state_of_model(folder)
    try:
        state = dict(torch.load(path, "cpu", weights_only=True))
    except Exception as error:  # Damage surfaces as almost any kind of error.
        raise ValueError(f"{path} is damaged, cut short or holds more than weights") from error
    check_format(state.get("format"), "learner's state", STATE_FORMAT)
    return state


def _state_of_model(folder: Path) -> dict[str, Any]:
    """Version 0.2 stored a `LinePolicy` as an SB3 model."""
    policy = trained(folder).policy if (folder / MODEL_FILE).exists() else None
    if not isinstance(policy, LinePolicy):
        raise ValueError(f"can't resume {folder}: it is no run of AlphaZero, or lacks {STATE_FILE}")
    return {
        "network": {f"lines.{name}": value for name, value in policy.state_dict().items()},
        "sizes": {name: getattr(policy, name) for name in LinePolicy.SETTINGS},
        "saves": [],
        "value_unit": 1.0,
    }
