"""What an agent keeps from move to move, for each game and seat."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.support.arrays import Bools, Floats, Ints

_NO_GAME = -1


class SeatMemory:
    """An array of numbers for each seat of each game of any engine. It lasts for one game.

    A copy starts empty.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._kept: WeakKeyDictionary[Engine[Any], tuple[Floats, Ints]] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[object, ...]:
        return SeatMemory, (self._shape,)

    def recall(self, engine: Engine[Any], games: Ints, first: Floats | float) -> Floats:
        """What is kept for whoever moves next in `games`, or `first` on a seat's first move."""
        (kept, game_numbers), place = self._of(engine), (games, engine.turns()[games])
        values = kept[place]
        new = game_numbers[place] != engine.episodes.numbers[games]
        values[new] = np.broadcast_to(first, values.shape)[new]
        return values

    def store(self, engine: Engine[Any], games: Ints, values: Floats) -> None:
        (kept, game_numbers), place = self._of(engine), (games, engine.turns()[games])
        kept[place], game_numbers[place] = values, engine.episodes.numbers[games]

    def stored(self, engine: Engine[Any]) -> tuple[Floats, Bools]:
        """A copy of what is kept for an engine, and which seats have any in this episode."""
        kept, game_numbers = self._of(engine)
        return kept.copy(), game_numbers == engine.episodes.numbers[:, None]

    def restore(self, engine: Engine[Any], stored: object) -> None:
        """Go on from what `stored` gave. Anything else leaves the memory empty."""
        kept, game_numbers = self._of(engine)
        game_numbers[:] = _NO_GAME
        if isinstance(stored, tuple) and np.shape(stored[0]) == kept.shape:
            kept[:], is_current = stored
            game_numbers[:] = np.where(is_current, engine.episodes.numbers[:, None], _NO_GAME)

    def _of(self, engine: Engine[Any]) -> tuple[Floats, Ints]:
        if engine not in self._kept:
            seats = (engine.count, engine.options.players)
            self._kept[engine] = np.zeros(seats + self._shape), np.full(seats, _NO_GAME, np.int64)
        return self._kept[engine]
