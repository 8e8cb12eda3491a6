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
_LUMP = 0.2  # Once one value is this share of a sample, Student's interval can't be relied on.
_SETTLED = 1e-12

Estimate = dict[str, float | list[float] | None]


class _Spread(NamedTuple):
    """Of independent values."""

    values: Floats
    variance: float  # Unbiased, and within the strata. It is 0 for a single value.
    freedom: int  # Its degrees of freedom.


@dataclasses.dataclass(frozen=True)
class Sampling:
    """How some games were drawn. Each array has an entry for each game.

    :param strata: Games with the same number were set up alike by plan, as in the same seat. What
        differs between strata is no chance, so it widens no interval.
    :param clusters: Games with the same number share their chance, as in the same random opening.
        Together they are one sample. All of a cluster is in one stratum.
    :param exact: Nothing in the games was random, so their figures have no intervals.
    """

    strata: Ints
    clusters: Ints
    exact: bool = False

    @classmethod
    def independent(cls, count: int) -> Self:
        return cls(np.zeros(count, np.int64), np.arange(count, dtype=np.int64))

    def part(self, chosen: Bools) -> Self:
        return type(self)(self.strata[chosen], self.clusters[chosen], self.exact)

    def rate(self, name: str, values: Array) -> Estimate:
        """The mean of values from 0 to 1. For hits and misses, the interval is Wilson's."""
        interval = None if self.exact else _score_interval(self._spread(values), 0, 1)
        return {name: float(values.mean()), f"{name}_interval": interval}

    def mean(self, name: str, values: Array, possible: Callable[[], Array]) -> Estimate:
        """The interval is Student's, unless many of the values are the same.

        Then the sample may well lack a rare result, and a score interval allows for the extremes
        among the values that are `possible`. A single sample gives no interval.
        """
        spread = self._spread(values)
        commonest = np.unique(spread.values, return_counts=True)[1].max()
        if self.exact or not spread.freedom:
            interval = None
        elif commonest > 1 and commonest >= _LUMP * len(spread.values):
            # Within a cluster the extremes cancel, so clusters that differ show their own range.
            is_paired = len(spread.values) < len(values) and spread.variance > 0
            known = spread.values if is_paired else np.concatenate([values, possible()])
            interval = _score_interval(spread, float(known.min()), float(known.max()))
        else:
            interval = _students_interval(spread)
        return {name: float(values.mean()), f"{name}_interval": interval}

    def _spread(self, values: Array) -> _Spread:
        _, firsts, clusters = np.unique(self.clusters, return_index=True, return_inverse=True)
        samples = _group_means(values, clusters)
        _, strata, sizes = np.unique(self.strata[firsts], return_inverse=True, return_counts=True)
        if sizes.min() < 2:  # A stratum of one sample shows nothing of its variance.
            strata = np.zeros_like(strata)
        means = _group_means(samples, strata)
        freedom = len(samples) - len(means)
        squares = float(np.square(samples - means[strata]).sum())
        return _Spread(samples, squares / max(freedom, 1), freedom)


def students_interval(values: Array) -> list[float]:
    """For the mean of two or more independent values."""
    return _students_interval(_Spread(values, float(values.var(ddof=1)), len(values) - 1))


def _group_means(values: Array, groups: Array) -> Floats:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))


def _students_interval(spread: _Spread) -> list[float]:
    from scipy.special import stdtrit  # SciPy is slow to import, and `scipy.stats` slower still.

    mean = float(spread.values.mean())
    margin = float(stdtrit(spread.freedom, 0.975)) * math.sqrt(spread.variance / len(spread.values))
    return [mean - margin, mean + margin]


def _score_interval(spread: _Spread, lowest: float, highest: float) -> list[float]:
    """The means that a score test accepts, of values between two bounds.

    For hits and misses it is Wilson's interval, and with draws it is Tango's.
    """
    values, counts = np.unique(spread.values, return_counts=True)
    count = len(spread.values)
    mean = float(spread.values.mean())
    doubt = _Z_95**2 / count
    if highest > lowest:
        # Strata count as a larger sample. What it may have missed is no part of their gain.
        unseen = doubt * (highest - lowest) ** 2 / 4
        within = spread.variance * (count - 1) / count
        doubt *= (within + unseen) / (float(spread.values.var()) + unseen)
    low = mean - _score_margin(mean - values, counts / count, mean - lowest, doubt)
    high = mean + _score_margin(values - mean, counts / count, highest - mean, doubt)
    return [max(low, float(lowest)), min(high, float(highest))]


def _score_margin(deviations: Floats, shares: Floats, bound: float, doubt: float) -> float:
    """How far above a sample's mean its interval ends. `doubt` is z² over the sample's size.

    The likeliest distribution with a higher mean weighs each value by 1 / (1 - tilt × deviation).
    The score test rejects it once those weights average 1 + doubt, which Newton's method finds from
    above. The tilt stops at 1 / bound, where the bound itself takes the weight that is left.
    """
    if bound <= 0:
        return 0.0
    tilt = 1 / bound
    if (top := deviations.max()) > 0:
        tilt = min(tilt, (1 - shares[deviations.argmax()] / (1 + doubt)) / top)
    while True:
        weights = 1 / (1 - tilt * deviations)
        excess = shares @ weights - 1 - doubt
        if excess <= _SETTLED:
            return float(doubt / (1 + doubt) / tilt)
        tilt -= float(excess / (shares @ (deviations * weights**2)))
