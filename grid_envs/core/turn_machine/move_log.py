"""The moves that a batch of games has made."""

import bisect
from typing import Any

import numpy as np

from grid_envs.compiled.jit import inline, int64, unsigned
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.turn_machine.turn_batch import Batch
from grid_envs.support.arrays import Array, Bytes, Ints

_MOST_MOVES = 2**18  # Of a game that names no `longest`.
_MOST_IN_ALL = 2**26  # A large batch shares so many out,
_LEAST_SHARE = 2**10  # but gives each game these.
_CHUNK = 32  # Moves of one game that lie together, in one line of the processor's cache.


class MoveLog:
    """The first `capacity` moves of each game. Any that it was not given are `NO_MOVE`.

    Every game's first moves come before any game's later ones. The system provides memory only
    where it is written to, so the log costs what the longest game needs, whatever its capacity.

    Each episode takes the other of two sides, so the last one's moves outlast a start that fails.

    :param counts: A view of how many moves each game has made.
    """

    def __init__(self, counts: Ints, longest: int | None) -> None:
        games = len(counts)
        self.capacity = min(longest or _MOST_MOVES, max(_MOST_IN_ALL // games, _LEAST_SHARE))
        self.entries = np.zeros(-(-self.capacity // _CHUNK) * 2 * games * _CHUNK, np.int16)
        self.sides: Bytes = np.zeros(games, np.int8)
        self._counts = counts
        self._is_limited_by_batch = self.capacity < (longest or _MOST_MOVES)

    def moves(self, game: int) -> list[int]:
        """All of a game's moves."""
        kept = self._kept(game)
        if len(kept) < self._counts[game]:
            cure = "let the game's method longest() say how many there can be"
            if self._is_limited_by_batch or len(kept) < self.capacity:
                cure = "a smaller batch keeps more"
            raise ValueError(f"only the first {len(kept):,} moves of this game were kept: {cure}")
        moves: list[int] = kept.tolist()
        return moves

    def last(self, game: int) -> int | None:
        """A game's last move, if it has made one and that was kept."""
        kept = self._kept(game)
        return int(kept[-1]) if 0 < len(kept) == self._counts[game] else None

    def table(self) -> Array:
        """A row of each game's kept moves, filled up with `NO_MOVE`."""
        times = np.arange(min(self._counts.max(), self.capacity))
        rows = self.entries[self._at(times, np.arange(len(self.sides))[:, None])]
        return np.where(times < self._counts[:, None], rows, NO_MOVE)

    def export(self, games: Ints) -> bytes:
        """The kept moves of `games`, one game after another."""
        return self.entries[self._at(*self._places(games, self.capacity))].tobytes()

    def restore(self, games: Ints, exported: bytes) -> None:
        """The opposite of `export`, by a log of any capacity. The counts must be restored first."""
        moves = np.frombuffer(exported, np.int16)
        counts = self._counts[games]
        their_capacity = int(counts.max(initial=0))
        if counts.sum() > len(moves):
            their_capacity = bisect.bisect_left(
                range(their_capacity), len(moves), key=lambda most: np.minimum(counts, most).sum()
            )
            self.entries[self._at(*self._places(games, self.capacity))] = NO_MOVE
        times, owners = self._places(games, their_capacity)
        fits = times < self.capacity
        self.entries[self._at(times[fits], owners[fits])] = moves[fits]

    def _kept(self, game: int) -> Array:
        moves = self.entries[self._at(np.arange(min(self._counts[game], self.capacity)), game)]
        missing = np.flatnonzero(moves == NO_MOVE)
        return moves[: missing[0]] if len(missing) else moves

    def _at(self, times: Ints, games: Ints | int) -> Ints:
        places: Ints = _place(times, self.sides[games], games, len(self.sides))
        return places

    def _places(self, games: Ints, most: int) -> tuple[Ints, Ints]:
        """The number and the game of the first `most` moves of `games`, one game after another."""
        counts = np.minimum(self._counts[games], most)
        owners = np.repeat(games, counts)
        return np.arange(len(owners)) - np.repeat(counts.cumsum() - counts, counts), owners


@inline
def _place(time: Any, side: Any, game: Any, games: int) -> Any:
    """Where a game's move number `time` lies among the entries. It takes numbers or arrays."""
    return ((2 * (time // _CHUNK) + side) * games + game) * _CHUNK + time % _CHUNK


@inline
def note_move(batch: Batch, i: int, action: int) -> None:
    """Count a move of game `i`, and keep it if there is room."""
    progress = batch.progress[i]
    place = unsigned(_place(progress.moves, batch.sides[i], int64(i), len(batch.sides)))
    if place < unsigned(len(batch.log)):
        batch.log[place] = action
    progress.moves += 1
