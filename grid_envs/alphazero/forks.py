"""Forks: the games of self-play in which the network alone meets a weak player.

A network that meets only its own play is lost in the positions that other players lead to. In
Othello it learns to keep few discs, and then loses them all to a player who grabs as many as it
can. So some games leave ordinary play after their opening, as some of KataGo's do (Wu,
"Accelerating self-play learning in Go", 2019). A weak player takes one seat. The network plays the
others with no search, since a search would cover up its blunders. The positions are still searched,
and are learnt from like any others.

Losses to a weak player are too rare to teach much, so each one is *retried*: later forks begin a
few moves before the loss, until the network gets through.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from grid_envs.alphazero.random_games import random_moves
from grid_envs.alphazero.settings import Settings
from grid_envs.core.players.evaluator import Evaluate
from grid_envs.core.rules.game import NO_MOVE, Game
from grid_envs.core.rules.position import ENDED, PHASE, TURN, WINNER
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support.arrays import Bools, Bytes, Ints

_RETRIED_MOVES = 4  # A retry begins up to so many of the network's moves before the loss.
_RETRY_SHARE = 0.7  # Of the forks, while there are losses to retry.
_MOST_TRIES = 6  # From one position, which may be lost whatever the network does.


class _Retry(NamedTuple):
    """A position from which the network went on to lose."""

    position: Bytes
    weak_seat: int
    tries_left: int


class Forks:
    """Knows which games of a group are forks, and makes their moves.

    The weak player is the first of the game's own `OPPONENTS`, and plays at random only if there is
    none. Random moves seldom string together the steps of a simple plan, such as grabbing discs.
    """

    def __init__(
        self, dynamics: Dynamics[Game], settings: Settings, games: int, rng: np.random.Generator
    ) -> None:
        self._dynamics = dynamics
        self._settings = settings
        self._rng = rng
        self._opponent = next(iter(dynamics.options.game.OPPONENTS), None)
        # The opponent may need more of a board than the search does.
        self._opponent_rulebook = Rulebook(dynamics.options.changed(opponent=self._opponent))
        self._waiting: deque[_Retry] = deque(maxlen=games)

        # These have an entry for each game.
        self._is_fork = np.zeros(games, np.bool_)
        self._weak_seats = np.zeros(games, np.int64)
        self._weak_moves_left = np.zeros(games, np.int64)
        self._retries: list[_Retry | None] = [None] * games
        # The positions of the network's latest moves, the newest last.
        self._recent: list[deque[Bytes]] = [deque(maxlen=_RETRIED_MOVES) for _ in range(games)]

    def begin_some(self, new_games: Ints, positions: Bytes) -> None:
        """Make some of the new games forks. A retry puts its own position into `positions`."""
        rng = self._rng
        self._is_fork[new_games] = rng.random(len(new_games)) < self._settings.fork_rate
        for game in new_games[self._is_fork[new_games]]:
            self._recent[game].clear()
            if self._waiting and rng.random() < _RETRY_SHARE:
                retry = self._waiting.popleft()
                self._retries[game] = retry
                self._weak_seats[game] = retry.weak_seat
                self._weak_moves_left[game] = _RETRIED_MOVES + 1
                positions[game] = retry.position
            else:
                self._retries[game] = None
                self._weak_seats[game] = rng.integers(self._dynamics.options.players)
                longest = self._settings.fork_length
                self._weak_moves_left[game] = rng.integers(1, longest, endpoint=True)

    def take_over(self, positions: Bytes, actions: Ints, evaluate: Evaluate) -> tuple[Ints, Bools]:
        """Replace the search's moves in the forks. Also return where a weak player has moved."""
        is_weak_turn = self._is_fork & (self._weak_seats == positions[:, TURN])
        is_network_turn = self._is_fork & ~is_weak_turn
        actions = actions.copy()
        if is_weak_turn.any():
            actions[is_weak_turn] = self._weak_moves(positions[is_weak_turn])
            self._weak_moves_left[is_weak_turn] -= 1
        if is_network_turn.any():
            actions[is_network_turn] = self._network_moves(positions[is_network_turn], evaluate)
        for game in np.flatnonzero(is_network_turn):
            self._recent[game].append(positions[game].copy())
        return actions, is_weak_turn

    def finish(self, positions: Bytes) -> Bools:
        """Take the positions after a turn, and return the forks that have had all their moves.

        The rest of such a game would be too one-sided to teach much.
        """
        weak_has_won = (positions[:, PHASE] == ENDED) & (positions[:, WINNER] == self._weak_seats)
        for game in np.flatnonzero(self._is_fork & weak_has_won).tolist():
            self._plan_retries(game)
        is_finished: Bools = self._is_fork & (self._weak_moves_left == 0)
        return is_finished

    def _plan_retries(self, game: int) -> None:
        retry = self._retries[game]
        if retry is None:
            weak_seat = int(self._weak_seats[game])
            earlier = list(self._recent[game])[:-1]  # By its last move the game is mostly lost.
            self._waiting.extend(_Retry(position, weak_seat, _MOST_TRIES) for position in earlier)
        elif retry.tries_left > 1:
            self._waiting.append(retry._replace(tries_left=retry.tries_left - 1))

    def _weak_moves(self, positions: Bytes) -> Ints:
        actions = random_moves(self._dynamics, positions, self._rng)
        if self._opponent is None:
            return actions
        rulebook = self._opponent_rulebook
        rng_states = self._rng.integers(2**64, size=len(positions), dtype=np.uint64)
        chosen = rulebook.suggestions(self._opponent, rulebook.adopt(positions), rng_states)
        return np.where(chosen == NO_MOVE, actions, chosen)

    def _network_moves(self, positions: Bytes, evaluate: Evaluate) -> Ints:
        masks = self._dynamics.masks(positions)
        logits, _ = evaluate(self._dynamics.observe(positions), masks)
        moves: Ints = np.where(masks, logits, -np.inf).argmax(1)
        return moves
