"""Tree reuse: carrying a part of one search's tree over to the next search."""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.planning.tree_search.tree import NO_NODE, Forest
from grid_envs.support.arrays import Array, Bools, Bytes, Floats

_LINKS = ("parent", "child", "sibling", "best_solved")  # The fields of a node that index nodes.


class Subtree(NamedTuple):
    """The rows of `Forest`'s arrays for the nodes of one tree, its root first.

    An env's state holds its opponent's subtrees, so these names and `NODE` are a file format.
    """

    nodes: Array
    positions: Bytes
    priors: Array
    rewards: Floats
    value_sums: Floats
    q_values: Floats

    @classmethod
    def of(cls, forest: Forest) -> "Subtree":
        """A view of a forest's first tree."""
        return cls(*(getattr(forest, name)[: forest.sizes[0]] for name in cls._fields))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def below(self, index: int) -> "Subtree":
        """A copy of a node and all its descendants."""
        inside = np.arange(len(self.nodes)) == index
        _mark_descendants(self.nodes, inside)
        subtree = Subtree(*(array.compress(inside, axis=0) for array in self))
        new_indices = np.where(inside, inside.cumsum() - 1, NO_NODE)
        for link in _LINKS:
            old_indices = subtree.nodes[link]
            subtree.nodes[link] = np.where(
                old_indices == NO_NODE, NO_NODE, new_indices[old_indices]
            )
        return subtree

    def from_position(self, position: Bytes) -> "Subtree | None":
        """The subtree of the most visited node that holds a position, if any does."""
        holds_position = (self.positions == position).all(axis=1)
        visits = np.where(holds_position, self.nodes["visits"], 0)
        return self.below(int(visits.argmax())) if visits.any() else None

    def copy_into(self, forest: Forest) -> None:
        """Make this subtree the first tree of an empty forest."""
        forest.sizes[0] = len(self.nodes)
        for name, array in self._asdict().items():
            getattr(forest, name)[: len(array)] = array


@kernel
def _mark_descendants(nodes: Array, inside: Bools) -> None:
    for index in range(1, len(nodes)):  # A node comes after its parent.
        inside[index] |= inside[nodes[index].parent]
