"""What a family fills in to offer a `Simulator` and tree search: its rules, on bare positions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from grid_envs.core import terms
from grid_envs.core.engine import Engine
from grid_envs.core.options import Options
from grid_envs.support.arrays import Array, Bools, Floats, Ints

EngineT = TypeVar("EngineT", bound=Engine[Any])

NO_MOVE = -1


class Dynamics(ABC, Generic[EngineT]):
    """A family's rules as functions of a batch of positions.

    `positions` is a contiguous array `(n, width)`, whose dtype and columns the family chooses. A
    method returns new arrays and leaves its arguments alone. The `Simulator` has checked them:
    actions are legal, and no game that is played on has finished.

    :param engine: One game with no opponent. It supplies the options, rules and spaces.
    """

    CANT_CARRY: ClassVar[Mapping[str, object]] = {}
    """The family's options that need more than a position, with the value that turns each off."""

    CHANCE: ClassVar[bool] = False
    """Whether chance follows every move. If so, define `odds` and `resolve`."""

    CHANCE_TERMS: ClassVar[tuple[str, ...]] = ()
    """The named rewards that depend on what chance does after the move."""

    def __init__(self, engine: EngineT) -> None:
        self.engine = engine
        self._box = engine.box(engine.options.observation)
        self._reward: terms.Terms = engine.options.reward_terms
        self._shaping: terms.Terms = engine.options.shaping_terms
        only_names = not (self._reward.functions or engine.options.shaping)
        # Whether an afterstate is paid the same as each of its outcomes.
        self.pays_before_chance = only_names and self._reward.named.keys().isdisjoint(
            self.CHANCE_TERMS
        )
        # Whether only the end pays: 1 to a winner, with the losers sharing -1. A search then knows
        # that nothing beats a win, and can prove one without trying every move.
        self.decisive = only_names and self._reward.named == {"outcome": 1}

    # What every family defines.

    @abstractmethod
    def from_engine(self, engine: EngineT) -> Array:
        """The position of each game of an engine that has the same rules."""

    @abstractmethod
    def from_boards(self, boards: Array, seats: Ints | None) -> Array:
        """Check a user's integer boards `(n, rows, cols)`. `seats` are in range, if given."""

    @abstractmethod
    def play(self, positions: Array, actions: Ints) -> Array:
        """The afterstates: each position after its move, and before any chance."""

    @abstractmethod
    def pay(self, before: Array, actions: Ints, after: Array) -> Floats:
        """What the named rewards pay each seat, `(n, players)`, for the step to `after`."""

    @abstractmethod
    def observe(self, positions: Array) -> Array:
        """The observation of the seat to move, `(n, ...)`, flat or in its own shape."""

    @abstractmethod
    def masks(self, positions: Array) -> Bools:
        """The legal actions, `(n, actions)`. A finished game has none."""

    @abstractmethod
    def boards(self, positions: Array) -> Array:
        """The boards as users see them, `(n, rows, cols)`."""

    # What a family may define.

    def terminated(self, positions: Array) -> Bools:
        """Which games have finished."""
        return np.asarray(~self.masks(positions).any(1))

    def seats(self, positions: Array) -> Ints:
        """The seat to move. A game for several players must define it."""
        if self.engine.options.players > 1:
            raise NotImplementedError(f"{type(self).__name__} must say which seat is to move")
        return np.zeros(len(positions), np.int64)

    def potentials(self, positions: Array) -> Floats:
        """The weighted named shaping terms of each seat, `(n, players)`, if the family has any."""
        raise NotImplementedError

    def shaping_boards(self, positions: Array, seats: Ints) -> Array:
        """The boards that users' functions get, as `Engine._shaping_boards` gives them."""
        return self.boards(positions)

    def info(self, positions: Array) -> dict[str, Array]:
        """The family's own part of the `info` that users' reward functions get."""
        return {}

    def odds(self, afterstates: Array) -> Floats:
        """The probability of each outcome that chance knows, `(n, outcomes)`."""
        raise NotImplementedError

    def resolve(self, afterstates: Array, outcomes: Ints) -> Array:
        """The positions after these outcomes, which are columns of `odds` that are above 0."""
        raise NotImplementedError

    def play_forced(self, positions: Array) -> tuple[Ints, Ints]:
        """Play on, in place, while the seat to move has a move that no other can be better than.

        Return each game's first such move, or `NO_MOVE`, and how many were played. Only a search
        of a `decisive` game without chance calls this, to save evaluating those positions.
        """
        count = len(positions)
        return np.full(count, NO_MOVE, np.int64), np.zeros(count, np.int64)

    @staticmethod
    def for_playing(trained: Options) -> Mapping[str, object]:
        """Options that the `mcts` agent changes, if its model was trained with the given ones."""
        return {}

    def adopt(self, positions: Array) -> Array:
        """Take in positions that were made under the same rules but another observation or reward.

        Their width may differ only by last columns that can be worked out from the others.
        """
        return positions

    # What is built on those.

    def new_observations(self, count: int) -> Array:
        """Flat rows for a kernel to write observations to."""
        return np.empty((count, math.prod(self._box.shape)), self._box.dtype)

    def shown_masks(self, positions: Array) -> Bools:
        """The masks as an env shows them: a finished game allows everything."""
        masks = self.masks(positions)
        masks[self.terminated(positions)] = True
        return masks

    def rewards(self, before: Array, actions: Ints, after: Array) -> Floats:
        """All that a step pays, `(n, players)`. Reward functions pay only the seat that moved."""
        paid = self.pay(before, actions, after)
        if not len(paid):
            return paid
        for function, weight in self._reward.functions:
            movers = self.seats(before)
            boards = self.shaping_boards(before, movers), self.shaping_boards(after, movers)
            info = self.info(after) | {
                "action_mask": self.shown_masks(after).view(np.int8),
                "illegal": np.zeros(len(paid), np.bool_),
            }
            arguments = boards[0], actions.copy(), boards[1], info
            answer = terms.ask("reward", function, len(paid), *arguments)
            paid[np.arange(len(paid)), movers] += weight * answer
        if self.engine.options.shaping:
            paid += self.engine.options.discount * self._potentials(after) - self._potentials(
                before
            )
        return paid

    def _potentials(self, positions: Array) -> Floats:
        count, players = len(positions), self.engine.options.players
        total = self.potentials(positions) if self._shaping.named else np.zeros((count, players))
        for function, weight in self._shaping.functions:
            for seat in range(players):
                boards = self.shaping_boards(positions, np.full(count, seat, np.int64))
                total[:, seat] += weight * terms.ask("shaping", function, count, boards)
        total[self.terminated(positions)] = 0
        return total
