"""Agents and options as results and records name them."""

import os
from collections.abc import Mapping

import numpy as np


def name_of(source: object) -> str:
    """An agent's name or path, or else the name of its function or class."""
    if isinstance(source, list | tuple):
        return ",".join(map(name_of, source))
    if isinstance(source, str | os.PathLike):
        return str(source)
    return str(getattr(source, "__name__", type(source).__name__))


def plain(value: object) -> object:
    """An option's value as JSON can hold it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, Mapping):
        return {name_of(key): plain(each) for key, each in value.items()}
    return value if value is None or isinstance(value, int | float) else name_of(value)
