"""The 2048 agent that takes the most points at once."""

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.core.players.agent import Agent
from grid_envs.core.rules.prng import pick_each
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels import moves
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import DIRECTIONS
from grid_envs.support.arrays import Bytes, Ints, Struct, Words


class Greedy2048Agent(Agent):
    """Plays the legal direction that scores most, with ties broken at random."""

    PLAYS = Game2048

    def choose(self, engine: Engine2048, games: Ints, seeds: Words) -> Ints:
        _, rewards = afterstates(engine, games)
        actions = np.empty(len(games), np.int64)
        is_best = rewards == rewards.max(axis=1, keepdims=True)
        pick_each(is_best.astype(np.int8), seeds, actions)
        return actions


def afterstates(engine: Engine2048, games: Ints) -> tuple[Bytes, Ints]:
    """Each direction's afterstate `(games, 4, cells)`, and its reward, or -1 if it is illegal."""
    after = np.empty((len(games) * DIRECTIONS, engine.game.cells), np.int8)
    rewards = np.empty((len(games), DIRECTIONS), np.int64)
    _afterstates(engine.game.rules, engine.game.table, engine.batch.boards[games], after, rewards)
    rewards[engine.masks(games)[:, :DIRECTIONS] == 0] = -1
    return after.reshape(len(games), DIRECTIONS, -1), rewards


@kernel
def _afterstates(rules: Struct, table: Table, boards: Bytes, after: Bytes, rewards: Ints) -> None:
    for i in range(len(boards)):
        for direction in range(DIRECTIONS):
            row = i * DIRECTIONS + direction
            rewards[i, direction], _ = moves.afterstate(
                rules, table, boards, i, direction, after, row
            )
