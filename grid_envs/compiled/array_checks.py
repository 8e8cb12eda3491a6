"""Checking each array as it enters a kernel from Python.

Numba's machine code trusts its caller, and compares only the size of an item. So it would read
floats as integers, or run over the gaps of a strided view. These checks cost a few nanoseconds.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.cpu import CPUContext
from numba.core.pythonapi import NativeValue, PythonAPI
from numba.np.numpy_support import as_dtype

from grid_envs.compiled.intrinsics import Builder, Module, NumbaType, Value

_BYTE, _INT = ir.IntType(8), ir.IntType(32)
_POINTER = _BYTE.as_pointer()
_HEADER = ir.ArrayType(_BYTE, object.__basicsize__)

# How NumPy's C structs begin, in versions 1 and 2 alike.
_DTYPE = ir.LiteralStructType([_HEADER, _POINTER, _BYTE, _BYTE, _BYTE])
_KIND, _BYTE_ORDER = 2, 4
_ARRAY = ir.LiteralStructType([_HEADER, _POINTER, _INT, *[_POINTER] * 3, _DTYPE.as_pointer(), _INT])
_DIMENSIONS, _ITS_DTYPE, _FLAGS = 2, 6, 7
_C_CONTIGUOUS = 1


class CheckingContext(CPUContext):  # type: ignore[misc]
    def get_python_api(self, builder: Builder) -> PythonAPI:
        return _CheckingAPI(self, builder)


class _CheckingAPI(PythonAPI):  # type: ignore[misc]
    def to_native_value(self, expected: NumbaType, given: Value) -> NativeValue:
        native = super().to_native_value(expected, given)
        if not isinstance(expected, types.Array):
            return native
        kind = _BYTE(ord(as_dtype(expected.dtype).kind))
        flags = _INT(_C_CONTIGUOUS if expected.layout == "C" else 0)
        arguments = [native.is_error, given, kind, _INT(expected.ndim), flags]
        return NativeValue(native.value, self.builder.call(self._refusal(self.module), arguments))

    def _refusal(self, module: Module) -> Value:
        """A function that sets an error and returns true, unless an array is as expected."""
        prototype = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t, self.pyobj, _BYTE, _INT, _INT])
        function = cgutils.get_or_insert_function(module, prototype, "refuse_array")
        if not function.is_declaration:
            return function
        function.linkage = "internal"
        function.attributes.add("noinline")
        builder = ir.IRBuilder(function.append_basic_block())
        refused_already, given, kind, dimensions, flags = function.args
        with builder.if_then(refused_already):
            builder.ret(cgutils.true_bit)

        def field(struct: Value, index: int) -> Value:
            return builder.load(cgutils.gep_inbounds(builder, struct, 0, index))

        array = builder.bitcast(given, _ARRAY.as_pointer())
        dtype = field(array, _ITS_DTYPE)
        for fault in (
            builder.icmp_unsigned("!=", field(dtype, _KIND), kind),
            builder.icmp_unsigned("==", field(dtype, _BYTE_ORDER), _BYTE(ord(">"))),
            builder.icmp_unsigned("!=", field(array, _DIMENSIONS), dimensions),
            builder.icmp_unsigned("!=", builder.and_(field(array, _FLAGS), flags), flags),
        ):
            with builder.if_then(fault, likely=False):
                message = "a kernel was given an array of another dtype or layout than it takes"
                PythonAPI(self.context, builder).err_set_string("PyExc_TypeError", message)
                builder.ret(cgutils.true_bit)
        builder.ret(cgutils.false_bit)
        return function
