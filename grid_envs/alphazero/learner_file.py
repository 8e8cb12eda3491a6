"""`learner.pt`: the file of a run folder with what the network and its optimizer have learnt."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from grid_envs.agents.module_evaluator import VALUE_UNIT, as_input, outputs
from grid_envs.alphazero.fitting import new_optimizer
from grid_envs.errors import is_out_of_memory
from grid_envs.migrations import learner_state
from grid_envs.networks.muon import Muon
from grid_envs.support import checks
from grid_envs.support.arrays import Array
from grid_envs.support.files import check_format
from grid_envs.support.torch_modules import copy_of, eval_copy, in_mode, named_as_in

STATE_FILE = "learner.pt"
STATE_FORMAT = 3

Attributes = dict[str, Tensor | float]
"""Tensors and numbers that a network holds outside its `state_dict`, by their paths."""

_PROBE_POSITIONS = 16
_PROBE_TOLERANCE = 1e-3  # Relative to the largest output.
_PROBE_SHARE = 0.75  # Rounding may tip a network's choice, as of its best cells, in a few rows.


class NetworkState(NamedTuple):
    """All that a network has learnt.

    :param weights: The network's `state_dict` in training mode.
    :param probe: Some observations, and the network's logits and values for them. Weights don't
        show which layers they belong to, and these outputs do.
    """

    weights: dict[str, Any]
    value_unit: float
    attributes: Attributes
    probe: list[Tensor] | None

    @classmethod
    def of(cls, network: nn.Module, attributes: Attributes, observations: Array) -> "NetworkState":
        """The state of a network that is in training mode."""
        inputs = torch.tensor(observations[:_PROBE_POSITIONS], dtype=torch.float32)
        probe = [inputs, *_probe_outputs(network, inputs)]
        return cls(network.state_dict(), float(getattr(network, VALUE_UNIT, 1)), attributes, probe)

    def load_into(self, network: nn.Module) -> None:
        """Put the state into a network, or raise `ValueError` and leave the network as it was."""
        trial = copy_of(network)
        try:
            self._set(trial)
        except (AttributeError, RuntimeError, TypeError) as error:
            raise _another_network(" ".join(str(error).split())[:200]) from None
        if self.probe is not None:
            inputs, *expected = self.probe
            if not all(map(_agree, _probe_outputs(trial, inputs), expected)):
                raise _another_network(
                    "with the same weights it gives other answers. Its layers or its forward "
                    "differ, or it learns something that is neither a tensor nor a number"
                )
        self._set(network)

    def _set(self, network: nn.Module) -> None:
        set_value_unit(network, self.value_unit)
        weights = named_as_in(network, self.weights)
        weights.pop(VALUE_UNIT, None)
        if hasattr(network, VALUE_UNIT):
            weights[VALUE_UNIT] = network.get_buffer(VALUE_UNIT)
        with in_mode(network, training=True):
            network.load_state_dict(weights)
            for path, value in self.attributes.items():
                owner, _, name = path.rpartition(".")
                if isinstance(value, Tensor):
                    value = value.to(_device(network), copy=True)
                setattr(network.get_submodule(owner), name, value)


class LearnerState(NamedTuple):
    """The content of `learner.pt`.

    :param optimizer: The optimizer's `state_dict`, or None to begin with a new one.
    :param sizes: Those of a default network, or None for the user's own.
    :param saves: Names of the saves that this one descends from. The last is its own.
    """

    network: NetworkState
    optimizer: dict[str, Any] | None
    sizes: dict[str, int] | None
    steps: int
    saves: list[str]


# The file.


def write_state(folder: Path, state: LearnerState) -> None:
    content = {
        "format": STATE_FORMAT,
        "network": state.network.weights,
        "value_unit": state.network.value_unit,
        "attributes": state.network.attributes,
        "probe": state.network.probe,
        "optimizer": state.optimizer,
        "sizes": state.sizes,
        "steps": state.steps,
        "saves": state.saves,
    }
    buffer = io.BytesIO()  # Given a file, `torch.save` hides the OSError of a full disk.
    torch.save(content, buffer)
    (folder / STATE_FILE).write_bytes(buffer.getbuffer())


def read_state(folder: Path, run_steps: int) -> LearnerState:
    """What `write_state` was given. The file can run no code."""
    path = folder / STATE_FILE
    content = _load(path) if path.exists() else learner_state.from_model(folder, run_steps)
    if content is None:
        raise ValueError(f"can't resume {folder}: it is no run of AlphaZero, or lacks {STATE_FILE}")
    check_format(content.get("format"), "learner's state", STATE_FORMAT)
    try:
        return _checked(learner_state.upgrade(content))
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _load(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, "cpu", weights_only=True))
    except Exception as error:  # Damage surfaces as almost any kind of error.
        if is_out_of_memory(error) or isinstance(error, PermissionError):
            raise
        raise ValueError(f"{path} is damaged, cut short or holds more than weights") from error


def _checked(content: dict[str, Any]) -> LearnerState:
    weights = content["network"]
    for entry in checks.mapping("network", weights).values():
        if torch.is_tensor(entry) and entry.isnan().any():
            raise ValueError("its weights are not finite")
    network = NetworkState(
        weights,
        checks.number("value_unit", content["value_unit"], 1e-30),
        checks.mapping("attributes", content["attributes"]),
        content["probe"],
    )
    optimizer = content["optimizer"]
    sizes = content["sizes"]
    return LearnerState(
        network,
        None if optimizer is None else checks.mapping("optimizer", optimizer),
        None if sizes is None else checks.mapping("sizes", sizes),
        checks.integer("steps", content["steps"], 0),
        list(content["saves"]),
    )


# Putting a stored state into a new network and optimizer, and taking one out.


def resumed_optimizer(network: nn.Module, state: dict[str, Any] | None) -> Muon:
    """A new optimizer with the stored state, if there is one. Loading checks no shapes itself."""
    optimizer = new_optimizer(network)
    if state is None:
        return optimizer
    try:
        optimizer.load_state_dict(state)
        fits = all(
            moments["exp_avg"].shape == moments["exp_avg_sq"].shape == weights.shape
            for weights, moments in optimizer.state.items()
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        fits = False
    if not fits:
        raise _another_network("the weights that it learns differ in their number or shapes")
    return optimizer


def set_value_unit(network: nn.Module, unit: float) -> None:
    """Keep the unit in the `state_dict`. A unit of 1 is left out, so the class alone loads that."""
    if unit != 1 or hasattr(network, VALUE_UNIT):
        network.register_buffer(VALUE_UNIT, torch.tensor(float(unit), device=_device(network)))


def loose_attributes(network: nn.Module) -> Attributes:
    """The numbers and tensors of a network's parts that its `state_dict` leaves out."""
    held: dict[str, object] = dict(network.named_buffers())
    for path, part in network.named_modules():
        prefix = f"{path}." if path else ""
        held |= {prefix + name: value for name, value in vars(part).items() if name != "training"}
    loose: Attributes = {}
    for name in sorted(held.keys() - network.state_dict().keys()):
        value = held[name]
        if isinstance(value, Tensor):
            loose[name] = value.detach()
        elif isinstance(value, int | float) and type(value) in (bool, int, float):  # No enum.
            loose[name] = value
    return loose


def learnt_attributes(network: nn.Module, at_first: Attributes) -> Attributes:
    """The loose attributes to store. A number that still has its first value is a mere setting."""
    return {
        name: value
        for name, value in loose_attributes(network).items()
        if isinstance(value, Tensor) or value != at_first.get(name)
    }


def _device(network: nn.Module) -> torch.device:
    return next(network.parameters(), torch.zeros(0)).device


def _probe_outputs(network: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """On the CPU and in float32, so that the outputs don't depend on where the network runs."""
    plain = eval_copy(network).cpu().float()
    with torch.no_grad(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return outputs(plain, as_input(plain, inputs.numpy()))


def _agree(found: Tensor, stored: Tensor) -> bool:
    if found.shape != stored.shape:
        return False
    largest = float(stored.nan_to_num(neginf=0).abs().max())
    is_close = found.isclose(stored, rtol=0, atol=_PROBE_TOLERANCE * largest + 1e-6)
    rows_agree = is_close.reshape(len(found), -1).all(1)
    return bool(rows_agree.float().mean() >= _PROBE_SHARE)


def _another_network(difference: str) -> ValueError:
    return ValueError(f"can't resume with another network than the run's: {difference}")
