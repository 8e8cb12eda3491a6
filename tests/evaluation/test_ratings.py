"""Ratings of simulated players whose strength is known."""

import numpy as np
import pytest

from grid_envs.evaluation import round_robin
from grid_envs.evaluation.ratings import Contests, pair_scores, ratings

ELO = np.array([0, 120, -200, 400])


def simulated(seats, games, seed):
    rng, plan = np.random.default_rng(seed), round_robin.schedule(len(ELO), seats, games, seed)
    # The largest of these is each seat's with odds in proportion to its strength.
    worth = ELO[plan.lineups] * np.log(10) / 400 + rng.gumbel(size=plan.lineups.shape)
    return round_robin.contests(plan, worth, np.zeros(len(worth), bool), len(ELO))


@pytest.mark.parametrize("seats", [1, 2, 3, 6])
def test_ratings_recover_the_true_strengths(seats):
    elo, margins = ratings(simulated(seats, 8000, 0))
    assert (abs(elo - ELO) <= 1.5 * margins).all() and (margins < 30).all()  # Three deviations.


@pytest.mark.parametrize("seats", [1, 2, 3])
def test_intervals_cover_the_truth_nineteen_times_in_twenty(seats):
    trials = [ratings(simulated(seats, 100, seed)) for seed in range(150)]
    covered = [abs(elo - ELO)[1:] <= margins[1:] for elo, margins in trials]
    assert 0.92 < np.mean(covered) < 0.99


def test_playing_the_same_games_again_narrows_no_interval():
    once = simulated(2, 200, 0)
    four_times = Contests(*(np.concatenate([column] * 4) for column in once))
    np.testing.assert_allclose(ratings(four_times)[1], ratings(once)[1], rtol=0.15)


def test_pair_scores_follow_elos_curve():
    expected = 1 / (1 + 10 ** ((ELO - ELO[:, None]) / 400))
    np.fill_diagonal(expected, np.nan)
    np.testing.assert_allclose(pair_scores(simulated(2, 8000, 0)), expected, atol=0.02)


def test_a_ladder_of_clean_sweeps_is_finite_and_in_order():
    plan = round_robin.schedule(8, 2, 1000, 0)
    contests = round_robin.contests(plan, plan.lineups * 1.0, np.zeros(len(plan.deals), bool), 8)
    elo, margins = ratings(contests)
    assert np.isfinite(margins).all() and (np.diff(elo) > 400).all()


@pytest.mark.parametrize(("agents", "seats"), [(2, 2), (4, 2), (2, 3), (3, 3), (5, 3), (3, 10)])
def test_each_agent_has_each_deal_from_each_seat_equally_often(agents, seats):
    lineups, deals = round_robin.schedule(agents, seats, 7, 0)
    counts = np.zeros((agents, seats, deals.max() + 1))
    np.add.at(counts, (lineups, np.arange(seats), deals[:, None]), 1)
    assert counts.min() == counts.max() > 0
