"""The judge of a game for one player: it measures the score."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from grid_envs.core.defaults.metrics import Columns, Figures, Metrics, chart_label, mean_cell
from grid_envs.support.arrays import Array, Bools
from grid_envs.support.intervals import Sampling

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ScoreMetrics(Metrics[Any]):
    """A game that was stopped before its end counts with the score that it had."""

    LISTED = ("score",)

    @property
    def measure(self) -> str:
        return "mean_score"

    def returns(self, engine: Any) -> Array:
        scores: Array = engine.scores()
        return scores

    def results(self, engine: Any, forfeited: Bools) -> Columns:
        scores = self.returns(engine)[:, 0]
        return {"score": scores, "merit": scores}

    def figures(self, results: Columns, sampling: Sampling) -> dict[str, Any]:
        scores = results["score"]
        return sampling.mean("mean_score", scores, lambda: self.random_games.returns) | {
            "median_score": float(np.median(scores)),
            "max_score": scores.max().item(),
        }

    @staticmethod
    def cells(figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        return {
            "mean score (95%)": mean_cell(figures["mean_score"], figures["mean_score_interval"]),
            "best score": f"{figures['max_score']:,.12g}",
        }

    @staticmethod
    def plot(figure: "Figure", evaluations: Sequence[Figures]) -> None:
        plot_means(figure.subplots(), evaluations)


def plot_means(axes: "Axes", evaluations: Sequence[Figures]) -> None:
    for place, each in enumerate(evaluations):
        mean = each["mean_score"]
        low, high = each["mean_score_interval"] or (mean, mean)
        axes.barh(place, mean, xerr=[[abs(mean - low)], [abs(high - mean)]])
    axes.set_yticks(range(len(evaluations)), [chart_label(each["agent"]) for each in evaluations])
    axes.set(xlabel="mean score, with 95% interval")
