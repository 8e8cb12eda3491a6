"""The agent that searches, for any number of players."""

import functools
import math
import time

import numpy as np

from grid_envs.core.agent import Agent
from grid_envs.core.engine import Engine
from grid_envs.core.options import Options
from grid_envs.inarow.agents.alphabeta import best_move
from grid_envs.inarow.game import InARow
from grid_envs.planning.searching import Search
from grid_envs.planning.steps import Steps
from grid_envs.registry import family_of
from grid_envs.support import checks
from grid_envs.support.arrays import Ints, Words

DEFAULT_NODES = 120_000
MAX_NODES = 10**9


class SearchAgent(Agent):
    """Alpha-beta with threat sequences for two players, Monte Carlo tree search for more.

    It visits `nodes` positions a move, so seeded games repeat. With `seconds`, it searches for
    that long instead, or until `nodes` if both are given.
    """

    PLAYS = InARow

    def __init__(
        self, seed: int | None = None, nodes: int | None = None, seconds: float | None = None
    ) -> None:
        super().__init__(seed)
        self.set_budget(nodes, seconds)

    def set_budget(self, nodes: int | None, seconds: float | None) -> None:
        self.seconds = None if seconds is None else checks.number("seconds", seconds, 0)
        if nodes is None:
            nodes = DEFAULT_NODES if seconds is None else MAX_NODES
        self.nodes = checks.integer("nodes", nodes, 1, MAX_NODES)

    def choose(self, engine: Engine[InARow], games: Ints, seeds: Words) -> Ints:
        game = engine.game
        if game.players > 2:
            steps, seconds = _greedy_steps(**engine.options.rules()), self.seconds
            limit = math.inf if seconds is None else seconds
            search = Search(steps, None, None, positions=self.nodes, seconds=limit)
            return search.choose(engine.positions(games, steps.book), seeds)
        boards = game.load_each(engine.boards()[games], with_counts=True)
        actions = np.empty(len(games), np.int64)
        for j, seat in enumerate(engine.turns()[games].tolist()):
            deadline = None if self.seconds is None else time.perf_counter() + self.seconds
            actions[j] = best_move(game, boards[j], seat, seeds[j : j + 1], self.nodes, deadline)
        return actions


@functools.lru_cache(maxsize=8)
def _greedy_steps(**rules: object) -> Steps[InARow]:
    """A search that took every rival to be flawless would settle for a draw in most games."""
    return Steps(Options[InARow].parse(family_of(InARow), rules), guide="greedy")
