"""Perfect play of small two-player games."""

from typing import Any

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, Finding
from grid_envs.core.rules.game import OVER
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import pick_each
from grid_envs.inarow.agents import solver
from grid_envs.inarow.game import InARow
from grid_envs.support.arrays import Bytes, Ints, Words

_OUTCOMES = {1: "the first player wins", 0: "a draw", -1: "the second player wins"}


class PerfectAgent(Agent):
    """Plays uniformly among the moves that keep the game's exact value."""

    PLAYS = InARow

    def check(self, engine: Engine[InARow]) -> None:
        super().check(engine)
        engine.game.require_solvable("the 'perfect' agent")

    def choose(self, engine: Engine[InARow], games: Ints, seeds: Words) -> Ints:
        values = move_values(engine, games)
        actions = np.empty(len(games), np.int64)
        pick_each((values == values.max(1, keepdims=True)).astype(np.int8), seeds, actions)
        return actions

    def assess(
        self, engine: Engine[InARow], seeds: Words, also: int | None = None
    ) -> list[Finding]:
        values, game = move_values(engine, engine.every_game)[0], engine.game
        ranked = np.argsort(-values, kind="stable")[: engine.masks(engine.every_game).sum()]
        board, seat = engine.boards()[0], int(engine.turns()[0])
        return [
            Finding(
                cell, value=float(values[cell]), proven=True, line=_line(game, board, seat, cell)
            )
            for cell in ranked.tolist()
        ]


def _line(game: InARow, shown: Bytes, seat: int, cell: int) -> list[int]:
    """A move, and best play by both seats from there to the end."""
    board, line = game.load(shown), [cell]
    while (seat := game.play(board, seat, line[-1], np.zeros(2))) != OVER:
        line.append(int(_values(game, game.shown(board)[None], np.full(1, seat)).argmax()))
    return line


def move_values(engine: Engine[InARow], games: Ints) -> Bytes:
    """Each move's exact outcome for the mover, `(games, cells)`: 1, 0, -1, or -2 if taken."""
    return _values(engine.game, engine.boards()[games], engine.turns()[games])


def solve(options: Options[InARow]) -> dict[str, Any]:
    """The first player's outcome from the empty board, and the moves that secure it."""
    game = options.game
    game.require_solvable("solving")
    if options.opening or options.starts:
        raise ValueError("solving starts from the empty board: it needs opening=0 and no starts")
    values = _values(game, np.zeros((1, *game.size), np.int8), np.zeros(1, np.int64))[0]
    outcome, best = int(values.max()), np.flatnonzero(values == values.max()).tolist()
    names = " ".join(map(game.action_name, best))
    return {
        "measure": "with best play",
        "value": outcome,
        "best_moves": best,
        "summary": f"{_OUTCOMES[outcome]} (value {outcome}); best first moves: {names}",
    }


def _values(game: InARow, shown: Bytes, seats: Ints) -> Bytes:
    game.require_solvable("exact play")
    values = np.empty((len(shown), game.cells), np.int8)
    solver.move_values(solver.memory(game), shown.reshape(values.shape), seats, values)
    return values
