"""Memory access that Numba has no words for: eight cells at once, and prefetching."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _word_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, ir.IntType(64).as_pointer()), [index])


@intrinsic  # type: ignore[untyped-decorator]
def load_word(typing_context: Any, cells: Any, index: Any) -> Any:
    """Read eight cells of a contiguous array as one little-endian word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_pointer(context, builder, cells, *arguments), align=1)

    return types.uint64(cells, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_word(typing_context: Any, cells: Any, index: Any, word: Any) -> Any:
    """Write eight cells of a contiguous array at once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _word_pointer(context, builder, cells, *arguments[:2]), align=1)
        return context.get_dummy_value()

    return types.none(cells, types.intp, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_item(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading the item at a flat index into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        builder.call(function, [address, number(0), number(2), number(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate
