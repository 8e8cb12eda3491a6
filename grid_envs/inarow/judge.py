"""How in-a-row games are judged: by their outcomes, and on small boards against perfect play."""

from typing import Any

import numpy as np

from grid_envs.core.judge import Columns
from grid_envs.core.options import Options
from grid_envs.core.turn_judge import TurnJudge
from grid_envs.core.turns import NOBODY
from grid_envs.inarow.agents.perfect import move_values
from grid_envs.inarow.engine import InARowEngine
from grid_envs.inarow.options import MAX_PERFECT_CELLS
from grid_envs.support.arrays import Array, Bools, Ints


class InARowJudge(TurnJudge[InARowEngine]):
    VARIETY = "vary them with the option opening=2"

    @staticmethod
    def can_solve(options: Options) -> bool:
        return options.players == 2 and options.cells <= MAX_PERFECT_CELLS

    def begin(self, engine: InARowEngine) -> None:
        if self.solved:
            self._secured = move_values(engine, np.arange(engine.count, dtype=np.int64)).max(1)

    def best_moves(self, engine: InARowEngine, games: Ints) -> Bools:
        values = move_values(engine, games)
        return np.asarray(values == values.max(1, keepdims=True))

    def trace(self, engine: InARowEngine) -> Array:
        batch = engine.batch
        played = np.arange(batch.moves.shape[1]) < batch.counts[:, None]
        return np.column_stack([batch.seats, np.where(played, batch.moves, NOBODY)])

    def results(self, engine: InARowEngine, forfeited: Bools) -> Columns:
        results = super().results(engine, forfeited)
        if self.solved:
            results["optimal"] = results["merit"] >= self._secured
        return results

    def figures(self, results: Columns) -> dict[str, Any]:
        figures = super().figures(results)
        if self.solved:
            figures["share_of_optimum"] = float(results["optimal"].mean())
        return figures
