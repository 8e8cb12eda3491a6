"""Checks of single arguments.

Each check returns the value as a plain Python object, or raises an error that says what it accepts.
"""

import math
import numbers
import reprlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeGuard

import numpy as np

brief = reprlib.repr
"""A `repr` that is short enough for an error message."""


def is_integer(value: object) -> TypeGuard[int]:
    """Whether this is a Python or NumPy integer. `True` and `False` are not."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def integer(name: str, value: object, low: int, high: int | None = None) -> int:
    """An integer from `low` to `high`, both included."""
    accepts = f"an integer from {low} up" if high is None else f"an integer from {low} to {high}"
    if not is_integer(value):
        raise TypeError(f"{name} must be {accepts}, not {brief(value)}")
    if value < low or (high is not None and value > high):
        raise ValueError(f"{name} must be {accepts}, not {brief(value)}")
    return int(value)


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`, both included."""
    if not math.isfinite(low):
        accepts = "a finite number"
    elif not math.isfinite(high):
        accepts = f"a number from {low:g} up"
    else:
        accepts = f"a number from {low:g} to {high:g}"
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be {accepts}, not {brief(value)}")
    try:
        plain = float(value)
    except OverflowError:
        plain = math.inf
    if not (math.isfinite(plain) and low <= plain <= high):
        raise ValueError(f"{name} must be {accepts}, not {brief(value)}")
    return plain


def flag(name: str, value: object) -> bool:
    """True or False. No other value counts as either."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {brief(value)}")
    return bool(value)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    """One of some strings."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices)}, not {brief(value)}")
    return str(value)


def board_size(value: object, low: int, high: int) -> tuple[int, int]:
    """Rows and columns, from a pair or from the side of a square."""
    sides = value.tolist() if isinstance(value, np.ndarray) else value
    if is_integer(sides):
        sides = (sides, sides)
    problem = f"size must be an integer or (rows, cols), each {low} to {high}, not {brief(value)}"
    if not (isinstance(sides, list | tuple) and len(sides) == 2 and all(map(is_integer, sides))):
        raise TypeError(problem)
    if not all(low <= side <= high for side in sides):
        raise ValueError(problem)
    return int(sides[0]), int(sides[1])


def listing(names: Iterable[str]) -> str:
    """Names in quotes and separated by commas, for a message."""
    return ", ".join(map(repr, names))


def mapping(name: str, value: object) -> dict[str, Any]:
    """A mapping with strings as its keys, as a new dict."""
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise TypeError(f"{name} must map names to values, not be {brief(value)}")
    return dict(value)
