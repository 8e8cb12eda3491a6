"""Rotations and reflections of a board, applied to observations, masks and actions alike."""

import dataclasses
import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grid_envs.core.game import Game, defines
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Array, Ints


def cell_orders(rows: int, cols: int) -> list[Ints]:
    """For each symmetry, identity first: the old cell that each new cell shows, as a grid.

    A square board has eight. An oblong one has the four that keep its shape.
    """
    grid = np.arange(rows * cols, dtype=np.int64).reshape(rows, cols)
    bases = [grid, grid.T] if rows == cols else [grid]
    return [
        base[::down, ::across].copy()
        for base, down, across in itertools.product(bases, (1, -1), (1, -1))
    ]


@dataclasses.dataclass(frozen=True, eq=False)
class Symmetry:
    """One rotation or reflection. Every method takes a single item or a batch of any shape."""

    cell_order: Ints
    action_order: Ints
    plane_order: Ints | None = None  # For observations that hold a plane per action.
    feature_order: Ints | None = None  # For flat ones: the old entry that each new entry shows.
    refusal: str | None = None  # Why the observations can't be turned, if they can't.

    def __call__(self, observations: Any, masks: Array, actions: Any) -> tuple[Any, Array, Any]:
        """Turn all three together."""
        return self.observations(observations), self.masks(masks), self.actions(actions)

    def boards(self, boards: ArrayLike) -> Array:
        """Turn anything that ends in the board's shape."""
        grids = np.asarray(boards)
        lead = grids.shape[: -self.cell_order.ndim]
        if grids.shape[len(lead) :] != self.cell_order.shape:
            raise ValueError(f"boards must end in shape {self.cell_order.shape}: {grids.shape}")
        return np.take(grids.reshape(*lead, self.cell_order.size), self.cell_order, -1)

    def observations(self, observations: Any) -> Any:
        """Turn observations of the env's own kind, with their masks if they hold any."""
        if isinstance(observations, dict):
            return {
                "observation": self.observations(observations["observation"]),
                "action_mask": self.masks(observations["action_mask"]),
            }
        if self.refusal is not None:
            raise ValueError(f"these observations can't be turned: {self.refusal}")
        if self.feature_order is not None:
            return _reordered("observations", observations, self.feature_order)
        turned = self.boards(observations)
        return turned if self.plane_order is None else np.take(turned, self.plane_order, -3)

    def masks(self, masks: ArrayLike) -> Array:
        """Turn masks, or anything else with one entry per action, such as a policy."""
        return _reordered("masks", masks, self.action_order)

    def actions(self, actions: ArrayLike) -> Any:
        """The actions that do on the turned board what these did on the original."""
        given, count = np.asarray(actions), len(self.action_order)
        if given.dtype.kind not in "iu" or ((given < 0) | (given >= count)).any():
            raise ValueError(f"actions must be integers from 0 to {count - 1}")
        return np.argsort(self.action_order)[given]


def symmetries_of(game: Game) -> list[Symmetry]:
    """A game's symmetries, checked for their form. `grid_envs.check` tests that they are true."""
    shown, box = np.asarray(game.shown(game.start())), game.observation_space()
    found = []
    for pair in game.symmetries():
        cells, actions = (np.array(each, np.int64) for each in pair)
        for order, shape in (cells, shown.shape), (actions, (game.action_count(),)):
            if order.shape != shape or (np.sort(order, None) != np.arange(order.size)).any():
                raise RulesError(
                    f"{type(game).__name__}.symmetries must give pairs of orders, one of the cells "
                    f"in the shape {shown.shape} and one of the actions, with each number once"
                )
        features, refusal = None, None
        if not (defines(game, "observe") or defines(game, "shown")):  # The seat follows the cells.
            features = np.r_[cells.ravel(), cells.size : box.shape[0]]
        elif box.shape[-cells.ndim :] != cells.shape or not defines(game, "observe"):
            refusal = f"their shape {box.shape} doesn't end in that of the board, {cells.shape}"
        found.append(Symmetry(cells, actions, None, features, refusal))
    return found


def _reordered(name: str, rows: ArrayLike, order: Ints) -> Array:
    given = np.asarray(rows)
    if given.shape[-1:] != order.shape:
        raise ValueError(f"{name} must end in shape {order.shape}: {given.shape}")
    return np.take(given, order, -1)
