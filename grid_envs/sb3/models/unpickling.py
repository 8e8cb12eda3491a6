"""The allow-list through which every pickle in a model or statistics file is opened."""

import functools
import io
import itertools
import pickle
import pickletools
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sb3_contrib  # noqa: F401 (a file may name only classes that are already imported)
import torch
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike  # noqa: F401
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from grid_envs.core.provenance import permissions
from grid_envs.migrations.old_pickles.old_paths import current_path
from grid_envs.support import checks
from grid_envs.support.arrays import Array


class RefusedError(ValueError):
    """An intact file asks for something that it may not have. The message follows its path."""


def _number_type(name: str, align: bool = False, copy: bool = True) -> np.dtype[np.generic]:
    """Stand in for `numpy.dtype`, and make only the dtypes of numbers.

    An array of objects could be made to point anywhere in memory. The result is always a copy,
    because a pickle goes on to set its state, and NumPy's own dtype is shared by all arrays.
    """
    if np.dtype(name).kind not in "biuf":
        raise _untrusted(f"an array of {np.dtype(name)}")
    return np.dtype(np.dtype(name).str, align=align, copy=True)


def _empty_array(*_: object) -> Array:
    """Stand in for the makers of an array. The pickle then fills the array from its own bytes."""
    return np.empty(0)


_STAND_INS: dict[str, Callable[..., object]] = {
    "numpy.dtype": _number_type,
    "numpy.ndarray": _empty_array,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy._core.multiarray._reconstruct": _empty_array,
}
_ALLOWED_NAMES = {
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
# A file may make instances of the data classes, and may only name the network classes.
_DATA_CLASSES = (spaces.Space, RunningMeanStd, VecNormalize)
_NETWORK_CLASSES = (nn.Module, torch.optim.Optimizer)
_LIBRARIES = (  # A subclass of a data or network class must be defined in one of these packages.
    "gymnasium.spaces.",
    "torch.nn.modules.",
    "torch.optim.",
    "stable_baselines3.",
    "sb3_contrib.",
    "grid_envs.sb3.",
)
# A learning rate that a NumPy schedule worked out stays in the optimizer's state.
_ALLOWED_BESIDE_TENSORS = {
    np.float64(0).__reduce__()[0],
    np.dtypes.Float64DType,
    (_number_type, "numpy.dtype"),
}
_IMMUTABLE_TYPE = 1 << 8  # CPython's Py_TPFLAGS_IMMUTABLETYPE.


def unpickle(data: bytes) -> object:
    """Return the object in a pickle. Without the caller's trust, nothing is imported or run."""
    return _unsealed(_Unpickler(data).load())


def unpickle_tensors(data: bytes, device: torch.device | str) -> object:
    """Do as `unpickle` for what `torch.save` wrote. PyTorch has its own allow-list for that."""
    trusted = permissions.current().trust
    # On leaving the block PyTorch drops what was added, even if the user had allowed it before.
    added = _ALLOWED_BESIDE_TENSORS - set(torch.serialization.get_safe_globals())
    with torch.serialization.safe_globals(list(added)):  # type: ignore[arg-type]
        try:
            return torch.load(io.BytesIO(data), device, weights_only=not trusted)
        except pickle.UnpicklingError:
            unsafe = torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data))
            if unsafe:
                raise _untrusted(checks.listing(sorted(unsafe))) from None
            raise


class _Sealed(NamedTuple):
    """A network's class, which a pickle may name but can neither call nor change."""

    network: type


def _unsealed(value: object) -> object:
    """Put the real classes in place of the sealed ones, once the pickle has been read."""
    if isinstance(value, _Sealed):
        return value.network
    if isinstance(value, dict):
        return {key: _unsealed(item) for key, item in value.items()}
    if type(value) is list:
        return [_unsealed(item) for item in value]
    if type(value) is tuple:
        return tuple(_unsealed(item) for item in value)
    return value


def _disposable(found: Callable[..., object]) -> Callable[..., object]:
    """Return a throwaway proxy for a class or function, since a pickle can set their attributes.

    The proxy of a class makes blank instances of the class, which is all that an honest file needs.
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

    def find_class(self, module: str, name: str) -> object:
        module, name = current_path(module, name)
        path = f"{module}.{name}"
        if permissions.current().trust:
            return self._imported(module, name)
        if path in _ALLOWED_NAMES:
            return _disposable(self._imported(module, name))
        if path in _STAND_INS:
            return _disposable(_STAND_INS[path])
        found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if isinstance(found, type) and f"{found.__module__}.".startswith(_LIBRARIES):
            if issubclass(found, _DATA_CLASSES):
                return _disposable(found)
            if issubclass(found, _NETWORK_CLASSES):
                return _Sealed(found)
        if module.startswith("cloudpickle"):
            raise _untrusted(self._describe_embedded_code(path))
        raise _untrusted(repr(path))

    def _imported(self, module: str, name: str) -> Callable[..., object]:
        try:
            found: Callable[..., object] = super().find_class(module, name)
        except (ImportError, AttributeError) as error:
            raise RefusedError(
                f"needs {f'{module}.{name}'!r}, which can't be imported here ({error}): install "
                "its package, or put its folder on PYTHONPATH"
            ) from error
        return found

    def _describe_embedded_code(self, maker: str) -> str:
        """cloudpickle embeds a script's or notebook's class, with its name after its metaclass."""
        words = [word for _, word, _ in pickletools.genops(self._data) if isinstance(word, str)]
        classes = [name for kind, name in itertools.pairwise(words) if kind in ("type", "ABCMeta")]
        what = f"the class {classes[0]!r}" if classes else "a function"
        return f"the code of {what}, by {maker!r}"


def _untrusted(what: str) -> RefusedError:
    return RefusedError(
        f"asks for {what}, which is not on the allow-list and could run any code. If you trust "
        "the file, pass trust=True, or --trust on the command line"
    )
