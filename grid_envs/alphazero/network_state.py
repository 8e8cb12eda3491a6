"""All that a network has learnt, and putting that into a new network of the same class."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from grid_envs.agents.module_evaluator import VALUE_UNIT, as_input, outputs
from grid_envs.support.arrays import Array
from grid_envs.support.torch_modules import copy_of, eval_copy, in_mode, named_as_in

Attributes = dict[str, Tensor | float]

_PROBE_POSITIONS = 16
_ROUNDING = 1e-3  # Relative to the largest answer.


class NetworkState(NamedTuple):
    """A network's part of `learner.pt`.

    :param weights: Its `state_dict` in training mode.
    :param attributes: The tensors and learnt numbers that it holds outside that, by their paths.
    :param probe: Some observations, and its logits and values for them. Weights don't show which
        layers they belong to, and these do.
    """

    weights: dict[str, Any]
    value_unit: float
    attributes: Attributes
    probe: list[Tensor] | None

    @classmethod
    def of(cls, network: nn.Module, attributes: Attributes, sample: Array) -> "NetworkState":
        """Call in training mode."""
        observations = torch.tensor(sample[:_PROBE_POSITIONS], dtype=torch.float32)
        probe = [observations, *_answers(network, observations)]
        return cls(network.state_dict(), float(getattr(network, VALUE_UNIT, 1)), attributes, probe)

    def load_into(self, network: nn.Module) -> None:
        """Raises `ValueError`, and changes nothing, unless it then gives the stored answers."""
        trial = copy_of(network)
        try:
            self._set(trial)
        except (AttributeError, RuntimeError, TypeError) as error:
            raise another_network(" ".join(str(error).split())[:200]) from None
        if self.probe is not None:
            observations, *expected = self.probe
            if not all(map(_agree, _answers(trial, observations), expected)):
                raise another_network(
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


def set_value_unit(network: nn.Module, unit: float) -> None:
    """Keep the unit in the `state_dict`. One of 1 is left out, so the class alone can load that."""
    if unit != 1 or hasattr(network, VALUE_UNIT):
        network.register_buffer(VALUE_UNIT, torch.tensor(float(unit), device=_device(network)))


def loose_attributes(network: nn.Module) -> Attributes:
    """The numbers and tensors of a network's parts that its `state_dict` leaves out."""
    held: dict[str, object] = dict(network.named_buffers())
    for path, part in network.named_modules():
        prefix = f"{path}." if path else ""
        held |= {prefix + name: value for name, value in vars(part).items() if name != "training"}
    found: Attributes = {}
    for name in sorted(held.keys() - network.state_dict().keys()):
        value = held[name]
        if isinstance(value, Tensor):
            found[name] = value.detach()
        elif isinstance(value, int | float) and type(value) in (bool, int, float):  # No enum.
            found[name] = value
    return found


def learnt_attributes(network: nn.Module, at_first: Attributes) -> Attributes:
    """The loose ones to store. A number that still has its first value is a mere setting."""
    return {
        name: value
        for name, value in loose_attributes(network).items()
        if isinstance(value, Tensor) or value != at_first.get(name)
    }


def _device(network: nn.Module) -> torch.device:
    return next(network.parameters(), torch.zeros(0)).device


def _answers(network: nn.Module, observations: Tensor) -> tuple[Tensor, Tensor]:
    """On the CPU and in float32, so that they don't depend on where the network runs."""
    plain = eval_copy(network).cpu().float()
    with torch.no_grad(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return outputs(plain, as_input(plain, observations.numpy()))


def _agree(ours: Tensor, stored: Tensor) -> bool:
    """Rounding may tip a network's choice, as of its best cells, so most rows are enough."""
    if ours.shape != stored.shape:
        return False
    largest = float(stored.nan_to_num(neginf=0).abs().max())
    is_close = ours.isclose(stored, rtol=0, atol=_ROUNDING * largest + 1e-6)
    return bool(is_close.reshape(len(ours), -1).all(1).float().mean() >= 0.75)


def another_network(difference: str) -> ValueError:
    return ValueError(f"can't resume with another network than the run's: {difference}")
