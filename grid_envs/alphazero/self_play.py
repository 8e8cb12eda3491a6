"""Self-play: games in which a search chooses the moves of every seat, but for the forks."""

from typing import NamedTuple

import numpy as np

from grid_envs.alphazero.evaluation_cache import EvaluationCache
from grid_envs.alphazero.forks import Forks
from grid_envs.alphazero.settings import Settings
from grid_envs.core.players.evaluator import Evaluate
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.position import ENDED, PHASE
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search.search import Search
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints

TURNS_PER_ROUND = 4  # Moves of every game, after which the search gets the newest weights.
_SEARCHES_CACHED = 6  # For each game, the cache has slots for the positions of so many searches.
_MOST_CACHE_BYTES = 2**27
_BALANCE_CANDIDATES = 16


class Turn(NamedTuple):
    """One move in each of some games."""

    positions: Bytes  # Before the move.
    actions: Ints
    policies: Array  # The search's improved policies, which are the policy targets.
    values: Floats  # The return that the search expected for each seat.
    rewards: Floats  # For each seat.
    ended: Bools  # Whether the move was the last of its game, or of a fork.
    forked: Bools  # Whether a fork's weak player made the move.
    next_positions: Bytes  # A new game takes the place of each game that ended.


class SelfPlay:
    """Plays a group of games on one thread.

    :param openings: The positions that new games are sampled from.
    :param games: How many games the group has.
    """

    def __init__(
        self,
        dynamics: Dynamics[Game],
        settings: Settings,
        openings: Bytes,
        games: int,
        rng: np.random.Generator,
    ) -> None:
        self._dynamics = dynamics
        self._settings = settings
        self._openings = openings
        self._rng = rng
        self._forks = Forks(dynamics, settings, games, rng.spawn(1)[0])

    def play(self, positions: Bytes, evaluate: Evaluate) -> list[Turn]:
        """Play `TURNS_PER_ROUND` moves from each position."""
        dynamics = self._dynamics
        slots = cache_bytes(dynamics, self._settings, len(positions)) // _slot_bytes(dynamics)
        examples = positions[:2]
        cache = EvaluationCache(
            evaluate, slots + 1, dynamics.observe(examples), dynamics.masks(examples)
        )
        search = Search(dynamics, cache, self._settings.discount, self._settings.for_search())
        turns = []
        for _ in range(TURNS_PER_ROUND):
            turns.append(self._move(search, cache, positions))
            positions = turns[-1].next_positions
        return turns

    def new_games(self, count: int) -> Bytes:
        return self._rng.choice(self._openings, count)

    def _move(self, search: Search, evaluate: Evaluate, positions: Bytes) -> Turn:
        rng = self._rng
        result = search.run(positions, rng.integers(2**64, size=len(positions), dtype=np.uint64))
        actions, forked = self._forks.take_over(positions, result.actions, evaluate)
        afterstates, rewards = self._dynamics.step(positions, actions)
        next_positions = self._dynamics.sample(afterstates, rng)

        ended = self._forks.finish(next_positions) | (next_positions[:, PHASE] == ENDED)
        next_positions[ended] = self.new_games(int(ended.sum()))
        if self._settings.balance_rate:
            self._balance_some(np.flatnonzero(ended), next_positions, evaluate)
        self._forks.begin_some(np.flatnonzero(ended), next_positions)
        policies = result.policy.astype(np.float16)
        values = result.seat_values
        return Turn(positions, actions, policies, values, rewards, ended, forked, next_positions)

    def _balance_some(self, new_games: Ints, positions: Bytes, evaluate: Evaluate) -> None:
        """Give some of the new games the most even of several openings.

        A game that is won from its first move teaches little about which of two moves is better.
        """
        games = new_games[self._rng.random(len(new_games)) < self._settings.balance_rate]
        if len(games) == 0:
            return
        candidates = self.new_games(len(games) * _BALANCE_CANDIDATES)
        _, values = evaluate(self._dynamics.observe(candidates), self._dynamics.masks(candidates))
        imbalance = np.abs(values).reshape(len(games), _BALANCE_CANDIDATES, -1).max(axis=2)
        by_game = candidates.reshape(len(games), _BALANCE_CANDIDATES, -1)
        positions[games] = by_game[np.arange(len(games)), imbalance.argmin(axis=1)]


def cache_bytes(dynamics: Dynamics[Game], settings: Settings, games: int) -> int:
    """The memory that a group's cache takes while the group is played."""
    slots = _SEARCHES_CACHED * games * settings.simulations
    return min(slots * _slot_bytes(dynamics), _MOST_CACHE_BYTES)


def _slot_bytes(dynamics: Dynamics[Game]) -> int:
    """A slot holds an observation and a mask, and float32 logits and values."""
    actions = dynamics.rulebook.actions
    return dynamics.rulebook.box.low.nbytes + actions + 4 * (actions + dynamics.options.players)
