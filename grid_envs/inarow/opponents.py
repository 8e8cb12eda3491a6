"""The built-in players as agents, for `agents.make` and for `opponent=`."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.envs.registration import load_env_creator

from grid_envs.core import checks
from grid_envs.core.agent import Agent, CallableAgent, RandomAgent
from grid_envs.core.arrays import Bytes, Ints, Record, Words
from grid_envs.core.jit import kernel
from grid_envs.core.streams import draw, pick_each
from grid_envs.inarow import perfect
from grid_envs.inarow.alphabeta import AlphaBeta
from grid_envs.inarow.greedy import greedy_move
from grid_envs.inarow.mcts import TreeSearch
from grid_envs.inarow.options import InARowOptions, require_solvable
from grid_envs.inarow.position import Batch
from grid_envs.inarow.rules import Lines
from grid_envs.registry import ENGINE_AGENT, ENGINE_PREFIX

if TYPE_CHECKING:
    from grid_envs.inarow.engine import InARowEngine

DEFAULT_NODES = 120_000
MAX_NODES = 10**9


class GreedyAgent(Agent):
    """Wins if it can, else blocks the soonest win, else takes the best-scoring cell."""

    PLAYS = InARowOptions

    def choose(self, engine: "InARowEngine", games: Ints, seeds: Words) -> Ints:
        engine.track_threats()
        actions = np.empty(len(games), np.int64)
        _greedy_moves(engine.rules, engine.table, engine.batch, games, seeds, actions)
        return actions


class PerfectAgent(Agent):
    """Plays uniformly among the moves that keep the game's exact value."""

    PLAYS = InARowOptions

    def check(self, engine: "InARowEngine") -> None:
        super().check(engine)
        require_solvable(engine.options.players, engine.options.cells, "the 'perfect' agent")

    def choose(self, engine: "InARowEngine", games: Ints, seeds: Words) -> Ints:
        values = move_values(engine, games)
        actions = np.empty(len(games), np.int64)
        pick_each((values == values.max(1, keepdims=True)).astype(np.int8), seeds, actions)
        return actions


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

    def choose(self, engine: "InARowEngine", games: Ints, seeds: Words) -> Ints:
        engine.track_threats()
        search = (AlphaBeta if engine.options.players == 2 else TreeSearch)(engine)
        actions = np.empty(len(games), np.int64)
        for j, game in enumerate(games.tolist()):
            deadline = None if self.seconds is None else time.perf_counter() + self.seconds
            actions[j] = search.best_move(game, seeds[j : j + 1], self.nodes, deadline)
        return actions


AGENTS: dict[str, type[Agent]] = {
    "random": RandomAgent,
    "greedy": GreedyAgent,
    "perfect": PerfectAgent,
    "search": SearchAgent,
}


def as_agent(opponent: Any) -> Agent:
    """Turn one checked entry of the `opponent` option into an agent."""
    if isinstance(opponent, Agent):
        return opponent
    if callable(opponent):
        return CallableAgent(opponent, "the opponent")
    if opponent.startswith(ENGINE_PREFIX):
        build: Any = load_env_creator(ENGINE_AGENT)
        agent: Agent = build(opponent.removeprefix(ENGINE_PREFIX))
        return agent
    return AGENTS[opponent]()


def move_values(engine: "InARowEngine", games: Ints) -> Bytes:
    """Each move's exact outcome for the mover, `(games, cells)`: 1, 0, -1, or -2 if taken."""
    options, batch = engine.options, engine.batch
    require_solvable(options.players, options.cells, "exact play")
    known = perfect.memory(options.size, options.k, options.rule)
    values = np.empty((len(games), options.cells), np.int8)
    boards, seats = batch.boards[games], batch.turns[games]
    perfect.move_values(engine.rules, engine.table, known, boards, seats, values)
    return values


@kernel
def _greedy_moves(
    rules: Record, lines: Lines, batch: Batch, games: Ints, seeds: Words, actions: Ints
) -> None:
    for j in range(len(games)):
        i = games[j]
        board, counts, legal = batch.boards[i], batch.threats[i], batch.legal[i]
        actions[j] = greedy_move(
            rules, lines, board, counts, legal, batch.turns[i], draw(seeds, j), batch.scores[0]
        )
