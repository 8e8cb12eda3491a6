"""Ratings of simulated players whose strength is known.

Run this file as a script for the table of coverage in the docs.
"""

import numpy as np
import pytest

from grid_envs.core.rules.position import NOBODY
from grid_envs.evaluation.ranking import round_robin
from grid_envs.evaluation.ranking.ratings import pair_scores, ratings

ELO = np.array([0, 120, -200, 400])
KINDS = {"one player": 1, "two players": 2, "draws": 2, "openings": 2, "three players": 3}


def contests_of(plan, performance, drawn=False):
    nobody = np.full(len(performance), NOBODY)
    seats = performance.shape[1]
    if seats == 1:
        return round_robin.single_player_contests(plan, performance[:, 0], nobody)
    winners = np.where(drawn, NOBODY, performance.argmax(1))
    returns = np.where(np.arange(seats) == winners[:, None], 1, -1 / (seats - 1))
    returns[winners == NOBODY] = 0
    return round_robin.multiplayer_contests(plan, winners, returns, nobody)


def simulated(elo, seats, games, seed, kind=None):
    rng, plan = np.random.default_rng(seed), round_robin.schedule(len(elo), seats, games, seed)
    strengths, luck = elo[plan.lineups] * np.log(10) / 400, rng.gumbel(size=plan.lineups.shape)
    if kind == "openings":  # Four in five give a seat the same luck, whoever sits in it.
        luck = np.where(plan.env_seeds[:, None] % 5, luck[plan.env_seeds], luck)
    if kind == "draws":  # Four in five of the underdog's points come from draws.
        first = 1 / (1 + np.exp(strengths[:, 1] - strengths[:, 0]))
        margin = first - rng.random(len(first))
        drawn = abs(margin) < 0.8 * np.minimum(first, 1 - first)
        return contests_of(plan, np.column_stack([margin, -margin]), drawn)
    # The largest of these is each seat's with odds in proportion to its strength.
    return contests_of(plan, strengths + luck)


def rated(contests):
    return ratings(contests, np.ones(contests.lineups.max() + 1, bool))


def coverage(agents, kind, games, trials):
    """How often a pair's interval holds its true difference, with ratings drawn from 0 to 1,000."""
    hits = []
    for seed in range(trials):
        elo = np.random.default_rng([seed, 1]).uniform(0, 1000, agents)
        low, high = rated(simulated(elo, KINDS[kind], games, seed, kind)).leads.transpose(2, 0, 1)
        leads = elo[:, None] - elo
        hits.append(((low <= leads) & (leads <= high))[np.triu_indices(agents, 1)])
    return np.mean(hits)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("agents", "trials"), [(2, 200), (6, 50), (30, 5)])
def test_intervals_cover_the_truth_nineteen_times_in_twenty(agents, trials, kind):
    assert 0.9 <= coverage(agents, kind, 20, trials) <= 0.99


@pytest.mark.parametrize(("losses", "wins"), [(0, 0.06), (0.05, 0.1)])
def test_intervals_cover_the_truth_where_most_games_are_drawn(losses, wins):
    plan = round_robin.schedule(2, 2, 100, 0)
    truth = 400 * np.log10((1 + wins - losses) / (1 - wins + losses))
    hits = []
    for seed in range(200):
        odds = [losses, 1 - wins - losses, wins]
        gained = np.random.default_rng(seed).choice([-1, 0, 1], (100, 1), p=odds)
        contests = contests_of(plan, np.where(plan.lineups, gained, -gained), gained[:, 0] == 0)
        low, high = rated(contests).leads[1, 0]
        hits.append(low <= truth <= high)
    assert 0.9 <= np.mean(hits) <= 0.99


@pytest.mark.parametrize("seats", [1, 2, 3, 6])
def test_ratings_recover_the_true_strengths(seats):
    found = rated(simulated(ELO, seats, 8000, 0))
    assert abs(found.elo - ELO).max() < 25 and np.ptp(found.leads, axis=2).max() < 70


@pytest.mark.parametrize("agents", [5, 20])
def test_a_large_field_shrinks_no_rating(agents):
    elo = np.linspace(0, 950, agents)
    tops = [rated(simulated(elo, 2, 20, seed)).elo[-1] for seed in range(40)]
    assert np.mean(tops) == pytest.approx(950, abs=40)


def test_agents_that_lose_every_game_leave_a_gap_alone():
    def gap(losers):
        plan = round_robin.schedule(2 + losers, 2, 20, 0)
        return rated(contests_of(plan, np.array([1, 2] + [0] * losers)[plan.lineups])).elo[1]

    assert gap(0) == pytest.approx(400 * np.log10(20.5 / 0.5))
    assert gap(18) == pytest.approx(gap(0), rel=0.02)


def test_games_from_one_seed_count_as_one_piece_of_evidence():
    once = simulated(ELO, 2, 200, 0)
    four_times = type(once)(*(np.concatenate([column] * 4) for column in once))
    widths = (np.ptp(rated(each).leads, axis=2) for each in (once, four_times))
    np.testing.assert_allclose(*widths, rtol=0.1)


@pytest.mark.parametrize("games", [20, 200])
def test_intervals_cover_the_odds_of_what_was_won_where_there_are_stakes(games):
    plan = round_robin.schedule(2, 2, games, 0)
    gains = np.array([-2, -1, 1, 2])
    odds = np.array([0.1, 0.4, 0.1, 0.4])  # Of agent 1, which wins half the games.
    truth = 400 * np.log10((gains * odds)[2:].sum() / -(gains * odds)[:2].sum())
    hits = []
    for seed in range(200):
        gained = np.random.default_rng(seed).choice(gains, (games, 1), p=odds)
        returns = np.where(plan.lineups == 1, gained, -gained)
        nobody = np.full(games, NOBODY)
        contests = round_robin.multiplayer_contests(plan, returns.argmax(1), returns, nobody)
        low, high = rated(contests).leads[1, 0]
        hits.append(low <= truth <= high)
    assert 0.9 <= np.mean(hits) <= 0.99


def test_stakes_order_the_seats_that_do_not_win():
    plan = round_robin.schedule(3, 3, 60, 0)
    returns = np.array([3.0, -1, -2])[plan.lineups]
    contests = round_robin.multiplayer_contests(
        plan, returns.argmax(1), returns, np.full(60, NOBODY)
    )
    assert rated(contests).leads[1, 2, 0] > 0


def test_a_forfeit_among_three_is_no_draw_between_the_others():
    plan = round_robin.schedule(3, 3, 30, 0)
    forfeiters = (plan.lineups == 0).argmax(1)
    contests = round_robin.multiplayer_contests(
        plan, np.full(30, np.nan), np.zeros((30, 3)), forfeiters
    )
    assert rated(contests).leads[1, 2, 1] > 400


def test_pair_scores_follow_elos_curve():
    expected = 1 / (1 + 10 ** ((ELO - ELO[:, None]) / 400))
    np.fill_diagonal(expected, np.nan)
    np.testing.assert_allclose(pair_scores(simulated(ELO, 2, 8000, 0), 4), expected, atol=0.02)


@pytest.mark.parametrize(("agents", "seats"), [(100, 2), (100, 1), (6, 3)])
def test_a_ladder_of_clean_sweeps_is_finite_and_in_order(agents, seats):
    plan = round_robin.schedule(agents, seats, 20, 0)
    found = rated(contests_of(plan, plan.lineups * 1.0))
    assert np.isfinite(found.leads).all() and (np.diff(found.elo[1:]) > 100).all()


@pytest.mark.parametrize(("agents", "seats"), [(2, 2), (4, 2), (2, 3), (3, 3), (5, 3), (3, 10)])
def test_each_agent_has_each_of_its_seeds_once_from_each_seat(agents, seats):
    plan = round_robin.schedule(agents, seats, 7, 0)
    counts = np.zeros((plan.env_seeds.max() + 1, agents, seats))
    np.add.at(counts, (plan.env_seeds[:, None], plan.lineups, np.arange(seats)), 1)
    assert (counts == counts[..., :1]).all() and counts.max() == 1
    assert np.ptp(counts.sum((0, 2))) == 0


if __name__ == "__main__":
    for kind in KINDS:
        shares = [coverage(agents, kind, 20, 3000 // agents) for agents in (2, 3, 5, 10, 30)]
        print(kind, *(f"{share:.0%}" for share in shares), sep=" | ")
