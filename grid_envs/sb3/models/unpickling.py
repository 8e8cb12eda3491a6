"""The allow-list through which every pickle in a model or statistics file is opened."""

import functools
import io
import itertools
import pickle
import pickletools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sb3_contrib  # noqa: F401 (a file may name only classes that are already imported)
import torch
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike  # noqa: F401
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from grid_envs.core.provenance import permissions
from grid_envs.support import checks
from grid_envs.support.arrays import Array


class RefusedError(ValueError):
    """A sound file asks for something that it can't have. Its message goes after the path."""


def _number_type(name: str, align: bool = False, copy: bool = True) -> np.dtype[Any]:
    """Always a copy, since a pickle goes on to set its state. NumPy's own is shared by all arrays.

    An array of objects could be made to point anywhere in memory.
    """
    if np.dtype(name).kind not in "biuf":
        raise _untrusted(f"an array of {np.dtype(name)}")
    return np.dtype(np.dtype(name).str, align=align, copy=True)


def _empty_array(*_: object) -> Array:
    return np.empty(0)


_STAND_INS: dict[str, Callable[..., object]] = {
    "numpy.dtype": _number_type,
    "numpy.ndarray": _empty_array,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy._core.multiarray._reconstruct": _empty_array,
}
_NAMES = {
    "builtins.dict",
    "collections.OrderedDict",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
    "numpy.core.numeric._frombuffer",
    "numpy._core.numeric._frombuffer",
    # A space holds a random generator.
    "numpy.random._pcg64.PCG64",
    "numpy.random._pickle.__bit_generator_ctor",
    "numpy.random._pickle.__generator_ctor",
    "numpy.random.bit_generator.SeedSequence",
    "numpy.random.bit_generator.__pyx_unpickle_SeedSequence",
}
_DATA = (spaces.Space, RunningMeanStd, VecNormalize)
_NETWORKS = (nn.Module, torch.optim.Optimizer)
_LIBRARIES = (  # A subclass of those must be defined in one of these.
    "gymnasium.spaces.",
    "torch.nn.modules.",
    "torch.optim.",
    "stable_baselines3.",
    "sb3_contrib.",
    "grid_envs.sb3.",
)
# A learning rate that a NumPy schedule worked out stays in the optimizer's state.
_BESIDE_TENSORS = {
    np.float64(0).__reduce__()[0],
    np.dtypes.Float64DType,
    (_number_type, "numpy.dtype"),
}
_IMMUTABLE_TYPE = 1 << 8  # CPython's Py_TPFLAGS_IMMUTABLETYPE.


def unpickle(data: bytes) -> Any:
    """The object in a pickle. Unless the caller trusts it, nothing is imported or run for it."""
    return _unsealed(_Unpickler(data).load())


def unpickle_tensors(data: bytes, device: torch.device | str) -> Any:
    """The same for what `torch.save` wrote, for which PyTorch keeps the list."""
    trusted = permissions.current().trust
    # PyTorch drops these from its list afterwards, also any that the user had put there.
    added = _BESIDE_TENSORS - set(torch.serialization.get_safe_globals())
    with torch.serialization.safe_globals(list(added)):  # type: ignore[arg-type]
        try:
            return torch.load(io.BytesIO(data), device, weights_only=not trusted)
        except pickle.UnpicklingError:
            if asked := torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data)):
                raise _untrusted(checks.listing(sorted(asked))) from None
            raise


class _Sealed(NamedTuple):
    """A network's class, which a pickle may name but can neither call nor change."""

    network: type


def _unsealed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unsealed(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_unsealed, value))
    return value.network if isinstance(value, _Sealed) else value


def _disposable(found: Callable[..., object]) -> Callable[..., object]:
    """What a pickle gets in place of a class or function, since it can set attributes on either.

    That of a class makes blank instances of it, which is all that a sound file asks for.
    """
    if not isinstance(found, type):
        return functools.partial(found)
    if found.__flags__ & _IMMUTABLE_TYPE:
        return found
    return type(found.__name__, (), {"__new__": lambda _: object.__new__(found)})


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self._data = data

    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}"
        if permissions.current().trust:
            return self._imported(module, name)
        if path in _NAMES:
            return _disposable(self._imported(module, name))
        if path in _STAND_INS:
            return _disposable(_STAND_INS[path])
        found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if isinstance(found, type) and found.__module__.startswith(_LIBRARIES):
            if issubclass(found, _DATA):
                return _disposable(found)
            if issubclass(found, _NETWORKS):
                return _Sealed(found)
        raise _untrusted(self._own_code(path) if module.startswith("cloudpickle") else repr(path))

    def _imported(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError) as error:
            raise RefusedError(
                f"needs {f'{module}.{name}'!r}, which can't be imported here ({error}): install "
                "its package, or put its folder on PYTHONPATH"
            ) from error

    def _own_code(self, maker: str) -> str:
        """A class of a script or notebook is stored whole, with its name after its metaclass."""
        words = [word for _, word, _ in pickletools.genops(self._data) if isinstance(word, str)]
        classes = [name for kind, name in itertools.pairwise(words) if kind in ("type", "ABCMeta")]
        what = f"the class {classes[0]!r}" if classes else "a function"
        return f"the code of {what}, by {maker!r}"


def _untrusted(what: str) -> RefusedError:
    return RefusedError(
        f"asks for {what}, which is not on the allow-list and could run any code. If you trust "
        "the file, pass trust=True, or --trust on the command line"
    )
