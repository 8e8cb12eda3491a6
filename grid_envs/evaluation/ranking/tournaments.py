"""Playing a round robin of agents, and rating them."""

import math
import os
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from grid_envs.agents.factory import is_unfinished, make
from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.core.family_components.metrics import Columns, GameMetrics, metrics_class
from grid_envs.core.family_components.outcome_metrics import OutcomeMetrics
from grid_envs.core.players.agent import agent_rng_states, close_if_built, name_of
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.position import NOBODY
from grid_envs.evaluation.batch_runner import Batches, first_seed, in_batches, in_order, step_limit
from grid_envs.evaluation.exactness import ChanceWatch
from grid_envs.evaluation.openings import Openings
from grid_envs.evaluation.ranking.entrants import Entrant, ask_movers
from grid_envs.evaluation.ranking.ratings import pair_scores, ratings
from grid_envs.evaluation.ranking.round_robin import (
    Schedule,
    multiplayer_contests,
    schedule,
    single_player_contests,
)
from grid_envs.evaluation.ranking.standings import AGENT_SEEDS, ENV_SEEDS, Tournament
from grid_envs.evaluation.results import caveats
from grid_envs.evaluation.seating import for_evaluation
from grid_envs.evaluation.seeded_batch import Games
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints
from grid_envs.support.console import printable
from grid_envs.support.intervals import Sampling
from grid_envs.support.plain import plain

MAX_AGENTS = 100


def tournament(
    env_id: str,
    agents: Sequence[object] | Mapping[str, object],
    games: int = 100,
    seed: int = 0,
    *,
    options: Mapping[str, object] | None = None,
    max_steps: int = 200_000,
    progress: bool = False,
    record: str | os.PathLike[str] | None = None,
    trust: bool = False,
    may_differ: Iterable[str] = (),
) -> Tournament:
    """Let every agent meet every other, and rate them on the Elo scale with the first at 0.

    An agent that raises or answers illegally forfeits that game, and the tournament goes on.

    :param agents: Two or more of anything that `agents.make` takes, or a dict of them by name.
    :param games: The games of each pair or, with more seats, of each group that fills the seats.
        The number is rounded up so that each opening is played from every seat. In a game for one
        player, every agent plays the same `games` seeds.
    :param seed: Tournaments with different seeds share no game.
    :param options: The env's options, without `opponent` and `seat`. With no `opening` or `starts`,
        a game without chance begins with a few random moves, which on a solved board keep the
        game's value. `opening=0` gives the ordinary start.
    :param max_steps: Games are stopped after this many moves. With one player such a game keeps its
        score, and with several it is left out of the ratings.
    :param progress: Show a progress bar on a terminal.
    :param record: A folder that gets a record of every game.
    :param trust: Open model files that need more than the allow-list. They can run any code.
    :param may_differ: What may differ from a model's training, as for `agents.make`.
    """
    sources = _by_name(agents)
    given = checks.mapping("options", {} if options is None else options)
    game = _with_every_seat_open(env_id, given)
    first = first_seed(seed)
    began = time.perf_counter()
    plan = schedule(len(sources), game.players, checks.integer("games", games, 1), seed)
    total = len(plan.lineups)
    metrics = metrics_class(env_id, alone=game.players == 1)(game, optimum=False)
    label = "playing the tournament" if progress else None
    with (
        permitting(trust, may_differ, passed_options=given),
        Batches(env_id, total, step_limit(max_steps), label, record) as batches,
    ):
        example_engine = make_engine(game)
        entrants = [
            Entrant(name, close_if_built(make(source, example_engine), source, batches))
            for name, source in sources.items()
        ]
        openings = Openings.by_default(env_id, given, game, metrics)
        watch = None if openings else ChanceWatch(game, [entrant.agent for entrant in entrants])
        results = in_order(
            [
                _play_batch(batches, metrics, entrants, plan, numbers, first, openings)
                for numbers in in_batches(np.arange(total, dtype=np.int64))
            ]
        )

    setups = _number_setups(plan, results["start"])
    exact = watch is not None and watch.is_exact(setups, results["key"])
    forfeits = _count_forfeits(entrants, plan, results)
    figures = {
        "env_id": env_id,
        "env_options": plain(given, name_of),
        "rules": plain(game.rules(), name_of),
        "agents": list(sources),
        "unfinished_runs": [entrant.name for entrant in entrants if is_unfinished(entrant.agent)],
        "games": total,
        "seed": int(seed),
        "first_seed": first,
        "opening": openings.length if openings else game.opening,
        "distinct_games": len(np.unique(results["key"])),
        "exact": exact,
        "unfinished": int(results["unfinished"].sum()),
        "seconds": round(time.perf_counter() - began, 3),
        **_rating_figures(entrants, plan, results, exact),
        "forfeits": forfeits,
        "seconds_per_move": {
            entrant.name: float(np.median(entrant.move_times))
            for entrant in entrants
            if entrant.has_moved
        },
    }
    if game.players > 1:
        figures |= _return_figures(list(sources), plan, results["returns"], metrics, exact)

    for caveat in caveats(figures, total, setups=int(setups.max()) + 1):
        warnings.warn(caveat, stacklevel=2)
    for entrant in entrants:
        count = forfeits[entrant.name]
        if count:
            problem = f"{entrant.name} forfeited {count} games, first by {entrant.first_failure}"
            warnings.warn(printable(problem), stacklevel=2)
    scheduled = {"lineups": plan.lineups, ENV_SEEDS: plan.env_seeds, AGENT_SEEDS: plan.agent_seeds}
    return Tournament.with_games(figures, results | scheduled)


def _by_name(agents: object) -> dict[str, object]:
    """Name the agents. Those that share a name are numbered, as in `greedy` and `greedy #2`."""
    if not isinstance(agents, Mapping | list | tuple):
        raise TypeError(f"agents must be a list, or a dict by name, not {checks.brief(agents)}")
    if not 2 <= len(agents) <= MAX_AGENTS:
        raise ValueError(f"a tournament needs 2 to {MAX_AGENTS} agents, not {len(agents)}")
    if isinstance(agents, Mapping):
        return checks.mapping("agents", agents)
    sources: dict[str, object] = {}
    for source in agents:
        name = name_of(source)
        number = 1
        while name in sources:
            number += 1
            name = f"{name_of(source)} #{number}"
        sources[name] = source
    return sources


def _with_every_seat_open(env_id: str, given: Mapping[str, object]) -> Options[Game]:
    for name in ("opponent", "seat"):
        if name in given:
            raise ValueError(f"a tournament seats its own agents: leave out the option {name}")
    return for_evaluation(make_options(env_id, **given, opponent=None))


def _play_batch(
    batches: Batches,
    metrics: GameMetrics,
    entrants: list[Entrant],
    plan: Schedule,
    numbers: Ints,
    first_seed: int,
    openings: Openings | None,
) -> Columns:
    """Play the games with these numbers. An `outcome` is the only player's score, or the winner."""
    # The sums are Python's integers, since a first seed may not fit in 64 bits.
    env_seeds = [first_seed + seed for seed in plan.env_seeds[numbers].tolist()]
    agent_seeds = [first_seed + seed for seed in plan.agent_seeds[numbers].ravel().tolist()]
    # Every group goes through the `starts` from the first one on.
    first_game_of_group = np.searchsorted(plan.groups, plan.groups[numbers])
    rounds = plan.env_seeds[numbers] - plan.env_seeds[first_game_of_group]
    first_moves = openings.sample(env_seeds) if openings else []
    games = Games(metrics.options, env_seeds, rounds, first_moves)

    lineups = plan.lineups[numbers]
    names = [[entrants[agent].name for agent in lineup] for lineup in lineups.tolist()]
    rng_states = agent_rng_states(agent_seeds)
    results = batches.play(
        games, numbers, names, lambda: ask_movers(games, entrants, lineups, rng_states)
    )

    engine = games.engine
    endings = metrics.results(engine, games.forfeited)
    results["forfeiter"] = np.where(games.forfeited, games.last_movers, NOBODY)
    results["key"] = games.hashes(np.hstack([lineups, metrics.final_positions(engine)]))
    if openings:
        results["opening"] = np.fromiter(first_moves, object)
    returns = metrics.returns(engine)
    if isinstance(metrics, OutcomeMetrics):
        is_forfeiting_seat = np.arange(lineups.shape[1]) == results["forfeiter"][:, None]
        results["returns"] = metrics.penalize_forfeits(returns, is_forfeiting_seat)
        results["outcome"] = endings["winner"]
    else:
        results["outcome"] = endings["score"]
    return results


def _number_setups(plan: Schedule, starts: Ints) -> Ints:
    """Give the same number to the games that have the same lineup and the same start."""
    _, setups = np.unique(np.column_stack([plan.lineups, starts]), axis=0, return_inverse=True)
    return setups.ravel()


def _count_forfeits(entrants: list[Entrant], plan: Schedule, results: Columns) -> dict[str, int]:
    games = np.flatnonzero(results["forfeit"])
    agents = plan.lineups[games, results["forfeiter"][games]]
    counts = np.bincount(agents, minlength=len(entrants)).tolist()
    return {entrant.name: count for entrant, count in zip(entrants, counts, strict=True)}


def _rating_figures(
    entrants: list[Entrant], plan: Schedule, results: Columns, exact: bool
) -> dict[str, object]:
    outcomes = results["outcome"].astype(float)
    if "returns" in results:
        contests = multiplayer_contests(plan, outcomes, results["returns"], results["forfeiter"])
    else:
        contests = single_player_contests(plan, outcomes, results["forfeiter"])
    rated = ratings(contests, np.array([entrant.has_moved for entrant in entrants]))

    names = [entrant.name for entrant in entrants]
    rated_names = [names[agent] for agent in rated.agents]
    intervals = np.full(rated.leads.shape[:2], None) if exact else rated.leads
    leads = {
        name: dict(zip(rated_names, row, strict=True))
        for name, row in zip(rated_names, intervals.tolist(), strict=True)
    }
    scores = {
        name: {
            other: score for other, score in zip(names, row, strict=True) if not math.isnan(score)
        }
        for name, row in zip(names, pair_scores(contests, len(names)).tolist(), strict=True)
    }
    return {
        "elo": dict(zip(rated_names, rated.elo.tolist(), strict=True)),
        "elo_interval": {name: leads[name][rated_names[0]] for name in rated_names},
        "elo_difference": leads,
        "scores": scores,
    }


def _return_figures(
    names: list[str], plan: Schedule, returns: Array, metrics: GameMetrics, exact: bool
) -> dict[str, object]:
    """Return each agent's mean return in a game, over all of its opponents."""
    means = {}
    intervals = {}
    for agent, name in enumerate(names):
        games, seats = np.nonzero(plan.lineups == agent)
        sampling = Sampling(strata=plan.groups[games], clusters=plan.env_seeds[games], exact=exact)
        estimate = sampling.mean(
            "mean", returns[games, seats], lambda: metrics.random_games.returns
        )
        means[name] = estimate["mean"]
        intervals[name] = estimate["mean_interval"]
    return {"measure": metrics.measure, "mean_return": means, "mean_return_interval": intervals}
