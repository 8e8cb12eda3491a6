"""The exact solution of 2048 on boards of up to nine cells, by backward induction.

Every move adds 2 or 4 to the sum of the tiles, so positions fall into layers by that sum. The
solver lists the reachable ones layer by layer, then evaluates them from the last layer back. A
position is a key with one four-bit digit for each cell. Its canonical key is the least such key
over the board's symmetries.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.rules.symmetry import cell_orders
from grid_envs.game2048.boards import to_tiles
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels import moves
from grid_envs.game2048.kernels.rules import BLOCKER, DIRECTIONS, EMPTY
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct
from grid_envs.support.console import progress_bar

MAX_CELLS = 9
NO_KEY = -1

_DIGIT_BITS = 4
_DIGIT_MASK = 15
_BLOCKER_DIGIT = BLOCKER & _DIGIT_MASK
_TILE_SUM_SHIFT = _DIGIT_BITS * MAX_CELLS

# A symmetry is applied to a key by looking up three chunks of three digits each.
_CHUNKS = 3
_CHUNK_BITS = 12
_CHUNK_MASK = (1 << _CHUNK_BITS) - 1
_SYMMETRIES = 8

_EMPTY_SLOT = -1  # In the hash table of `_hash_join`.


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """Values are expected scores still to come or, with a target, chances of reaching it."""

    value: float  # The value of a new game.
    keys: Ints  # The afterstates, sorted. Each has its tile sum in the bits above its digits.
    values: Array  # float32: the value of each afterstate, before its spawn.


def require_solvable(game: Game2048) -> None:
    """Raise `ValueError` unless the solver can solve this game."""
    if game.cells > MAX_CELLS:
        rows, cols = game.size
        raise ValueError(
            f"exact 2048 needs a size of at most {MAX_CELLS} cells, such as 3, not {rows}x{cols}"
        )
    if len(set(game.blocker_counts)) > 1:
        raise ValueError("exact 2048 needs one number of blockers, not a list to sample from")
    if game.undo:
        raise ValueError("exact 2048 needs undo=False: with undo, a spawn can be sampled again")


class _Layer(NamedTuple):
    """The reachable positions that have one tile sum, and their afterstates, as sorted keys."""

    tile_sum: int
    states: Ints
    afterstates: Ints


class _Values(NamedTuple):
    """Keys with their values."""

    keys: Ints
    values: Floats

    def of(self, wanted: Ints) -> Floats:
        """The values of some keys, all of which must be present."""
        slots = np.full(4 << len(self.keys).bit_length(), _EMPTY_SLOT, np.int32)
        found = np.empty(len(wanted))
        _hash_join(self.keys, self.values, wanted, slots, found)
        return found


class Solver:
    """Solves one game of 2048, and reads the values of moves off its solutions."""

    def __init__(self, game: Game2048) -> None:
        require_solvable(game)
        self.game = game
        self._symmetries = _symmetry_table(*game.size)
        odds_by_exponent = {1: 1 - game.four_probability, 2: game.four_probability}
        self._spawns = {exponent: odds for exponent, odds in odds_by_exponent.items() if odds > 0}

    def solve(self, boards: Bytes | None = None, progress: bool = False) -> Solution:
        """Solve everything that can follow a new game, or else the given flat boards."""
        starts, odds = self._new_games() if boards is None else self._given_starts(boards)
        start_sums = _tile_sums(self._boards(starts))
        value = 0.0
        keys = []
        values = []
        with progress_bar(progress) as bar:
            task = bar.add_task("solving", total=2 * self._max_tile_sum())  # Two passes.
            layers = []
            for layer in self._list_layers(starts, start_sums):
                layers.append(layer)
                bar.advance(task, 2)
            for tile_sum, states, afterstates in self._evaluate_layers(layers):
                in_layer = start_sums == tile_sum
                rows = np.searchsorted(states.keys, starts[in_layer])
                value += odds[in_layer] @ states.values[rows]
                keys.append(afterstates.keys | (tile_sum << _TILE_SUM_SHIFT))
                values.append(afterstates.values.astype(np.float32))
                bar.advance(task, 2)
        return Solution(float(value), np.concatenate(keys[::-1]), np.concatenate(values[::-1]))

    def move_values(self, solution: Solution, boards: Bytes) -> Floats:
        """Each direction's Q-value, `(n, 4)`: -inf if illegal, NaN if the solution lacks it."""
        afterstates, rewards = self._moves(self._keys(boards))
        wanted = afterstates | (_tile_sums(boards)[:, None] << _TILE_SUM_SHIFT)
        rows = np.searchsorted(solution.keys, wanted).clip(max=len(solution.keys) - 1)
        is_known = solution.keys[rows] == wanted
        q_values = np.where(is_known, solution.values[rows] + rewards, np.nan)
        return np.where(afterstates == NO_KEY, -np.inf, q_values)

    def _max_tile_sum(self) -> int:
        """About the tile sum of the last layer, for the progress bar."""
        most: int = 2 ** (self.game.top_exponent + 1 - min(self.game.blocker_counts))
        return most if self.game.target is None else min(most, 2 * self.game.target)

    def _list_layers(self, starts: Ints, start_sums: Ints) -> Iterator[_Layer]:
        """The forward pass: every layer that the starts lead to, by rising tile sum."""
        reached = {int(total): [starts[start_sums == total]] for total in np.unique(start_sums)}
        while reached:
            tile_sum = min(reached)
            states = _distinct(np.concatenate(reached.pop(tile_sum)))
            afterstates = _distinct(self._moves(states)[0])
            if len(afterstates):
                for exponent in self._spawns:
                    children, _ = self._place(afterstates, exponent)
                    reached.setdefault(tile_sum + 2**exponent, []).append(children)
            yield _Layer(tile_sum, states, afterstates)

    def _evaluate_layers(self, layers: list[_Layer]) -> Iterator[tuple[int, _Values, _Values]]:
        """The backward pass: each tile sum, with the values of its positions and afterstates.

        It empties `layers` from the last back, which frees their memory as it goes.
        """
        later: dict[int, _Values] = {}
        while layers:
            layer = layers.pop()
            afterstates = self._afterstate_values(layer, later)
            states = self._state_values(layer, afterstates)
            # The next layer's sum is at least 2 less, and its spawns add at most 4.
            later = {total: known for total, known in later.items() if total <= layer.tile_sum + 2}
            later[layer.tile_sum] = states
            yield layer.tile_sum, states, afterstates

    def _afterstate_values(self, layer: _Layer, later: dict[int, _Values]) -> _Values:
        """Each afterstate's mean value over its spawns, which lead to the `later` layers."""
        values = np.zeros(len(layer.afterstates))
        if len(values):
            for exponent, odds in self._spawns.items():
                children, parents = self._place(layer.afterstates, exponent)
                child_values = later[layer.tile_sum + 2**exponent].of(children)
                values += odds * np.bincount(parents, child_values) / np.bincount(parents)
        return _Values(layer.afterstates, values)

    def _state_values(self, layer: _Layer, afterstates: _Values) -> _Values:
        """Each position's highest Q-value. A lost position has 0, and one at the target has 1."""
        keys, rewards = self._moves(layer.states)
        legal = keys != NO_KEY
        q_values = np.zeros(keys.shape)
        q_values[legal] = afterstates.of(keys[legal]) + rewards[legal]
        values = q_values.max(axis=1)
        if self.game.target is not None:
            values[self._boards(layer.states).max(axis=1) >= self.game.goal] = 1
        return _Values(layer.states, values)

    def _new_games(self) -> tuple[Ints, Floats]:
        """The positions that a game can start from, and their odds."""
        keys = np.zeros(1, np.int64)  # The empty board.
        odds = np.ones(1)
        for _ in range(self.game.blocker_counts[0]):
            keys, odds = self._with_one_more(keys, odds, {_BLOCKER_DIGIT: 1.0})
        for _ in range(self.game.start_tiles):
            keys, odds = self._with_one_more(keys, odds, self._spawns)
        afterstates, _ = self._moves(keys)
        has_moves = (afterstates != NO_KEY).any(axis=1)  # A reset samples any other start again.
        return keys[has_moves], odds[has_moves] / odds[has_moves].sum()

    def _with_one_more(
        self, keys: Ints, odds: Floats, pieces: dict[int, float]
    ) -> tuple[Ints, Floats]:
        """The positions and their odds after one of `pieces` lands on a random empty cell."""
        totals: defaultdict[int, float] = defaultdict(float)
        for digit, piece_odds in pieces.items():
            children, parents = self._place(keys, digit)
            empty_cells = np.bincount(parents)
            shares = piece_odds * (odds / empty_cells)[parents]
            for child, share in zip(children.tolist(), shares.tolist(), strict=True):
                totals[child] += share
        return np.array(list(totals), np.int64), np.array(list(totals.values()))

    def _given_starts(self, boards: Bytes) -> tuple[Ints, Floats]:
        """The canonical keys of some boards, with equal odds."""
        keys = self._keys(boards)
        _canonicalise(self._symmetries, keys)
        return keys, np.full(len(keys), 1 / len(keys))

    def _keys(self, boards: Bytes) -> Ints:
        shifts = _DIGIT_BITS * np.arange(boards.shape[1], dtype=np.int64)
        digits = (boards & _DIGIT_MASK).astype(np.int64)
        return np.asarray((digits << shifts).sum(axis=1))

    def _boards(self, keys: Ints) -> Bytes:
        shifts = _DIGIT_BITS * np.arange(self.game.cells, dtype=np.int64)
        digits = (keys[:, None] >> shifts) & _DIGIT_MASK
        return np.where(digits == _BLOCKER_DIGIT, BLOCKER, digits).astype(np.int8)

    def _moves(self, states: Ints) -> tuple[Ints, Floats]:
        """Each direction's afterstate or `NO_KEY`, and its reward. Both are `(n, 4)`."""
        afterstates = np.empty((len(states), DIRECTIONS), np.int64)
        rewards = np.zeros(afterstates.shape)
        scratch = np.empty((2, self.game.cells), np.int8)
        _slide_all(self.game.rules, scratch, states, afterstates, rewards)
        _canonicalise(self._symmetries, afterstates.reshape(-1))
        return afterstates, rewards

    def _place(self, keys: Ints, digit: int) -> tuple[Ints, Ints]:
        """Every way to put a piece on an empty cell, and the index of each one's parent key."""
        children, parents = np.empty((2, len(keys) * self.game.cells), np.int64)
        count = _place_all(keys, self.game.cells, digit, children, parents)
        _canonicalise(self._symmetries, children[:count])
        return children[:count], parents[:count]


def _tile_sums(boards: Bytes) -> Ints:
    return np.asarray(to_tiles(boards).clip(min=0).sum(axis=1))


def _distinct(keys: Ints) -> Ints:
    """The keys in order, without repeats or `NO_KEY`."""
    ordered = np.sort(keys[keys != NO_KEY])
    is_first = np.diff(ordered, prepend=NO_KEY) != 0
    return np.asarray(ordered[is_first])


def _symmetry_table(rows: int, cols: int) -> Ints:
    """`table[chunk, bits, s]`: where symmetry s sends the cells in one 12-bit chunk of a key."""
    table = np.zeros((_CHUNKS, 1 << _CHUNK_BITS, _SYMMETRIES), np.int64)
    orders = cell_orders(rows, cols)  # A board that isn't square repeats its four symmetries.
    bits = np.arange(1 << _CHUNK_BITS, dtype=np.int64)
    for s in range(_SYMMETRIES):
        for new_cell, old_cell in enumerate(orders[s % len(orders)].ravel().tolist()):
            chunk, shift = divmod(_DIGIT_BITS * old_cell, _CHUNK_BITS)
            digits = (bits >> shift) & _DIGIT_MASK
            table[chunk, :, s] |= digits << (_DIGIT_BITS * new_cell)
    return table


@kernel
def _canonicalise(symmetries: Ints, keys: Ints) -> None:
    """Replace each key by the least of its images under the board's symmetries."""
    for i in range(len(keys)):
        if keys[i] != NO_KEY:
            low = keys[i] & _CHUNK_MASK
            middle = (keys[i] >> _CHUNK_BITS) & _CHUNK_MASK
            high = (keys[i] >> (2 * _CHUNK_BITS)) & _CHUNK_MASK
            for s in range(_SYMMETRIES):
                image = symmetries[0, low, s] | symmetries[1, middle, s] | symmetries[2, high, s]
                keys[i] = min(keys[i], image)


@inline
def _digit(key: int, cell: int) -> int:
    return (key >> (_DIGIT_BITS * cell)) & _DIGIT_MASK


@kernel
def _slide_all(
    rules: Struct, boards: Bytes, states: Ints, afterstates: Ints, rewards: Floats
) -> None:
    """Fill in `Solver._moves`. `boards` is scratch space for a position and an afterstate."""
    for i in range(len(states)):
        for cell in range(boards.shape[1]):
            digit = _digit(states[i], cell)
            boards[0, cell] = BLOCKER if digit == _BLOCKER_DIGIT else digit
        legal = moves.playable(rules, None, boards, 0)
        for direction in range(DIRECTIONS):
            key = NO_KEY
            if (legal >> direction) & 1:
                points, _ = moves.afterstate(rules, None, boards, 0, direction, boards, 1)
                # With a target, a value is the chance of reaching it, and points count for nothing.
                rewards[i, direction] = 0 if rules.goal_ends else points
                key = 0
                for cell in range(boards.shape[1]):
                    key |= (boards[1, cell] & _DIGIT_MASK) << (_DIGIT_BITS * cell)
            afterstates[i, direction] = key


@kernel
def _place_all(keys: Ints, cells: int, digit: int, children: Ints, parents: Ints) -> int:
    """Fill in `Solver._place`, and return the number of children."""
    count = 0
    for i in range(len(keys)):
        for cell in range(cells):
            # A branch here would be mispredicted, so every cell is written and empty ones count.
            children[count] = keys[i] | (digit << (_DIGIT_BITS * cell))
            parents[count] = i
            count += _digit(keys[i], cell) == EMPTY
    return count


@inline
def _first_slot(key: int, slots: Array) -> int:
    return ((key * 0x2545F4914F6CDD1D) >> 36) & (len(slots) - 1)


@kernel
def _hash_join(keys: Ints, values: Floats, wanted: Ints, slots: Array, found: Floats) -> None:
    """Look up keys that are all present, through a hash table with linear probing in `slots`."""
    for i in range(len(keys)):
        slot = _first_slot(keys[i], slots)
        while slots[slot] != _EMPTY_SLOT:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = i
    for j in range(len(wanted)):
        slot = _first_slot(wanted[j], slots)
        while slots[slot] != _EMPTY_SLOT and keys[slots[slot]] != wanted[j]:
            slot = (slot + 1) & (len(slots) - 1)
        found[j] = values[slots[slot]]
