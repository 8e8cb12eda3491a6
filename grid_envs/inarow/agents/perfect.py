"""The `perfect` agent of small two-player games, and their solutions."""

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, MoveStats
from grid_envs.core.rules.game import OVER
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import pick_each
from grid_envs.inarow.agents import solver
from grid_envs.inarow.game import InARow
from grid_envs.support.arrays import Bytes, Ints, Words

_OUTCOMES = {
    solver.WIN: "the first player wins",
    solver.DRAW: "a draw",
    solver.LOSS: "the second player wins",
}


class PerfectAgent(Agent):
    """Plays uniformly among the moves that keep the game's exact value."""

    PLAYS = InARow

    def check(self, engine: Engine[InARow]) -> None:
        super().check(engine)
        engine.game.require_solvable("the 'perfect' agent")

    def choose(self, engine: Engine[InARow], games: Ints, seeds: Words) -> Ints:
        values = move_values(engine, games)
        actions = np.empty(len(games), np.int64)
        is_best = values == values.max(axis=1, keepdims=True)
        pick_each(is_best.astype(np.int8), seeds, actions)
        return actions

    def assess(
        self, engine: Engine[InARow], seeds: Words, also: int | None = None
    ) -> list[MoveStats]:
        values = move_values(engine, engine.every_game)[0]
        legal_count = engine.masks(engine.every_game).sum()
        best_first = np.argsort(-values, kind="stable")[:legal_count]
        board = engine.boards()[0]
        seat = int(engine.turns()[0])
        findings = []
        for cell in best_first.tolist():
            line = _principal_variation(engine.game, board, seat, cell)
            findings.append(MoveStats(cell, value=float(values[cell]), proven=True, line=line))
        return findings


def _principal_variation(game: InARow, shown: Bytes, seat: int, cell: int) -> list[int]:
    """A move, and best play by both seats from there to the end."""
    board = game.load(shown)
    line = [cell]
    while True:
        seat = game.play(board, seat, line[-1], np.zeros(2))
        if seat == OVER:
            return line
        values = _values(game, game.shown(board)[None], np.full(1, seat))
        line.append(int(values.argmax()))


def move_values(engine: Engine[InARow], games: Ints) -> Bytes:
    """Each move's exact outcome for the mover, `(games, cells)`: 1, 0, -1, or -2 if taken."""
    return _values(engine.game, engine.boards()[games], engine.turns()[games])


def solve(options: Options[InARow]) -> dict[str, object]:
    """The first player's outcome from the empty board, and the moves that secure it."""
    game = options.game
    game.require_solvable("solving")
    if options.opening or options.starts:
        raise ValueError("solving starts from the empty board: it needs opening=0 and no starts")
    values = _values(game, np.zeros((1, *game.size), np.int8), np.zeros(1, np.int64))[0]
    outcome = int(values.max())
    best = np.flatnonzero(values == outcome).tolist()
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
    solver.move_values(solver.tables_for(game), shown.reshape(values.shape), seats, values)
    return values
