"""Who meets whom in a tournament, and how their games become contests to rate."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from grid_envs.core.rules.position import NOBODY
from grid_envs.evaluation.ranking.ratings import Contests
from grid_envs.support.arrays import Array, Floats, Ints

MAX_GAMES = 1_000_000


class Schedule(NamedTuple):
    """A row for each game. Chance is given as what to add to the tournament's first seed."""

    lineups: Ints  # (games, seats): the agent in each seat
    meetings: Ints  # The group of agents that plays it.
    deals: Ints  # The env's chance.
    agent_chance: Ints  # (games, seats)


def schedule(agents: int, seats: int, games: int, seed: int) -> Schedule:
    """At least `games` for each group of agents that fills the seats, or for all if they are fewer.

    A group plays each of its own deals as often as it has members, shifted by one seat each time,
    so that each member has that deal once from every seat. Who follows whom changes from deal to
    deal. Lone players are compared deal by deal, so they all get the same ones.
    """
    size = min(agents, seats)
    groups, deals = math.comb(agents, size), -(-games // size)
    if (total := groups * deals * size) > MAX_GAMES:
        raise ValueError(
            f"this tournament has {total:,} games, which is over the limit of {MAX_GAMES:,}: "
            "lower games, or enter fewer agents"
        )
    orders = np.array(list(itertools.combinations(range(agents), size))).repeat(deals, 0)
    orders[:, 1:] = np.random.default_rng(seed).permuted(orders[:, 1:], axis=1)
    shifts = (np.arange(size)[:, None] + np.arange(seats)) % size
    lineups, numbers = orders[:, shifts].reshape(total, seats), np.arange(total)
    meetings = numbers // (deals * size)
    if seats == 1:
        return Schedule(lineups, meetings, numbers % deals, numbers[:, None] % deals)
    return Schedule(lineups, meetings, numbers // size, np.arange(total * seats).reshape(-1, seats))


def lone_contests(plan: Schedule, scores: Array, forfeiters: Ints) -> Contests:
    """Each deal is one contest among all the agents, which their scores rank."""
    agents = plan.meetings[-1] + 1
    merits = np.where(forfeiters == NOBODY, scores, -np.inf).reshape(agents, -1).T
    # With these shares, a ranking of equals tells as much as its duels would as separate games.
    shares = np.full(merits.shape, 1.5 / (agents + 1))
    lineups = plan.lineups.reshape(agents, -1).T
    return Contests(lineups, merits, shares, np.zeros(merits.shape), np.arange(len(merits)))


def seated_contests(plan: Schedule, winners: Array, returns: Floats, forfeiters: Ints) -> Contests:
    """Each game is one contest. `winners` holds a seat, `NOBODY` for a draw, or NaN for no end.

    Seats that the rules paid alike tie only if nobody won, so a win says nothing about the order of
    the losers. A forfeit loses by the widest margin of any game, and orders none of the others.
    """
    lineups = plan.lineups
    seats = lineups.shape[1]
    forfeited = forfeiters != NOBODY
    ended = ~(np.isnan(winners) | forfeited)
    decider = np.arange(seats) == np.where(forfeited, forfeiters, winners)[:, None]
    agent = np.where(decider, lineups, NOBODY).max(1, keepdims=True)
    merits = np.where(forfeited, -1.0, 1.0)[:, None] * (lineups == agent)

    # Sums such as 0.1 + 0.2 and 0.3 differ only by rounding.
    paid = np.where(ended[:, None], returns, 0)
    paid = (paid / (abs(paid).max() or 1)).round(12)
    margins = np.ptp(paid, axis=1)
    payoffs = paid / (margins[margins > 0].mean() if margins.any() else 1)
    widest = np.ptp(payoffs, axis=1).max() or 1

    shares = np.zeros(lineups.shape)
    shares[ended & (winners == NOBODY)] = 1 / seats
    shares[forfeited] = decider[forfeited] * widest / (seats - 1)
    # At this scale, a game among equals tells as much as its duels would as separate games.
    scale = 2 / seats
    return Contests(lineups, merits, scale * shares, scale * payoffs, plan.deals)
