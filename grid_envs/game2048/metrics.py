"""The metrics of 2048: scores and tiles, and on small boards a comparison with perfect play."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from grid_envs.core.family_components.metrics import MAX_QUICK_STEPS, Columns, Figures
from grid_envs.core.family_components.score_metrics import ScoreMetrics, plot_means
from grid_envs.core.rules.options import Options
from grid_envs.game2048.agents.perfect import Perfect2048Agent, solution
from grid_envs.game2048.agents.solver import MAX_CELLS
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.game import Game2048
from grid_envs.support.arrays import Array, Bools, Ints
from grid_envs.support.intervals import Sampling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TILES_SHOWN = 6  # For each evaluation in a table.
_QUICKLY_SOLVED_CELLS = 6  # A larger board takes minutes to solve.
_MAX_CELLS_THAT_END = 16  # On a larger board, a game hardly ever ends.
_MAX_GAME_MOVES = 200_000  # More moves than a board of 16 cells has room for.


class Metrics2048(ScoreMetrics[Game2048, Engine2048]):
    """Adds the share of games that reached each tile to the figures of the score."""

    def __init__(self, options: Options[Game2048], optimum: bool) -> None:
        super().__init__(options, optimum)
        self._perfect = Perfect2048Agent()

    @classmethod
    def can_solve(cls, options: Options[Game2048]) -> bool:
        game = options.game
        has_one_kind_of_start = options.starts is None and len(set(game.blocker_counts)) == 1
        return game.cells <= MAX_CELLS and not game.undo and has_one_kind_of_start

    @classmethod
    def ends_within(cls, options: Options[Game2048]) -> int | None:
        game = options.game
        return _MAX_GAME_MOVES if game.cells <= _MAX_CELLS_THAT_END and not game.undo else None

    @classmethod
    def quick_settings(cls, options: Options[Game2048]) -> dict[str, object]:
        settings: dict[str, object] = {"optimum": options.game.cells <= _QUICKLY_SOLVED_CELLS}
        if options.game.cells > _MAX_CELLS_THAT_END:
            settings |= {"episodes": 100, "max_steps": MAX_QUICK_STEPS}
        return settings

    def best_moves(self, engine: Engine2048, games: Ints) -> Bools:
        return self._perfect.best_moves(engine, games)

    def final_positions(self, engine: Engine2048) -> Array:
        return np.column_stack([engine.batch.boards, engine.batch.scores])

    def returns(self, engine: Engine2048) -> Array:
        return engine.batch.scores[:, None]

    def results(self, engine: Engine2048, forfeited: Bools) -> Columns:
        """The column `"top"` has the exponent of each game's highest tile."""
        exponents = engine.batch.tops
        has_won = exponents >= engine.game.goal
        return super().results(engine, forfeited) | {"top": exponents, "won": has_won}

    def figures(self, results: Columns, sampling: Sampling) -> dict[str, object]:
        exponents = results["top"]
        tile_rates = {
            str(2**exponent): float((exponents >= exponent).mean())
            for exponent in range(exponents.min(), exponents.max() + 1)
        }
        figures = {
            **super().figures(results, sampling),
            **sampling.rate("win_rate", results["won"]),
            "tile_rates": tile_rates,
        }
        if self.solved:
            # With a target, perfect play maximizes the chance of reaching it.
            objective = "score" if self.options.game.target is None else "won"
            achieved = float(results[objective].mean())
            optimum = solution(self.options).value
            figures["optimum"] = optimum
            figures["share_of_optimum"] = achieved / optimum if optimum else 1.0
        return figures

    @classmethod
    def cells(cls, figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        tiles = _tiles_seen(beside)[-_TILES_SHOWN * len(beside) :]
        rates = {f"reached {tile}": f"{_reach_rate(figures, tile):.1%}" for tile in tiles}
        return super().cells(figures, beside) | rates

    @classmethod
    def plot(cls, figure: "Figure", evaluations: Sequence[Figures]) -> None:
        score_axes, tile_axes = figure.subplots(1, 2)
        plot_means(score_axes, evaluations)
        tiles = _tiles_seen(evaluations)
        for evaluation in evaluations:
            percents = [100 * _reach_rate(evaluation, tile) for tile in tiles]
            tile_axes.plot([str(tile) for tile in tiles], percents, "o-")
        tile_axes.set(xlabel="tile", ylabel="% of games that reached it")
        tile_axes.tick_params(axis="x", labelrotation=45)


def _tiles_seen(evaluations: Sequence[Figures]) -> list[int]:
    return sorted({int(tile) for evaluation in evaluations for tile in evaluation["tile_rates"]})


def _reach_rate(figures: Figures, tile: int) -> float:
    """Return the share of games that reached a tile, also of one outside the range seen."""
    rates = figures["tile_rates"]
    if str(tile) in rates:
        return float(rates[str(tile)])
    return 1.0 if tile < min(map(int, rates)) else 0.0
