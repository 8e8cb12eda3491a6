"""Who meets whom in a tournament, and how their games become contests to rate."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from grid_envs.core.rules.position import NOBODY
from grid_envs.evaluation.ranking.ratings import Contests
from grid_envs.support.arrays import Array, Bools, Floats, Ints

MAX_GAMES = 1_000_000


class Schedule(NamedTuple):
    """A row for each game. A seed is given as what to add to the tournament's first seed."""

    lineups: Ints  # (games, seats): the agent in each seat
    groups: Ints  # (games,): the number of the group of agents that plays the game
    env_seeds: Ints  # (games,)
    agent_seeds: Ints  # (games, seats)


def schedule(agents: int, seats: int, games: int, seed: int) -> Schedule:
    """Plan at least `games` for each group of agents that fills the seats.

    If there are fewer agents than seats, all of them form one group, and some take several seats.
    A group plays each of its env seeds as often as it has members, shifted by one seat each time,
    so that each member has that seed once from every seat. The order of the members is shuffled
    from seed to seed. In a game for one player, all agents get the same seeds.
    """
    group_size = min(agents, seats)
    seeds_per_group = (games + group_size - 1) // group_size
    games_per_group = seeds_per_group * group_size
    total = math.comb(agents, group_size) * games_per_group
    if total > MAX_GAMES:
        raise ValueError(
            f"this tournament has {total:,} games, which is over the limit of {MAX_GAMES:,}: "
            "lower games, or enter fewer agents"
        )
    members = np.array(list(itertools.combinations(range(agents), group_size)))
    orders = members.repeat(seeds_per_group, 0)
    orders[:, 1:] = np.random.default_rng(seed).permuted(orders[:, 1:], axis=1)
    shifts = (np.arange(group_size)[:, None] + np.arange(seats)) % group_size
    lineups = orders[:, shifts].reshape(total, seats)

    numbers = np.arange(total)
    if seats == 1:
        env_seeds = numbers % seeds_per_group
        agent_seeds = env_seeds[:, None]
    else:
        env_seeds = numbers // group_size
        agent_seeds = np.arange(total * seats).reshape(total, seats)
    return Schedule(lineups, numbers // games_per_group, env_seeds, agent_seeds)


def single_player_contests(plan: Schedule, scores: Array, forfeiters: Ints) -> Contests:
    """Make each seed one contest among all the agents, which their scores rank."""
    agents = plan.groups[-1] + 1
    scores = np.where(forfeiters == NOBODY, scores, -np.inf)
    results = scores.reshape(agents, -1).T
    return Contests(
        lineups=plan.lineups.reshape(agents, -1).T,
        results=results,
        # With these weights, a ranking of equals tells as much as its duels would as single games.
        weights=np.full(results.shape, 1.5 / (agents + 1)),
        payoffs=np.zeros(results.shape),
        clusters=np.arange(len(results)),
    )


def multiplayer_contests(
    plan: Schedule, winners: Array, returns: Floats, forfeiters: Ints
) -> Contests:
    """Make each game one contest.

    Seats with equal returns tie only if nobody won, so a win says nothing about the order of the
    losers. A forfeit loses by the widest margin of any game, and orders none of the other seats.

    :param winners: For each game a seat, `NOBODY` for a draw, or NaN if the game didn't end.
    :param forfeiters: For each game the seat that forfeited, or `NOBODY`.
    """
    lineups = plan.lineups
    seats = lineups.shape[1]
    is_forfeited = forfeiters != NOBODY
    has_ended = ~np.isnan(winners) & ~is_forfeited
    is_drawn = has_ended & (winners == NOBODY)

    # An agent wins or forfeits with all the seats that it holds.
    is_winning_seat = np.arange(seats) == winners[:, None]
    is_forfeiting_seat = np.arange(seats) == forfeiters[:, None]
    results = np.zeros(lineups.shape)
    results[_seats_of_same_agent(lineups, is_winning_seat & has_ended[:, None])] = 1
    results[_seats_of_same_agent(lineups, is_forfeiting_seat)] = -1

    payoffs = _in_mean_margins(np.where(has_ended[:, None], returns, 0))
    widest_margin = np.ptp(payoffs, axis=1).max() or 1
    weights = np.zeros(lineups.shape)
    weights[is_drawn] = 1 / seats
    weights[is_forfeiting_seat] = widest_margin / (seats - 1)

    # At this scale, a game among equals tells as much as its duels would as separate games.
    scale = 2 / seats
    return Contests(lineups, results, scale * weights, scale * payoffs, plan.env_seeds)


def _seats_of_same_agent(lineups: Ints, is_chosen: Bools) -> Bools:
    """Given at most one seat in each game, return all seats of the agent in that seat."""
    agents = np.where(is_chosen, lineups, NOBODY).max(1, keepdims=True)
    return np.asarray(lineups == agents)


def _in_mean_margins(returns: Floats) -> Floats:
    """Scale returns so that, in the games that have a margin, the mean margin is 1."""
    largest = abs(returns).max() or 1
    rounded = (returns / largest).round(12)  # So that 0.1 + 0.2 equals 0.3.
    margins = np.ptp(rounded, axis=1)
    mean_margin = margins[margins > 0].mean() if margins.any() else 1
    return np.asarray(rounded / mean_margin)
