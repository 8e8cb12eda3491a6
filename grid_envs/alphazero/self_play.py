"""Self-play: games in which a search chooses the moves of every seat, but for the forks.

A network that meets only its own play is lost in the positions that other players lead to. In
Othello it learns to keep few discs, and then loses them all to a player who grabs as many as it
can. So now and then a game *forks*: the seat to move plays its next few moves as a weak player would,
while the other seats go on searching. A fork's positions are searched and learnt from like any.
KataGo branches its games for the same reason (Wu, "Accelerating self-play learning in Go", 2019).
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
    ended: Bools  # Whether the move ended its game.
    forked: Bools  # Whether the move was a fork's, and not the search's.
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
        in_fork, forked = self._forks.advance(positions)
        actions[forked] = self._forks.weak_moves(positions, forked)
        unaided = in_fork & ~forked
        if unaided.any():
            actions[unaided] = self._policy_moves(evaluate, positions[unaided])

        afterstates, rewards = self._dynamics.step(positions, actions)
        next_positions = self._dynamics.sample(afterstates, rng)
        ended = next_positions[:, PHASE] == ENDED
        next_positions[ended] = self.new_games(int(ended.sum()))
        self._forks.reset(ended)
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
    """Which games of a group are in a fork, and the moves that their forks make.

    The weak player of a fork is one of the game's own `OPPONENTS`, or else plays at random. Random
    moves alone seldom string together the moves of a simple plan, such as grabbing discs.
    """

    def __init__(
        self, dynamics: Dynamics[Game], settings: Settings, games: int, rng: np.random.Generator
    ) -> None:
        self._dynamics = dynamics
        self._settings = settings
        self._rng = rng
        # An opponent may need more of a board than the search does, so each has its own rulebook.
        self._opponents = [
            (name, Rulebook(dynamics.options.changed(opponent=name)))
            for name in dynamics.options.game.OPPONENTS
        ]
        self._seats = np.zeros(games, np.int64)
        self._players = np.zeros(games, np.int64)  # An index of `_opponents`, or their number.
        self._moves_left = np.zeros(games, np.int64)
        self._is_new = np.zeros(games, np.bool_)

    def reset(self, ended: Bools) -> None:
        """Note that new games have taken the place of these."""
        self._moves_left[ended] = 0
        self._is_new = ended

    def advance(self, positions: Bytes) -> tuple[Bools, Bools]:
        """Begin some forks. Return the games in a fork, and those where its weak player moves."""
        movers = positions[:, TURN].astype(np.int64)
        self._begin_some(movers)
        in_fork = self._moves_left > 0
        forked = in_fork & (self._seats == movers)
        self._moves_left[forked] -= 1
        return in_fork, forked

    def weak_moves(self, positions: Bytes, forked: Bools) -> Ints:
        """The weak players' moves in the `forked` games."""
        positions = positions[forked]
        actions = random_moves(self._dynamics, positions, self._rng)
        for player, (name, rulebook) in enumerate(self._opponents):
            rows = np.flatnonzero(self._players[forked] == player)
            rng_states = self._rng.integers(2**64, size=len(rows), dtype=np.uint64)
            chosen = rulebook.suggestions(name, rulebook.adopt(positions[rows]), rng_states)
            actions[rows] = np.where(chosen == NO_MOVE, actions[rows], chosen)
        return actions

    def _begin_some(self, movers: Ints) -> None:
        """A new game has the chances of the moves that its opening may have taken, too."""
        settings = self._settings
        rng = self._rng
        chances = settings.fork_rate * np.where(self._is_new, 1 + settings.opening, 1)
        begun = np.flatnonzero((rng.random(len(movers)) < chances) & (self._moves_left == 0))
        self._seats[begun] = movers[begun]
        self._players[begun] = rng.integers(len(self._opponents), size=len(begun), endpoint=True)
        self._moves_left[begun] = rng.integers(1, settings.fork_length, len(begun), endpoint=True)


def cache_bytes(dynamics: Dynamics[Game], settings: Settings, games: int) -> int:
    """The memory that a group's cache takes while the group is played."""
    slots = _SEARCHES_CACHED * games * settings.simulations
    return min(slots * _slot_bytes(dynamics), _MOST_CACHE_BYTES)


def _slot_bytes(dynamics: Dynamics[Game]) -> int:
    """A slot holds an observation and a mask, and float32 logits and values."""
    actions = dynamics.rulebook.actions
    return dynamics.rulebook.box.low.nbytes + actions + 4 * (actions + dynamics.options.players)
