"""Memory access that Numba lacks: eight bytes at once, prefetching, and raw addresses.

A word is eight bytes. `NUMBA_BOUNDSCHECK` doesn't cover these functions.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import RequireLiteralValue

from grid_envs.compiled.intrinsics import (
    Builder,
    Context,
    Definition,
    NumbaType,
    Signature,
    Value,
    intrinsic,
)

_FEW_WORDS = 10  # Up to this length, `clear_words` avoids `memset`.


def _data(context: Context, builder: Builder, array_type: NumbaType, array: Value) -> Value:
    return context.make_array(array_type)(context, builder, array).data


def data_of(context: Context, builder: Builder, array_type: NumbaType, array: Value) -> Value:
    """Generate a pointer to an array's first byte."""
    return builder.bitcast(_data(context, builder, array_type, array), cgutils.voidptr_t)


def _byte_pointer(
    context: Context, builder: Builder, array_type: NumbaType, array: Value, index: Value
) -> Value:
    return builder.gep(data_of(context, builder, array_type, array), [index], inbounds=True)


def _word_pointer(builder: Builder, data: Value, index: Value) -> Value:
    return builder.gep(builder.bitcast(data, ir.IntType(64).as_pointer()), [index])


def _row(context: Context, builder: Builder, kind: NumbaType, data: Value, length: Value) -> Value:
    """An array with one axis, which doesn't own its data."""
    stride = length.type(context.get_abi_sizeof(data.type.pointee))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=data, shape=[length], strides=[stride], itemsize=stride, meminfo=None
    )
    return array._getvalue()


@intrinsic
def load_word(typing_context: Context, cells: NumbaType, index: NumbaType) -> Definition:
    """Read eight cells of a contiguous array as one little-endian word."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        data = _data(context, builder, cells, values[0])
        return builder.load(_word_pointer(builder, data, values[1]), align=1)

    return types.uint64(cells, types.intp), generate


@intrinsic
def store_word(
    typing_context: Context, cells: NumbaType, index: NumbaType, word: NumbaType
) -> Definition:
    """Write eight cells of a contiguous array at once."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        data = _data(context, builder, cells, values[0])
        builder.store(values[2], _word_pointer(builder, data, values[1]), align=1)
        return context.get_dummy_value()

    return types.none(cells, types.intp, types.uint64), generate


@intrinsic
def prefetch_item(typing_context: Context, array: NumbaType, index: NumbaType) -> Definition:
    """Start loading the item at a flat index into the cache."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        item = builder.gep(_data(context, builder, array, values[0]), [values[1]])
        pointer = ir.IntType(8).as_pointer()
        number = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], prototype)
        for_reading = number(0)
        second_level = number(2)
        as_data = number(1)
        builder.call(prefetch, [builder.bitcast(item, pointer), for_reading, second_level, as_data])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


@intrinsic
def stack_array(typing_context: Context, length: NumbaType, dtype: NumbaType) -> Definition:
    """An uninitialised array of a small constant length, on the stack. Never return it."""
    if not isinstance(length, types.IntegerLiteral):
        raise RequireLiteralValue("the length of a stack array must be a constant")
    kind = types.Array(dtype.instance_type, 1, "C")

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), length.literal_value)
        size = context.get_constant(types.intp, length.literal_value)
        return _row(context, builder, kind, data, size)

    return kind(length, dtype), generate


@intrinsic
def if_dtype(typing_context: Context, array: NumbaType, dtype: NumbaType) -> Definition:
    """The array if it has this dtype, else None, so that code for other dtypes isn't compiled."""
    matches = array.dtype == dtype.instance_type

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        return values[0] if matches else context.get_dummy_value()

    return (array if matches else types.none)(array, dtype), generate


@intrinsic
def array_at(typing_context: Context, address: NumbaType, like: NumbaType) -> Definition:
    """The memory at an address, as an array with the dtype and shape of a contiguous one."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        array = context.make_array(like)(context, builder, values[1])
        convert = builder.inttoptr if isinstance(address, types.Integer) else builder.bitcast
        array.data = convert(values[0], array.data.type)
        return array._getvalue()

    return like(address, like), generate


@intrinsic
def view_at(
    typing_context: Context, row: NumbaType, first: NumbaType, length: NumbaType, dtype: NumbaType
) -> Definition:
    """A view of `length` items of any dtype, which begins at byte `first` of a contiguous array."""
    kind = types.Array(dtype.instance_type, 1, "C")

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        data = _byte_pointer(context, builder, row, *values[:2])
        item = context.get_data_type(kind.dtype)
        return _row(context, builder, kind, builder.bitcast(data, item.as_pointer()), values[2])

    return kind(row, types.int64, types.int64, dtype), generate


@intrinsic
def clear_bytes(typing_context: Context, array: NumbaType, count: NumbaType) -> Definition:
    """Set the first `count` bytes of a contiguous array to 0."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        cgutils.memset(builder, data_of(context, builder, array, values[0]), values[1], 0)
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


@intrinsic
def clear_words(
    typing_context: Context, array: NumbaType, first: NumbaType, count: NumbaType
) -> Definition:
    """Zero `count` words of a contiguous array, from byte `first` on, if they are read soon after.

    A short `memset` of unknown length may use a masked store, and reading such a store back stalls
    the processor for longer than a whole move takes. So a few words are stored one by one. Those
    stores are atomic, because LLVM would turn a loop of plain stores into a `memset` again.
    """

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        words = values[2]
        word = words.type
        data = _byte_pointer(context, builder, array, *values[:2])
        prototype = ir.FunctionType(ir.IntType(1), [word])
        is_constant = builder.module.declare_intrinsic("llvm.is.constant", [word], prototype)
        is_many = builder.icmp_signed(">", words, word(_FEW_WORDS))
        suits_memset = builder.or_(builder.call(is_constant, [words]), is_many)
        with builder.if_else(suits_memset) as (then, otherwise):
            with then:
                cgutils.memset(builder, data, builder.mul(words, word(8)), 0)
            with otherwise, cgutils.for_range(builder, words) as loop:
                pointer = _word_pointer(builder, data, loop.index)
                builder.store_atomic(word(0), pointer, "monotonic", 8)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64), generate


@intrinsic
def copy_row(
    typing_context: Context, target: NumbaType, source: NumbaType, count: NumbaType
) -> Definition:
    """Copy the first `count` bytes of one contiguous array to another, which it doesn't overlap."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        to = data_of(context, builder, target, values[0])
        cgutils.raw_memcpy(builder, to, data_of(context, builder, source, values[1]), values[2], 1)
        return context.get_dummy_value()

    return types.none(target, source, types.int64), generate


@intrinsic
def copy_bytes(
    typing_context: Context, target: NumbaType, source: NumbaType, count: NumbaType
) -> Definition:
    """Copy `count` bytes from one address to another. The two stretches must not overlap."""

    def generate(context: Context, builder: Builder, _: Signature, values: list[Value]) -> Value:
        pointers = [builder.inttoptr(address, cgutils.voidptr_t) for address in values[:2]]
        cgutils.raw_memcpy(builder, *pointers, values[2], 1)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), generate
