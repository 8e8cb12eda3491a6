"""How a game's measure is chosen, and how figures are formatted."""

import numpy as np
import pytest

from grid_envs.core.family_components.metrics import mean_cell
from grid_envs.core.family_components.outcome_metrics import _points_tell_all


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ([[1, -1], [0, 0], [-1, 1]], True),
        ([[1, 0, 0], [0, 0, 0]], True),
        ([[2, -2], [-1, 1]], False),
        ([[1, -1, 1, -1], [-1, 1, -1, 1]], False),
        ([[1, 1], [0, 0]], False),
        ([[0, 0, -1], [0, -1, 0]], False),
    ],
)
def test_points_measure_no_game_whose_wins_are_shared(returns, expected):
    assert _points_tell_all(np.array(returns, float)) == expected


@pytest.mark.parametrize(
    ("mean", "interval", "cell"),
    [
        (12345.6, [12245.6, 12445.6], "12,346 ± 100"),
        (12.34, [12.0, 13.0], "12.3 (12.0 to 13.0)"),
        (-0.0001, None, "0.000"),
    ],
)
def test_a_mean_has_the_digits_that_suit_its_size(mean, interval, cell):
    assert mean_cell(mean, interval) == cell
