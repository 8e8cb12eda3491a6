"""Using a user's PyTorch module without changing it. Import this only where PyTorch is needed."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from torch import Tensor, nn

T = TypeVar("T")

_WRAPPED = "_orig_mod"


def uncompiled(module: T) -> T:
    """The module that `torch.compile` wraps, which has the class and the names of the weights.

    Anything else is returned as it is. PyTorch has no public name for this, and SB3 does the same.
    """
    return getattr(module, _WRAPPED, module)


def named_as_in(module: nn.Module, state: dict[str, Tensor]) -> dict[str, Tensor]:
    """A `state_dict` under the module's own names. `torch.compile` adds to those of a part."""
    own = {_uncompiled_name(name): name for name in module.state_dict()}
    renamed = copy.copy(state)  # It keeps the layers' versions, which are an attribute.
    renamed.clear()
    renamed.update({own.get(_uncompiled_name(name), name): each for name, each in state.items()})
    return renamed


def weight_shapes(module: nn.Module) -> dict[str, list[int]]:
    """By names that are the same whether or not a part is compiled."""
    return {_uncompiled_name(name): list(each.shape) for name, each in module.named_parameters()}


def _uncompiled_name(name: str) -> str:
    return name.replace(f"{_WRAPPED}.", "")


@contextmanager
def in_mode(module: nn.Module, *, training: bool) -> Iterator[None]:
    """Switch modes for a while. Each part goes back through its own `train`, which may do more."""
    modes = [(part, part.training) for part in module.modules()]
    try:
        if training:
            module.train()
        else:
            module.eval()
        yield
    finally:
        for part, was_training in modes:  # A parent comes first, since it switches its children.
            if part.training != was_training:
                part.train(was_training)


@contextmanager
def in_eval_mode(module: nn.Module) -> Iterator[None]:
    """Afterwards the module is as it was, even if its `train` merges weights and so rounds them."""
    parts = list(module.modules())
    if not any(part.training for part in parts):
        yield
        return
    kept = [
        (weights, weights.detach().clone())
        for part in parts
        if type(part).train is not nn.Module.train
        for weights in part.parameters()
    ]
    try:
        with in_mode(module, training=False):
            yield
    finally:
        for weights, before in kept:
            weights.data.copy_(before)


def copy_of(module: nn.Module) -> nn.Module:
    """A copy with all that the module holds, also outside its `state_dict`."""
    # `deepcopy` refuses a tensor that was computed with gradients, as `weight_norm` keeps one.
    detached = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    return copy.deepcopy(module, detached)


def eval_copy(module: nn.Module) -> nn.Module:
    copied = copy_of(module)
    copied.eval()
    return copied
