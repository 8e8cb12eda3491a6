"""Carrying a part of one search's tree over to the next."""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.planning.tree_search.tree import NONE, Forest
from grid_envs.support.arrays import Array, Bools, Bytes, Floats


class Subtree(NamedTuple):
    """The rows of `Forest`'s arrays for the nodes of one tree, its root first."""

    nodes: Array
    positions: Bytes
    priors: Array
    rewards: Floats
    totals: Floats
    worths: Floats

    @classmethod
    def of(cls, forest: Forest) -> "Subtree":
        """A view of a forest's first tree."""
        return cls(*(getattr(forest, name)[: forest.sizes[0]] for name in cls._fields))

    def below(self, at: int) -> "Subtree":
        """A copy of a node and all that descend from it."""
        inside = np.arange(len(self.nodes)) == at
        _mark_descendants(self.nodes, inside)
        part = Subtree(*(array.compress(inside, 0) for array in self))
        places = np.append(np.where(inside, inside.cumsum() - 1, NONE), NONE)  # NONE is the last.
        for link in ("parent", "child", "sibling", "surest"):
            part.nodes[link] = places[part.nodes[link]]
        return part

    def leading_from(self, position: Bytes) -> "Subtree | None":
        """The part that begins at a position, if the search has been there."""
        visits = self.nodes["visits"] * (self.positions == position).all(1)
        return self.below(int(visits.argmax())) if visits.any() else None

    def plant(self, forest: Forest) -> None:
        """Make it the first tree of a new forest."""
        forest.sizes[0] = len(self.nodes)
        for name, array in self._asdict().items():
            getattr(forest, name)[: len(array)] = array


@kernel
def _mark_descendants(nodes: Array, inside: Bools) -> None:
    for at in range(1, len(nodes)):  # A node comes after its parent.
        inside[at] |= inside[nodes[at].parent]
