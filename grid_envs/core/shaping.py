"""Potential-based reward shaping, which leaves the best policy unchanged."""

from collections.abc import Callable

import numpy as np

from grid_envs.core.options import Shaping
from grid_envs.support.arrays import Array, Bools, Floats
from grid_envs.support.checks import brief


def potentials(
    shaping: Shaping, terminated: Bools, boards: Callable[[], Array], term: Callable[[str], Array]
) -> Floats:
    """Each game's potential: a weighted sum of named terms, or a user's function of the boards."""
    total = np.zeros(len(terminated))
    if callable(shaping):
        answer = shaping(boards())
        try:
            total = np.asarray(answer, np.float64)
        except (TypeError, ValueError):
            total = np.empty(0)
        if total.shape != terminated.shape or not np.isfinite(total).all():
            raise ValueError(
                f"shaping must return one finite number per board, shape {terminated.shape}, "
                f"not {brief(answer)}"
            )
    elif shaping:
        for name, weight in shaping.items():
            total += weight * term(name)
    return np.where(terminated, 0.0, total)
