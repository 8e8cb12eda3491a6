"""A round robin of agents, with ratings."""

import dataclasses
import math
import os
import time
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from grid_envs.agents import make
from grid_envs.core.making import engine_class, make_options
from grid_envs.core.options import Options
from grid_envs.core.turns import TurnOptions
from grid_envs.evaluation import round_robin
from grid_envs.evaluation.games import BATCH, Games
from grid_envs.evaluation.naming import name_of, plain
from grid_envs.evaluation.ratings import Contests, pair_scores, ratings
from grid_envs.evaluation.results import caveats, judge_class
from grid_envs.evaluation.round_robin import Entrant
from grid_envs.evaluation.saving import RecordFolder
from grid_envs.evaluation.seating import for_judging, owned
from grid_envs.evaluation.tables import Tabulated
from grid_envs.support import checks
from grid_envs.support.console import progress_bar
from grid_envs.support.tables import Rows

MAX_AGENTS = 100
MAX_GAMES = 1_000_000  # In all.


class Tournament(Tabulated):
    """What `tournament` returns: a dict of figures, ready for JSON. Printing it gives a table.

    `elo`, `elo_interval` (95%) and `forfeits` are keyed by name. `scores[a][b]` is the share of
    their games in which `a` did better than `b`, with ties counting half.
    """

    def _rows(self) -> Rows:
        ranking = sorted(self["elo"], key=self["elo"].get, reverse=True)
        places = [str(place) for place in range(1, len(ranking) + 1)]
        title = f"{self['env_id']}, {self['games']:,} games"
        rows = [[title, "Elo (95%)", *(f"v {place}" for place in places), "forfeits"]]
        for place, name in zip(places, ranking, strict=True):
            elo, high = self["elo"][name], self["elo_interval"][name][1]
            rating = f"{round(elo):,}" + (f" ± {high - elo:,.0f}" if high > elo else "")
            scores = [self["scores"][name].get(other) for other in ranking]
            shown = ["" if score is None else f"{score:.0%}" for score in scores]
            rows.append([f"{place}. {name}", rating, *shown, str(self["forfeits"][name])])
        return rows if any(self["forfeits"].values()) else [row[:-1] for row in rows]


def tournament(
    env_id: str,
    agents: Sequence[Any] | Mapping[str, Any],
    games: int = 100,
    seed: int = 0,
    *,
    options: Mapping[str, Any] | None = None,
    max_steps: int = 200_000,
    progress: bool = False,
    record: str | os.PathLike[str] | None = None,
) -> Tournament:
    """Let every agent meet every other, and rate them on the Elo scale with the first at 0.

    An agent that raises or answers illegally forfeits that game, and the tournament goes on.

    :param agents: Two or more of anything that `agents.make` takes, or a dict of them by name.
    :param games: For each pair or, with more seats, each group that fills them. It is rounded up
        so that each opening is played from every seat. Lone players play this many seeds each.
    :param options: The env's options, but for `opponent` and `seat`.
    :param max_steps: Games are stopped after this many moves. Lone players keep their score, and
        any other such game is left out.
    :param progress: Show a progress bar on a terminal.
    :param record: A folder that gets a record of every game.
    """
    sources = _by_name(agents)
    games = checks.integer("games", games, 1, MAX_GAMES)
    seed, max_steps = checks.integer("seed", seed, 0), checks.integer("max_steps", max_steps, 1)
    given = checks.mapping("options", {} if options is None else options)
    game, began = _every_seat_open(env_id, given), time.perf_counter()
    _check_size(len(sources), game.players, games)
    plan = round_robin.schedule(len(sources), game.players, games, seed)
    judge, names = judge_class(env_id)(game, False), np.array(list(sources), object)

    total = len(plan.deals)
    worth, unfinished = np.empty(plan.lineups.shape), np.empty(total, np.bool_)
    distinct: set[int] = set()
    with ExitStack() as built, progress_bar(progress) as bar:
        sample = engine_class(env_id)(game)
        entrants = [Entrant(n, owned(make(s, sample), s, built)) for n, s in sources.items()]
        folder = None if record is None else RecordFolder(env_id, record)
        task = bar.add_task("playing the tournament", total=total)
        for first in range(0, total, BATCH):
            numbers = np.arange(first, min(first + BATCH, total), dtype=np.int64)
            lineups, seeds = plan.lineups[numbers], [seed + d for d in plan.deals[numbers].tolist()]
            batch = Games(engine_class(env_id)(game, len(seeds)), seeds)
            if folder is not None:
                batch.start_recording(env_id, names[lineups].tolist())
            for finished in round_robin.play(batch, entrants, lineups, max_steps):
                bar.advance(task, finished)
            worth[numbers] = round_robin.worth_by_seat(batch, judge)
            unfinished[numbers] = batch.unfinished()
            distinct.update(batch.keys(np.hstack([lineups, judge.trace(batch.engine)])).tolist())
            if folder is not None:
                folder.save(batch, numbers)

    forfeiters = Counter(names[plan.lineups[worth == -np.inf]].tolist())
    result = Tournament(
        env_id=env_id,
        env_options=plain(given),
        agents=list(sources),
        games=total,
        seed=seed,
        distinct_games=len(distinct),
        unfinished=int(unfinished.sum()),
        seconds=round(time.perf_counter() - began, 3),
        **_standings(list(sources), round_robin.contests(plan, worth, unfinished, len(sources))),
        forfeits={name: forfeiters[name] for name in sources},
    )
    for caveat in caveats(env_id, total, len(distinct), result["unfinished"]):
        warnings.warn(caveat, stacklevel=2)
    for entrant in entrants:
        if count := forfeiters[entrant.name]:
            problem = f"{entrant.name} forfeited {count} games, first by {entrant.first_failure}"
            warnings.warn(problem, stacklevel=2)
    return result


def _by_name(agents: object) -> dict[str, object]:
    """Agents that share a name are numbered, as in `greedy` and `greedy #2`."""
    sources: dict[str, object] = {}
    if isinstance(agents, Mapping):
        sources = checks.mapping("agents", agents)
    elif isinstance(agents, list | tuple):
        for source in agents[: MAX_AGENTS + 1]:
            name, copies = name_of(source), 1
            while name in sources:
                copies += 1
                name = f"{name_of(source)} #{copies}"
            sources[name] = source
    else:
        raise TypeError(f"agents must be a list, or a dict by name, not {checks.brief(agents)}")
    if not 2 <= len(sources) <= MAX_AGENTS:
        raise ValueError(f"a tournament needs 2 to {MAX_AGENTS} agents, not {len(agents)}")
    return sources


def _every_seat_open(env_id: str, given: dict[str, Any]) -> Options:
    if seated := given.keys() & {"opponent", "seat"}:
        raise ValueError(f"a tournament seats its own agents: leave out the option {min(seated)}")
    game = for_judging(make_options(env_id, **given))
    return dataclasses.replace(game, opponent=None) if isinstance(game, TurnOptions) else game


def _check_size(agents: int, seats: int, games: int) -> None:
    groups = math.comb(agents, min(agents, max(seats, 2)))
    if groups * games > MAX_GAMES:
        raise ValueError(
            f"{groups:,} meetings of {games:,} games are over the limit of {MAX_GAMES:,} games: "
            "lower games, or enter fewer agents"
        )


def _standings(names: list[str], contests: Contests) -> dict[str, Any]:
    elo, margins = (each.tolist() for each in ratings(contests))
    intervals = [[mid - margin, mid + margin] for mid, margin in zip(elo, margins, strict=True)]
    scores = [
        {other: score for other, score in zip(names, row, strict=True) if not math.isnan(score)}
        for row in pair_scores(contests).tolist()
    ]
    columns = {"elo": elo, "elo_interval": intervals, "scores": scores}
    return {key: dict(zip(names, column, strict=True)) for key, column in columns.items()}
