"""Moves as the rows of a data set."""

import numpy as np

from grid_envs.support.arrays import Array

Rows = dict[str, Array]

COLUMNS = {
    "masks": np.bool_,
    "actions": np.int64,
    "rewards": np.float64,
    "seats": np.int64,
    "terminated": np.bool_,
    "truncated": np.bool_,
    "episodes": np.int64,
}
"""The dtype of each column but `observations`, which has the dtype of the observation space."""


def empty_rows(count: int, observation: Array, actions: int) -> Rows:
    """Uninitialised columns for `count` moves. `observation` is an example of the game's."""
    rows: Rows = {"observations": np.empty((count, *observation.shape), observation.dtype)}
    for name, dtype in COLUMNS.items():
        shape = (count, actions) if name == "masks" else (count,)
        rows[name] = np.empty(shape, dtype)
    return rows
