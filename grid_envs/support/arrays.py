"""Names for the array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]  # Of any dtype, such as a game's board or observation.
Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.int8]
Ints: TypeAlias = NDArray[np.int64]
Words: TypeAlias = NDArray[np.uint64]  # 64 bits each: random bits, RNG states or hashes.
Floats: TypeAlias = NDArray[np.float64]

Struct: TypeAlias = Any
"""One element of a structured array. Kernels read `record.field`; Python, `record["field"]`."""


def struct(**values: object) -> Struct:
    """A struct whose fields have the names, types and shapes of these values."""
    arrays = {}
    for name, value in values.items():
        # A Python integer may be an address, so it gets 64 bits on every platform.
        arrays[name] = np.asarray(value, np.int64 if type(value) is int else None)
    fields = [(name, array.dtype, array.shape) for name, array in arrays.items()]
    return np.array([tuple(arrays.values())], np.dtype(fields, align=True))[0]
