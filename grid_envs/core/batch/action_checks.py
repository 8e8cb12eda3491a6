"""Checks that keep actions outside the action space away from the kernels."""

import operator
from typing import SupportsIndex, cast

import numpy as np

from grid_envs.compiled.jit import brief_kernel
from grid_envs.support.arrays import Ints
from grid_envs.support.checks import brief

_INT64 = np.dtype(np.int64)  # NumPy accepts a dtype faster than a type.


def checked_action(action: object, count: int) -> int:
    """Return one action as an int, or raise if it isn't in `Discrete(count)`."""
    if type(action) is int and 0 <= action < count:  # This test of the usual case saves time.
        return action
    try:
        index = operator.index(cast(SupportsIndex, action))
    except TypeError:
        index = None
    if index is None or type(action) is bool or not 0 <= index < count:
        raise ValueError(f"action must be an integer from 0 to {count - 1}, not {brief(action)}")
    return index


def checked_text(text: object) -> str:
    """Return a move that is given as text, or raise if it is anything else."""
    if not isinstance(text, str):
        raise TypeError(f"text must be a string that names a move, not {brief(text)}")
    return text


def checked_actions(actions: object, games: int, count: int) -> Ints:
    """Return one action per game as contiguous int64, or raise if any isn't in the space."""
    try:
        given = np.asarray(actions)
    except ValueError:  # The lists are ragged.
        given = np.empty(0)
    if given.shape != (games,) or given.dtype.kind not in "iu":
        raise ValueError(
            f"actions must be integers of shape ({games},), "
            f"not {given.dtype} of shape {given.shape}: {brief(actions)}"
        )
    plain = np.ascontiguousarray(given, _INT64)
    if _any_outside(plain, count):
        game = np.flatnonzero((plain < 0) | (plain >= count))[0]
        raise ValueError(
            f"actions must be integers from 0 to {count - 1}, not {given[game]} (game {game})"
        )
    return plain


@brief_kernel
def _any_outside(actions: Ints, count: int) -> bool:
    outside = False
    for i in range(len(actions)):
        outside |= (actions[i] < 0) | (actions[i] >= count)
    return outside
