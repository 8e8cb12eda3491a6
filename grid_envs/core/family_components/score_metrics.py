"""The metrics of a game for one player, which measure the score."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from grid_envs.core.family_components.metrics import (
    RESULT,
    Columns,
    EngineT,
    Figures,
    GameT,
    Metrics,
    chart_label,
    mean_cell,
)
from grid_envs.core.rules.game import Game
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.support.arrays import Array, Bools
from grid_envs.support.intervals import Sampling

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ScoreMetrics(Metrics[GameT, EngineT]):
    """The figures of scores, for any engine. A game that was stopped keeps the score it had."""

    LISTED = ("score",)

    @property
    def measure(self) -> str:
        return "mean_score"

    def results(self, engine: EngineT, forfeited: Bools) -> Columns:
        scores = self.returns(engine)[:, 0]
        return {"score": scores, RESULT: scores}

    def figures(self, results: Columns, sampling: Sampling) -> dict[str, object]:
        scores = results["score"]
        return {
            **sampling.mean("mean_score", scores, lambda: self.random_games.returns),
            "median_score": float(np.median(scores)),
            "max_score": scores.max().item(),
        }

    @classmethod
    def cells(cls, figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        return {
            "mean score (95%)": mean_cell(figures["mean_score"], figures["mean_score_interval"]),
            "best score": f"{figures['max_score']:,.12g}",
        }

    @classmethod
    def plot(cls, figure: "Figure", evaluations: Sequence[Figures]) -> None:
        plot_means(figure.subplots(), evaluations)


class TurnScoreMetrics(ScoreMetrics[Game, TurnEngine[Game]]):
    """The default metrics of a `Game` for one player."""

    def returns(self, engine: TurnEngine[Game]) -> Array:
        return engine.scores()


def plot_means(axes: "Axes", evaluations: Sequence[Figures]) -> None:
    """Render a bar for each evaluation's mean score, with its interval."""
    for row, evaluation in enumerate(evaluations):
        mean = evaluation["mean_score"]
        low, high = evaluation["mean_score_interval"] or (mean, mean)
        axes.barh(row, mean, xerr=[[abs(mean - low)], [abs(high - mean)]])
    labels = [chart_label(evaluation["agent"]) for evaluation in evaluations]
    axes.set_yticks(range(len(evaluations)), labels)
    axes.set(xlabel="mean score, with 95% interval")
