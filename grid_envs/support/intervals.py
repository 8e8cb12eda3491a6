"""Estimates with 95% confidence intervals, as `name` and `name_interval`."""

import math
from typing import Any

from grid_envs.support.arrays import Array

Z_95 = 1.959964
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
    centre = rate + Z_95**2 / (2 * count)
    margin = Z_95 * math.sqrt(rate * (1 - rate) / count + Z_95**2 / (4 * count**2))
    low, high = ((centre + sign * margin) / (1 + Z_95**2 / count) for sign in (-1, 1))
    return {name: rate, f"{name}_interval": [min(max(low, 0.0), rate), max(min(high, 1.0), rate)]}


def _student(freedom: int) -> float:
    """The t quantile, by its Cornish-Fisher series: within 1% from three degrees of freedom."""
    terms = (
        (Z_95**3 + Z_95) / 4,
        (5 * Z_95**5 + 16 * Z_95**3 + 3 * Z_95) / 96,
        (3 * Z_95**7 + 19 * Z_95**5 + 17 * Z_95**3 - 15 * Z_95) / 384,
    )
    series = Z_95 + sum(term / freedom**power for power, term in enumerate(terms, 1))
    return _EXACT_T.get(freedom, series)
