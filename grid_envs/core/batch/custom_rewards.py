"""The part of a step's reward that no kernel computes: users' reward and shaping functions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from grid_envs.core.batch.episode import shaping
from grid_envs.core.rules import reward_terms
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.support.arrays import Array, Bools, Floats, Ints

SeenBy = Callable[[Ints], Array]
"""Takes a seat for each game, and returns a new array of the boards as those seats see them."""


class CustomRewards(NamedTuple):
    """Calls the functions among the options, for an engine or a simulator alike."""

    options: Options[Game]

    @property
    def has_functions(self) -> bool:
        return bool(self.options.reward_terms.functions or self.options.shaping_terms.functions)

    def rewards(
        self, before: Array, actions: Ints, after: Array, info: Callable[[], dict[str, Any]]
    ) -> Floats:
        """Return the weighted rewards for a batch of moves. Each function gets its own arrays."""
        rewards = np.zeros(len(actions))
        for function, weight in self.options.reward_terms.functions:
            arguments = before.copy(), actions.copy(), after.copy(), info()
            rewards += weight * reward_terms.ask("reward", function, len(actions), *arguments)
        return rewards

    def potentials(self, seen_by: SeenBy, seats: Ints, terminated: Bools) -> Floats:
        """Return the shaping functions' potentials for `seats`, which has a row for each game."""
        potentials = np.zeros(seats.shape)
        for function, weight in self.options.shaping_terms.functions:
            for column in range(seats.shape[1]):
                boards = seen_by(seats[:, column])
                values = reward_terms.ask("shaping", function, len(seats), boards)
                potentials[:, column] += weight * values
        potentials[terminated] = 0
        return potentials

    def shaping(self, before: Floats, after: Floats) -> Floats:
        """Return the shaping reward for the change between two results of `potentials`."""
        return np.asarray(shaping(self.options.discount, before, after, False))
