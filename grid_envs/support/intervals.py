"""Estimates with 95% confidence intervals, as `name` and `name_interval`.

Games from different seeds are independent samples, however many of them go alike.
"""

import dataclasses
import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from grid_envs.support.arrays import Array, Bools, Floats, Ints

_Z_95 = NormalDist().inv_cdf(0.975)
_TIED_SHARE = 0.2  # Once one value is this share of a sample, Student's interval is unreliable.
_TOLERANCE = 1e-12  # Of Newton's method.

Estimate = dict[str, float | list[float] | None]


class _Spread(NamedTuple):
    """Independent values and their variance."""

    values: Floats
    variance: float  # Unbiased, and within the strata. It is 0 for a single value.
    degrees_of_freedom: int


@dataclasses.dataclass(frozen=True)
class Sampling:
    """How some games were sampled. Each array has an entry for each game.

    :param strata: Games with the same number were set up alike by design, as in the same seat.
        Differences between strata are not random, so they widen no interval.
    :param clusters: Games with the same number share something random, such as an opening, and so
        count as one sample. A cluster lies within one stratum.
    :param exact: Nothing in the games was random, so their figures have no intervals.
    """

    strata: Ints
    clusters: Ints
    exact: bool = False

    @classmethod
    def independent(cls, count: int) -> Self:
        """For games that have one stratum and share nothing."""
        return cls(np.zeros(count, np.int64), np.arange(count, dtype=np.int64))

    def part(self, chosen: Bools) -> Self:
        """The sampling of only the chosen games."""
        return type(self)(self.strata[chosen], self.clusters[chosen], self.exact)

    def rate(self, name: str, values: Array) -> Estimate:
        """The mean of values from 0 to 1. For hits and misses, the interval is Wilson's."""
        interval = None if self.exact else _score_interval(self._spread(values), 0, 1)
        return {name: float(values.mean()), f"{name}_interval": interval}

    def mean(self, name: str, values: Array, possible: Callable[[], Array]) -> Estimate:
        """The mean of any values. The interval is Student's, unless many values are the same.

        Then the sample may well lack a rare result, and a score interval allows for the extremes
        among the values that are `possible`. A single sample gives no interval.
        """
        spread = self._spread(values)
        _, counts = np.unique(spread.values, return_counts=True)
        has_many_ties = counts.max() > 1 and counts.max() >= _TIED_SHARE * len(spread.values)
        if self.exact or spread.degrees_of_freedom == 0:
            interval = None
        elif has_many_ties:
            # Within a cluster the extremes cancel, so clusters that differ show their own range.
            is_paired = len(spread.values) < len(values) and spread.variance > 0
            known = spread.values if is_paired else np.concatenate([values, possible()])
            interval = _score_interval(spread, float(known.min()), float(known.max()))
        else:
            interval = _students_interval(spread)
        return {name: float(values.mean()), f"{name}_interval": interval}

    def _spread(self, values: Array) -> _Spread:
        """Each cluster's mean, and the pooled variance of those means within the strata."""
        _, first_games, clusters = np.unique(self.clusters, return_index=True, return_inverse=True)
        samples = _group_means(values, clusters)
        _, strata, sizes = np.unique(
            self.strata[first_games], return_inverse=True, return_counts=True
        )
        if sizes.min() < 2:  # A stratum of one sample shows nothing of its variance.
            strata = np.zeros_like(strata)
        means = _group_means(samples, strata)
        degrees_of_freedom = len(samples) - len(means)
        squares = float(np.square(samples - means[strata]).sum())
        return _Spread(samples, squares / max(degrees_of_freedom, 1), degrees_of_freedom)


def students_interval(values: Array) -> list[float]:
    """Student's t interval for the mean of two or more independent values."""
    return _students_interval(_Spread(values, float(values.var(ddof=1)), len(values) - 1))


def _group_means(values: Array, groups: Array) -> Floats:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))


def _students_interval(spread: _Spread) -> list[float]:
    from scipy.special import stdtrit  # SciPy is slow to import, and `scipy.stats` slower still.

    mean = float(spread.values.mean())
    standard_error = math.sqrt(spread.variance / len(spread.values))
    margin = float(stdtrit(spread.degrees_of_freedom, 0.975)) * standard_error
    return [mean - margin, mean + margin]


def _score_interval(spread: _Spread, lowest: float, highest: float) -> list[float]:
    """The means that a score test accepts, of values between two bounds.

    For hits and misses it is Wilson's interval, and with drawn games it is Tango's.
    """
    values, counts = np.unique(spread.values, return_counts=True)
    count = len(spread.values)
    mean = float(spread.values.mean())
    z2_per_n = _Z_95**2 / count
    if highest > lowest:
        # Strata act like a larger sample, by the design effect: the variance within the strata
        # over the total variance. Both get an allowance for results that the sample has missed.
        allowance = z2_per_n * (highest - lowest) ** 2 / 4
        within = spread.variance * (count - 1) / count
        total = float(spread.values.var())
        design_effect = (within + allowance) / (total + allowance)
        z2_per_n *= design_effect
    low = mean - _score_margin(mean - values, counts / count, mean - lowest, z2_per_n)
    high = mean + _score_margin(values - mean, counts / count, highest - mean, z2_per_n)
    return [max(low, float(lowest)), min(high, float(highest))]


def _score_margin(deviations: Floats, shares: Floats, bound: float, z2_per_n: float) -> float:
    """How far above a sample's mean its interval ends.

    The likeliest distribution with a higher mean weighs each value by 1 / (1 - tilt × deviation).
    The score test rejects that distribution once the weights average 1 + z²/n. Newton's method
    finds that tilt from above. The tilt stops at 1 / bound, where the highest possible value takes
    the weight that is left.

    :param deviations: Each distinct value, less the mean.
    :param shares: The share of the sample that has each distinct value.
    :param bound: The highest possible value, less the mean.
    """
    if bound <= 0:
        return 0.0
    tilt = 1 / bound
    largest = deviations.argmax()
    if deviations[largest] > 0:
        # At this tilt, the weight of the largest value alone brings the average to 1 + z²/n.
        tilt = min(tilt, (1 - shares[largest] / (1 + z2_per_n)) / deviations[largest])
    while True:
        weights = 1 / (1 - tilt * deviations)
        excess = shares @ weights - 1 - z2_per_n
        if excess <= _TOLERANCE:
            return float(z2_per_n / (1 + z2_per_n) / tilt)
        tilt -= float(excess / (shares @ (deviations * weights**2)))
