"""The agent that searches, for any number of players."""

import time

import numpy as np

from grid_envs.core.agent import Agent
from grid_envs.inarow.agents.alphabeta import AlphaBeta
from grid_envs.inarow.agents.montecarlo import TreeSearch
from grid_envs.inarow.engine import InARowEngine
from grid_envs.inarow.options import InARowOptions
from grid_envs.support import checks
from grid_envs.support.arrays import Ints, Words

DEFAULT_NODES = 120_000
MAX_NODES = 10**9


class SearchAgent(Agent):
    """Alpha-beta with threat sequences for two players, Monte Carlo tree search for more.

    It visits `nodes` positions a move, so seeded games repeat. With `seconds`, it searches for
    that long instead, or until `nodes` if both are given.
    """

    PLAYS = InARowOptions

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

    def choose(self, engine: InARowEngine, games: Ints, seeds: Words) -> Ints:
        engine.track_threats()
        search = (AlphaBeta if engine.options.players == 2 else TreeSearch)(engine)
        actions = np.empty(len(games), np.int64)
        for j, game in enumerate(games.tolist()):
            deadline = None if self.seconds is None else time.perf_counter() + self.seconds
            actions[j] = search.best_move(game, seeds[j : j + 1], self.nodes, deadline)
        return actions
