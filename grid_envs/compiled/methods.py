"""Compiling an object's plain methods, for kernels that know nothing of the object.

Inside a compiled method, `self` is a named tuple of the attributes that the method and its helpers
read. A kernel calls the method by its frame, and passes addresses in place of arrays. So the
kernel is compiled once, and serves every object.
"""

import collections
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError
from numba.extending import overload_method

from grid_envs.compiled import digest, frames
from grid_envs.compiled.cloning import Cloner
from grid_envs.compiled.digest import Function
from grid_envs.compiled.frames import Frame
from grid_envs.compiled.intrinsics import NumbaType
from grid_envs.compiled.jit import OPTIONS, Kernel, inline, int64, kernel
from grid_envs.compiled.memory import array_at
from grid_envs.support.arrays import Array

COMPILE_ERRORS = (NumbaError, TypeError, ValueError, NotImplementedError)

# The forms of a method, by its parameters after `self`.
FILLS = 0  # (board, seat, out)
RATES = 1  # (board, seat) -> a number
MOVES = 2  # (board, seat, integer, out) -> a number
PICKS = 3  # (board, seat, uint64, out) -> a number

_UNCHECKED = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
_CHECKED = _UNCHECKED | {"_nrt": True, "boundscheck": True, "error_model": "python"}


class _Helper(NamedTuple):
    """A function that is reached through `self`."""

    function: Function
    takes_self: bool


_HELPERS: dict[type, dict[str, _Helper]] = {}  # Compiled copies, by the class of `self`.
_CLASSES: dict[str, type] = {}  # The class of `self`, by the digest of all the method's code.


def bind(owner: object, name: str, form: int, board: Array, out: Array, checked: bool) -> Frame:
    """Compile a method for arrays like `board` and `out`. `invoke` takes the frame's address.

    With `checked`, it may allocate, and every index is checked. Without, it is like a kernel.
    """
    helpers, values = _read_by(owner, name)
    code = digest.of_function(*(helper.function for helper in helpers.values()))
    key = digest.digest(code, list(helpers), list(values), checked)
    if key not in _CLASSES:
        fields: Any = [f"self_{each}" if each.startswith("_") else each for each in values]
        new_class: Any = collections.namedtuple
        cls = new_class(f"{type(owner).__name__}_{key[:16]}", fields)
        cls._fields = tuple(values)  # Numba reads this, and has nothing against an underscore.
        clone = Cloner(dict(_CHECKED if checked else _UNCHECKED))
        _HELPERS[cls] = {n: _Helper(clone(h.function), h.takes_self) for n, h in helpers.items()}
        _CLASSES[key] = cls
        for each in helpers:
            _declare_method(each)
    cls, held = _CLASSES[key], tuple(_constant(*each, checked) for each in values.items())
    kind = numba.typeof((cls(*held), board, out))
    adapter = _adapter(_HELPERS[cls][name].function, form, kind)
    return Frame(adapter, (types.int64,) * 5, (held, board, out))


@inline
def invoke(frame: int, board: int, seat: int, number: int, out: int) -> float:
    """Call a bound method on the arrays at the addresses `board` and `out`."""
    given = (int64(frame), int64(board), int64(seat), int64(number), int64(out))
    result: float = frames.call(frame, given, np.float64)
    return result


def _read_by(owner: object, name: str) -> tuple[dict[str, _Helper], dict[str, object]]:
    """A method and the others that it names, and the values of the other attributes that they do.

    Any attribute in their code counts if the owner has one of that name, whoever's it is.
    """
    helpers: dict[str, _Helper] = {}
    values: dict[str, object] = {"players": getattr(owner, "players", 0)}  # No tuple may be empty.
    pending = [name]
    for each in pending:  # The list grows meanwhile.
        if each in helpers or each in values or not hasattr(owner, each):
            continue
        value = getattr(owner, each)
        function = value.__func__ if inspect.ismethod(value) else value
        if digest.python_function(function) is None:
            values[each] = value
            continue
        helpers[each] = _Helper(function, takes_self=function is not value)
        for reached in digest.reach(function):
            if not digest.is_ours(reached):
                pending += digest.attributes(inspect.unwrap(reached).__code__)
    return helpers, values


def _constant(name: str, value: object, checked: bool) -> object:
    """An attribute as compiled code holds it. Every game shares it, so none may write to it."""
    if isinstance(value, list | set | dict):
        raise TypeError(f"self.{name} is a {type(value).__name__}: make it a tuple or an array")
    return np.broadcast_to(value, value.shape) if checked and type(value) is np.ndarray else value


@functools.cache
def _declare_method(name: str) -> None:
    """Let compiled code call `self.name(...)`, on whichever class of `self` has such a helper."""

    # Numba looks at a named tuple's own fields before `BaseTuple`, so this hides none of them.
    @overload_method(types.BaseTuple, name, strict=False, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
    def _forward(self: NumbaType, *arguments: NumbaType) -> Function | None:
        if name not in _HELPERS.get(getattr(self, "instance_class", tuple), ()):
            return None
        function, takes_self = _HELPERS[self.instance_class][name]
        if takes_self:
            return lambda self, *arguments: function(self, *arguments)
        return lambda self, *arguments: function(*arguments)


@functools.cache
def _adapter(method: Function, form: int, kind: NumbaType) -> Kernel:
    """A kernel that has the one signature which `invoke` calls, with the method merged into it."""

    def fills(frame: int, board: int, seat: int, number: int, out: int) -> float:
        self, boards, outs = frames.load(frame, kind)
        _refuse_other(method(self, array_at(board, boards), seat, array_at(out, outs)), out)
        return 0.0

    def rates(frame: int, board: int, seat: int, number: int, out: int) -> float:
        self, boards, _ = frames.load(frame, kind)
        return _number(method(self, array_at(board, boards), seat))

    def moves(frame: int, board: int, seat: int, number: int, out: int) -> float:
        self, boards, outs = frames.load(frame, kind)
        return _number(method(self, array_at(board, boards), seat, number, array_at(out, outs)))

    def picks(frame: int, board: int, seat: int, number: int, out: int) -> float:
        self, boards, outs = frames.load(frame, kind)
        word = np.uint64(number)
        return _number(method(self, array_at(board, boards), seat, word, array_at(out, outs)))

    adapters: tuple[Callable[..., float], ...] = (fills, rates, moves, picks)
    return cast(Kernel, kernel(adapters[form]))


@inline
def _refuse_other(returned: Array | None, out: int) -> None:
    if returned is not None and returned.ctypes.data != out:
        raise ValueError("it must fill the array that it is given, not return another")


@inline
def _number(returned: float | None) -> float:
    """NaN if a method has returned nothing, for its caller to refuse."""
    return np.nan if returned is None else returned * 1.0
