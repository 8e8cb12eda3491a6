import numpy as np
import pytest

from grid_envs.support.intervals import mean_with_interval, rate_with_interval


def test_intervals_match_textbook_values():
    wilson = rate_with_interval("x", np.zeros(10, bool), np.arange(10))["x_interval"]
    assert wilson == pytest.approx([0, 0.2775], abs=1e-4)
    student = mean_with_interval("x", np.arange(10), np.arange(10))["x_interval"]
    assert student == pytest.approx([2.334, 6.666], abs=2e-3)


@pytest.mark.parametrize(("count", "quantile"), [(2, 12.706), (3, 4.303), (5, 2.776)])
def test_few_samples_get_students_wide_interval(count, quantile):
    samples = np.arange(count)
    low, high = mean_with_interval("x", samples, samples)["x_interval"]
    error = samples.std(ddof=1) / count**0.5
    assert (high - low) / 2 / error == pytest.approx(quantile, rel=0.01)


def test_repeats_count_in_an_estimate_but_narrow_no_interval():
    samples = np.array([0, 1, 1])
    for summary in (mean_with_interval, rate_with_interval):
        once = summary("x", samples, np.arange(3))
        often = summary("x", samples.repeat(50), np.arange(3).repeat(50))
        assert often["x_interval"] == pytest.approx(once["x_interval"])
