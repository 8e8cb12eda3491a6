"""An evaluation's figures and games."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from grid_envs.core.judge import Figures, Judge, judge_class
from grid_envs.evaluation.naming import title_of
from grid_envs.support.figures import Tabulated
from grid_envs.support.tables import Rows

_FEW_DISTINCT = 0.5


class Evaluation(Tabulated):
    """What `evaluate` returns: a dict of figures, ready for JSON. Printing it gives a table."""

    @functools.cached_property
    def games(self) -> list[dict[str, Any]]:
        """Each game's `seed` and `steps`, and its `score`, or the agent's `seat` and the `winner`.

        A winner is a seat, -1 for a draw, or None if there was no result. With `illegal="end"`,
        `forfeit` says whether the agent's answer was illegal. With `starts`, `start` says which.
        """
        names = ["steps", *judge_of(self).LISTED]
        if "illegal_rate" in self:
            names.append("forfeit")
        if self["env_options"].get("starts"):
            names.append("start")
        rows = zip(*(self._kept_results()[name].tolist() for name in names), strict=True)
        return [
            {"seed": seed, **dict(zip(names, row, strict=True))}
            for seed, row in enumerate(rows, self.get("first_seed", self["seed"]))
        ]

    def typical_game(self) -> dict[str, Any]:
        """The entry of `games` that has the median result, for `watch` to show."""
        results = self._kept_results()
        ranking = np.lexsort([results["steps"], results["merit"]])
        return self.games[int(ranking[len(ranking) // 2])]

    def caveats(self) -> list[str]:
        """The reasons, if any, to read these figures with care."""
        return caveats(
            judge_of(self).VARIETY, self["episodes"], self["distinct_games"], self["unfinished"]
        )

    def _rows(self) -> Rows:
        return side_by_side([self])


def judge_of(figures: Figures) -> type[Judge[Any]]:
    return judge_class(figures["env_id"], alone="mean_score" in figures)


def caveats(advice: str, games: int, distinct: int, unfinished: int) -> list[str]:
    found = []
    if distinct < _FEW_DISTINCT * games:
        problem = f"only {distinct} of {games} games were distinct"
        found.append(f"{problem}: {advice}" if advice else problem)
    if unfinished:
        found.append(f"{unfinished} of {games} games were stopped before their end")
    return found


def side_by_side(evaluations: Sequence[Evaluation]) -> Rows:
    """A table with a column for each evaluation of one game."""
    first = evaluations[0]
    against = f" against {first['opponent']}" if "opponent" in first else ""
    columns = [_cells(each, evaluations) for each in evaluations]
    return [
        [title_of(first) + against, *(each["agent"] for each in evaluations)],
        *([label, *(column[label] for column in columns)] for label in columns[0]),
    ]


def _cells(figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
    cells = {"games (distinct)": f"{figures['episodes']:,} ({figures['distinct_games']:,})"}
    cells |= judge_of(figures).cells(figures, beside)
    if "illegal_rate" in figures:
        cells["forfeited by an illegal move"] = f"{figures['illegal_rate']:.1%}"
    if "share_of_optimum" in figures:
        cells["share of the optimum"] = f"{figures['share_of_optimum']:.1%}"
        cells["moves that lose value"] = f"{figures['share_of_moves_losing_value']:.1%}"
    if any(each.get("unfinished_runs") for each in beside):
        cells["from an unfinished run"] = ", ".join(figures.get("unfinished_runs", ()))
    if any(each["unfinished"] for each in beside):
        cells["stopped before the end"] = f"{figures['unfinished']:,}"
    return cells
