"""The agent that looks one move ahead."""

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.core.agent import Agent
from grid_envs.core.streams import draw
from grid_envs.inarow.agents.heuristic import greedy_move
from grid_envs.inarow.engine import InARowEngine
from grid_envs.inarow.options import InARowOptions
from grid_envs.inarow.position import Batch
from grid_envs.inarow.rules import Lines
from grid_envs.support.arrays import Ints, Struct, Words


class GreedyAgent(Agent):
    """Wins if it can, else blocks the soonest win, else takes the best-scoring cell."""

    PLAYS = InARowOptions

    def choose(self, engine: InARowEngine, games: Ints, seeds: Words) -> Ints:
        engine.track_threats()
        actions = np.empty(len(games), np.int64)
        _greedy_moves(engine.rules, engine.table, engine.batch, games, seeds, actions)
        return actions


@kernel
def _greedy_moves(
    rules: Rules, lines: Lines, batch: Batch, games: Ints, seeds: Words, actions: Ints
) -> None:
    for j in range(len(games)):
        i = games[j]
        board, counts, legal = batch.boards[i], batch.threats[i], batch.legal[i]
        actions[j] = greedy_move(
            rules, lines, board, counts, legal, batch.turns[i], draw(seeds, j), batch.scores[0]
        )
