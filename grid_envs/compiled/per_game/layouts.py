"""Deciding which of a kernel's values become constants in its machine code, and which stay data.

Whole numbers, strings and the shapes of arrays are constants, so that the compiler can unroll and
vectorize by them. Floats and the contents of arrays are data, which the code reads from a table of
64-bit words. So changing a weight or the contents of an array compiles nothing.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from grid_envs.compiled import digest
from grid_envs.compiled.digest import Function
from grid_envs.compiled.intrinsics import Builder, Context, NumbaType, Value
from grid_envs.compiled.scopes import BoundMethodType, ScopeType

_SUPPORTED_TYPES = (
    types.Number,
    types.Boolean,
    types.NoneType,
    types.UnicodeType,
    types.Bytes,
    types.EnumMember,
    types.NumberClass,
    types.DType,
    types.Array,
    types.Record,
    types.EnumClass,
    types.NamedTupleClass,
)


class Layout(ABC):
    """How compiled code loads one value, whose Numba type is `kind`."""

    kind: NumbaType

    @abstractmethod
    def load(self, context: Context, builder: Builder, table: Value) -> Value:
        """Generate the code that gives the value."""

    @abstractmethod
    def constants(self) -> object:
        """Plain data that is equal for two layouts only if they generate the same code."""


class Linkable(ABC):
    """A value that has a table of its own, and functions that the linker must define."""

    kind: NumbaType

    @property
    @abstractmethod
    def table(self) -> "Table":
        """The table that the value points to at run time."""

    @abstractmethod
    def constants(self) -> object:
        """Plain data that is equal for two values only if they generate the same code."""

    @abstractmethod
    def define(self, context: Context, module: ir.Module) -> list[bytes]:
        """Add the value's functions to a module, and return the bitcode of the parts they call."""


class Table:
    """The data of some values, as 64-bit words. It keeps alive all that the words point to.

    :param free_axes: How many leading axes of each array have a length that is data, and not a
        constant. With any, the arrays must be contiguous.
    """

    def __init__(self, values: Mapping[str, object], free_axes: int = 0) -> None:
        self._free_axes = free_axes
        self._word_list: list[int] = []
        self.values = values
        self.linkables: list[Linkable] = []
        self.layouts = {name: self._lay_out(value) for name, value in values.items()}
        self.words = np.array(self._word_list, np.uint64)
        self.address: int = self.words.ctypes.data

    def constants(self) -> object:
        return {name: layout.constants() for name, layout in self.layouts.items()}

    def define(self, context: Context, module: ir.Module) -> list[bytes]:
        return [code for linkable in self.linkables for code in linkable.define(context, module)]

    def _lay_out(self, value: object) -> Layout:
        kind = type_of(value)
        if isinstance(value, Linkable):
            self.linkables.append(value)
            return _Address(kind, self._add(value.table.address), value.constants())
        if isinstance(value, tuple):
            return _Tuple(kind, [self._lay_out(item) for item in value])
        if isinstance(value, np.ndarray):
            word = self._add(value.ctypes.data)
            for length in value.shape[: self._free_axes]:
                self._add(length)
            return _Array(kind, word, value.shape[self._free_axes :], value.strides)
        if isinstance(value, np.void):
            address = np.frombuffer(value.data, np.uint8).ctypes.data
            return _Address(kind, self._add(address), None)
        if isinstance(value, float | np.floating):
            bits = np.float64(value).view(np.uint64).item()
            return _Float(kind, self._add(bits))
        return _Constant(kind, value)

    def _add(self, word: int) -> int:
        """Append a word, and return its index."""
        self._word_list.append(word)
        return len(self._word_list) - 1


class Scope(Linkable):
    """Values for a part to read as attributes. The other parameters are those of `ScopeType`."""

    def __init__(
        self,
        label: str,
        values: Mapping[str, object],
        *,
        free_axes: int = 0,
        methods: Mapping[str, Function] | None = None,
        functions: Mapping[str, Function] | None = None,
        refusals: Mapping[str, str] | None = None,
        code: str = "",
    ) -> None:
        self._table = Table(values, free_axes)
        fields = {name: layout.kind for name, layout in self._table.layouts.items()}
        flags = {name: value for name, value in values.items() if isinstance(value, bool)}
        self.kind = ScopeType(
            label, fields, flags, methods or {}, functions or {}, refusals or {}, code
        )

    @property
    def table(self) -> Table:
        return self._table

    def constants(self) -> object:
        return self.table.constants()

    def define(self, context: Context, module: ir.Module) -> list[bytes]:
        for name, layout in self.table.layouts.items():
            reader = self.kind.reader(module, context, name)
            if reader.is_declaration:
                reader.attributes.add("alwaysinline")
                builder = ir.IRBuilder(reader.append_basic_block())
                builder.ret(layout.load(context, builder, reader.args[0]))
        return self.table.define(context, module)


class BoundMethod(Linkable):
    """One of a scope's `methods`, as a value for a part to call."""

    def __init__(self, scope: Scope, name: str) -> None:
        self._scope = scope
        self.kind = BoundMethodType(scope.kind, name)

    @property
    def table(self) -> Table:
        return self._scope.table

    def constants(self) -> object:
        return self._scope.constants()

    def define(self, context: Context, module: ir.Module) -> list[bytes]:
        return self._scope.define(context, module)


def type_of(value: object) -> NumbaType:
    """The type that compiled code holds a value as. A `TypeError` says that there is none."""
    if isinstance(value, Linkable):
        return value.kind
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([type_of(item) for item in value], type(value))
    if not isinstance(value, list | set | dict):
        try:
            kind = numba.typeof(value)
        except (ValueError, numba.NumbaError):
            kind = None
        if isinstance(kind, _SUPPORTED_TYPES):
            return kind
    if isinstance(value, int):
        raise TypeError("a number of over 64 bits")
    raise TypeError(f"a {type(value).__name__}")


def load_word(builder: Builder, table: Value, index: int, kind: ir.Type) -> Value:
    """Read a word that stays the same while a kernel runs, so it may be read before a loop."""
    word = builder.gep(table, [ir.IntType(64)(8 * index)], inbounds=True)
    value = builder.load(builder.bitcast(word, kind.as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@dataclasses.dataclass
class _Constant(Layout):
    kind: NumbaType
    value: object

    def load(self, context: Context, builder: Builder, table: Value) -> Value:
        return context.get_constant_generic(builder, self.kind, self.value)

    def constants(self) -> object:
        return self.value


@dataclasses.dataclass
class _Float(Layout):
    kind: NumbaType
    word: int

    def load(self, context: Context, builder: Builder, table: Value) -> Value:
        double = load_word(builder, table, self.word, ir.DoubleType())
        return context.cast(builder, double, types.float64, self.kind)

    def constants(self) -> object:
        return "float"


@dataclasses.dataclass
class _Address(Layout):
    kind: NumbaType
    word: int
    target_constants: object  # The constants of what the address points to.

    def load(self, context: Context, builder: Builder, table: Value) -> Value:
        return load_word(builder, table, self.word, context.get_value_type(self.kind))

    def constants(self) -> object:
        return digest.of_type(self.kind), self.target_constants


@dataclasses.dataclass
class _Tuple(Layout):
    kind: NumbaType
    items: list[Layout]

    def load(self, context: Context, builder: Builder, table: Value) -> Value:
        items = [item.load(context, builder, table) for item in self.items]
        return context.make_tuple(builder, self.kind, items)

    def constants(self) -> object:
        return [item.constants() for item in self.items]


@dataclasses.dataclass
class _Array(Layout):
    """An array that doesn't own its data. The lengths of its free axes follow its address."""

    kind: NumbaType
    word: int
    fixed_shape: tuple[int, ...]
    strides: tuple[int, ...]  # Used only if the array is not contiguous.

    def load(self, context: Context, builder: Builder, table: Value) -> Value:
        item = context.get_data_type(self.kind.dtype)
        item_size = cgutils.intp_t(context.get_abi_sizeof(item))
        free_axes = range(self.kind.ndim - len(self.fixed_shape))
        shape = [load_word(builder, table, self.word + 1 + n, cgutils.intp_t) for n in free_axes]
        shape += map(cgutils.intp_t, self.fixed_shape)
        strides = list(map(cgutils.intp_t, self.strides))
        if self.kind.layout == "C":
            stride = item_size
            for axis in reversed(range(len(shape))):
                strides[axis] = stride
                stride = builder.mul(stride, shape[axis])
        data = load_word(builder, table, self.word, item.as_pointer())
        array = context.make_array(self.kind)(context, builder)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None
        )
        return array._getvalue()

    def constants(self) -> object:
        return self.fixed_shape, None if self.kind.layout == "C" else self.strides
