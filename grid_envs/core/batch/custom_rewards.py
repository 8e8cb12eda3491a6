"""The part of a step's reward that no kernel can pay: users' own reward and shaping functions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from grid_envs.core.batch.episode import shaping
from grid_envs.core.rules import reward_terms
from grid_envs.core.rules.options import Options
from grid_envs.support.arrays import Array, Bools, Floats, Ints

SeenBy = Callable[[Ints], Array]
"""A new array of some games' boards as the given seats see them, in the form for functions."""


class CustomRewards(NamedTuple):
    """Calls the functions among the options, for an engine or a simulator alike."""

    options: Options[Any]

    @property
    def has_functions(self) -> bool:
        return bool(self.options.reward_terms.functions or self.options.shaping_terms.functions)

    def rewards(
        self, before: Array, actions: Ints, after: Array, info: Callable[[], dict[str, Any]]
    ) -> Floats:
        """What the reward functions pay for a batch of moves. Each gets arrays of its own."""
        paid = np.zeros(len(actions))
        for function, weight in self.options.reward_terms.functions:
            arguments = before.copy(), actions.copy(), after.copy(), info()
            paid += weight * reward_terms.ask("reward", function, len(actions), *arguments)
        return paid

    def potentials(self, seen_by: SeenBy, seats: Ints, terminated: Bools) -> Floats:
        """The shaping functions' potentials for `seats`, which has a row for each game."""
        found = np.zeros(seats.shape)
        for function, weight in self.options.shaping_terms.functions:
            for column in range(seats.shape[1]):
                boards = seen_by(seats[:, column])
                found[:, column] += weight * reward_terms.ask(
                    "shaping", function, len(seats), boards
                )
        found[terminated] = 0
        return found

    def shaping(self, before: Floats, after: Floats) -> Floats:
        """What a step pays for the change between two results of `potentials`."""
        return np.asarray(shaping(self.options.discount, before, after, False))
