"""Who meets whom in a tournament, and how their games become contests to rate."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from grid_envs.core.position import NOBODY
from grid_envs.evaluation.ratings import Contests
from grid_envs.support.arrays import Array, Floats, Ints, Words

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


def lone_contests(plan: Schedule, merits: Array, forfeiters: Ints, keys: Words) -> Contests:
    """Each deal is one contest among all the agents, which their merits rank."""
    agents = plan.meetings[-1] + 1
    worth = np.where(forfeiters == NOBODY, merits, -np.inf).reshape(agents, -1).T
    # With these stakes, a ranking of equals tells as much as its duels would as separate games.
    stakes = np.full(worth.shape, 1.5 / (agents + 1))
    lineups, deals = plan.lineups.reshape(agents, -1).T, np.arange(len(worth))
    return Contests(lineups, worth, stakes, deals, np.full(len(deals), _novelty(plan, keys).max()))


def seated_contests(plan: Schedule, winners: Array, forfeiters: Ints, keys: Words) -> Contests:
    """Each game is one contest. `winners` holds a seat, `NOBODY` for a draw, or NaN for no end.

    A win says nothing about the order of the losers, nor a forfeit about that of the others.
    """
    lineups, seats = plan.lineups, plan.lineups.shape[1]
    forfeited = forfeiters != NOBODY
    decider = np.arange(seats) == np.where(forfeited, forfeiters, winners)[:, None]
    agent = np.where(decider, lineups, NOBODY).max(1, keepdims=True)
    worth = np.where(forfeited, -1.0, 1.0)[:, None] * (lineups == agent)
    shares: Floats = decider / np.where(forfeited, seats - 1, 1)[:, None]
    shares[(winners == NOBODY) & ~forfeited] = 1 / seats
    # With these stakes, a game among equals tells as much as its duels would as separate games.
    return Contests(lineups, worth, shares * 2 / seats, plan.deals, _novelty(plan, keys))


def _novelty(plan: Schedule, keys: Words) -> Floats:
    """For each game, the share of its meeting's games that were distinct."""
    distinct = plan.meetings[np.unique(keys, return_index=True)[1]]
    return np.asarray(np.bincount(distinct) / np.bincount(plan.meetings))[plan.meetings]
