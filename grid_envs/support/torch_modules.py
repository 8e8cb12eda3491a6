"""Using a user's PyTorch module without changing it. Import this only where PyTorch is needed.

Every use of PyTorch's private names is in this module.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

T = TypeVar("T")

# The attribute in which `torch.compile` keeps the original module. SB3 reads it too.
_ORIGINAL_MODULE = "_orig_mod"


def uncompiled(module: T) -> T:
    """The module inside a `torch.compile` wrapper. Any other object is returned as it is."""
    return getattr(module, _ORIGINAL_MODULE, module)


def named_as_in(module: nn.Module, state: dict[str, Tensor]) -> dict[str, Tensor]:
    """A `state_dict` with its keys renamed to those of `module`.

    The keys differ if a submodule is compiled on one side only: `torch.compile` adds a prefix.
    """
    module_names = {_uncompiled_name(name): name for name in module.state_dict()}
    # A `state_dict` has the layers' versions in an attribute, which a copy keeps.
    renamed = copy.copy(state)
    renamed.clear()
    for name, tensor in state.items():
        renamed[module_names.get(_uncompiled_name(name), name)] = tensor
    return renamed


def weight_shapes(module: nn.Module) -> dict[str, list[int]]:
    """Each parameter's shape, under a name that is the same whether or not a part is compiled."""
    return {
        _uncompiled_name(name): list(parameter.shape)
        for name, parameter in module.named_parameters()
    }


def _uncompiled_name(name: str) -> str:
    return name.replace(f"{_ORIGINAL_MODULE}.", "")


@contextmanager
def in_mode(module: nn.Module, *, training: bool) -> Iterator[None]:
    """Put a module in training or eval mode within the block.

    Each submodule gets its earlier mode back through its own `train`, which a user may override.
    """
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
    """Put a module in eval mode within the block, and restore its mode and weights afterwards.

    A module that overrides `train`, as LoRA layers do, may merge weights there and so round them.
    """
    parts = list(module.modules())
    if not any(part.training for part in parts):
        yield
        return
    backups = [
        (parameter, parameter.detach().clone())
        for part in parts
        if type(part).train is not nn.Module.train
        for parameter in part.parameters()
    ]
    try:
        with in_mode(module, training=False):
            yield
    finally:
        for parameter, backup in backups:
            parameter.data.copy_(backup)


@contextmanager
def without_distribution_checks() -> Iterator[None]:
    """Keep PyTorch's distributions from validating their arguments within the block."""
    was_validating = Distribution._validate_args  # PyTorch has a setter for this, but no getter.
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(was_validating)


def copy_of(module: nn.Module) -> nn.Module:
    """A deep copy of a module, with all that it holds outside its `state_dict` too."""
    # `deepcopy` refuses a tensor that was computed with gradients, and `weight_norm` keeps one.
    detached = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    return copy.deepcopy(module, detached)


def eval_copy(module: nn.Module) -> nn.Module:
    """A deep copy of a module, in eval mode."""
    copied = copy_of(module)
    copied.eval()
    return copied


def is_exporting() -> bool:
    """Whether PyTorch is recording a graph, in which NumPy's results would become constants."""
    return torch.jit.is_tracing() or torch.compiler.is_exporting()  # type: ignore[attr-defined,no-untyped-call]


def has_bfloat16() -> bool:
    """Whether the CPU has instructions for bfloat16, as every one with AMX does too.

    On any other CPU, PyTorch emulates bfloat16, which is slower than float32. The oldest PyTorch
    that we support has no public way to ask.
    """
    return torch.cpu._is_avx512_bf16_supported()
