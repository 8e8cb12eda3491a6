"""Intervals against textbook values, and their coverage in simulated samples."""

import numpy as np
import pytest
from scipy import stats

from grid_envs.support.intervals import Sampling

TRIALS = 400


def rate(values, sampling=None):
    return (sampling or Sampling.independent(len(values))).rate("x", values)["x_interval"]


def mean(values, possible=(), sampling=None):
    sampling = sampling or Sampling.independent(len(values))
    return sampling.mean("x", values, lambda: np.array(possible))["x_interval"]


def coverage(truth, interval_of):
    rng = np.random.default_rng(0)
    low, high = np.transpose([interval_of(rng) for _ in range(TRIALS)])
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (1, 1), (0, 10), (3, 10), (99, 100), (7, 7)])
def test_hits_get_wilsons_interval(hits, count):
    wilson = stats.binomtest(hits, count).proportion_ci(method="wilson")
    low, high = rate(np.arange(count) < hits)
    assert [low, high] == pytest.approx(wilson) and 0 <= low <= hits / count <= high <= 1


@pytest.mark.parametrize("count", [2, 3, 10, 1000])
def test_varied_values_get_students_interval(count):
    values = np.arange(count) ** 2
    student = stats.t.interval(0.95, count - 1, values.mean(), stats.sem(values))
    assert mean(values) == pytest.approx(student)


def test_repeats_narrow_an_interval():
    values = np.array([0, 1, 1])
    for interval in (rate, mean):
        hundreds, ten_thousands = (np.ptp(interval(values.repeat(n))) for n in (100, 10_000))
        assert hundreds / ten_thousands == pytest.approx(10, rel=0.02)


def test_one_game_gives_no_interval_for_a_mean():
    assert mean(np.ones(1)) is None


@pytest.mark.parametrize("count", [20, 100, 1000])
@pytest.mark.parametrize("odds", [(0.3, 0.1, 0.6), (0.1, 0.8, 0.1), (0.05, 0.1, 0.85)])
def test_points_with_draws_are_covered(odds, count):
    points = [0, 0.5, 1]
    covered = coverage(np.dot(points, odds), lambda rng: rate(rng.choice(points, count, p=odds)))
    assert 0.9 <= covered <= 0.99


@pytest.mark.parametrize("count", [10, 100])
@pytest.mark.parametrize(
    ("values", "odds"),
    [((-1, 1), (0.02, 0.98)), ((-2, -1, 1, 2), (0.2, 0.2, 0.2, 0.4)), ((-1, 30), (0.96, 0.04))],
)
def test_means_of_a_few_values_are_covered_though_one_is_rare(values, odds, count):
    truth = np.dot(values, odds)
    assert (
        0.9 <= coverage(truth, lambda rng: mean(rng.choice(values, count, p=odds), values)) <= 0.99
    )


@pytest.mark.parametrize("count", [3, 10, 100])
def test_skewed_scores_are_covered(count):
    assert 0.9 <= coverage(4, lambda rng: mean(rng.gamma(4, size=count))) <= 0.99


@pytest.mark.parametrize("count", [40, 1000])
def test_a_seat_that_nearly_always_wins_adds_no_doubt(count):
    seats = np.arange(count) % 2
    sampling = Sampling(seats, np.arange(count))
    odds = np.where(seats, 0.1, 0.9)
    assert 0.9 <= coverage(0.5, lambda rng: rate(rng.random(count) < odds, sampling)) <= 0.99


def test_paired_seeds_for_stakes_are_covered():
    sampling = Sampling(np.zeros(30, int), np.arange(30) // 2)
    pairs = np.array([[-1, 2], [2, -1], [-2, 2]])
    covered = coverage(1 / 3, lambda rng: mean(rng.choice(pairs, 15).ravel(), (-2, 2), sampling))
    assert 0.9 <= covered <= 0.99


@pytest.mark.parametrize("favours", ["a seat", "an agent"])
def test_the_games_of_one_opening_are_one_sample(favours):
    sampling = Sampling(np.zeros(100, int), np.arange(100) // 2)

    def interval(rng):
        decided = (rng.random(50) < 0.5).repeat(2) ^ (np.arange(100) % 2 * (favours == "a seat"))
        return rate(decided ^ (rng.random(100) < 0.1), sampling)

    assert 0.9 <= coverage(0.5, interval) <= 0.99
