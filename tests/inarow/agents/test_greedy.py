import numpy as np
import pytest

from grid_envs import agents
from grid_envs.evaluation import evaluate
from tests.driving import started


@pytest.mark.parametrize(
    ("options", "moves", "replies"),
    [
        ({}, [0, 3, 1, 4, 8], {5}),  # Winning comes before blocking.
        ({}, [0, 4, 1], {2}),
        ({}, [4], {0, 2, 6, 8}),
        ({"size": 5, "players": 3}, [20, 0, 3, 24, 5, 8], {10}),  # The next seat's win is sooner.
    ],
)
def test_greedy_wins_then_blocks_then_scores(options, moves, replies):
    env = started("TicTacToe-v0", start={"moves": moves}, **options)
    agent = agents.make("greedy", env, seed=0)
    assert {agent.act(env) for _ in range(100)} == replies


def test_greedy_nearly_always_beats_random_at_gomoku():
    assert evaluate("Gomoku-v0", "greedy", 400, opponent="random")["win_rate"] >= 0.995


@pytest.mark.parametrize("growth", [4, pytest.param(10, marks=pytest.mark.slow)])
def test_greedy_beats_other_window_scorers(growth):
    rng, weights = np.random.default_rng(0), float(growth) ** np.arange(1, 5) * [1, 1, 1, 100]

    def scorer(planes, masks):
        scores = np.tensordot(planes, [1, *weights * [1, 1, 1, 100], *weights * 0.9], (1, 0))
        return np.where(
            masks, scores.reshape(masks.shape) + rng.random(masks.shape) / 2, -1
        ).argmax(1)

    options = {"observation": "threats", "opening": 2}
    result = evaluate("Gomoku-v0", "greedy", 600, options=options, opponent=scorer)
    assert result["wins"] > result["losses"]
