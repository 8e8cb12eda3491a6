"""Expectimax search for 2048, with the heuristic or learned weights at its leaves."""

import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.players.agent import Agent, Finding
from grid_envs.game2048.agents import heuristic, ntuples
from grid_envs.game2048.agents.network import Network
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels import moves, packed
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import DIRECTIONS, EMPTY
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words

MAX_DEPTH = 12
_UNLIKELY = 2e-4  # Past a run of spawns less likely than this, the search stops early.
_SLOT_BITS = 16
_ROWS = 1 + DIRECTIONS  # Of `Scratch.boards`, for each level.
_ILLEGAL = -1  # In `Scratch.gains`.
_INTERRUPTIBLE_LEVEL = 3  # Searching this far takes some milliseconds at most.
_GROWTH = 8  # About how many times longer each further move of depth takes.
_MIX = np.uint64(0x9E3779B97F4A7C15)
_ENTRY = np.dtype([("key", "u8"), ("value", "f8")])


class Learned(NamedTuple):
    features: ntuples.Features
    weights: Array
    entries: Array  # (features,) of scratch space


class Scratch(NamedTuple):
    # Level d has five rows: a position, then the afterstate of each direction.
    boards: Bytes
    gains: Ints  # (levels, DIRECTIONS): the score of each direction, or _ILLEGAL
    worths: Floats  # (levels, DIRECTIONS): what the search found each to be worth
    seen: Array  # Of _ENTRY: the transposition table
    salt: Words  # Changed for each search, which empties `seen` for free.


class ExpectimaxAgent(Agent):
    """Looks `depth` of its own moves ahead, averaging over the spawns between them.

    With `seconds`, it deepens while the next depth is likely to fit that time. `weights` is a
    TD run folder or weights file to use in place of the built-in heuristic.
    """

    PLAYS = Game2048

    def __init__(
        self,
        seed: int | None = None,
        depth: int | None = None,
        seconds: float | None = None,
        weights: Network | str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(seed)
        self.depth = None if depth is None else checks.integer("depth", depth, 1, MAX_DEPTH)
        self.seconds = None if seconds is None else checks.number("seconds", seconds, 0)
        if not (weights is None or isinstance(weights, Network)):
            weights = Network.load(str(weights))
        self.network = weights
        self._seen = np.zeros(1 << _SLOT_BITS, _ENTRY)
        self._salt = np.zeros(1, np.uint64)

    def check(self, engine: Engine2048) -> None:
        super().check(engine)
        if self.network is not None:
            self.network.check(engine.options)

    def choose(self, engine: Engine2048, games: Ints, seeds: Words) -> Ints:
        return self._search(engine, games)[0]

    def assess(self, engine: Engine2048, seeds: Words, also: int | None = None) -> list[Finding]:
        return ranked_directions(engine, self._search(engine, engine.every_game)[1], False)

    def _search(self, engine: Engine2048, games: Ints) -> tuple[Ints, Floats]:
        """The best moves, and the worth of each direction in the last game."""
        stack, levels = (
            np.empty(((MAX_DEPTH + 1) * _ROWS, engine.game.cells), np.int8),
            MAX_DEPTH + 1,
        )
        gains, worths = np.empty((levels, DIRECTIONS), np.int64), np.empty((levels, DIRECTIONS))
        scratch = Scratch(stack, gains, worths, self._seen, self._salt)
        learned = tabulated = None
        if self.network is not None:
            features = self.network.features
            entries = np.empty(len(features.offsets), np.int32)
            learned = Learned(features, self.network.weights, entries)
        elif engine.game.table is not None:
            tabulated = heuristic.row_values()
        search = (engine.game.rules, engine.game.table, tabulated, learned, scratch)
        boards, actions = engine.batch.boards[games], np.empty(len(games), np.int64)
        if self.seconds is None:
            depth = self.depth or self._default_depth(engine)
            _best_moves(*search, boards, depth, actions)
            return actions, worths[depth]
        for j in range(len(games)):
            deadline = time.perf_counter() + self.seconds
            for depth in range(1, (self.depth or MAX_DEPTH) + 1):
                began = time.perf_counter()
                _best_moves(*search, boards[j : j + 1], depth, actions[j : j + 1])
                if began + (time.perf_counter() - began) * (1 + _GROWTH) > deadline:
                    break
        return actions, worths[depth]

    def _default_depth(self, engine: Engine2048) -> int:
        if self.network is not None or engine.game.cells > 25:
            return 2
        return 4 if engine.game.cells <= 16 else 3


def ranked_directions(engine: Engine2048, values: Floats, proven: bool) -> list[Finding]:
    """The legal directions of an engine's only game, by their values."""
    legal = np.flatnonzero(engine.masks(engine.every_game)[0, :DIRECTIONS]).tolist()
    findings = [Finding(each, value=float(values[each]), proven=proven) for each in legal]
    return sorted(findings, key=lambda finding: -finding.value)


def from_weights(
    path: Path, depth: int | None = 1, seconds: float | None = None
) -> ExpectimaxAgent:
    """The agent that plays by a weights file: with no look-ahead, unless it is given a depth."""
    return ExpectimaxAgent(depth=depth, seconds=seconds, weights=path)


@inline
def _key(table: Table, boards: Bytes, i: int, salt: np.uint64) -> np.uint64:
    key = salt * _MIX
    if table is None:
        for cell in range(boards.shape[1]):
            key = (key ^ (key >> np.uint64(29)) ^ np.uint64(boards[i, cell])) * _MIX
    else:
        for word in packed.load(boards, i):
            key = (key ^ (key >> np.uint64(29)) ^ word) * _MIX
            key = (key ^ (key >> np.uint64(32))) * _MIX
    return key


@inline
def _expand(rules: Struct, table: Table, scratch: Scratch, level: int) -> None:
    """Work out the afterstates of the position at `level`."""
    here = level * _ROWS
    legal = moves.legal_directions(rules, table, scratch.boards, here)
    for direction in range(DIRECTIONS):
        scratch.gains[level, direction] = _ILLEGAL
        if (legal >> direction) & 1:
            after = here + 1 + direction
            gain, _ = moves.afterstate(
                rules, table, scratch.boards, here, direction, scratch.boards, after
            )
            scratch.gains[level, direction] = gain


@inline
def _leaf(
    rules: Struct, tabulated: Array | None, learned: Learned | None, scratch: Scratch, after: int
) -> float:
    if learned is None:
        return heuristic.promise(rules, tabulated, scratch.boards, after)
    ntuples.find_entries(learned.features, scratch.boards[after], learned.entries)
    return ntuples.total(learned.weights, learned.entries)


@kernel
def _search(
    rules: Struct,
    table: Table,
    tabulated: Array | None,
    learned: Learned | None,
    scratch: Scratch,
    level: int,
    chance: float,
) -> tuple[float, int]:
    """The value and best direction of the position at `level`, which has that many moves to go."""
    boards, here, below = scratch.boards, level * _ROWS, (level - 1) * _ROWS
    if level >= _INTERRUPTIBLE_LEVEL:
        allow_interrupt()
    _expand(rules, table, scratch, level)
    best, choice, fours = -np.inf, -1, rules.four_threshold / 2**32
    for direction in range(DIRECTIONS):
        if scratch.gains[level, direction] == _ILLEGAL:
            continue
        after = here + 1 + direction
        if moves.has_won(rules, boards, after):
            value = heuristic.DECISIVE
        elif level == 1 or chance < _UNLIKELY:
            value = _leaf(rules, tabulated, learned, scratch, after)
        else:
            key = _key(table, boards, after, scratch.salt[0] + np.uint64(level))
            entry = scratch.seen[key >> np.uint64(64 - _SLOT_BITS)]
            value = entry.value
            if entry.key != key:
                value, empty = 0.0, moves.empty_cells(table, boards, after)
                for spawn in range(2 * boards.shape[1]):
                    cell, is_four = divmod(spawn, 2)
                    odds = (fours if is_four else 1 - fours) / empty
                    if boards[after, cell] == EMPTY and odds > 0:
                        moves.copy(table, boards, after, boards, below)
                        boards[below, cell] = 1 + is_four
                        worth, _ = _search(
                            rules, table, tabulated, learned, scratch, level - 1, chance * odds
                        )
                        value += odds * worth
                entry.key, entry.value = key, value
        if learned is not None:  # Weights estimate the score still to come.
            value += scratch.gains[level, direction]
        scratch.worths[level, direction] = value
        if value > best or choice < 0:
            best, choice = value, direction
    if choice >= 0:
        return best, choice
    if learned is None:
        return heuristic.promise(rules, tabulated, boards, here) - heuristic.DECISIVE, choice
    return 0.0, choice


@kernel
def _best_moves(
    rules: Struct,
    table: Table,
    tabulated: Array | None,
    learned: Learned | None,
    scratch: Scratch,
    boards: Bytes,
    depth: int,
    actions: Ints,
) -> None:
    for i in range(len(boards)):
        scratch.salt[0] += np.uint64(MAX_DEPTH + 1)
        moves.copy(table, boards, i, scratch.boards, depth * _ROWS)
        _, actions[i] = _search(rules, table, tabulated, learned, scratch, depth, 1.0)
