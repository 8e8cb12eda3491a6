"""Names for the array types that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.int8]
Ints: TypeAlias = NDArray[np.int64]
Words: TypeAlias = NDArray[np.uint64]
Floats: TypeAlias = NDArray[np.float64]

Struct: TypeAlias = Any
"""One element of a structured array. Kernels read `record.field`; Python, `record["field"]`."""


def struct(**values: object) -> Struct:
    """A struct whose fields have the names, types and shapes of these values."""
    # Python's integers may be addresses, and NumPy 1 would give them 32 bits on Windows.
    arrays = {n: np.asarray(v, np.int64 if type(v) is int else None) for n, v in values.items()}
    layout = np.dtype([(name, each.dtype, each.shape) for name, each in arrays.items()], align=True)
    return np.array([tuple(arrays.values())], layout)[0]
