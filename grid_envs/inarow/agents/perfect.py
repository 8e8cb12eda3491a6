"""Perfect play of small two-player games."""

import dataclasses
from typing import Any

import numpy as np

from grid_envs.core.agent import Agent
from grid_envs.core.streams import pick_each
from grid_envs.inarow.agents import solver
from grid_envs.inarow.engine import InARowEngine
from grid_envs.inarow.notation import cell_name
from grid_envs.inarow.options import InARowOptions, require_solvable
from grid_envs.support.arrays import Bytes, Ints, Words

_OUTCOMES = {1: "the first player wins", 0: "a draw", -1: "the second player wins"}


class PerfectAgent(Agent):
    """Plays uniformly among the moves that keep the game's exact value."""

    PLAYS = InARowOptions

    def check(self, engine: InARowEngine) -> None:
        super().check(engine)
        require_solvable(engine.options.players, engine.options.cells, "the 'perfect' agent")

    def choose(self, engine: InARowEngine, games: Ints, seeds: Words) -> Ints:
        values = move_values(engine, games)
        actions = np.empty(len(games), np.int64)
        pick_each((values == values.max(1, keepdims=True)).astype(np.int8), seeds, actions)
        return actions


def move_values(engine: InARowEngine, games: Ints) -> Bytes:
    """Each move's exact outcome for the mover, `(games, cells)`: 1, 0, -1, or -2 if taken."""
    options, batch = engine.options, engine.batch
    require_solvable(options.players, options.cells, "exact play")
    known = solver.memory(options.size, options.k, options.rule)
    values = np.empty((len(games), options.cells), np.int8)
    boards, seats = batch.boards[games], batch.turns[games]
    solver.move_values(batch.winning, known, boards, seats, values)
    return values


def solve(options: InARowOptions) -> dict[str, Any]:
    """The first player's outcome from the empty board, and the moves that secure it."""
    require_solvable(options.players, options.cells, "solving")
    if options.opening:
        raise ValueError("solving starts from the empty board: it needs opening=0")
    engine = InARowEngine(dataclasses.replace(options, opponent=None))
    only = np.zeros(1, np.int64)
    engine.reset(engine.new_report(), only)
    values = move_values(engine, only)[0]
    outcome, best = int(values.max()), np.flatnonzero(values == values.max()).tolist()
    names = " ".join(cell_name(cell, options.size[1]) for cell in best)
    return {
        "measure": "with best play",
        "value": outcome,
        "best_moves": best,
        "summary": f"{_OUTCOMES[outcome]} (value {outcome}); best first moves: {names}",
    }
