"""Estimates with 95% confidence intervals, as `name` and `name_interval`."""

import math
from typing import Any

from grid_envs.support.arrays import Array

_Z = 1.959964
_EXACT_T = {1: 12.706, 2: 4.303}  # The series in `_student` is poor at these degrees of freedom.


def mean_with_interval(name: str, samples: Array) -> dict[str, Any]:
    """Student's interval. One sample gives none."""
    mean, count, interval = float(samples.mean()), len(samples), None
    if count > 1:
        margin = _student(count - 1) * float(samples.std(ddof=1)) / math.sqrt(count)
        interval = [mean - margin, mean + margin]
    return {name: mean, f"{name}_interval": interval}


def rate_with_interval(name: str, hits: Array) -> dict[str, Any]:
    """Wilson's interval, which stays honest at rates of 0 and 1."""
    rate, count = float(hits.mean()), len(hits)
    centre = rate + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(rate * (1 - rate) / count + _Z**2 / (4 * count**2))
    low, high = ((centre + sign * margin) / (1 + _Z**2 / count) for sign in (-1, 1))
    return {name: rate, f"{name}_interval": [min(max(low, 0.0), rate), max(min(high, 1.0), rate)]}


def _student(freedom: int) -> float:
    """The t quantile, by its Cornish-Fisher series: within 1% from three degrees of freedom."""
    terms = (
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    )
    series = _Z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    return _EXACT_T.get(freedom, series)
