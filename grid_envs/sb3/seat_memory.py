"""What an agent keeps from move to move, for each game and seat."""

from typing import Any

import numpy as np

from grid_envs.core.engine import Engine
from grid_envs.support.arrays import Floats, Ints

_NO_GAME = -1


class SeatMemory:
    """An array of numbers for each seat of each of an engine's games. It lasts for one game."""

    def __init__(self, engine: Engine[Any], shape: tuple[int, ...]) -> None:
        seats = (engine.count, engine.options.players)
        self._values = np.zeros((*seats, *shape), np.float64)
        self._game_numbers = np.full(seats, _NO_GAME, np.int64)

    def recall(self, engine: Engine[Any], games: Ints, first: Floats | float) -> Floats:
        """What is kept for whoever moves next in `games`, or `first` on a seat's first move."""
        place = games, engine.turns()[games]
        values = self._values[place]
        new = self._game_numbers[place] != engine.episodes.numbers[games]
        values[new] = np.broadcast_to(first, values.shape)[new]
        return values

    def store(self, engine: Engine[Any], games: Ints, values: Floats) -> None:
        place = games, engine.turns()[games]
        self._values[place] = values
        self._game_numbers[place] = engine.episodes.numbers[games]
