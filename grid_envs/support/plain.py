"""Turning values into the plain dicts, lists, strings and numbers that JSON can hold."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def plain(value: object, stand_in: Callable[[object], object]) -> Any:
    """The value as JSON would give it back. `stand_in` replaces any part that JSON can't hold."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item, stand_in) for item in value]
    if isinstance(value, Mapping):
        return {str(plain(key, stand_in)): plain(item, stand_in) for key, item in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    return stand_in(value)
