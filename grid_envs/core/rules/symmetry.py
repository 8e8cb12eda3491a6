"""Rotations and reflections of a board, applied to observations, masks and actions alike."""

import dataclasses
import itertools
from typing import TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from grid_envs.core.rules.game import Game
from grid_envs.errors import RulesError
from grid_envs.pickling import PickledByKind
from grid_envs.support.arrays import Array, Ints

Observations = TypeVar("Observations", Array, dict[str, Array])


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
class Symmetry(PickledByKind):
    """One rotation or reflection. Every method takes a single item or a batch of any shape.

    An order holds, for each entry of a transformed array, the flat index of the entry that it
    comes from.
    """

    cell_order: Ints
    action_order: Ints
    plane_order: Ints | None = None  # For observations that hold a plane per action.
    feature_order: Ints | None = None  # For observations that are not shaped like the board.
    refusal: str | None = None  # Why the observations can't be transformed, if they can't.

    def __call__(
        self, observations: Observations, masks: Array, actions: ArrayLike
    ) -> tuple[Observations, Array, Ints]:
        """Transform observations, masks and actions together."""
        return self.observations(observations), self.masks(masks), self.actions(actions)

    def boards(self, boards: ArrayLike) -> Array:
        """Transform any array whose last axes have the board's shape."""
        return _reordered("boards", boards, self.cell_order)

    @overload
    def observations(self, observations: dict[str, Array]) -> dict[str, Array]: ...
    @overload
    def observations(self, observations: ArrayLike) -> Array: ...
    def observations(self, observations: dict[str, Array] | ArrayLike) -> dict[str, Array] | Array:
        """Transform observations of the env's own kind, with their masks if they hold any."""
        if isinstance(observations, dict):
            return {
                "observation": self._arrays(observations["observation"]),
                "action_mask": self.masks(observations["action_mask"]),
            }
        return self._arrays(observations)

    def masks(self, masks: ArrayLike) -> Array:
        """Transform masks, or anything else with one entry per action, such as a policy."""
        return _reordered("masks", masks, self.action_order)

    def actions(self, actions: ArrayLike) -> Ints:
        """The actions that do on the transformed board what `actions` did on the original."""
        given = np.asarray(actions)
        count = len(self.action_order)
        if given.dtype.kind not in "iu" or ((given < 0) | (given >= count)).any():
            raise ValueError(f"actions must be integers from 0 to {count - 1}")
        transformed: Ints = np.argsort(self.action_order)[given]
        return transformed

    def _arrays(self, observations: ArrayLike) -> Array:
        """Transform observations that hold no mask."""
        if self.refusal is not None:
            raise ValueError(f"these observations can't be transformed: {self.refusal}")
        if self.feature_order is not None:
            return _reordered("observations", observations, self.feature_order)
        planes = self.boards(observations)
        return planes if self.plane_order is None else np.take(planes, self.plane_order, -3)


def declared_symmetries(game: Game) -> list[Symmetry]:
    """The symmetries that a game declares, with only their shapes and numbers checked.

    They transform observations as they do boards. `validation.symmetry_check` tests them by play.
    """
    name = type(game).__name__
    board_shape = np.shape(game.shown(game.start()))
    symmetries = []
    for pair in game.symmetries():
        orders = [np.array(order, np.int64) for order in pair]
        has_shapes = [order.shape for order in orders] == [board_shape, (game.action_count(),)]
        if not (has_shapes and all(map(_is_permutation, orders))):
            raise RulesError(
                f"{name}.symmetries must give pairs of orders, one of the cells in the shape "
                f"{board_shape} and one of the actions, with each number once"
            )
        symmetries.append(Symmetry(cell_order=orders[0], action_order=orders[1]))
    if not symmetries or not _is_identity(symmetries[0]):
        raise RulesError(f"{name}.symmetries must begin with the identity")
    return symmetries


def _is_permutation(order: Ints) -> bool:
    return _counts_up(np.sort(order, None))


def _is_identity(symmetry: Symmetry) -> bool:
    return _counts_up(symmetry.cell_order) and _counts_up(symmetry.action_order)


def _counts_up(order: Ints) -> bool:
    return np.array_equal(order.ravel(), np.arange(order.size))


def _reordered(name: str, items: ArrayLike, order: Ints) -> Array:
    """Apply an order to the last axes of `items`, which must have the order's shape."""
    given = np.asarray(items)
    batch_shape = given.shape[: -order.ndim]
    if given.shape[len(batch_shape) :] != order.shape:
        raise ValueError(f"{name} must end in shape {order.shape}: {given.shape}")
    return np.take(given.reshape(*batch_shape, order.size), order, -1)
