"""Reading and writing eight cells of an int8 array at once, inside kernels."""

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
