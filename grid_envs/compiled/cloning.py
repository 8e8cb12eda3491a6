"""Compiling copies of a user's functions, so that every helper gets the options of its caller.

Numba doesn't pass bounds checking on to the functions that a function calls. And it keeps a
function as it first saw it, though a notebook may have redefined what that function reads.
"""

import dataclasses
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.errors import TypingError
from numba.extending import overload_attribute
from numpy.lib.stride_tricks import as_strided

from grid_envs.compiled import digest
from grid_envs.compiled.digest import Function
from grid_envs.compiled.intrinsics import NumbaType
from grid_envs.compiled.jit import with_unique_symbol


@dataclasses.dataclass
class Cloner:
    """Makes one compiled copy of each function that it meets, under Numba's `options`."""

    options: dict[str, object]
    _clones: dict[object, Function] = dataclasses.field(default_factory=dict)

    def __call__(self, value: Any, attributes: tuple[str, ...] = ()) -> Any:
        """A copy of a function, or of a module with copies as its `attributes`, or the value."""
        if isinstance(value, ModuleType) and not digest.is_versioned(value.__name__):
            module = ModuleType(value.__name__)
            for name in vars(value).keys() & attributes:
                others = tuple(each for each in attributes if each != name)
                setattr(module, name, self(vars(value)[name], others))
            return module
        plain = digest.python_function(value)
        if not (plain and isinstance(value, FunctionType | Dispatcher)) or digest.is_ours(value):
            return value
        return self._clones.get(value) or self._clone(value, plain)

    def _clone(self, function: Function, plain: FunctionType) -> Function:
        scope: dict[str, object] = {"__name__": plain.__module__}
        cells = tuple(CellType() for _ in plain.__closure__ or ())
        is_checked = self.options.get("boundscheck")
        code = _with_checked_flat(plain.__code__) if is_checked else plain.__code__
        copy = FunctionType(code, scope, None, plain.__defaults__, cells)
        compile_it = numba.njit(locals=getattr(function, "locals", {}), **self.options)
        self._clones[function] = compile_it(with_unique_symbol(copy))  # It may call itself.
        attributes = tuple(digest.attributes(plain.__code__))
        for name, value in digest.globals_of(plain).items():
            scope[name] = self(value, attributes)
        for cell, original in zip(cells, plain.__closure__ or (), strict=True):
            cell.cell_contents = self(original.cell_contents, attributes)
        return self._clones[function]


def _with_checked_flat(code: CodeType) -> CodeType:
    """Numba never checks the index in `array.flat[index]`, so the copy uses a flat view."""
    return code.replace(
        co_names=tuple("flat_view" if name == "flat" else name for name in code.co_names),
        co_consts=tuple(
            _with_checked_flat(each) if isinstance(each, CodeType) else each
            for each in code.co_consts
        ),
    )


@overload_attribute(types.Array, "flat_view", strict=False)  # type: ignore[untyped-decorator]
def _flat_view(array: NumbaType) -> Function:
    if array.layout != "C":
        raise TypingError("flat needs a contiguous array: index this one by its axes")
    return lambda array: as_strided(array, (array.size,), (array.itemsize,))
