"""Estimates with 95% confidence intervals, as `name` and `name_interval`.

`keys` has an entry for each sample, and equal keys mark repeats of one game. Every sample counts
in an estimate, but its interval is only as narrow as the distinct games make it.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from grid_envs.support.arrays import Array

Z_95 = NormalDist().inv_cdf(0.975)


def mean_with_interval(name: str, samples: Array, keys: Array) -> dict[str, Any]:
    """Student's interval. One distinct game gives none."""
    from scipy.special import stdtrit  # SciPy is slow to import, and `scipy.stats` slower still.

    mean, count, interval = (
        float(samples.mean()),
        len(np.unique(keys)),
        None,
    )
    if count > 1:
        margin = float(stdtrit(count - 1, 0.975) * samples.std()) / math.sqrt(count - 1)
        interval = [mean - margin, mean + margin]
    return {name: mean, f"{name}_interval": interval}


def rate_with_interval(name: str, hits: Array, keys: Array) -> dict[str, Any]:
    """Wilson's interval, which stays honest at rates of 0 and 1."""
    rate, doubt = float(hits.mean()), Z_95**2 / len(np.unique(keys))
    margin = math.sqrt(doubt * rate * (1 - rate) + doubt**2 / 4)
    low, high = ((rate + doubt / 2 + side) / (1 + doubt) for side in (-margin, margin))
    return {name: rate, f"{name}_interval": [min(max(low, 0.0), rate), max(min(high, 1.0), rate)]}
