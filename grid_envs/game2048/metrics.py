"""How 2048 games are judged: by score and tiles, and on small boards against perfect play."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from grid_envs.core.defaults.metrics import MOST_QUICK_STEPS, Columns, Figures
from grid_envs.core.defaults.score_metrics import ScoreMetrics, plot_means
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
_ENDING_CELLS = 16  # On a larger board, a game hardly ever ends.
_LONGEST_GAME = 200_000  # More moves than a board of that size has room for.


class Judge2048(ScoreMetrics):
    def __init__(self, options: Options[Game2048], optimum: bool) -> None:
        super().__init__(options, optimum)
        self._perfect = Perfect2048Agent()

    @staticmethod
    def can_solve(options: Options[Game2048]) -> bool:
        game = options.game
        has_one_start = options.starts is None and len(set(game.blocker_counts)) == 1
        return game.cells <= MAX_CELLS and not game.undo and has_one_start

    @staticmethod
    def ends_within(options: Options[Game2048]) -> int | None:
        game = options.game
        return _LONGEST_GAME if game.cells <= _ENDING_CELLS and not game.undo else None

    @staticmethod
    def quick_settings(options: Options[Game2048]) -> dict[str, Any]:
        # More than six cells take minutes to solve.
        settings: dict[str, Any] = {"optimum": options.game.cells <= 6}
        if options.game.cells > _ENDING_CELLS:
            settings |= {"episodes": 100, "max_steps": MOST_QUICK_STEPS}
        return settings

    def best_moves(self, engine: Engine2048, games: Ints) -> Bools:
        return self._perfect.best_moves(engine, games)

    def trace(self, engine: Engine2048) -> Array:
        return np.column_stack([engine.batch.boards, engine.batch.scores])

    def returns(self, engine: Engine2048) -> Array:
        return engine.batch.scores[:, None]

    def results(self, engine: Engine2048, forfeited: Bools) -> Columns:
        scores, tops = engine.batch.scores, engine.batch.tops
        return {"score": scores, "top": tops, "won": tops >= engine.game.goal, "merit": scores}

    def figures(self, results: Columns, sampling: Sampling) -> dict[str, Any]:
        tops = results["top"]
        reached = range(tops.min(), tops.max() + 1)
        figures = {
            **super().figures(results, sampling),
            **sampling.rate("win_rate", results["won"]),
            "tile_rates": {str(2**top): float((tops >= top).mean()) for top in reached},
        }
        if self.solved:
            best = solution(self.options).value
            got = figures["mean_score" if self.options.game.target is None else "win_rate"]
            figures |= {"optimum": best, "share_of_optimum": got / best if best else 1.0}
        return figures

    @staticmethod
    def cells(figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        tiles = _tiles_seen(beside)[-_TILES_SHOWN * len(beside) :]
        rates = {f"reached {tile}": f"{_reach_rate(figures, tile):.1%}" for tile in tiles}
        return ScoreMetrics.cells(figures, beside) | rates

    @staticmethod
    def plot(figure: "Figure", evaluations: Sequence[Figures]) -> None:
        left, right = figure.subplots(1, 2)
        tiles = _tiles_seen(evaluations)
        plot_means(left, evaluations)
        for each in evaluations:
            right.plot(list(map(str, tiles)), [100 * _reach_rate(each, t) for t in tiles], "o-")
        right.set(xlabel="tile", ylabel="% of games that reached it")
        right.tick_params(axis="x", labelrotation=45)


def _tiles_seen(evaluations: Sequence[Figures]) -> list[int]:
    return sorted({int(tile) for each in evaluations for tile in each["tile_rates"]})


def _reach_rate(figures: Figures, tile: int) -> float:
    """The share of games that reached a tile, which may lie outside the range that was seen."""
    rates = figures["tile_rates"]
    if str(tile) in rates:
        return float(rates[str(tile)])
    return 1.0 if tile < min(map(int, rates)) else 0.0
