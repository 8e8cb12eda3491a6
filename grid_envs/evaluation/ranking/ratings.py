"""Bradley-Terry ratings on the Elo scale, with intervals for their differences.

A seat wins a game with odds in proportion to the strength of its agent. With two seats that is
Elo's own curve, and with more it is Luce's extension. Either way, when one of two seats wins, Elo's
curve gives the chance that it is the first. So every contest is read as duels between its seats.

Where returns vary in size, a duel counts in proportion to its margin. The odds between two agents
are then the ratio of what each won from the other, so the higher return gets the higher rating.

The strengths are fitted with Firth's bias reduction, and their covariance is a cluster-robust
sandwich estimate. All square arrays here are indexed `[agent a, agent b]`.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grid_envs.support.arrays import Bools, Floats, Ints

_ELO_PER_LOG_ODDS = 400 / math.log(10)
_MAX_NEWTON_STEPS = 200
_TOLERANCE = 1e-7

# The variance that a clean sweep leaves, which is the most for one match. A lead through a chain of
# sweeps has more, and gets a sweep's interval, scaled up.
_SWEEP_VARIANCE = 2
_MAX_LEAD = 10  # In log odds. A greater lead no longer changes the shape of its interval.


class Contests(NamedTuple):
    """Games in the form that is rated. All arrays but `clusters` are `(contests, seats)`.

    If two seats have different `payoffs`, the higher wins their duel, which counts as many games as
    the difference. Otherwise the higher of their `results` wins, and the duel counts as many games
    as the sum of their `weights`.
    """

    lineups: Ints  # The agent in each seat.
    results: Floats
    weights: Floats
    payoffs: Floats
    clusters: Ints  # Contests with the same number began from the same seed.


class Ratings(NamedTuple):
    """The ratings of the agents that results connect with the first agent that has any."""

    agents: Ints
    elo: Floats  # With the first agent at 0.
    leads: Floats  # `[a, b]`: the low and high end of the 95% interval of a's lead over b.


class _Duels(NamedTuple):
    """The duels of one seat against every seat, in each contest."""

    agents: Ints  # (contests, 1)
    opponents: Ints  # (contests, seats)
    points: Floats  # (contests, seats): 1, a half or 0 for the agent
    games: Floats  # (contests, seats): how many games each duel counts as


class _Fit(NamedTuple):
    strengths: Floats  # In log odds.
    inverse_information: Floats
    leverages: Floats  # Of each pair.


def ratings(contests: Contests, has_moved: Bools) -> Ratings:
    """Rate the agents. A duel with an agent that has never moved says nothing about either."""
    count = len(has_moved)
    wins = np.zeros((count, count))
    for duels in _duels(contests, has_moved):
        np.add.at(wins, (duels.agents, duels.opponents), duels.points * duels.games)
    rated = _connected_agents(wins)
    rated_pairs = np.ix_(rated, rated)
    fit = _fit(wins[rated_pairs])

    strengths = np.zeros(count)
    strengths[rated] = fit.strengths
    scatter = _scatter(contests, has_moved, strengths)[rated_pairs]
    covariance = _sandwich(fit, wins[rated_pairs], scatter)
    leads = _intervals(fit.strengths, _variances_of_differences(covariance))
    return Ratings(rated, _ELO_PER_LOG_ODDS * fit.strengths, _ELO_PER_LOG_ODDS * leads)


def pair_scores(contests: Contests, agents: int) -> Floats:
    """Return the share of their games in which a did better than b, or NaN if they had none."""
    is_finished = contests.weights.any(1) | contests.payoffs.any(1)
    # With fewer agents than seats, the first seats hold each agent once, with the agent's result.
    lineups = contests.lineups[is_finished, :agents]
    results = contests.results[is_finished, :agents]
    points = np.zeros((agents, agents))
    for seat in range(lineups.shape[1]):
        np.add.at(points, (lineups[:, [seat]], lineups), _points(results, seat))
    np.fill_diagonal(points, 0)
    games = points + points.T
    return np.asarray(points / np.where(games > 0, games, np.nan))


def _points(results: Floats, seat: int) -> Floats:
    """Return what one seat scores against each seat: 1, a half or 0."""
    own = results[:, [seat]]
    return np.select([own > results, own == results], [1.0, 0.5], default=0.0)


def _duels(contests: Contests, has_moved: Bools) -> Iterator[_Duels]:
    opponents = contests.lineups
    for seat in range(opponents.shape[1]):
        agents = opponents[:, [seat]]
        margins = contests.payoffs[:, [seat]] - contests.payoffs
        has_margin = margins != 0
        points = np.where(
            has_margin, _points(contests.payoffs, seat), _points(contests.results, seat)
        )
        games = np.where(has_margin, abs(margins), contests.weights[:, [seat]] + contests.weights)
        counts = (agents != opponents) & has_moved[agents] & has_moved[opponents]
        yield _Duels(agents, opponents, points, np.where(counts, games, 0.0))


def _connected_agents(wins: Floats) -> Ints:
    """Return the agents that a chain of results links to the first agent that has any."""
    from scipy.sparse.csgraph import connected_components  # SciPy is slow to import.

    _, components = connected_components(wins > 0, connection="weak")
    has_played = (wins + wins.T).any(1)
    first = has_played.argmax()
    return np.flatnonzero(has_played & (components == components[first]))


def _fit(wins: Floats) -> _Fit:
    """Fit the strengths by Firth's method, with Newton steps of limited length.

    Each pair gets an imagined draw, weighted by the pair's leverage, and those weights sum to one
    less than the number of agents. That keeps a clean sweep finite, and takes out the bias of the
    maximum-likelihood estimate without adding a bias that grows with the number of agents.
    """
    strengths = np.zeros(len(wins))
    games = wins + wins.T
    for _ in range(_MAX_NEWTON_STEPS):
        expected = _expected_points(strengths[:, None] - strengths)
        variances = expected * expected.T
        information = games * variances
        leverages = information * _variances_of_differences(_inverse_information(information))

        games_with_draws = games + leverages
        wins_with_draws = wins + leverages / 2
        gradient = (wins_with_draws - games_with_draws * expected).sum(1)
        inverse_information = _inverse_information(games_with_draws * variances)
        step = inverse_information @ gradient
        length = np.abs(step).max(initial=0)
        strengths += step / max(length, 1)
        if length < _TOLERANCE:
            break
    return _Fit(strengths, inverse_information, leverages)


def _scatter(contests: Contests, has_moved: Bools, strengths: Floats) -> Floats:
    """Return the sum over clusters of the outer product of the agents' residual points."""
    from scipy.sparse import csr_array

    by_seat = []
    for duels in _duels(contests, has_moved):
        expected = _expected_points(strengths[duels.agents] - strengths[duels.opponents])
        by_seat.append((duels.games * (duels.points - expected)).sum(1))
    residuals = np.column_stack(by_seat)
    rows = contests.clusters.repeat(residuals.shape[1])
    columns = contests.lineups.ravel()
    shape = (len(contests.clusters), len(has_moved))
    by_cluster = csr_array((residuals.ravel(), (rows, columns)), shape)  # Duplicates are summed.
    return np.asarray((by_cluster.T @ by_cluster).toarray())


def _sandwich(fit: _Fit, wins: Floats, scatter: Floats) -> Floats:
    """Return the strengths' covariance, assuming nothing about draws, seats or shared openings."""
    expected = _expected_points(fit.strengths[:, None] - fit.strengths)
    variances = expected * expected.T
    # Draws and paired openings leave less scatter than single games that someone always wins.
    scatter_of_decisive_games = ((wins + wins.T) * variances).sum() or 1
    dispersion = min(scatter.trace() / scatter_of_decisive_games, 1)
    # Each imagined game adds scatter of its own, and puts back the share that the fit has absorbed.
    correction = _laplacian(fit.leverages * (0.5 + dispersion * variances))
    return fit.inverse_information @ (scatter + correction) @ fit.inverse_information


def _intervals(strengths: Floats, variances: Floats) -> Floats:
    """For each lead, return Jeffreys' interval of the match that would give that lead and variance.

    The interval reaches further away from 0 than towards it, as it must where upsets are rare.
    """
    from scipy.special import fdtri  # The quantiles of the F distribution.

    leads = strengths[:, None] - strengths
    match_variances = variances.clip(1e-12, _SWEEP_VARIANCE)
    # A match of w wins and l losses has the lead log(w / l), with the variance 1 / w + 1 / l.
    wins = (1 + np.exp(leads.clip(-_MAX_LEAD, _MAX_LEAD))) / match_variances
    losses = wins.T
    margins = np.log(fdtri(2 * wins, 2 * losses, 0.975)) * np.sqrt(variances / match_variances)
    highs = leads + margins
    lows = 0 - highs.T  # Unlike a negation, this gives no -0.
    return np.stack([lows, highs], -1)


def _expected_points(leads: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-leads)))


def _laplacian(pair_information: Floats) -> Floats:
    """From the information about each pair's difference, return that about the strengths."""
    return np.asarray(np.diag(pair_information.sum(1)) - pair_information)


def _inverse_information(pair_information: Floats) -> Floats:
    """Invert the information about the strengths, with the first agent's strength held at 0."""
    inverse = np.zeros_like(pair_information)
    inverse[1:, 1:] = np.linalg.inv(_laplacian(pair_information)[1:, 1:])
    return inverse


def _variances_of_differences(covariance: Floats) -> Floats:
    """Return the variance of a's strength minus b's."""
    variances = covariance.diagonal()
    return np.asarray(variances[:, None] + variances - covariance - covariance.T)
