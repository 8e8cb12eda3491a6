"""The replay buffer: the positions of recent games, with their policy and value targets."""

from collections import deque
from typing import NamedTuple

import numpy as np

from grid_envs.alphazero.self_play import TURNS_PER_ROUND, Turn
from grid_envs.alphazero.settings import Settings
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.position import TURN
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints

_RETURN_HORIZON = 24  # The later moves of its game that a position's λ-return takes in.
_WINDOW_SHARE = 0.25  # Early positions come from much weaker play, so only the latest are sampled.


class Experience(NamedTuple):
    """All that a later `ReplayBuffer` needs in order to go on where an earlier one left off."""

    seen: int  # How many positions there have been.
    positions: Bytes  # The latest positions, oldest first.
    policies: Array  # The policy target of each.
    values: Array  # The value targets of each.
    latest_values: Floats  # These four are of the last turns, `(turns, games, ...)`, as in `Turn`.
    latest_rewards: Floats
    latest_ended: Bools
    latest_forked: Bools
    games: Bytes  # The positions of the games in progress.
    lengths: Ints  # How many moves each of those games has had.


class _Outcome(NamedTuple):
    """The part of a `Turn` that targets are worked out from."""

    values: Floats
    rewards: Floats
    ended: Bools
    forked: Bools
    actions: Ints | None = None  # A save leaves them out.


class ReplayBuffer:
    """A ring buffer of positions, with the policy and the values that each should be given.

    :param capacity: From `buffer_capacity`.
    :param games: The first positions of the games in progress.
    :ivar values: The value target for each seat, from seat 0 on.
    :ivar size: How many positions the buffer holds.
    """

    def __init__(
        self, dynamics: Dynamics[Game], settings: Settings, capacity: int, games: Bytes
    ) -> None:
        self._settings = settings
        self.positions = np.zeros((capacity, dynamics.rulebook.width), np.int8)
        self.policies = np.zeros((capacity, dynamics.rulebook.actions), np.float16)
        self.values = np.zeros((capacity, dynamics.options.players), np.float32)
        self.games = games
        self.size = 0
        self._seen = 0
        self._lengths = np.zeros(len(games), np.int64)
        self._latest: deque[_Outcome] = deque(maxlen=_RETURN_HORIZON)

    def add(self, turns: list[Turn]) -> list[int]:
        """Take in some turns of all games, and return the lengths of the games that ended."""
        ended_lengths = []
        for turn in turns:
            self._append(turn.positions, turn.policies)
            outcome = _Outcome(turn.values, turn.rewards, turn.ended, turn.forked, turn.actions)
            self._latest.append(outcome)
            self._lengths += 1
            ended_lengths += self._lengths[turn.ended].tolist()
            self._lengths[turn.ended] = 0
        self.games = turns[-1].next_positions
        self._update_targets()
        return ended_lengths

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        """The rows of a batch to learn from."""
        window = min(self.size, _window(self._seen, self._settings))
        return (self._seen - 1 - rng.integers(window, size=count)) % len(self.positions)

    def experience(self) -> Experience:
        """A copy of what is still of use. The start of the window only ever moves forward."""
        count = max(_window(self._seen, self._settings), len(self._latest) * len(self.games))
        rows = self._last_rows(min(count, self.size))
        per_game = (-1, len(self.games))
        per_seat = (*per_game, self.values.shape[1])
        return Experience(
            self._seen,
            self.positions[rows],
            self.policies[rows],
            self.values[rows],
            np.array([turn.values for turn in self._latest]).reshape(per_seat),
            np.array([turn.rewards for turn in self._latest]).reshape(per_seat),
            np.array([turn.ended for turn in self._latest], np.bool_).reshape(per_game),
            np.array([turn.forked for turn in self._latest], np.bool_).reshape(per_game),
            self.games,
            self._lengths.copy(),
        )

    def restore(self, earlier: Experience) -> None:
        """Go on from an earlier buffer. With another number of games, new games are begun."""
        count = min(len(earlier.positions), len(self.positions))
        latest = slice(len(earlier.positions) - count, None)
        self._seen = earlier.seen - count
        self._append(earlier.positions[latest], earlier.policies[latest])
        self.values[self._last_rows(count)] = earlier.values[latest]
        if len(earlier.games) == len(self.games):
            self.games = earlier.games
            self._lengths[:] = earlier.lengths
            outcomes = map(
                _Outcome,
                earlier.latest_values,
                earlier.latest_rewards,
                earlier.latest_ended,
                earlier.latest_forked,
            )
            self._latest.extend(outcomes)

    def _append(self, positions: Bytes, policies: Array) -> None:
        self._seen += len(positions)
        self.size = min(self.size + len(positions), len(self.positions))
        rows = self._last_rows(len(positions))
        self.positions[rows] = positions
        self.policies[rows] = policies

    def _last_rows(self, count: int) -> Ints:
        return np.arange(self._seen - count, self._seen) % len(self.positions)

    def _update_targets(self) -> None:
        """Give the latest positions their λ-returns (Sutton and Barto, 2018, section 12.1).

            G[t] = (1 - λ) * search_value[t] + λ * (reward[t] + discount * G[t + 1])

        That is far less noisy than the game's result alone, and needs no game to end.

        A weak player's move in a fork is mostly a blunder, which says nothing of the position
        before it. So there λ is 0, as in Watkins's Q(λ). But a move that does better than the
        search expected is a *refutation* that the search overlooked. It counts in the return, as
        in AlphaStar's UPGO (Vinyals et al., 2019), and in the policy target too.
        """
        games = len(self.games)
        rows_by_turn = self._last_rows(len(self._latest) * games).reshape(-1, games)
        next_returns = None
        for rows, turn in zip(rows_by_turn[::-1], reversed(self._latest), strict=True):
            if next_returns is None:  # The games have not been played beyond this turn.
                if_going_on = turn.values
            else:
                if_going_on = turn.rewards + self._settings.discount * next_returns
            played = np.where(turn.ended[:, None], turn.rewards, if_going_on)
            gains = (played - turn.values)[np.arange(games), self.positions[rows, TURN]]
            refutes = turn.forked & (gains > 0)
            is_cut = turn.forked & ~refutes
            lambdas = np.where(is_cut[:, None], 0, self._settings.trace)
            next_returns = (1 - lambdas) * turn.values + lambdas * played
            self.values[rows] = next_returns
            if turn.actions is not None and refutes.any():
                largest_value = max(np.abs(played).max(), np.abs(turn.values).max())
                shares = np.minimum(gains[refutes] / largest_value, 1)
                self._raise_policies(rows[refutes], turn.actions[refutes], shares)

    def _raise_policies(self, rows: Ints, actions: Ints, shares: Floats) -> None:
        """Give each row's action at least its share of the policy target."""
        current = self.policies[rows, actions].astype(np.float64)
        is_low = current < shares
        rows = rows[is_low]
        rest = (1 - shares[is_low]) / (1 - current[is_low])
        self.policies[rows] *= rest[:, None]
        self.policies[rows, actions[is_low]] = shares[is_low]


def buffer_capacity(settings: Settings, most_steps: float) -> int:
    """The positions that a run of so many moves, which may be infinite, needs room for."""
    needed = _window(most_steps + TURNS_PER_ROUND * settings.games, settings)
    return max(needed, _RETURN_HORIZON * settings.games)


def row_bytes(rulebook: Rulebook[Game]) -> int:
    """The memory that one position takes, with its float16 policy and its float32 values."""
    return rulebook.width + 2 * rulebook.actions + 4 * rulebook.game.players


def _window(seen: float, settings: Settings) -> int:
    """How many of the latest positions are sampled from."""
    most = max(settings.memory, _RETURN_HORIZON * settings.games)
    return int(min(_WINDOW_SHARE * seen + TURNS_PER_ROUND * settings.games, most))
