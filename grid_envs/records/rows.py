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
"""Beside `observations`, which have the dtype of their space."""


def empty_rows(count: int, observation: Array, actions: int) -> Rows:
    """Room for so many moves. `observation` is any of the game's."""
    rows: Rows = {name: np.empty(count, dtype) for name, dtype in COLUMNS.items()}
    return (
        {"observations": np.empty((count, *observation.shape), observation.dtype)}
        | rows
        | {"masks": np.empty((count, actions), np.bool_)}
    )
