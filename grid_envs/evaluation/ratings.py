"""Bradley-Terry ratings on the Elo scale.

A seat wins a game with odds in proportion to the strength of the agent in it. With two seats that
is Elo's own curve, and with more it is Luce's extension. A draw is an equal share of a win.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from grid_envs.support.arrays import Floats, Ints
from grid_envs.support.intervals import Z_95

_ELO_PER_LOG_ODDS = 400 / math.log(10)
_MOST_ROUNDS, _SETTLED = 200, 1e-9


class Contests(NamedTuple):
    """A row for each game, and a column for each agent."""

    seats: Floats  # How many seats the agent had.
    points: Floats  # Its share of the win. Each row sums to 1.
    deals: Ints  # (games,): games with the same number began from the same seed.


def ratings(contests: Contests) -> tuple[Floats, Floats]:
    """Each agent's rating, with the first at 0, and the margin of its 95% interval."""
    seats, points = _with_a_draw_for_each_pair(contests)
    strengths = np.zeros(seats.shape[1])  # As logarithms.
    for _ in range(_MOST_ROUNDS):  # Newton's method, with a limit on the length of a step.
        surprises, information = _fit(seats, points, strengths)
        step = np.linalg.solve(information, surprises.sum(0))
        strengths[1:] += step / max(1, np.abs(step).max())
        if np.abs(step).max() < _SETTLED:
            break

    # Games from one seed are not independent, so the spread between seeds is measured too.
    by_deal = np.zeros((contests.deals.max(initial=0) + 1, len(strengths) - 1))
    np.add.at(by_deal, contests.deals, surprises[: len(contests.deals)])
    assumed = np.linalg.inv(information)
    measured = assumed @ by_deal.T @ by_deal @ assumed
    variances = np.maximum(assumed.diagonal(), measured.diagonal())
    margins = Z_95 * np.sqrt(np.concatenate([[0], variances]))
    return _ELO_PER_LOG_ODDS * strengths, _ELO_PER_LOG_ODDS * margins


def pair_scores(contests: Contests) -> Floats:
    """`[a, b]`: the share of their games in which a did better than b, ties counting half."""
    agents = contests.seats.shape[1]
    per_seat = contests.points / contests.seats.clip(min=1)
    scores = np.full((agents, agents), np.nan)
    for a, b in itertools.permutations(range(agents), 2):
        met = (contests.seats[:, a] > 0) & (contests.seats[:, b] > 0)
        if met.any():
            ahead = np.sign((per_seat[met, a] - per_seat[met, b]).round(9))
            scores[a, b] = (1 + ahead.mean()) / 2
    return scores


def _with_a_draw_for_each_pair(contests: Contests) -> tuple[Floats, Floats]:
    """Add games that keep the rating of a clean sweep finite."""
    everyone = np.eye(contests.seats.shape[1])
    pairs = np.array([a + b for a, b in itertools.combinations(everyone, 2)])
    return np.vstack([contests.seats, pairs]), np.vstack([contests.points, pairs / 2])


def _fit(seats: Floats, points: Floats, strengths: Floats) -> tuple[Floats, Floats]:
    """For all agents but the first: points less those expected, and Fisher's information."""
    odds = seats * np.exp(strengths)
    expected = odds / odds.sum(1, keepdims=True)
    information = np.diag(expected.sum(0)) - expected.T @ expected
    return (points - expected)[:, 1:], information[1:, 1:]
