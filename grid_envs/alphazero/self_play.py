"""Games in which a search plays every seat."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from grid_envs.alphazero.cache import Cache
from grid_envs.alphazero.settings import Settings
from grid_envs.core.evaluator import Evaluate
from grid_envs.core.options import Options
from grid_envs.core.position import ENDED, PHASE
from grid_envs.planning import Simulator, searching
from grid_envs.planning.steps import Steps
from grid_envs.support.arrays import Array, Bools, Bytes, Floats

_OPENINGS_PER_LENGTH = 4096
_MOVES_CACHED = 6


class Moves(NamedTuple):
    """One move in each of some games."""

    positions: Bytes  # Before it.
    policies: Array  # What the search made of those,
    values: Floats  # and expected for each seat.
    rewards: Floats  # For each seat.
    ended: Bools


def allowed_opening(options: Options[Any], wanted: int) -> int:
    """The length nearest to `wanted` that the game takes as its `opening`."""
    for length in range(wanted, 0, -1):
        with suppress(ValueError):
            return options.changed(opening=length).opening
    return 0


def first_positions(sim: Simulator, longest: int, rng: np.random.Generator) -> Bytes:
    """Positions to begin games from: the game's own starts, after up to so many random moves."""
    options = sim._steps.options
    lengths = range(longest + 1) if longest else [options.opening]
    dealers = (Simulator._of(options.changed(opening=length)) for length in lengths)
    parts = [each.initial(_OPENINGS_PER_LENGTH, int(rng.integers(2**32))) for each in dealers]
    return sim._positions(sim.concatenate(parts))


class SelfPlay:
    """A group of games that one thread plays. A new one takes the place of each that ends."""

    def __init__(
        self,
        steps: Steps[Any],
        evaluate: Evaluate,
        firsts: Bytes,
        games: int,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self._steps, self._firsts, self._rng = steps, firsts, rng
        self._positions = self._new_games(games)
        self._lengths = np.zeros(games, np.int64)
        self.ended_lengths: list[int] = []  # Its owner empties it.
        slots, sample = _MOVES_CACHED * games * settings.simulations, firsts[:2]
        self._cache = Cache(evaluate, slots + 1, steps.observe(sample), steps.masks(sample))
        how = searching.Settings(settings.simulations, explore=True)
        self._search = searching.Search(steps, self._cache, settings.discount, how)

    def play(self, turns: int) -> list[Moves]:
        """Play so many moves in every game, by the weights as they now are."""
        self._cache.forget()
        return [self._move() for _ in range(turns)]

    def _move(self) -> Moves:
        before, rng = self._positions, self._rng
        found = self._search.run(before, rng.integers(2**64, size=len(before), dtype=np.uint64))
        after, rewards = self._steps.step(before, found.actions)
        self._positions = self._steps.sample(after, rng)
        ended = self._positions[:, PHASE] == ENDED
        self._positions[ended] = self._new_games(int(ended.sum()))
        self._lengths += 1
        self.ended_lengths += self._lengths[ended].tolist()
        self._lengths[ended] = 0
        return Moves(before, found.policy.astype(np.float16), found.seat_values, rewards, ended)

    def _new_games(self, count: int) -> Bytes:
        return self._firsts[self._rng.integers(len(self._firsts), size=count)]
