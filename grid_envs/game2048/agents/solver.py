"""The exact solution of 2048 on boards of up to nine cells.

Every move adds 2 or 4 to the sum of the tiles, so positions fall into layers by that sum. The
solver lists the reachable ones layer by layer, then values them from the last layer back. A
position is a key of four bits a cell: the least such key over the board's symmetries.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterator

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
_BLOCKER_DIGIT = BLOCKER & 15
_CHUNK_BITS, _CHUNKS, _SYMMETRIES = 12, 3, 8


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """Values are expected scores still to come or, with a target, chances of reaching it."""

    value: float  # Of a new game.
    keys: Ints  # Afterstates, in order. The tile sum sits above each key's cells.
    values: Array  # float32, of each afterstate before its spawn


def require_solvable(game: Game2048) -> None:
    if game.cells > MAX_CELLS:
        rows, cols = game.size
        raise ValueError(
            f"exact 2048 needs a size of at most {MAX_CELLS} cells, such as 3, not {rows}x{cols}"
        )
    if len(set(game.blocker_counts)) > 1:
        raise ValueError("exact 2048 needs one number of blockers, not a list to draw from")
    if game.undo:
        raise ValueError("exact 2048 needs undo=False: with undo, spawns can be drawn again")


class Solver:
    def __init__(self, game: Game2048) -> None:
        require_solvable(game)
        self.game = game
        self._turns = _turn_table(*game.size)
        fours = game.four_probability
        self._spawns = [(e, odds) for e, odds in ((1, 1 - fours), (2, fours)) if odds > 0]

    def solve(self, boards: Bytes | None = None, progress: bool = False) -> Solution:
        """Solve everything that can follow a new game, or else the given flat boards."""
        starts, odds = self._new_games() if boards is None else self._evenly(boards)
        sums = _tile_sums(self._boards(starts))
        largest = 2 ** (self.game.top_exponent + 1 - min(self.game.blocker_counts))
        with progress_bar(progress) as bar:
            task = bar.add_task(
                "solving", total=2 * min(largest, 2 * (self.game.target or largest))
            )
            layers = []
            for layer in self._list_layers(starts, sums):
                layers.append(layer)
                bar.advance(task, 2)
            keys, values, value = [], [], 0.0
            for total, states, state_values, after, after_values in self._value_layers(layers):
                here = sums == total
                value += odds[here] @ state_values[np.searchsorted(states, starts[here])]
                keys.append(after | total << 4 * MAX_CELLS)
                values.append(after_values.astype(np.float32))
                bar.advance(task, 2)
        return Solution(float(value), np.concatenate(keys[::-1]), np.concatenate(values[::-1]))

    def move_values(self, solution: Solution, boards: Bytes) -> Floats:
        """Each direction's value, `(n, 4)`: -inf if illegal, NaN if the solution lacks it."""
        after, gains = self._moves(self._keys(boards))
        wanted = after | _tile_sums(boards)[:, None] << 4 * MAX_CELLS
        places = np.searchsorted(solution.keys, wanted).clip(max=len(solution.keys) - 1)
        values = np.where(solution.keys[places] == wanted, solution.values[places] + gains, np.nan)
        return np.where(after == NO_KEY, -np.inf, values)

    def _list_layers(self, starts: Ints, sums: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """Each tile sum in turn, with its positions and their afterstates."""
        pending = {int(total): [starts[sums == total]] for total in np.unique(sums)}
        while pending:
            total = min(pending)
            states = _distinct(np.concatenate(pending.pop(total)))
            after = _distinct(self._moves(states)[0])
            if len(after):
                for exponent, _ in self._spawns:
                    children, _ = self._fill(after, exponent)
                    pending.setdefault(total + 2**exponent, []).append(children)
            yield total, states, after

    def _value_layers(
        self, layers: list[tuple[int, Ints, Ints]]
    ) -> Iterator[tuple[int, Ints, Floats, Ints, Floats]]:
        """Empty `layers` from the last back, giving positions and afterstates with values."""
        later: dict[int, tuple[Ints, Floats]] = {}
        while layers:
            total, states, after = layers.pop()
            after_values = np.zeros(len(after))
            if len(after):
                for exponent, odds in self._spawns:
                    children, parents = self._fill(after, exponent)
                    worth = _look_up(*later[total + 2**exponent], children)
                    after_values += odds * np.bincount(parents, worth) / np.bincount(parents)
            keys, gains = self._moves(states)
            worth, legal = np.zeros(keys.shape), keys != NO_KEY
            worth[legal] = _look_up(after, after_values, keys[legal]) + gains[legal]
            state_values = worth.max(1)
            if self.game.target is not None:
                state_values[self._boards(states).max(1) >= self.game.goal] = 1
            later = {key: kept for key, kept in later.items() if key <= total + 2}
            later[total] = states, state_values
            yield total, states, state_values, after, after_values

    def _new_games(self) -> tuple[Ints, Floats]:
        """The positions that a game can start from, and their odds."""
        dealt = {0: 1.0}
        pieces = [[(_BLOCKER_DIGIT, 1.0)]] * self.game.blocker_counts[0]
        for choices in pieces + [self._spawns] * self.game.start_tiles:
            keys, odds = np.array(list(dealt), np.int64), np.array(list(dealt.values()))
            grown: Counter[int] = Counter()
            for digit, chance in choices:
                children, parents = self._fill(keys, digit)
                shares = chance * (odds / np.bincount(parents))[parents]
                for child, share in zip(children.tolist(), shares.tolist(), strict=True):
                    grown[child] += share
            dealt = dict(grown)
        keys, odds = np.array(list(dealt), np.int64), np.array(list(dealt.values()))
        playable = (self._moves(keys)[0] != NO_KEY).any(1)  # Any other is dealt again.
        return keys[playable], odds[playable] / odds[playable].sum()

    def _evenly(self, boards: Bytes) -> tuple[Ints, Floats]:
        keys = self._keys(boards)
        _canonicalise(self._turns, keys)
        return keys, np.full(len(keys), 1 / len(keys))

    def _keys(self, boards: Bytes) -> Ints:
        shifts = 4 * np.arange(boards.shape[1], dtype=np.int64)
        return np.asarray(((boards & 15).astype(np.int64) << shifts).sum(1))

    def _boards(self, keys: Ints) -> Bytes:
        digits = (keys[:, None] >> 4 * np.arange(self.game.cells, dtype=np.int64)) & 15
        return np.where(digits == _BLOCKER_DIGIT, BLOCKER, digits).astype(np.int8)

    def _moves(self, states: Ints) -> tuple[Ints, Floats]:
        after = np.empty((len(states), DIRECTIONS), np.int64)
        gains = np.zeros(after.shape)
        _slide_all(self.game.rules, np.empty((2, self.game.cells), np.int8), states, after, gains)
        _canonicalise(self._turns, after.reshape(-1))
        return after, gains

    def _fill(self, keys: Ints, digit: int) -> tuple[Ints, Ints]:
        """Every way to put a piece on an empty cell, and the index of each one's parent key."""
        children, parents = np.empty((2, len(keys) * self.game.cells), np.int64)
        count = _fill_all(keys, self.game.cells, digit, children, parents)
        _canonicalise(self._turns, children[:count])
        return children[:count], parents[:count]


def _tile_sums(boards: Bytes) -> Ints:
    return np.asarray(to_tiles(boards).clip(min=0).sum(1))


def _distinct(keys: Ints) -> Ints:
    ordered = np.sort(keys[keys != NO_KEY])
    return np.asarray(ordered[np.diff(ordered, prepend=NO_KEY) != 0])


def _look_up(keys: Ints, values: Floats, wanted: Ints) -> Floats:
    found = np.empty(len(wanted))
    _join(keys, values, wanted, np.full(4 << len(keys).bit_length(), -1, np.int32), found)
    return found


def _turn_table(rows: int, cols: int) -> Ints:
    """`table[chunk, bits, s]`: where symmetry s sends the cells in one 12-bit chunk of a key."""
    table = np.zeros((_CHUNKS, 1 << _CHUNK_BITS, _SYMMETRIES), np.int64)
    orders, bits = cell_orders(rows, cols), np.arange(1 << _CHUNK_BITS, dtype=np.int64)
    for s in range(_SYMMETRIES):
        for new, old in enumerate(orders[s % len(orders)].ravel().tolist()):
            chunk, shift = divmod(4 * old, _CHUNK_BITS)
            table[chunk, :, s] |= ((bits >> shift) & 15) << 4 * new
    return table


@kernel
def _canonicalise(turns: Ints, keys: Ints) -> None:
    for i in range(len(keys)):
        if keys[i] != NO_KEY:
            low, middle, high = keys[i] & 0xFFF, (keys[i] >> 12) & 0xFFF, (keys[i] >> 24) & 0xFFF
            for s in range(_SYMMETRIES):
                keys[i] = min(keys[i], turns[0, low, s] | turns[1, middle, s] | turns[2, high, s])


@kernel
def _slide_all(rules: Struct, boards: Bytes, states: Ints, after: Ints, gains: Floats) -> None:
    for i in range(len(states)):
        for cell in range(boards.shape[1]):
            digit = (states[i] >> 4 * cell) & 15
            boards[0, cell] = BLOCKER if digit == _BLOCKER_DIGIT else digit
        legal = moves.playable(rules, None, boards, 0)
        for direction in range(DIRECTIONS):
            key = NO_KEY
            if (legal >> direction) & 1:
                gain, _ = moves.afterstate(rules, None, boards, 0, direction, boards, 1)
                gains[i, direction] = 0 if rules.goal_ends else gain
                key = 0
                for cell in range(boards.shape[1]):
                    key |= (boards[1, cell] & 15) << 4 * cell
            after[i, direction] = key


@kernel
def _fill_all(keys: Ints, cells: int, digit: int, children: Ints, parents: Ints) -> int:
    count = 0
    for i in range(len(keys)):
        for cell in range(cells):
            children[count], parents[count] = keys[i] | digit << 4 * cell, i
            count += (keys[i] >> 4 * cell) & 15 == EMPTY
    return count


@inline
def _slot(key: int, slots: Array) -> int:
    return ((key * 0x2545F4914F6CDD1D) >> 36) & (len(slots) - 1)


@kernel
def _join(keys: Ints, values: Floats, wanted: Ints, slots: Array, found: Floats) -> None:
    """Look up keys that are all present, through a hash table built in `slots`."""
    for i in range(len(keys)):
        slot = _slot(keys[i], slots)
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = i
    for j in range(len(wanted)):
        slot = _slot(wanted[j], slots)
        while slots[slot] >= 0 and keys[slots[slot]] != wanted[j]:
            slot = (slot + 1) & (len(slots) - 1)
        found[j] = values[slots[slot]]
