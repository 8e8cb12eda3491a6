"""Digests of everything that decides a kernel's machine code.

Numba watches only the file that a function is in. But a kernel contains the functions that it
calls and the values of the constants that they read, so these are followed wherever they live.
"""

import enum
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import llvmlite
import numba
import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

from grid_envs.compiled.intrinsics import NumbaType

_VERSIONED = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}  # Known by `toolchain`.
_SETTINGS = (
    *("BOUNDSCHECK", "DEBUG_JIT", "DEBUGINFO_DEFAULT", "ENABLE_AVX"),
    *("LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE", "USING_SVML"),
)
_PLAIN = (type(None), int, float, complex, str, bytes, range, slice, np.dtype, enum.Enum)

Callee = Callable[..., object]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def settings() -> list[str]:
    """Numba's settings that change the code, such as `NUMBA_BOUNDSCHECK`, as they are now."""
    numba.config.reload_config()
    return [repr(getattr(numba.config, name)) for name in _SETTINGS]


@functools.cache
def toolchain() -> str:
    """The versions of everything that compiles, this folder included."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return digest(sys.version, numba.__version__, llvmlite.__version__, np.__version__, sources)


def of_function(function: Callee) -> str:
    """Covers the function's code and constants, and those of all that it calls, at any depth."""
    reached, digests = [function], []
    for each in reached:  # The list grows meanwhile.
        own, callees = _survey(each)
        reached += [callee for callee in callees if callee not in reached]
        digests.append((own, [reached.index(callee) for callee in callees]))
    return digest(digests)


def of_type(kind: NumbaType) -> str:
    """Numba's name for a named tuple leaves out the order of its fields, and whose class it is."""
    if isinstance(kind, types.BaseTuple):
        named = _of_class(kind.instance_class) if isinstance(kind, types.BaseNamedTuple) else None
        return digest(named, [of_type(member) for member in kind])
    if isinstance(kind, types.TypeRef):
        return digest("the type", of_type(kind.instance_type))
    if isinstance(kind, types.Dispatcher):
        return of_function(kind.dispatcher)
    return str(kind)


@functools.cache  # Numba, too, keeps a function as it first saw it.
def _survey(function: Callee) -> tuple[str, list[Callee]]:
    """The digest of one function by itself, and the functions that it names."""
    manner: object
    if isinstance(function, Dispatcher):
        plain, manner = function.py_func, (type(function), function.targetoptions, function.locals)
    elif isinstance(function, _Intrinsic):
        plain, manner = function._defn, None
    else:  # What `numba.extending.overload` compiles for it is most likely in the same file.
        plain, manner = function, _source_file(function)
    names = sorted(set(_names(plain.__code__)))
    callees: list[Callee] = []
    read = [(name, plain.__globals__[name]) for name in names if name in plain.__globals__]
    closure = [cell.cell_contents for cell in plain.__closure__ or ()]
    inputs = (plain.__code__, plain.__defaults__, *closure, *read)
    own = digest(plain.__module__, plain.__qualname__, manner, _describe(inputs, names, callees))
    return own, list(dict.fromkeys(callees))


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that some code names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe(value: object, names: list[str], callees: list[Callee]) -> object:
    """Plain data that tells a value from any other. Functions in it are added to `callees`."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, tuple):
        return _of_class(type(value)), [_describe(item, names, callees) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, CodeType):
        shape = (value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames)
        return shape, _describe(value.co_consts, names, callees)
    if isinstance(value, ModuleType):
        if _is_versioned(value.__name__):
            return value.__name__
        attributes = vars(value)
        return [  # Each name is followed once, since modules may hold each other.
            (name, _describe(attributes[name], [n for n in names if n != name], callees))
            for name in names
            if name in attributes
        ]
    if isinstance(value, Dispatcher | _Intrinsic) or (
        isinstance(value, FunctionType) and not _is_versioned(value.__module__ or "")
    ):
        callees.append(value)
        return "callee", callees.index(value)
    if isinstance(value, type):
        return _of_class(value)
    if isinstance(value, types.Type):
        return of_type(value)
    # A function such as `np.maximum`, or an object that no kernel can read.
    return type(value).__name__, getattr(value, "__module__", ""), getattr(value, "__name__", "")


def _of_class(cls: type) -> object:
    members = list(cls) if issubclass(cls, enum.Enum) else None
    fields = getattr(cls, "_fields", None), getattr(cls, "_field_defaults", None)
    return cls.__module__, cls.__qualname__, fields, members


def _is_versioned(module: str) -> bool:
    return module.partition(".")[0] in _VERSIONED


def _source_file(function: Callee) -> bytes:
    path = Path(inspect.getfile(function))
    return path.read_bytes() if path.is_file() else b""
