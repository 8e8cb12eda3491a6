"""Games in which a search plays every seat."""

from typing import Any, NamedTuple

import numpy as np

from grid_envs.alphazero.cache import Cache
from grid_envs.alphazero.settings import Settings
from grid_envs.core.evaluator import Evaluate
from grid_envs.core.position import ENDED, PHASE
from grid_envs.planning import searching
from grid_envs.planning.steps import Steps
from grid_envs.support.arrays import Array, Bools, Bytes, Floats

TURNS = 4  # Of every game, before the players get the newest weights.
_MOVES_CACHED = 6
_MOST_CACHE_BYTES = 2**27


class Turn(NamedTuple):
    """One move in each of some games."""

    positions: Bytes  # Before it.
    policies: Array  # What the search made of those,
    values: Floats  # and expected for each seat.
    rewards: Floats  # For each seat.
    ended: Bools
    following: Bytes  # The positions after it. A new game has the place of each that ended.


class SelfPlay:
    """Plays a group of games on one thread.

    :param openings: The positions that a new game is drawn from.
    """

    def __init__(
        self, steps: Steps[Any], settings: Settings, openings: Bytes, rng: np.random.Generator
    ) -> None:
        self._steps = steps
        self._settings = settings
        self._openings = openings
        self._rng = rng

    def play(self, positions: Bytes, evaluate: Evaluate) -> list[Turn]:
        """Play `TURNS` moves from each position."""
        steps = self._steps
        slots = cache_bytes(steps, self._settings, len(positions)) // _slot_bytes(steps)
        cache = Cache(evaluate, slots + 1, steps.observe(positions[:2]), steps.masks(positions[:2]))
        how = searching.Settings(self._settings.simulations, explore=True)
        search = searching.Search(steps, cache, self._settings.discount, how)
        turns = []
        for _ in range(TURNS):
            turns.append(self._move(search, positions))
            positions = turns[-1].following
        return turns

    def new_games(self, count: int) -> Bytes:
        return self._rng.choice(self._openings, count)

    def _move(self, search: searching.Search, before: Bytes) -> Turn:
        rng = self._rng
        found = search.run(before, rng.integers(2**64, size=len(before), dtype=np.uint64))
        afterstates, rewards = self._steps.step(before, found.actions)
        after = self._steps.sample(afterstates, rng)
        ended = after[:, PHASE] == ENDED
        after[ended] = self.new_games(int(ended.sum()))
        policies = found.policy.astype(np.float16)
        return Turn(before, policies, found.seat_values, rewards, ended, after)


def cache_bytes(steps: Steps[Any], settings: Settings, games: int) -> int:
    """The memory that a group's cache takes while the group is played."""
    slots = _MOVES_CACHED * games * settings.simulations
    return min(slots * _slot_bytes(steps), _MOST_CACHE_BYTES)


def _slot_bytes(steps: Steps[Any]) -> int:
    """An observation and a mask, and float32 logits and values."""
    return steps.book.box.low.nbytes + 5 * steps.book.actions + 4 * steps.options.players
