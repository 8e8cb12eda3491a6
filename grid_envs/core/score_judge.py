"""The judge of a game for one player: it measures the score."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from grid_envs.core.judge import Columns, Figures, Judge, chart_label
from grid_envs.support.arrays import Bools
from grid_envs.support.intervals import mean_with_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ScoreJudge(Judge[Any]):
    """A game that was stopped before its end counts with the score that it had."""

    LISTED = ("score",)

    def results(self, engine: Any, forfeited: Bools) -> Columns:
        scores = engine.scores()[:, 0]
        return {"score": scores, "merit": scores}

    def figures(self, results: Columns) -> dict[str, Any]:
        scores = results["score"]
        return mean_with_interval("mean_score", scores, results["key"]) | {
            "median_score": float(np.median(scores)),
            "max_score": scores.max().item(),
        }

    @staticmethod
    def cells(figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        mean, interval = figures["mean_score"], figures["mean_score_interval"]
        digits = 0 if abs(mean) >= 1000 else 1 if abs(mean) >= 10 else 3
        margin = f" ± {interval[1] - mean:,.{digits}f}" if interval else ""
        return {
            "mean score (95%)": f"{mean:,.{digits}f}{margin}",
            "best score": f"{figures['max_score']:,.12g}",
        }

    @staticmethod
    def plot(figure: "Figure", evaluations: Sequence[Figures]) -> None:
        plot_means(figure.subplots(), evaluations)


def plot_means(axes: "Axes", evaluations: Sequence[Figures]) -> None:
    for place, each in enumerate(evaluations):
        mean, interval = each["mean_score"], each["mean_score_interval"]
        axes.barh(place, mean, xerr=interval[1] - mean if interval else 0)
    axes.set_yticks(range(len(evaluations)), [chart_label(each["agent"]) for each in evaluations])
    axes.set(xlabel="mean score, with 95% interval")
