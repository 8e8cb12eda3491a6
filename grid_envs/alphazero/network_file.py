"""`network.onnx`: the file of a run folder that plays by itself."""

import io
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from grid_envs.agents.module_evaluator import VALUE_UNIT, ModuleEvaluator, as_input, outputs
from grid_envs.agents.onnx_evaluator import OnnxEvaluator
from grid_envs.alphazero.fitting import DIVERGED
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.networks import onnx_file
from grid_envs.runs.storage.folder import NETWORK_FILE
from grid_envs.support.arrays import Array
from grid_envs.support.torch_modules import copy_of


class _Exported(nn.Module):
    """A float32 copy of a network on the CPU, whose values are in the game's own rewards."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy_of(network).cpu().float()
        self.eval()

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = outputs(self.network, observation)
        return logits, getattr(self.network, VALUE_UNIT, 1) * values


class NetworkFile:
    """Writes a network as ONNX. A network whose file wouldn't play is refused before it learns.

    :param observations: Some of the game's, to trace and try the network with.
    """

    def __init__(
        self, network: nn.Module, provenance: Provenance, observations: Array, actions: int
    ) -> None:
        self._network = network
        self._provenance = provenance
        self._observations = observations[: onnx_file.EXAMPLE_BATCH]
        self._masks = np.ones((len(self._observations), actions), np.bool_)
        try:
            self._trace(_Exported(network))
            trial = io.BytesIO()
            onnx_file.write(self._program, provenance, trial)
            evaluator = OnnxEvaluator(trial.getvalue(), NETWORK_FILE)
            for count in (1, 3):  # Other lengths of batch than the traced one.
                evaluator(self._observations[:count], self._masks[:count])
        except Exception as error:  # The exporter, its optimizer and the runtime share no class.
            raise ValueError(
                f"a run folder holds the network as ONNX, and this {type(network).__name__} can't "
                "be exported or run as that. Change it, or learn with no run: "
                f"{error.__cause__ or error}"
            ) from error

    def write(self, folder: Path) -> None:
        """Write the network as it is now.

        Tracing takes seconds, so the old graph gets the new weights, unless more has changed.
        """
        latest = _Exported(self._network)
        if not all(weights.isfinite().all() for weights in latest.parameters()):
            raise ValueError(DIVERGED)
        answers = self._answers(latest)
        if np.isnan(answers).any():
            raise ValueError(DIVERGED)
        self._traced.load_state_dict(latest.state_dict())
        if not np.allclose(answers, self._answers(self._traced), rtol=1e-4, atol=1e-5):
            self._trace(latest)
        with warnings.catch_warnings(action="ignore"):  # PyTorch warns of weights not in the graph.
            self._program.apply_weights(dict(self._traced.state_dict()))
        with (folder / NETWORK_FILE).open("wb") as file:
            onnx_file.write(self._program, self._provenance, file)

    def _answers(self, exported: _Exported) -> Array:
        return np.column_stack(ModuleEvaluator(exported)(self._observations, self._masks))

    def _trace(self, exported: _Exported) -> None:
        """`_traced` stands for the graph in `write`, so it is replaced only after the tracing."""
        inputs = {"observation": as_input(exported, self._observations)}
        with torch.compiler.set_stance("force_eager"):
            self._program = onnx_file.trace(exported, inputs, ["logits", "value"])
        self._traced = exported
