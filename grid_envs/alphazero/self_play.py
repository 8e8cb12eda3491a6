"""Self-play: games in which a search chooses the moves of every seat, but for the forks.

A network that meets only its own play is lost in the positions that other players lead to. In
Othello it learns to keep few discs, and then loses them all to a player who grabs as many as it
can. So some games are *forks*, which leave the beaten path after their opening, as some of KataGo's
do (Wu, "Accelerating self-play learning in Go", 2019). In a fork a weak player takes one seat, and
the network plays the others with no search, since a search would cover up the network's blunders.
The positions are searched and learnt from like any others. The value targets then show which
positions the network can't handle, and the policy learns to keep away from those.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.alphazero.evaluation_cache import EvaluationCache
from grid_envs.alphazero.random_games import random_moves
from grid_envs.alphazero.settings import Settings
from grid_envs.core.players.evaluator import Evaluate
from grid_envs.core.rules.game import NO_MOVE, Game
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.rules.position import ENDED, PHASE, TURN
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search.search import Search
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints

TURNS_PER_ROUND = 4  # Moves of every game, after which the search gets the newest weights.
_SEARCHES_CACHED = 6  # For each game, the cache has slots for the positions of so many searches.
_MOST_CACHE_BYTES = 2**27


class Turn(NamedTuple):
    """One move in each of some games."""

    positions: Bytes  # Before the move.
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
        self._forks = _Forks(dynamics, settings, games, rng.spawn(1)[0])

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
        actions = result.actions.copy()
        in_fork = self._forks.moves_left > 0
        forked = in_fork & (self._forks.seats == positions[:, TURN])
        unaided = in_fork & ~forked
        if forked.any():
            actions[forked] = self._forks.weak_moves(positions[forked])
        if unaided.any():
            actions[unaided] = self._policy_moves(evaluate, positions[unaided])
        self._forks.moves_left[forked] -= 1

        afterstates, rewards = self._dynamics.step(positions, actions)
        next_positions = self._dynamics.sample(afterstates, rng)
        # The rest of a fork would be too one-sided to teach much.
        is_dropped = forked & (self._forks.moves_left == 0)
        ended = is_dropped | (next_positions[:, PHASE] == ENDED)
        next_positions[ended] = self.new_games(int(ended.sum()))
        self._forks.begin_some(np.flatnonzero(ended))
        policies = result.policy.astype(np.float16)
        return Turn(positions, policies, result.seat_values, rewards, ended, forked, next_positions)

    def _policy_moves(self, evaluate: Evaluate, positions: Bytes) -> Ints:
        """Moves sampled from the network's own policy, with no search."""
        masks = self._dynamics.masks(positions)
        logits, _ = evaluate(self._dynamics.observe(positions), masks)
        noisy_logits = np.asarray(logits) + self._rng.gumbel(size=masks.shape)
        moves: Ints = np.where(masks, noisy_logits, -np.inf).argmax(1)
        return moves


class _Forks:
    """Which games of a group are forks, and the moves of their weak players.

    The weak player is the first of the game's own `OPPONENTS`, and plays at random only if there is
    none. Random moves seldom string together the steps of a simple plan, such as grabbing discs.

    :ivar seats: The weak player's, in each game.
    :ivar moves_left: To the weak player of each game. An ordinary game has none.
    """

    def __init__(
        self, dynamics: Dynamics[Game], settings: Settings, games: int, rng: np.random.Generator
    ) -> None:
        self._dynamics = dynamics
        self._settings = settings
        self._rng = rng
        self._opponent = next(iter(dynamics.options.game.OPPONENTS), None)
        # The opponent may need more of a board than the search does.
        self._rulebook = Rulebook(dynamics.options.changed(opponent=self._opponent))
        self.seats = np.zeros(games, np.int64)
        self.moves_left = np.zeros(games, np.int64)

    def begin_some(self, new_games: Ints) -> None:
        """Make some of the new games forks, and the others ordinary games."""
        rng = self._rng
        count = len(new_games)
        lengths = rng.integers(1, self._settings.fork_length, count, endpoint=True)
        is_fork = rng.random(count) < self._settings.fork_rate
        self.moves_left[new_games] = np.where(is_fork, lengths, 0)
        self.seats[new_games] = rng.integers(self._dynamics.options.players, size=count)

    def weak_moves(self, positions: Bytes) -> Ints:
        actions = random_moves(self._dynamics, positions, self._rng)
        if self._opponent is None:
            return actions
        rng_states = self._rng.integers(2**64, size=len(positions), dtype=np.uint64)
        adopted = self._rulebook.adopt(positions)
        chosen = self._rulebook.suggestions(self._opponent, adopted, rng_states)
        return np.where(chosen == NO_MOVE, actions, chosen)


def cache_bytes(dynamics: Dynamics[Game], settings: Settings, games: int) -> int:
    """The memory that a group's cache takes while the group is played."""
    slots = _SEARCHES_CACHED * games * settings.simulations
    return min(slots * _slot_bytes(dynamics), _MOST_CACHE_BYTES)


def _slot_bytes(dynamics: Dynamics[Game]) -> int:
    """A slot holds an observation and a mask, and float32 logits and values."""
    actions = dynamics.rulebook.actions
    return dynamics.rulebook.box.low.nbytes + actions + 4 * (actions + dynamics.options.players)
