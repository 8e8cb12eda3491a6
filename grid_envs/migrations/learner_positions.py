"""AlphaZero's `positions.npz` in its first format."""

import numpy as np

from grid_envs.support.arrays import Array


def upgrade(arrays: dict[str, Array]) -> dict[str, Array]:
    """The arrays of a file of any format, in today's."""
    if arrays["format"] == 1:  # Self-play had no forks.
        no_forks = np.zeros(arrays["latest_ended"].shape, np.bool_)
        arrays = arrays | {"format": np.array(2), "latest_forked": no_forks}
    return arrays
