"""The metrics of in-a-row games: outcomes, and on small boards a comparison with perfect play."""

import numpy as np

from grid_envs.core.family_components.metrics import RESULT, Columns
from grid_envs.core.family_components.outcome_metrics import OutcomeMetrics
from grid_envs.core.rules.options import Options
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.inarow.agents.perfect import move_values
from grid_envs.inarow.game import InARow
from grid_envs.support.arrays import Bools, Ints
from grid_envs.support.intervals import Sampling


class InARowMetrics(OutcomeMetrics[InARow]):
    """On a solved board, a game is optimal if it ends at least as well as its start's value."""

    @classmethod
    def can_solve(cls, options: Options[InARow]) -> bool:
        return options.game.is_solvable

    def begin(self, engine: TurnEngine[InARow]) -> None:
        if self.solved:
            self._start_values = move_values(engine, engine.every_game).max(1)

    def best_moves(self, engine: TurnEngine[InARow], games: Ints) -> Bools:
        values = move_values(engine, games)
        return np.asarray(values == values.max(1, keepdims=True))

    def results(self, engine: TurnEngine[InARow], forfeited: Bools) -> Columns:
        results = super().results(engine, forfeited)
        if self.solved:
            results["optimal"] = results[RESULT] >= self._start_values
        return results

    def figures(self, results: Columns, sampling: Sampling) -> dict[str, object]:
        figures = super().figures(results, sampling)
        if self.solved:
            figures["share_of_optimum"] = float(results["optimal"].mean())
        return figures
