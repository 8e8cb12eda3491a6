"""The replay buffer: the positions of recent games, with what a network should make of them."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from grid_envs.alphazero.self_play import TURNS, Turn
from grid_envs.alphazero.settings import Settings
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints

_LOOKAHEAD = 24  # Moves for which a position's value goes on being corrected by its game.
_WINDOW_SHARE = 0.25  # Early positions come from much weaker play, so only the latest are used.


class Experience(NamedTuple):
    """All of self-play that a later `Replay` needs to go on where one left off."""

    seen: int  # How many positions there have been.
    positions: Bytes  # The latest of them, oldest first,
    policies: Array  # with their targets.
    values: Array
    latest_values: Floats  # Of the last turns, `(turns, games, ...)`, as in `Turn`.
    latest_rewards: Floats
    latest_ended: Bools
    games: Bytes  # The positions of the games in progress,
    lengths: Ints  # and how many moves those have had.


class _Outcome(NamedTuple):
    """The part of a `Turn` that value targets are worked out from."""

    values: Floats
    rewards: Floats
    ended: Bools


class Replay:
    """A ring of positions, with the policy and the values that the network should give each.

    :param size: From `ring_size`.
    :param games: The first positions of the games in progress.
    """

    def __init__(
        self, dynamics: Dynamics[Any], settings: Settings, size: int, games: Bytes
    ) -> None:
        self._settings = settings
        self.positions = np.zeros((size, dynamics.rulebook.width), np.int8)
        self.policies = np.zeros((size, dynamics.rulebook.actions), np.float16)
        self.values = np.zeros((size, dynamics.options.players), np.float32)  # From seat 0 on.
        self.games = games
        self.held = 0
        self._seen = 0
        self._lengths = np.zeros(len(games), np.int64)
        self._latest: deque[_Outcome] = deque(maxlen=_LOOKAHEAD)

    def add(self, turns: list[Turn]) -> list[int]:
        """Take in some turns of all games, and return the lengths of those that ended."""
        ended_lengths = []
        for turn in turns:
            self._append(turn.positions, turn.policies)
            self._latest.append(_Outcome(turn.values, turn.rewards, turn.ended))
            self._lengths += 1
            ended_lengths += self._lengths[turn.ended].tolist()
            self._lengths[turn.ended] = 0
        self.games = turns[-1].following
        self._update_values()
        return ended_lengths

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """Places in the ring to learn from."""
        window = min(self.held, _window(self._seen, self._settings))
        return (self._seen - 1 - rng.integers(window, size=count)) % len(self.positions)

    def experience(self) -> Experience:
        """A copy of what is still of use. The window never reaches further back than it does."""
        count = max(_window(self._seen, self._settings), len(self._latest) * len(self.games))
        places = self._last_places(min(count, self.held))
        per_seat = (-1, len(self.games), self.values.shape[1])
        return Experience(
            self._seen,
            self.positions[places],
            self.policies[places],
            self.values[places],
            np.array([each.values for each in self._latest]).reshape(per_seat),
            np.array([each.rewards for each in self._latest]).reshape(per_seat),
            np.array([each.ended for each in self._latest], np.bool_).reshape(per_seat[:2]),
            self.games,
            self._lengths.copy(),
        )

    def restore(self, earlier: Experience) -> None:
        """Go on from an earlier buffer. With another number of games, new ones are begun."""
        count = min(len(earlier.positions), len(self.positions))
        latest = slice(len(earlier.positions) - count, None)
        self._seen = earlier.seen - count
        self._append(earlier.positions[latest], earlier.policies[latest])
        self.values[self._last_places(count)] = earlier.values[latest]
        if len(earlier.games) == len(self.games):
            self.games = earlier.games
            self._lengths[:] = earlier.lengths
            outcomes = earlier.latest_values, earlier.latest_rewards, earlier.latest_ended
            self._latest.extend(map(_Outcome, *outcomes))

    def _append(self, positions: Bytes, policies: Array) -> None:
        self._seen += len(positions)
        self.held = min(self.held + len(positions), len(self.positions))
        places = self._last_places(len(positions))
        self.positions[places] = positions
        self.policies[places] = policies

    def _last_places(self, count: int) -> Ints:
        return np.arange(self._seen - count, self._seen) % len(self.positions)

    def _update_values(self) -> None:
        """A value is a λ-return: going backwards, what happened is blended with what was expected.

        That is far less noisy than the result alone, and needs no game to end.
        """
        trace = self._settings.trace
        places = self._last_places(len(self._latest) * len(self.games)).reshape(-1, len(self.games))
        following = None
        for rows, turn in zip(places[::-1], reversed(self._latest), strict=True):
            is_going = ~turn.ended[:, None]
            if following is None:
                happened = np.where(is_going, turn.values, turn.rewards)
            else:
                happened = turn.rewards + self._settings.discount * following * is_going
            following = trace * happened + (1 - trace) * turn.values
            self.values[rows] = following


def ring_size(settings: Settings, most_steps: float) -> int:
    """The positions that a run of so many moves, which may be infinite, needs room for."""
    needed = _window(most_steps + TURNS * settings.games, settings)
    return max(needed, _LOOKAHEAD * settings.games)


def row_bytes(dynamics: Dynamics[Any]) -> int:
    """The memory that one position of the ring takes."""
    return dynamics.rulebook.width + 2 * dynamics.rulebook.actions + 4 * dynamics.options.players


def _window(seen: float, settings: Settings) -> int:
    """How many of the latest positions are learnt from."""
    most = max(settings.memory, _LOOKAHEAD * settings.games)
    return int(min(_WINDOW_SHARE * seen + TURNS * settings.games, most))
