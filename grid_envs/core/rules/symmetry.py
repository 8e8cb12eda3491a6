"""Rotations and reflections of a board, applied to observations, masks and actions alike."""

import dataclasses
import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grid_envs.core.rules.game import Game
from grid_envs.core.validation.random_games import Specimen, is_built_in, specimen_of
from grid_envs.core.validation.symmetry_check import FalseSymmetryError, observation_order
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
    feature_order: Ints | None = None  # For any others: the old entry that each new entry shows.
    refusal: str | None = None  # Why the observations can't be turned, if they can't.

    def __call__(self, observations: Any, masks: Array, actions: Any) -> tuple[Any, Array, Any]:
        """Turn all three together."""
        return self.observations(observations), self.masks(masks), self.actions(actions)

    def boards(self, boards: ArrayLike) -> Array:
        """Turn anything that ends in the board's shape."""
        return _reordered("boards", boards, self.cell_order)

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
    """A game's symmetries. Those of a user's game are tested, and a false one is a `RulesError`."""
    declared = declared_symmetries(game)
    if is_built_in(game):
        return declared
    orders = tuple(each.cell_order.tobytes() + each.action_order.tobytes() for each in declared)
    return list(verified_symmetries(specimen_of(game), orders))


def declared_symmetries(game: Game) -> list[Symmetry]:
    """A game's symmetries, checked only for their form. They turn observations as boards."""
    name = type(game).__name__
    shapes = (np.shape(game.shown(game.start())), (game.action_count(),))
    found = []
    for pair in game.symmetries():
        orders = [np.array(each, np.int64) for each in pair]
        if tuple(order.shape for order in orders) != shapes or not all(map(_is_order, orders)):
            raise RulesError(
                f"{name}.symmetries must give pairs of orders, one of the cells in the shape "
                f"{shapes[0]} and one of the actions, with each number once"
            )
        found.append(Symmetry(cell_order=orders[0], action_order=orders[1]))
    if not found or not (_is_identity(found[0].cell_order) and _is_identity(found[0].action_order)):
        raise RulesError(f"{name}.symmetries must begin with the identity")
    return found


@functools.lru_cache(maxsize=32)
def verified_symmetries(specimen: Specimen, orders: object = None) -> list[Symmetry]:
    """The symmetries, each with its own way to turn observations. `orders` only keys the cache."""
    rulebook = specimen.rulebook
    identity, *others = declared_symmetries(rulebook.game)
    entries = np.arange(rulebook.box.low.size).reshape(rulebook.box.shape)
    found = [dataclasses.replace(identity, feature_order=entries)]
    for number, turn in enumerate(others, 1):
        try:
            order = observation_order(rulebook, turn)
        except FalseSymmetryError as fault:
            raise RulesError(
                f"{type(rulebook.game).__name__}.symmetries has a false pair, number {number} "
                f"counting from 0: {fault}"
            ) from None
        refusal = f"no order of their entries was found to follow symmetry number {number}"
        found.append(
            dataclasses.replace(turn, refusal=refusal)
            if order is None
            else dataclasses.replace(turn, feature_order=order)
        )
    return found


def _is_order(order: Ints) -> bool:
    return _is_identity(np.sort(order, None))


def _is_identity(order: Ints) -> bool:
    return np.array_equal(order.ravel(), np.arange(order.size))


def _reordered(name: str, items: ArrayLike, order: Ints) -> Array:
    """Items that end in the shape of `order`, which holds the old flat index of each new entry."""
    given = np.asarray(items)
    lead = given.shape[: -order.ndim]
    if given.shape[len(lead) :] != order.shape:
        raise ValueError(f"{name} must end in shape {order.shape}: {given.shape}")
    return np.take(given.reshape(*lead, order.size), order, -1)
