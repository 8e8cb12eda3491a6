"""The result of a tournament: its figures, its games and its table."""

import functools
import math
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from grid_envs.core.family_components.metrics import mean_cell
from grid_envs.core.rules.position import NOBODY
from grid_envs.evaluation.results import EXACT
from grid_envs.evaluation.titles import title_of
from grid_envs.runs.storage.transaction import KEPT_FOLDER
from grid_envs.support.figures import Tabulated
from grid_envs.support.tables import Rows

# Two columns of a tournament's games. Pickled tournaments hold these keys.
ENV_SEEDS = "deals"
AGENT_SEEDS = "agent_chance"

_OPPONENTS_SHOWN = 6  # A table has room for the scores against this many of the best agents.


class Tournament(Tabulated):
    """What `tournament` returns: a dict of figures, ready for JSON. Printing it gives a table.

    `elo`, `elo_interval` (95%), `forfeits` and `seconds_per_move` are keyed by the agents' names.
    With several players, so are `mean_return` and its interval. `elo_difference[a][b]` is the 95%
    interval of `a`'s lead over `b`. `scores[a][b]` is the share of their games in which `a` did
    better, with ties counting half.

    An agent that never moved, or that finished no game against a rated agent, has no rating. If
    nothing was random, `exact` is set and each interval is None.
    """

    @functools.cached_property
    def games(self) -> list[dict[str, Any]]:
        """Each game's `seed` and `steps`, its `players` and `agent_seeds` by seat, and its result.

        With one player the result is the `score`. With several it is the `winner`, which is a seat,
        -1 for a draw or None, and `returns` has the sum of the rules' rewards for each seat.
        `forfeit` is the seat that forfeited, or None. With `starts`, `start` says which one the
        game had. With the default openings, `opening` lists the game's first moves.
        """
        results = self.game_results()
        columns = {name: column.tolist() for name, column in results.items()}
        first_seed = self["first_seed"]
        outcome_name = "score" if results["lineups"].shape[1] == 1 else "winner"
        optional: list[str] = [name for name in ("returns", "opening") if name in columns]
        if self["env_options"].get("starts"):
            optional.append("start")
        return [
            {
                "seed": first_seed + columns[ENV_SEEDS][game],
                "steps": columns["steps"][game],
                "players": [self["agents"][agent] for agent in columns["lineups"][game]],
                "agent_seeds": [first_seed + seed for seed in columns[AGENT_SEEDS][game]],
                outcome_name: columns["outcome"][game],
                "forfeit": None if forfeiter == NOBODY else forfeiter,
                **{name: columns[name][game] for name in optional},
            }
            for game, forfeiter in enumerate(columns["forfeiter"])
        ]

    def table_rows(self) -> Rows:
        return self._table(_OPPONENTS_SHOWN, _short_names(self["agents"]))

    def csv_rows(self) -> Rows:
        return self._table(len(self["agents"]), short_names={})

    def _table(self, opponents: int, short_names: Mapping[str, str]) -> Rows:
        """Return a row for each agent, best first, with its scores against so many of the best."""
        ranking = sorted(self["agents"], key=lambda name: -self["elo"].get(name, -math.inf))
        title = f"{title_of(self)}, {self['games']:,} games"
        elo_header = "Elo (95%)"
        if self.get("exact"):
            title += f", {EXACT}"
            elo_header = "Elo"
        columns = {
            title: [
                f"{place}. {short_names.get(name, name)}{self._remark(name)}"
                for place, name in enumerate(ranking, 1)
            ],
            elo_header: [self._rating_cell(name) for name in ranking],
        }
        if self.get("measure") == "mean_return":
            columns["mean return"] = [
                mean_cell(self["mean_return"][name], self["mean_return_interval"][name])
                for name in ranking
            ]
        for place, opponent in enumerate(ranking[:opponents], 1):
            scores = (self["scores"][name].get(opponent) for name in ranking)
            columns[f"v {place}"] = ["" if score is None else f"{score:.0%}" for score in scores]
        times = (self.get("seconds_per_move", {}).get(name) for name in ranking)
        columns["ms a move"] = [_milliseconds(seconds) if seconds else "" for seconds in times]
        if any(self["forfeits"].values()):
            columns["forfeits"] = [str(self["forfeits"][name]) for name in ranking]
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        return [list(columns), *rows]

    def _remark(self, name: str) -> str:
        return " (unfinished run)" if name in self.get("unfinished_runs", ()) else ""

    def _rating_cell(self, name: str) -> str:
        if name not in self["elo"]:
            return "none"
        elo = f"{round(self['elo'][name]):,}"
        interval = self["elo_interval"][name]
        is_anchor = name == next(iter(self["elo"]))  # The first rated agent is at 0 by definition.
        if interval is None or is_anchor:
            return elo
        low, high = interval
        return f"{elo} ({round(low):,} to {round(high):,})"


def _short_names(names: Iterable[str]) -> dict[str, str]:
    """Name checkpoints by their steps, if there are several and all are of one run."""
    paths = {name: PurePath(name) for name in names if "=" not in name}  # Not `mcts:model=PATH`.
    checkpoints = {name: path for name, path in paths.items() if path.parent.name == KEPT_FOLDER}
    folders = {path.parent for path in checkpoints.values()}
    if len(checkpoints) < 2 or len(folders) > 1:
        return {}
    return {name: f"{KEPT_FOLDER}/{path.name}" for name, path in checkpoints.items()}


def _milliseconds(seconds: float) -> str:
    """Format a time in milliseconds, with two significant digits."""
    return np.format_float_positional(1000 * seconds, 2, fractional=False, trim="-")
