"""The moves that a batch of games has made."""

import bisect
import math
from typing import TypeVar

import numpy as np

from grid_envs.compiled.jit import inline, int64, unsigned
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.turn_machine.turn_batch import Batch
from grid_envs.support.arrays import Array, Bytes, Ints

Index = TypeVar("Index", int, Ints)

_DEFAULT_CAPACITY = 2**18  # For a game that doesn't define `longest`.
_BATCH_CAPACITY = 2**26  # The games of a large batch share so many moves.
_MIN_SHARE = 2**10  # However large the batch, each game's share is at least this.
_CHUNK = 32  # So many moves of one game lie together, in one line of the processor's cache.


class MoveLog:
    """The first `capacity` moves of each game. A move that a restored state lacked is `NO_MOVE`.

    In memory, every game's first moves come before any game's later ones. The system provides only
    the pages that are written to, so the log costs what the longest game needs, whatever its
    capacity.

    Each game has two buffers, called sides, and each episode writes to the other one. So a reset
    that fails leaves the last episode's moves intact.

    :param counts: A view of how many moves each game has made.
    :param longest: The most moves that a game can have, if there is a limit.
    """

    def __init__(self, counts: Ints, longest: int | None) -> None:
        games = len(counts)
        wanted = longest or _DEFAULT_CAPACITY
        share = max(_BATCH_CAPACITY // games, _MIN_SHARE)
        self.capacity = min(wanted, share)
        chunks = math.ceil(self.capacity / _CHUNK)
        self.entries = np.zeros(chunks * 2 * games * _CHUNK, np.int16)
        self.sides: Bytes = np.zeros(games, np.int8)
        self._counts = counts
        self._is_limited_by_batch = share < wanted

    def moves(self, game: int) -> list[int]:
        """All of a game's moves."""
        logged = self._logged(game)
        if len(logged) < self._counts[game]:
            cure = "let the game's method longest() say how many there can be"
            if self._is_limited_by_batch or len(logged) < self.capacity:
                cure = "a smaller batch keeps more"
            raise ValueError(f"only the first {len(logged):,} moves of this game were kept: {cure}")
        moves: list[int] = logged.tolist()
        return moves

    def last(self, game: int) -> int | None:
        """A game's last move, if it has made one and the log had room for it."""
        logged = self._logged(game)
        return int(logged[-1]) if 0 < len(logged) == self._counts[game] else None

    def table(self) -> Array:
        """A row of each game's logged moves, padded with `NO_MOVE`."""
        plies = np.arange(min(self._counts.max(), self.capacity))
        games = np.arange(len(self.sides))[:, None]
        rows = self.entries[self._indices(plies, games)]
        return np.where(plies < self._counts[:, None], rows, NO_MOVE)

    def export(self, games: Ints) -> bytes:
        """The logged moves of `games`, one game after another."""
        plies, owners = self._first_moves(games, self.capacity)
        return self.entries[self._indices(plies, owners)].tobytes()

    def restore(self, games: Ints, exported: bytes) -> None:
        """The inverse of `export`, from a log of any capacity. Restore the counts first."""
        moves = np.frombuffer(exported, np.int16)
        counts = self._counts[games]
        exported_capacity = int(counts.max(initial=0))
        if counts.sum() > len(moves):
            # The other log cut some games short. Find the capacity that explains its length.
            exported_capacity = bisect.bisect_left(
                range(exported_capacity),
                len(moves),
                key=lambda capacity: np.minimum(counts, capacity).sum(),
            )
            plies, owners = self._first_moves(games, self.capacity)
            self.entries[self._indices(plies, owners)] = NO_MOVE
        plies, owners = self._first_moves(games, exported_capacity)
        fits = plies < self.capacity
        self.entries[self._indices(plies[fits], owners[fits])] = moves[fits]

    def _logged(self, game: int) -> Array:
        plies = np.arange(min(self._counts[game], self.capacity))
        moves = self.entries[self._indices(plies, game)]
        missing = np.flatnonzero(moves == NO_MOVE)
        return moves[: missing[0]] if len(missing) else moves

    def _indices(self, plies: Ints, games: Ints | int) -> Ints:
        sides = self.sides[games].astype(np.int64)
        return _index(plies, sides, np.asarray(games), len(self.sides))

    def _first_moves(self, games: Ints, most: int) -> tuple[Ints, Ints]:
        """The ply and the game of the first `most` moves of `games`, one game after another."""
        counts = np.minimum(self._counts[games], most)
        owners = np.repeat(games, counts)
        first_of_owner = np.repeat(counts.cumsum() - counts, counts)
        return np.arange(len(owners)) - first_of_owner, owners


@inline
def _index(ply: Index, side: Index, game: Index, games: int) -> Index:
    """The index of a move in the entries, whose shape is `(chunks, 2, games, _CHUNK)`."""
    return ((2 * (ply // _CHUNK) + side) * games + game) * _CHUNK + ply % _CHUNK


@inline
def log_move(batch: Batch, i: int, action: int) -> None:
    """Count a move of game `i`, and log it if there is room."""
    progress = batch.progress[i]
    index = unsigned(_index(progress.moves, batch.log_sides[i], int64(i), len(batch.log_sides)))
    if index < unsigned(len(batch.log_entries)):
        batch.log_entries[index] = action
    progress.moves += 1
