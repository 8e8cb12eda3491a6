"""The `search` agent of the in-a-row games, for any number of players."""

import functools
import math
import time
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, MoveStats
from grid_envs.core.rules.options import Options
from grid_envs.inarow.agents.alphabeta import best_line
from grid_envs.inarow.game import InARow
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search.search import Search, Settings
from grid_envs.registry import family_of
from grid_envs.support import checks
from grid_envs.support.arrays import Bytes, Ints, Words

DEFAULT_NODES = 120_000
MAX_NODES = 10**9


class SearchAgent(Agent):
    """Alpha-beta with threat sequences for two players, and Monte Carlo tree search for more.

    :param nodes: The positions to visit for each move. With this budget, seeded games repeat.
    :param seconds: Search each move for this long instead, or until `nodes` if you give both.
    """

    PLAYS = InARow
    STORED: ClassVar = {"nodes": "nodes", "seconds": "seconds"}

    def __init__(
        self, seed: int | None = None, nodes: int | None = None, seconds: float | None = None
    ) -> None:
        super().__init__(seed)
        self.seconds = None if seconds is None else checks.number("seconds", seconds, 0)
        self.nodes = None if nodes is None else checks.integer("nodes", nodes, 1, MAX_NODES)

    def follows_clock(self) -> bool:
        return self.nodes is None and self.seconds is None

    def choose(self, engine: Engine[InARow], games: Ints, seeds: Words) -> Ints:
        if engine.game.players > 2:
            search, roots = self._tree_search(engine, games)
            return search.choose(roots, seeds)
        findings = self._alpha_beta(engine, games, seeds)
        return np.array([finding.action for finding in findings], np.int64)

    def assess(
        self, engine: Engine[InARow], seeds: Words, also: int | None = None
    ) -> list[MoveStats]:
        if engine.game.players > 2:
            search, roots = self._tree_search(engine, engine.every_game)
            return search.assess(roots[0], seeds, also)
        return list(self._alpha_beta(engine, engine.every_game, seeds))

    @property
    def _max_nodes(self) -> int:
        if self.nodes is not None:
            return self.nodes
        return DEFAULT_NODES if self.seconds is None else MAX_NODES

    def _tree_search(self, engine: Engine[InARow], games: Ints) -> tuple[Search, Bytes]:
        """The search, and the games' positions in the form that the search takes."""
        seconds = math.inf if self.seconds is None else self.seconds
        settings = Settings(
            simulations=None, seconds=seconds, max_playout_positions=self._max_nodes
        )
        dynamics = _guided_dynamics(**engine.options.rules())
        search = Search(dynamics, evaluate=None, discount=1.0, settings=settings)
        return search, engine.positions(games, dynamics.rulebook)

    def _alpha_beta(self, engine: Engine[InARow], games: Ints, seeds: Words) -> Iterator[MoveStats]:
        game = engine.game
        boards = game.load_each(engine.boards()[games], with_counts=True)
        for i, seat in enumerate(engine.turns()[games].tolist()):
            deadline = None if self.seconds is None else time.perf_counter() + self.seconds
            yield best_line(game, boards[i], seat, seeds[i : i + 1], self._max_nodes, deadline)


@functools.lru_cache(maxsize=8)
def _guided_dynamics(**rules: object) -> Dynamics[InARow]:
    """The game, for a search that expects its opponents to play much as `greedy` does.

    A search that took every opponent to be flawless would settle for a draw in most games.
    """
    return Dynamics(Options[InARow].parse(family_of(InARow), rules), guide="greedy")
