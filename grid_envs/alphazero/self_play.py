"""Games in which a search plays every seat."""

from typing import Any, NamedTuple

import numpy as np

from grid_envs.alphazero.evaluation_cache import Cache
from grid_envs.alphazero.settings import Settings
from grid_envs.core.players.evaluator import Evaluate
from grid_envs.core.rules.position import ENDED, PHASE
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search.search import Search
from grid_envs.planning.tree_search.search import Settings as SearchSettings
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
        self, dynamics: Dynamics[Any], settings: Settings, openings: Bytes, rng: np.random.Generator
    ) -> None:
        self._dynamics = dynamics
        self._settings = settings
        self._openings = openings
        self._rng = rng

    def play(self, positions: Bytes, evaluate: Evaluate) -> list[Turn]:
        """Play `TURNS` moves from each position."""
        dynamics = self._dynamics
        slots = cache_bytes(dynamics, self._settings, len(positions)) // _slot_bytes(dynamics)
        cache = Cache(
            evaluate, slots + 1, dynamics.observe(positions[:2]), dynamics.masks(positions[:2])
        )
        how = SearchSettings(self._settings.simulations, explore=True)
        search = Search(dynamics, cache, self._settings.discount, how)
        turns = []
        for _ in range(TURNS):
            turns.append(self._move(search, positions))
            positions = turns[-1].following
        return turns

    def new_games(self, count: int) -> Bytes:
        return self._rng.choice(self._openings, count)

    def _move(self, search: Search, before: Bytes) -> Turn:
        rng = self._rng
        found = search.run(before, rng.integers(2**64, size=len(before), dtype=np.uint64))
        afterstates, rewards = self._dynamics.step(before, found.actions)
        after = self._dynamics.sample(afterstates, rng)
        ended = after[:, PHASE] == ENDED
        after[ended] = self.new_games(int(ended.sum()))
        policies = found.policy.astype(np.float16)
        return Turn(before, policies, found.seat_values, rewards, ended, after)


def cache_bytes(dynamics: Dynamics[Any], settings: Settings, games: int) -> int:
    """The memory that a group's cache takes while the group is played."""
    slots = _MOVES_CACHED * games * settings.simulations
    return min(slots * _slot_bytes(dynamics), _MOST_CACHE_BYTES)


def _slot_bytes(dynamics: Dynamics[Any]) -> int:
    """An observation and a mask, and float32 logits and values."""
    return (
        dynamics.rulebook.box.low.nbytes
        + 5 * dynamics.rulebook.actions
        + 4 * dynamics.options.players
    )
