"""Expectimax search for 2048, with a heuristic or an n-tuple network at its leaves.

    V(position)   = the highest Q of its moves
    Q(move)       = V(afterstate), plus the move's reward if the leaves use a network
    V(afterstate) = the sum of probability * V(position), over every spawn

An afterstate is a leaf at the depth limit, and also if the spawns that lead to it are together
less likely than `_MIN_PROBABILITY`. A transposition table holds the values of afterstates.
"""

import functools
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.players.agent import Agent, MoveStats
from grid_envs.core.rules.game import NO_MOVE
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
_MIN_PROBABILITY = 2e-4
_SLOT_BITS = 16  # The transposition table has 2**16 slots.
_ROWS_PER_DEPTH = 1 + DIRECTIONS  # Of `Scratch.boards`.
_ILLEGAL = -1  # In `Scratch.rewards`.
_INTERRUPTIBLE_DEPTH = 3  # Searching this deep takes some milliseconds at most.
_TIME_PER_DEPTH = 8  # About how many times longer a search takes that is one move deeper.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_ENTRY = np.dtype([("key", "u8"), ("value", "f8")])


class Learned(NamedTuple):
    """An n-tuple network, in the form that the kernels take."""

    features: ntuples.Features
    weights: Array
    entries: Array  # (features,) of scratch space


class Scratch(NamedTuple):
    """The search's stack. Its arrays are indexed by the depth that is still to be searched."""

    boards: Bytes  # Five rows for each depth: a position, then the afterstate of each direction.
    rewards: Ints  # (depths, DIRECTIONS): the reward of each direction, or _ILLEGAL
    q_values: Floats  # (depths, DIRECTIONS)
    transpositions: Array  # Of _ENTRY.
    salt: Words  # (1,): part of every key. Changing it empties `transpositions` at no cost.


class ExpectimaxAgent(Agent):
    """Expectimax search, which averages over the spawns between its own moves.

    :param depth: How many of its own moves the agent looks ahead.
    :param seconds: Search deeper and deeper while the next depth is likely to fit in this time.
    :param weights: A TD run folder or weights file, to use in place of the built-in heuristic.
    """

    PLAYS = Game2048
    STORED: ClassVar = {"depth": "depth", "seconds": "seconds", "network": "network"}
    NOT_STORED = ("_transpositions", "_salt")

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
        if weights is None or isinstance(weights, Network):
            self.network = weights
        else:
            self.network = Network.load(str(weights))
        self._clear_transpositions()

    def from_stored(self, fields: Mapping[str, object]) -> None:
        super().from_stored(fields)
        self._clear_transpositions()

    def check(self, engine: Engine2048) -> None:
        super().check(engine)
        if self.network is not None:
            self.network.check(engine.options)

    def choose(self, engine: Engine2048, games: Ints, seeds: Words) -> Ints:
        actions, _ = self._search(engine, games)
        return actions

    def assess(self, engine: Engine2048, seeds: Words, also: int | None = None) -> list[MoveStats]:
        _, q_values = self._search(engine, engine.every_game)
        return ranked_directions(engine, q_values, proven=False)

    def _clear_transpositions(self) -> None:
        self._transpositions = np.zeros(1 << _SLOT_BITS, _ENTRY)
        self._salt = np.zeros(1, np.uint64)

    def _search(self, engine: Engine2048, games: Ints) -> tuple[Ints, Floats]:
        """The best moves, and the Q-value of each direction in the last game."""
        game = engine.game
        scratch = self._new_scratch(game)
        tabulated = None
        learned = None
        if self.network is not None:
            entries = np.empty(len(self.network.features.offsets), np.int32)
            learned = Learned(self.network.features, self.network.weights, entries)
        elif game.table is not None:
            tabulated = heuristic.row_values()
        search = functools.partial(_best_moves, game.rules, game.table, tabulated, learned, scratch)

        boards = engine.batch.boards[games]
        actions = np.empty(len(games), np.int64)
        if self.seconds is None:
            depth = self.depth or self._default_depth(game)
            search(boards, depth, actions)
            return actions, scratch.q_values[depth]
        for i in range(len(games)):
            deadline = time.perf_counter() + self.seconds
            for depth in range(1, (self.depth or MAX_DEPTH) + 1):
                began = time.perf_counter()
                search(boards[i : i + 1], depth, actions[i : i + 1])
                ended = time.perf_counter()
                if ended + (ended - began) * _TIME_PER_DEPTH > deadline:
                    break
        return actions, scratch.q_values[depth]

    def _new_scratch(self, game: Game2048) -> Scratch:
        depths = MAX_DEPTH + 1
        return Scratch(
            boards=np.empty((depths * _ROWS_PER_DEPTH, game.cells), np.int8),
            rewards=np.empty((depths, DIRECTIONS), np.int64),
            q_values=np.empty((depths, DIRECTIONS)),
            transpositions=self._transpositions,
            salt=self._salt,
        )

    def _default_depth(self, game: Game2048) -> int:
        if self.network is not None or game.cells > 25:
            return 2
        return 4 if game.cells <= 16 else 3


def ranked_directions(engine: Engine2048, q_values: Floats, proven: bool) -> list[MoveStats]:
    """The legal directions of an engine's only game, best first."""
    legal = np.flatnonzero(engine.masks(engine.every_game)[0, :DIRECTIONS]).tolist()
    findings = [MoveStats(action, value=float(q_values[action]), proven=proven) for action in legal]
    return sorted(findings, key=lambda finding: finding.value, reverse=True)


def from_weights(
    path: Path, depth: int | None = 1, seconds: float | None = None
) -> ExpectimaxAgent:
    """The agent that plays by a weights file: with no look-ahead, unless it is given a depth."""
    return ExpectimaxAgent(depth=depth, seconds=seconds, weights=path)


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
        scratch.salt[0] += np.uint64(MAX_DEPTH + 1)  # A key adds its depth to the salt.
        moves.copy(table, boards, i, scratch.boards, depth * _ROWS_PER_DEPTH)
        _, actions[i] = _expectimax(rules, table, tabulated, learned, scratch, depth, 1.0)


@kernel
def _expectimax(
    rules: Struct,
    table: Table,
    tabulated: Array | None,
    learned: Learned | None,
    scratch: Scratch,
    depth: int,
    probability: float,
) -> tuple[float, int]:
    """The value and best direction of the stack's position that has `depth` moves to go.

    The chance nodes are part of this function, so that the recursion is a plain call of itself.

    :param probability: The probability of all the spawns since the root.
    """
    if depth >= _INTERRUPTIBLE_DEPTH:
        allow_interrupt()
    boards = scratch.boards
    row = depth * _ROWS_PER_DEPTH
    child_row = row - _ROWS_PER_DEPTH
    four_probability = rules.four_threshold / 2**32
    _expand(rules, table, scratch, depth)
    best_q_value = -np.inf
    best_direction = NO_MOVE
    for direction in range(DIRECTIONS):
        if scratch.rewards[depth, direction] == _ILLEGAL:
            continue
        after = row + 1 + direction
        if moves.has_won(rules, boards, after):
            q_value = heuristic.TERMINAL_VALUE
        elif depth == 1 or probability < _MIN_PROBABILITY:
            q_value = _leaf_value(rules, tabulated, learned, scratch, after)
        else:
            key = _hash(table, boards, after, scratch.salt[0] + np.uint64(depth))
            entry = scratch.transpositions[key >> np.uint64(64 - _SLOT_BITS)]
            if entry.key != key:
                mean = 0.0
                empty_cells = moves.empty_cells(table, boards, after)
                for spawn in range(2 * boards.shape[1]):
                    cell, is_four = divmod(spawn, 2)
                    odds = (four_probability if is_four else 1 - four_probability) / empty_cells
                    if boards[after, cell] == EMPTY and odds > 0:
                        moves.copy(table, boards, after, boards, child_row)
                        boards[child_row, cell] = 2 if is_four else 1  # The tile's exponent.
                        value, _ = _expectimax(
                            rules, table, tabulated, learned, scratch, depth - 1, probability * odds
                        )
                        mean += odds * value
                entry.key = key
                entry.value = mean
            q_value = entry.value
        if learned is not None:  # A network estimates only the score still to come.
            q_value += scratch.rewards[depth, direction]
        scratch.q_values[depth, direction] = q_value
        if q_value > best_q_value or best_direction == NO_MOVE:
            best_q_value = q_value
            best_direction = direction
    if best_direction == NO_MOVE:
        best_q_value = _loss_value(rules, tabulated, learned, scratch, row)
    return best_q_value, best_direction


@inline
def _expand(rules: Struct, table: Table, scratch: Scratch, depth: int) -> None:
    """Work out the afterstates and rewards of the stack's position at `depth`."""
    boards = scratch.boards
    row = depth * _ROWS_PER_DEPTH
    legal = moves.legal_directions(rules, table, boards, row)
    for direction in range(DIRECTIONS):
        scratch.rewards[depth, direction] = _ILLEGAL
        if (legal >> direction) & 1:
            after = row + 1 + direction
            reward, _ = moves.afterstate(rules, table, boards, row, direction, boards, after)
            scratch.rewards[depth, direction] = reward


@inline
def _leaf_value(
    rules: Struct, tabulated: Array | None, learned: Learned | None, scratch: Scratch, row: int
) -> float:
    if learned is None:
        return heuristic.board_value(rules, tabulated, scratch.boards, row)
    ntuples.find_entries(learned.features, scratch.boards[row], learned.entries)
    return ntuples.total(learned.weights, learned.entries)


@inline
def _loss_value(
    rules: Struct, tabulated: Array | None, learned: Learned | None, scratch: Scratch, row: int
) -> float:
    """The value of a position that has no moves."""
    if learned is not None:
        return 0.0  # No more score is to come.
    return heuristic.board_value(rules, tabulated, scratch.boards, row) - heuristic.TERMINAL_VALUE


@inline
def _hash(table: Table, boards: Bytes, i: int, salt: np.uint64) -> np.uint64:
    key = salt * _HASH_MULTIPLIER
    if table is None:
        for cell in range(boards.shape[1]):
            key = (key ^ (key >> np.uint64(29)) ^ np.uint64(boards[i, cell])) * _HASH_MULTIPLIER
    else:
        for half_board in packed.load(boards, i):
            key = (key ^ (key >> np.uint64(29)) ^ half_board) * _HASH_MULTIPLIER
            key = (key ^ (key >> np.uint64(32))) * _HASH_MULTIPLIER
    return key
