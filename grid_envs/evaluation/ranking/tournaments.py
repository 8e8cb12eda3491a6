"""A round robin of agents, with ratings."""

import functools
import math
import os
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from grid_envs.agents.catalogue import is_unfinished, make
from grid_envs.core.defaults.metrics import Columns, Metrics, mean_cell, metrics_class
from grid_envs.core.defaults.outcome_metrics import OutcomeMetrics
from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.core.players.agent import agent_rng_states, name_of, owned
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.position import NOBODY
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.evaluation.batches import Batches, first_seed, in_batches, in_order, step_limit
from grid_envs.evaluation.exactness import ChanceWatch
from grid_envs.evaluation.games import Games
from grid_envs.evaluation.openings import Openings
from grid_envs.evaluation.ranking.entrants import Entrant, ask_movers
from grid_envs.evaluation.ranking.ratings import pair_scores, ratings
from grid_envs.evaluation.ranking.round_robin import (
    Schedule,
    lone_contests,
    schedule,
    seated_contests,
)
from grid_envs.evaluation.results import EXACT, caveats
from grid_envs.evaluation.seating import for_evaluation
from grid_envs.evaluation.titles import title_of
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints
from grid_envs.support.console import printable
from grid_envs.support.figures import Tabulated
from grid_envs.support.intervals import Sampling
from grid_envs.support.plain import plain
from grid_envs.support.tables import Rows

MAX_AGENTS = 100
_RIVALS_SHOWN = 6  # A table has room for the scores against this many of the best.


class Tournament(Tabulated):
    """What `tournament` returns: a dict of figures, ready for JSON. Printing it gives a table.

    `elo`, `elo_interval` (95%), `forfeits` and `seconds_per_move` are keyed by name.
    `elo_difference[a][b]` is the 95% interval of `a`'s lead over `b`, and `scores[a][b]` the share
    of their games in which `a` did better, with ties counting half. An agent that never moved, or
    finished no game against a rated one, has no rating. With several players, `mean_return` and its
    interval are keyed by name too. If nothing was random, `exact` is set and each interval is None.
    """

    @functools.cached_property
    def games(self) -> list[dict[str, Any]]:
        """Each game's `seed`, `steps`, `players` and `agent_seeds` by seat, and its result.

        That is the `score` of a lone player, or else the `winner`: a seat, -1 for a draw, or None.
        `forfeit` is the seat that forfeited, or None. With several players, `returns` is what the
        rules paid each seat. With `starts`, `start` says which, and with the default openings,
        `opening` lists the first moves.
        """
        results = self._kept_results()
        first = self["first_seed"]
        outcome = "score" if results["lineups"].shape[1] == 1 else "winner"
        columns = ("deals", "steps", "lineups", "agent_chance", "outcome", "forfeiter")
        games = [
            {
                "seed": first + deal,
                "steps": steps,
                "players": [self["agents"][agent] for agent in lineup],
                "agent_seeds": [first + each for each in chance],
                outcome: result,
                "forfeit": None if forfeiter == NOBODY else forfeiter,
            }
            for deal, steps, lineup, chance, result, forfeiter in zip(
                *(results[name].tolist() for name in columns), strict=True
            )
        ]
        optional: list[str] = [name for name in ("returns", "opening") if name in results]
        if self["env_options"].get("starts"):
            optional.append("start")
        for name in optional:
            for game, value in zip(games, results[name].tolist(), strict=True):
                game[name] = value
        return games

    def _rows(self) -> Rows:
        return self._standings(_RIVALS_SHOWN)

    def _all_rows(self) -> Rows:
        return self._standings(len(self["agents"]))

    def _standings(self, rivals: int) -> Rows:
        """The table, with the scores against so many of the best."""
        ranking = sorted(self["agents"], key=lambda name: -self["elo"].get(name, -math.inf))
        title = f"{title_of(self)}, {self['games']:,} games"
        if self.get("exact"):
            title += f", {EXACT}"
        unfinished = self.get("unfinished_runs", ())
        columns = {
            title: [
                f"{place}. {name}{' (unfinished run)' if name in unfinished else ''}"
                for place, name in enumerate(ranking, 1)
            ],
            "Elo" if self.get("exact") else "Elo (95%)": [self._rating(name) for name in ranking],
        }
        if self.get("measure") == "mean_return":
            columns["mean return"] = [
                mean_cell(self["mean_return"][name], self["mean_return_interval"][name])
                for name in ranking
            ]
        for place, rival in enumerate(ranking[:rivals], 1):
            scores = (self["scores"][name].get(rival) for name in ranking)
            columns[f"v {place}"] = ["" if score is None else f"{score:.0%}" for score in scores]
        times = (self.get("seconds_per_move", {}).get(name) for name in ranking)
        columns["ms a move"] = [_milliseconds(seconds) if seconds else "" for seconds in times]
        if any(self["forfeits"].values()):
            columns["forfeits"] = [str(self["forfeits"][name]) for name in ranking]
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]

    def _rating(self, name: str) -> str:
        if name not in self["elo"]:
            return "none"
        elo = f"{round(self['elo'][name]):,}"
        interval = self["elo_interval"][name]
        if interval is None or name == next(iter(self["elo"])):
            return elo
        low, high = interval
        return f"{elo} ({round(low):,} to {round(high):,})"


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
    trust: bool = False,
    may_differ: Iterable[str] = (),
) -> Tournament:
    """Let every agent meet every other, and rate them on the Elo scale with the first at 0.

    An agent that raises or answers illegally forfeits that game, and the tournament goes on.

    :param agents: Two or more of anything that `agents.make` takes, or a dict of them by name.
    :param games: For each pair or, with more seats, each group that fills them. It is rounded up
        so that each opening is played from every seat. Lone players play this many seeds each.
    :param seed: No two seeds share a game.
    :param options: The env's options, but for `opponent` and `seat`. With no `opening` or `starts`,
        a game without chance begins with a few random moves, which on a solved board keep its
        value. `opening=0` gives the ordinary start.
    :param max_steps: Games are stopped after this many moves. Lone players keep their score, and
        any other such game is left out.
    :param progress: Show a progress bar on a terminal.
    :param record: A folder that gets a record of every game.
    :param trust: Open model files that need more than the allow-list. They can run any code.
    :param may_differ: What may differ from a model's training, as for `agents.make`.
    """
    sources = _by_name(agents)
    given = checks.mapping("options", {} if options is None else options)
    game = _every_seat_open(env_id, given)
    first = first_seed(seed)
    began = time.perf_counter()
    plan = schedule(len(sources), game.players, checks.integer("games", games, 1), seed)
    total = len(plan.deals)
    metrics = metrics_class(env_id, game.players == 1)(game, False)
    label = "playing the tournament" if progress else None
    with (
        permitting(trust, may_differ, options=given),
        Batches(env_id, total, step_limit(max_steps), label, record) as batches,
    ):
        sample = make_engine(game)
        entrants = [Entrant(n, owned(make(s, sample), s, batches)) for n, s in sources.items()]
        openings = Openings.by_default(env_id, given, game, metrics)
        watch = None if openings else ChanceWatch(game, [each.agent for each in entrants])
        parts = [
            _play(batches, metrics, entrants, plan, numbers, first, openings)
            for numbers in in_batches(np.arange(total, dtype=np.int64))
        ]
    results = in_order(parts) | plan._asdict()

    seatings = np.column_stack([plan.lineups, results["start"]])
    setups = np.unique(seatings, axis=0, return_inverse=True)[1].ravel()
    exact = watch is not None and watch.is_exact(setups, results["key"])
    forfeiters = plan.lineups[results["forfeit"], results["forfeiter"][results["forfeit"]]]
    forfeits = np.bincount(forfeiters, minlength=len(sources)).tolist()
    figures = {
        "env_id": env_id,
        "env_options": plain(given, name_of),
        "rules": plain(game.rules(), name_of),
        "agents": list(sources),
        "unfinished_runs": [each.name for each in entrants if is_unfinished(each.agent)],
        "games": total,
        "seed": int(seed),
        "first_seed": first,
        "opening": openings.length if openings else game.opening,
        "distinct_games": len(np.unique(results["key"])),
        "exact": exact,
        "unfinished": int(results["unfinished"].sum()),
        "seconds": round(time.perf_counter() - began, 3),
        **_standings(entrants, plan, results, exact),
        "forfeits": dict(zip(sources, forfeits, strict=True)),
        "seconds_per_move": {e.name: float(np.median(e.move_times)) for e in entrants if e.moved},
    }
    if isinstance(metrics, OutcomeMetrics):
        figures |= _mean_returns(list(sources), plan, results["returns"], metrics, exact)
    for caveat in caveats(figures, total, int(setups.max()) + 1):
        warnings.warn(caveat, stacklevel=2)
    for entrant, count in zip(entrants, forfeits, strict=True):
        if count:
            problem = f"{entrant.name} forfeited {count} games, first by {entrant.first_failure}"
            warnings.warn(printable(problem), stacklevel=2)
    return Tournament._of(figures, results)


def _milliseconds(seconds: float) -> str:
    return np.format_float_positional(1000 * seconds, 2, fractional=False, trim="-")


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


def _every_seat_open(env_id: str, given: dict[str, Any]) -> Options[Any]:
    if seated := given.keys() & {"opponent", "seat"}:
        raise ValueError(f"a tournament seats its own agents: leave out the option {min(seated)}")
    return for_evaluation(make_options(env_id, **given, opponent=None))


def _play(
    batches: Batches,
    metrics: Metrics[Any],
    entrants: list[Entrant],
    plan: Schedule,
    numbers: Ints,
    first: int,
    openings: Openings | None,
) -> Columns:
    """Play some of the games. An `outcome` is a lone player's score, or else the winner."""
    seeds = [first + deal for deal in plan.deals[numbers].tolist()]
    rounds = plan.deals - plan.deals[np.searchsorted(plan.meetings, plan.meetings)]
    first_moves = openings.draw(seeds) if openings else []
    games = Games(metrics.options, seeds, rounds[numbers], first_moves)
    engine = games.engine
    rng_states = agent_rng_states(
        [first + each for each in plan.agent_chance[numbers].ravel().tolist()]
    )
    lineups = plan.lineups[numbers]
    names = [[entrants[agent].name for agent in lineup] for lineup in lineups.tolist()]
    results = batches.play(
        games, numbers, names, lambda: ask_movers(games, entrants, lineups, rng_states)
    )
    judged = metrics.results(engine, games.forfeited)
    results["forfeiter"] = np.where(games.forfeited, games.last_movers, NOBODY)
    results["key"] = games.keys(np.hstack([lineups, metrics.trace(engine)]))
    if openings:
        results["opening"] = np.fromiter(first_moves, object)
    if isinstance(metrics, OutcomeMetrics):
        assert isinstance(engine, TurnEngine)
        forfeited = np.arange(lineups.shape[1]) == results["forfeiter"][:, None]
        returns = metrics.settled(metrics.returns(engine), forfeited)
        return results | {"outcome": judged["winner"], "returns": returns}
    return results | {"outcome": judged["score"]}


def _standings(
    entrants: list[Entrant], plan: Schedule, results: Columns, exact: bool
) -> dict[str, Any]:
    outcomes = results["outcome"].astype(float)
    if "returns" in results:
        contests = seated_contests(plan, outcomes, results["returns"], results["forfeiter"])
    else:
        contests = lone_contests(plan, outcomes, results["forfeiter"])
    rated = ratings(contests, np.array([entrant.moved for entrant in entrants]))
    names = [entrant.name for entrant in entrants]
    rated_names = [names[agent] for agent in rated.agents]
    intervals = np.full(rated.leads.shape[:2], None) if exact else rated.leads
    leads = dict(zip(rated_names, intervals.tolist(), strict=True))
    return {
        "elo": dict(zip(rated_names, rated.elo.tolist(), strict=True)),
        "elo_interval": {a: row[0] for a, row in leads.items()},
        "elo_difference": {a: dict(zip(leads, row, strict=True)) for a, row in leads.items()},
        "scores": {
            a: {b: score for b, score in zip(names, row, strict=True) if not math.isnan(score)}
            for a, row in zip(names, pair_scores(contests, len(names)).tolist(), strict=True)
        },
    }


def _mean_returns(
    names: list[str], plan: Schedule, returns: Array, metrics: OutcomeMetrics, exact: bool
) -> dict[str, Any]:
    """What the rules paid each agent in a game, on average over all its rivals."""
    means = {}
    intervals = {}
    for agent, name in enumerate(names):
        games, seats = np.nonzero(plan.lineups == agent)
        sampling = Sampling(plan.meetings[games], plan.deals[games], exact)
        estimate = sampling.mean(
            "mean", returns[games, seats], lambda: metrics.random_games.returns
        )
        means[name] = estimate["mean"]
        intervals[name] = estimate["mean_interval"]
    return {"measure": metrics.measure, "mean_return": means, "mean_return_interval": intervals}
