"""Bradley-Terry ratings on the Elo scale, with intervals for their differences.

A seat wins a game with odds in proportion to the strength of the agent in it. With two seats that
is Elo's own curve, and with more it is Luce's extension. Either way, of two seats the first is the
one that wins as often as Elo's curve says, so every contest is read as duels between its seats.

Where the rules pay stakes, a duel counts in proportion to its margin. The odds between two agents
are then those of what each won from the other, so the one that earns more is rated higher.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grid_envs.support.arrays import Bools, Floats, Ints

_ELO_PER_LOG_ODDS = 400 / math.log(10)
_MOST_ROUNDS, _SETTLED = 200, 1e-7
_SWEEP_VARIANCE = 2  # No one match leaves more. A chain of sweeps does, and scales its interval.
_HOPELESS = 10  # In log odds. A greater lead no longer changes the shape of its interval.


class Contests(NamedTuple):
    """A row for each contest. All but the last have a column for each seat."""

    lineups: Ints  # The agent in the seat.
    merits: Floats  # In a duel, the seat with more wins.
    shares: Floats  # A duel counts as so many games: the sum of its two seats' shares,
    payoffs: Floats  # unless these differ, when it counts as their difference.
    deals: Ints  # Contests with the same number began from the same seed.


class Ratings(NamedTuple):
    """Of the agents that results connect with the first of them."""

    agents: Ints
    elo: Floats  # With the first at 0.
    leads: Floats  # `[a, b]`: the low and high end of the 95% interval of a's lead over b.


def ratings(contests: Contests, moved: Bools) -> Ratings:
    """Rate the agents. Duels with one that has not `moved` say nothing about either."""
    from scipy.sparse.csgraph import connected_components  # SciPy is slow to import.

    wins = np.zeros((len(moved), len(moved)))
    for ones, others, points, games in _duels(contests, moved):
        np.add.at(wins, (ones, others), points * games)
    _, pools = connected_components(wins > 0, connection="weak")
    played = (wins + wins.T).any(1)
    agents = np.flatnonzero(played & (pools == pools[played.argmax()]))
    wins = wins[np.ix_(agents, agents)]

    strengths = np.zeros(len(moved))
    strengths[agents], inverse, leverages = _fit(wins)
    expected = _expected(strengths[agents, None] - strengths[agents])
    variances = expected * expected.T
    # The sandwich estimate: it assumes nothing about draws, seats or games that share an opening.
    scatter = _scatter(contests, moved, strengths)[np.ix_(agents, agents)]
    # Draws and paired openings leave less scatter than single games that someone always wins.
    dispersion = min(scatter.trace() / (((wins + wins.T) * variances).sum() or 1), 1)
    # Each imagined game adds its own, and puts back the share that the fit has absorbed.
    scatter = scatter + _laplacian(leverages * (0.5 + dispersion * variances))
    leads = _intervals(strengths[agents], _of_differences(inverse @ scatter @ inverse))
    return Ratings(agents, _ELO_PER_LOG_ODDS * strengths[agents], _ELO_PER_LOG_ODDS * leads)


def pair_scores(contests: Contests, agents: int) -> Floats:
    """`[a, b]`: the share of their games in which a did better than b, or NaN if they had none."""
    finished = contests.shares.any(1) | contests.payoffs.any(1)
    # With fewer agents than seats, each is in one of the first seats, which has its merit.
    lineups = contests.lineups[finished, :agents]
    merits = contests.merits[finished, :agents]
    points = np.zeros((agents, agents))
    for seat in range(lineups.shape[1]):
        np.add.at(points, (lineups[:, [seat]], lineups), _points(merits, seat))
    np.fill_diagonal(points, 0)
    return np.asarray(points / np.where(points + points.T, points + points.T, np.nan))


def _points(merits: Floats, seat: int) -> Floats:
    """What one seat scores against each: 1, a half or 0."""
    return np.asarray(((merits[:, [seat]] > merits) + 0.0 + (merits[:, [seat]] >= merits)) / 2)


def _duels(contests: Contests, moved: Bools) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
    """For each seat: its agent, every seat's, its points against them, and the games at stake."""
    others = contests.lineups
    for seat in range(others.shape[1]):
        ones = others[:, [seat]]
        margins = contests.payoffs[:, [seat]] - contests.payoffs
        points = np.where(margins, margins > 0, _points(contests.merits, seat))
        games = np.where(margins, abs(margins), contests.shares[:, [seat]] + contests.shares)
        counted = (ones != others) & moved[ones] & moved[others]
        yield ones, others, points, games * counted


def _fit(wins: Floats) -> tuple[Floats, Floats, Floats]:
    """Log strengths, the inverse of their information, and each pair's leverage.

    This is Firth's method. Each pair gets an imagined draw, weighted by its leverage, and those
    weights sum to one less than the number of agents. That keeps a clean sweep finite, and takes
    out the plain estimate's bias without adding one that grows with the field.
    """
    strengths, games = np.zeros(len(wins)), wins + wins.T
    for _ in range(_MOST_ROUNDS):  # Newton's method, with a limit on the length of a step.
        expected = _expected(strengths[:, None] - strengths)
        variances = expected * expected.T
        leverages = games * variances * _of_differences(_inverse(games * variances))
        inverse = _inverse((games + leverages) * variances)
        step = inverse @ (wins + leverages / 2 - (games + leverages) * expected).sum(1)
        strengths += step / np.abs(step).max(initial=1)
        if np.abs(step).max(initial=0) < _SETTLED:
            break
    return strengths, inverse, leverages


def _scatter(contests: Contests, moved: Bools, strengths: Floats) -> Floats:
    """How the agents' points, less those expected, vary together from deal to deal."""
    from scipy.sparse import csr_array

    surprises = np.column_stack(
        [
            (games * (points - _expected(strengths[ones] - strengths[others]))).sum(1)
            for ones, others, points, games in _duels(contests, moved)
        ]
    )
    places = contests.deals.repeat(surprises.shape[1]), contests.lineups.ravel()
    by_deal = csr_array((surprises.ravel(), places), (len(contests.deals), len(moved)))
    return np.asarray((by_deal.T @ by_deal).toarray())


def _intervals(strengths: Floats, variances: Floats) -> Floats:
    """For each lead, Jeffreys' interval of the match that would give that lead and variance.

    It reaches further away from 0 than towards it, as it must where upsets are rare.
    """
    from scipy.special import fdtri

    leads, lopsided = strengths[:, None] - strengths, variances.clip(1e-12, _SWEEP_VARIANCE)
    wins = (1 + np.exp(leads.clip(-_HOPELESS, _HOPELESS))) / lopsided
    highs = leads + np.log(fdtri(2 * wins, 2 * wins.T, 0.975)) * np.sqrt(variances / lopsided)
    return np.stack([0 - highs.T, highs], -1)


def _expected(leads: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-leads)))


def _laplacian(weights: Floats) -> Floats:
    """From what each pair tells of its difference to what all tell of the strengths."""
    return np.asarray(np.diag(weights.sum(1)) - weights)


def _inverse(weights: Floats) -> Floats:
    """The inverse of that information, with the first agent's strength held at 0."""
    inverse = np.zeros_like(weights)
    inverse[1:, 1:] = np.linalg.inv(_laplacian(weights)[1:, 1:])
    return inverse


def _of_differences(covariances: Floats) -> Floats:
    """`[a, b]`: the variance of a's strength less b's."""
    own = covariances.diagonal()
    return np.asarray(own[:, None] + own - covariances - covariances.T)
