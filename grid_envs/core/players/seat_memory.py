"""What an agent carries from move to move, for each game and seat."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.rules.game import Game
from grid_envs.pickling import Stored
from grid_envs.support.arrays import Bools, Floats, Ints

_NO_EPISODE = -1


class _Slots(NamedTuple):
    """The memory for the games of one engine."""

    values: Floats  # (games, seats, *shape)
    episodes: Ints  # (games, seats): the number of the episode in which the values were stored


class SeatMemory(Stored):
    """An array of numbers for each seat of each game of any engine, which lasts for one episode.

    A copy of a `SeatMemory` starts empty.
    """

    STORED: ClassVar = {"shape": "_shape"}
    NOT_STORED = ("_slots_by_engine",)

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._slots_by_engine: WeakKeyDictionary[Engine[Game], _Slots] = WeakKeyDictionary()

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        SeatMemory.__init__(self, fields["shape"])

    def recall(self, engine: Engine[Game], games: Ints, first: Floats | float) -> Floats:
        """Return the values of the seat to move in each game, or `first` on its first move."""
        slots = self._slots(engine)
        seats = engine.turns()[games]
        values: Floats = slots.values[games, seats]
        is_first_move = slots.episodes[games, seats] != engine.episodes.numbers[games]
        values[is_first_move] = np.broadcast_to(first, values.shape)[is_first_move]
        return values

    def store(self, engine: Engine[Game], games: Ints, values: Floats) -> None:
        """Set the values of the seat to move in each game."""
        slots = self._slots(engine)
        seats = engine.turns()[games]
        slots.values[games, seats] = values
        slots.episodes[games, seats] = engine.episodes.numbers[games]

    def stored(self, engine: Engine[Game]) -> tuple[Floats, Bools]:
        """Return a copy of an engine's values, and which of them belong to the current episodes."""
        slots = self._slots(engine)
        is_current = slots.episodes == engine.episodes.numbers[:, None]
        return slots.values.copy(), is_current

    def restore(self, engine: Engine[Game], stored: object) -> None:
        """Go on from what `stored` returned. Anything else leaves the memory empty."""
        slots = self._slots(engine)
        slots.episodes[:] = _NO_EPISODE
        if isinstance(stored, tuple) and np.shape(stored[0]) == slots.values.shape:
            values, is_current = stored
            slots.values[:] = values
            slots.episodes[:] = np.where(is_current, engine.episodes.numbers[:, None], _NO_EPISODE)

    def _slots(self, engine: Engine[Game]) -> _Slots:
        if engine not in self._slots_by_engine:
            games_and_seats = (engine.count, engine.options.players)
            self._slots_by_engine[engine] = _Slots(
                values=np.zeros(games_and_seats + self._shape),
                episodes=np.full(games_and_seats, _NO_EPISODE, np.int64),
            )
        return self._slots_by_engine[engine]
