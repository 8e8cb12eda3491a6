import numpy as np
import pytest

from grid_envs.alphazero.evaluation_cache import EvaluationCache
from grid_envs.planning import Simulator
from tests.planning.oracles import arbitrary, late_states


def test_the_cache_answers_as_the_network_does_and_asks_less():
    sim = Simulator("TicTacToe-v0")
    asked = []
    states = late_states(sim, 300, 3)
    seen = sim.observe(states)
    masks = sim.masks(states)
    cache = EvaluationCache(
        lambda o, m: asked.append(len(m)) or arbitrary(o, m), 499, seen[:2], masks[:2]
    )
    for _ in range(2):
        for ours, theirs in zip(cache(seen, masks), arbitrary(seen, masks), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-6)
    assert asked[2] < asked[1] / 2


@pytest.mark.parametrize("slots", [1, 499])
@pytest.mark.parametrize(
    "observations",
    [
        np.array([2**62, 2**62 + 1, 0, 0], np.int64),
        np.array([2**63, 2**63 + 1, 0, 0], np.uint64),
        np.array([1e30, 1e-30, 0, 0], np.float32),
        np.array([-1, 1, 0, 0], np.int8),
    ],
)
def test_the_cache_confuses_no_positions(observations, slots):
    def row_numbers(seen, masks):
        rows = [pairs.index(each) for each in zip(seen[:, 0], masks[:, 0], strict=True)]
        return np.column_stack([rows, rows]), np.array(rows)

    masks = np.array([[True, True]] * 3 + [[False, True]])
    pairs = list(zip(observations, masks[:, 0], strict=True))
    seen = np.column_stack([observations, observations[:1].repeat(4)])
    cache = EvaluationCache(row_numbers, slots, seen[:2], masks[:2])
    for rows in ([3], [2], [1], [0], [0, 1, 2, 3], [3, 2, 1, 0]):
        assert cache(seen[rows], masks[rows])[1].tolist() == rows
