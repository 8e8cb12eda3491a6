"""AlphaZero's files in a run folder: one that plays by itself, and one to resume from."""

import copy
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from grid_envs.agents.module_evaluator import as_input, outputs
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
    """Writes a network as ONNX. It is traced once, since that takes seconds."""

    def __init__(self, network: nn.Module, origin: Origin, sample: Array) -> None:
        self._network, self._copy = network, _Exported(network, origin.value_unit).eval()
        self._origin = copy.copy(origin)
        self._origin.value_unit = 1.0
        inputs = {"observation": as_input(self._copy, sample[: onnx_file.EXAMPLE_BATCH])}
        try:
            self._program = onnx_file.trace(self._copy, inputs, ["logits", "value"])
        except torch.onnx.OnnxExporterError as error:
            raise ValueError(
                f"a run folder holds the network as ONNX, and PyTorch can't export this "
                f"{type(network).__name__}. Change it, or learn with no run: {error.__cause__}"
            ) from error

    def save(self, folder: Path) -> None:
        self._copy.network.load_state_dict(self._network.state_dict())
        if not all(weights.isfinite().all() for weights in self._copy.parameters()):
            raise ValueError("the training diverged: lower the learning_rate")
        with warnings.catch_warnings(action="ignore"):  # It warns of weights that the graph lacks.
            self._program.apply_weights(dict(self._copy.state_dict()))
        with replacing(folder / NETWORK_FILE) as file:
            onnx_file.write(self._program, self._origin, file)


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
