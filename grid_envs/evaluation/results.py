"""The result of an evaluation: its figures, its games and its table."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from grid_envs.core.family_components.metrics import RESULT, Figures, GameMetrics, metrics_class
from grid_envs.evaluation.titles import title_of
from grid_envs.support.figures import Tabulated
from grid_envs.support.tables import Rows

EXACT = "exact for this start"

_SUSPICIOUS_REPEATS = 10  # So many equal games for each set-up look as if nothing were random.


class Evaluation(Tabulated):
    """What `evaluate` returns: a dict of figures, ready for JSON. Printing it gives a table."""

    @functools.cached_property
    def games(self) -> list[dict[str, Any]]:
        """Each game's `seed` and `steps`, and its `score`, or the agent's `seat` and the `winner`.

        A winner is a seat, -1 for a draw, or None if there was no result. `return` is the sum of
        the rules' rewards for the agent. With `illegal="end"`, `forfeit` says whether the agent's
        answer was illegal. With `starts`, `start` says which one the game had.
        """
        results = self.game_results()
        # A pickled evaluation may lack a column.
        names = ["steps", *(name for name in metrics_of(self).LISTED if name in results)]
        if "illegal_rate" in self:
            names.append("forfeit")
        if self["env_options"].get("starts"):
            names.append("start")
        rows = zip(*(results[name].tolist() for name in names), strict=True)
        first_seed = self.get("first_seed", self["seed"])
        return [
            {"seed": seed, **dict(zip(names, row, strict=True))}
            for seed, row in enumerate(rows, first_seed)
        ]

    def typical_game(self) -> dict[str, Any]:
        """Return the entry of `games` that has the median result, for `watch` to show."""
        results = self.game_results()
        returns = results.get("return", results[RESULT])
        ranking = np.lexsort([results["steps"], results[RESULT], returns])  # The last key leads.
        return self.games[int(ranking[len(ranking) // 2])]

    def caveats(self) -> list[str]:
        """Return the reasons, if any, to read these figures with care."""
        seats = len(self["seats"]) if "seats" in self else 1
        return caveats(self, self["episodes"], setups=seats)

    def table_rows(self) -> Rows:
        return side_by_side([self])


class SideBySide(Tabulated):
    """Several evaluations of one game, under `"evaluations"`."""

    def table_rows(self) -> Rows:
        return side_by_side(self["evaluations"])


def metrics_of(figures: Figures) -> type[GameMetrics]:
    """Return the class of the metrics that gave these figures."""
    return metrics_class(figures["env_id"], alone="mean_score" in figures)


def caveats(figures: Figures, games: int, setups: int) -> list[str]:
    """Return the reasons, if any, to read the figures of so many games with care.

    :param setups: How many of the games would be distinct if nothing were random.
    """
    found = []
    distinct = figures["distinct_games"]
    unfinished = figures["unfinished"]
    repeats = f"only {distinct} of {games} games were distinct"
    if figures.get("exact"):
        cause = f"nothing in this match is random, so its result is {EXACT} and has no interval"
        found.append(f"{repeats}: {cause}" if distinct < games else cause)
    elif distinct <= setups and games >= _SUSPICIOUS_REPEATS * setups:
        found.append(f"{repeats}, so the result may hold only for this start")
    if unfinished:
        found.append(f"{unfinished} of {games} games were stopped before their end")
    return found


def side_by_side(evaluations: Sequence[Evaluation]) -> Rows:
    """Return a table with a column for each evaluation of one game."""
    first = evaluations[0]
    against = f" against {first['opponent']}" if "opponent" in first else ""
    headers = [title_of(first) + against, *(evaluation["agent"] for evaluation in evaluations)]
    columns = [_cells(evaluation, evaluations) for evaluation in evaluations]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    return [headers, *rows]


def _cells(figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
    """Return one evaluation's column. It has a row that any evaluation `beside` it needs."""
    cells = {"games (distinct)": f"{figures['episodes']:,} ({figures['distinct_games']:,})"}
    cells |= metrics_of(figures).cells(figures, beside)
    if "illegal_rate" in figures:
        cells["forfeited by an illegal move"] = f"{figures['illegal_rate']:.1%}"
    if "share_of_optimum" in figures:
        cells["share of the optimum"] = f"{figures['share_of_optimum']:.1%}"
        cells["moves that lose value"] = f"{figures['share_of_moves_losing_value']:.1%}"
    if any(other.get("unfinished_runs") for other in beside):
        cells["from an unfinished run"] = ", ".join(figures.get("unfinished_runs", ()))
    if any(other.get("exact") for other in beside):
        cells[EXACT] = "yes" if figures.get("exact") else "no"
    if any(other["unfinished"] for other in beside):
        cells["stopped before the end"] = f"{figures['unfinished']:,}"
    return cells
