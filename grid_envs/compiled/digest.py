"""Digests of everything that decides a function's machine code.

Numba watches only the file that a function is in. But a kernel contains the functions that it
calls and the values of the constants that they read, so these are followed wherever they live.
"""

import dis
import enum
import functools
import hashlib
import secrets
import sys
import sysconfig
from collections.abc import Callable, Mapping
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeVar

import llvmlite
import numba
import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.typing import templates

from grid_envs.compiled.intrinsics import NumbaType, Signature

# The code of these libraries is not followed, since `toolchain` covers their versions.
_LIBRARIES = [Path(library.__path__[0]) for library in (numba, llvmlite, np)]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_PROCESS = secrets.token_hex(8)
_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUG_JIT",
    "DEBUGINFO_DEFAULT",
    "ENABLE_AVX",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
)
_PLAIN = (type(None), int, float, complex, str, bytes, range, slice, np.dtype)
_NAMED = (FunctionType, BuiltinFunctionType, MethodType, np.ufunc, type(np.sum))
_SPECIAL_METHODS = (
    "__new__",
    "__eq__",
    "__ne__",
    "__lt__",
    "__le__",
    "__gt__",
    "__ge__",
    "__bool__",
    "__len__",
    "__getitem__",
    "__iter__",
    "__contains__",
)

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


class Survey(NamedTuple):
    """The digest of one function by itself, and the functions that it names."""

    digest: str
    callees: list[Function]


class Unassigned:
    """Stands in for an outer variable that has no value yet."""


_INTERNAL: dict[Function, Survey | None] = {}
_OPAQUE: dict[int, object] = {}  # Kept alive, so that no other object gets the same `id`.


def mark_internal(function: F) -> F:
    """Note one of this package's kernels or parts. It never changes, so it is surveyed once."""
    _INTERNAL[function] = None
    return function


def is_internal(function: Function) -> bool:
    """Whether a function is one of this package's kernels or parts, and not a user's."""
    return function in _INTERNAL


def digest(*parts: object) -> str:
    """A hash of plain data."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def settings() -> list[str]:
    """Numba's settings that change the code, such as `NUMBA_BOUNDSCHECK`, as they are now."""
    numba.config.reload_config()
    return [repr(getattr(numba.config, name)) for name in _SETTINGS]


@functools.cache
def toolchain() -> str:
    """A digest of the versions of Python, Numba, llvmlite and NumPy, and of this package's code."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return digest(sys.version, numba.__version__, llvmlite.__version__, np.__version__, sources)


def reach(*functions: Function) -> dict[Function, Survey]:
    """These functions and all that they call, at any depth, in a fixed order."""
    found: dict[Function, Survey] = {}
    pending = list(functions)
    for function in pending:  # The list grows meanwhile.
        if function not in found:
            found[function] = _INTERNAL.get(function) or _survey(function)
            pending += found[function].callees
    _INTERNAL.update({function: found[function] for function in found.keys() & _INTERNAL.keys()})
    return found


def of_function(*functions: Function) -> str:
    """A digest of the code and constants of some functions, and of all that they call."""
    surveys = reach(*functions)
    indices = {function: index for index, function in enumerate(surveys)}
    call_graph = [
        (survey.digest, [indices[callee] for callee in survey.callees])
        for survey in surveys.values()
    ]
    return digest(call_graph)


def of_values(values: Mapping[str, object]) -> str:
    """A digest of numbers, strings, tuples and the contents of arrays."""
    return digest(_describe(tuple(values.items()), [], []))


def of_type(kind: NumbaType) -> str:
    """Text that identifies a Numba type.

    Numba's own name won't do: it leaves out a named tuple's class and the order of its fields.
    """
    if isinstance(kind, types.BaseTuple):
        named = _of_class(kind.instance_class) if isinstance(kind, types.BaseNamedTuple) else None
        return digest(named, [of_type(member) for member in kind])
    if isinstance(kind, types.EnumMember | types.EnumClass | types.NamedTupleClass):
        return digest(str(kind), _of_class(kind.instance_class))
    if isinstance(kind, types.TypeRef):
        return digest("the type", of_type(kind.instance_type))
    return str(kind)


@functools.cache
def names(code: CodeType, *operations: str) -> list[str]:
    """The names that some code and its inner functions use in operations such as `LOAD_GLOBAL`."""
    return sorted({name for operation, name in _uses_of_names(code) if operation in operations})


@functools.cache
def _uses_of_names(code: CodeType) -> list[tuple[str, str]]:
    instructions = dis.get_instructions(code) if code.co_names else ()
    uses = [(step.opname, step.argval) for step in instructions if step.opcode in dis.hasname]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            uses += _uses_of_names(constant)
    return uses


def attributes(code: CodeType) -> list[str]:
    """The names of the attributes that some code reads or sets."""
    return names(code, "LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR")


def globals_of(plain: FunctionType) -> dict[str, object]:
    """The values of the global names that a function reads."""
    read = names(plain.__code__, "LOAD_GLOBAL")
    return {name: plain.__globals__[name] for name in read if name in plain.__globals__}


def closure_of(plain: FunctionType) -> list[object]:
    """The values of the outer variables that a function reads."""
    values = []
    for cell in plain.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:
            values.append(Unassigned())
    return values


def special_methods(cls: type) -> list[str]:
    """The special methods that a user wrote for a named tuple or enum, which Numba would ignore."""
    methods = {name: python_function(getattr(cls, name, None)) for name in _SPECIAL_METHODS}
    # `namedtuple` writes a `__new__` too, under the name of a module that it makes up.
    return [
        name
        for name, method in methods.items()
        if method and not str(method.__module__).startswith("namedtuple_")
    ]


def python_function(value: object) -> FunctionType | None:
    """The Python function behind a plain or jitted function. None for the toolchain's own."""
    plain = vars(value)["__wrapped__"] if isinstance(value, Dispatcher | _Intrinsic) else value
    if isinstance(plain, FunctionType) and not _is_toolchain_file(plain.__code__.co_filename):
        return plain
    return None


def is_toolchain(module: ModuleType) -> bool:
    """Whether a module comes with Python, NumPy or Numba. A user's may have the name of one."""
    file = vars(module).get("__file__")
    if file is None:
        return getattr(module.__spec__, "origin", None) in ("built-in", "frozen")
    return _is_toolchain_file(file)


@functools.cache
def _is_toolchain_file(file: str) -> bool:
    path = Path(file)
    if file.startswith("<frozen ") or any(map(path.is_relative_to, _LIBRARIES)):
        return True
    return path.is_relative_to(_STANDARD_LIBRARY) and "site-packages" not in path.parts


def declared_signatures(function: Function) -> list[Signature]:
    """The only signatures that a function takes, if `numba.njit` was given any."""
    if isinstance(function, Dispatcher) and not function._can_compile:  # type: ignore[attr-defined]
        return list(function.nopython_signatures)
    return []


def _survey(function: Function) -> Survey:
    plain = python_function(function)
    assert plain is not None
    jit_options = None
    if isinstance(function, Dispatcher):
        jit_options = function.targetoptions, function.locals, declared_signatures(function)
    code = plain.__code__
    callees: list[Function] = []
    inputs = (
        code,
        plain.__defaults__,
        tuple((plain.__kwdefaults__ or {}).items()),
        *closure_of(plain),
        *globals_of(plain).items(),
    )
    described = _describe(inputs, attributes(code), callees)
    return Survey(digest(plain.__module__, code.co_qualname, jit_options, described), callees)


def _describe(value: object, attributes: list[str], callees: list[Function]) -> object:
    """Plain data that tells a value from any other. Functions in it are added to `callees`."""
    if isinstance(value, enum.Enum):
        return _of_class(type(value)), value.name
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, tuple):
        return _of_class(type(value)), [_describe(item, attributes, callees) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, CodeType):
        shape = (value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames)
        parameters = (value.co_argcount, value.co_kwonlyargcount, value.co_flags)
        return shape, parameters, _describe(value.co_consts, attributes, callees)
    if isinstance(value, ModuleType):
        if is_toolchain(value):
            return value.__name__
        return _describe_module(value, attributes, callees)
    if isinstance(value, type):
        return _of_class(value)
    if isinstance(value, types.Type):
        return of_type(value)
    if isinstance(value, templates.Signature):
        return [of_type(kind) for kind in (value.return_type, *value.args)]
    if isinstance(value, _Intrinsic) and value.__module__.startswith(f"{__package__}."):
        return value.__module__, value.__name__  # `toolchain` covers this package's source.
    if callable(value) and python_function(value):
        callees.append(value)
        return "callee", len(callees)
    if isinstance(value, _NAMED):
        return getattr(value, "__module__", ""), getattr(value, "__name__", "")
    if callable(value) or hasattr(value, "_numba_type_"):
        # The object's code can't be seen, so its description matches only the very same object.
        _OPAQUE[id(value)] = value
        return _PROCESS, id(value)
    return type(value).__name__  # No kernel can use such a value.


def _describe_module(module: ModuleType, attributes: list[str], callees: list[Function]) -> object:
    """Describe those members of a user's module that the code may read."""
    members = []
    for name in attributes:
        if name in vars(module):
            # Each name is followed once, since modules may import each other.
            remaining = [other for other in attributes if other != name]
            members.append((name, _describe(vars(module)[name], remaining, callees)))
    return members


def _of_class(cls: type) -> object:
    members = None
    if issubclass(cls, enum.Enum):
        members = [(name, member.value) for name, member in cls.__members__.items()]
    fields = getattr(cls, "_fields", None), getattr(cls, "_field_defaults", None)
    return cls.__module__, cls.__qualname__, fields, members, special_methods(cls)
