"""Values in the form that JSON gives back."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def plain(value: object, stand_in: Callable[[object], object]) -> Any:
    """Dicts, lists, strings and numbers. `stand_in` gives what takes the place of anything else."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [plain(each, stand_in) for each in value]
    if isinstance(value, Mapping):
        return {str(plain(key, stand_in)): plain(each, stand_in) for key, each in value.items()}
    return value if value is None or isinstance(value, str | int | float) else stand_in(value)
