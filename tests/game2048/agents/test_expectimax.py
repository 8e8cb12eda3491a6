import _thread
import threading
from itertools import pairwise

import numpy as np
import pytest

from grid_envs import agents
from grid_envs.evaluation import evaluate
from tests.driving import started


def test_the_2048_ladder_climbs():
    ladder = ("random", "greedy", "search:depth=1", "search:depth=2")
    scores = [evaluate("Grid2048-v0", name, 20)["mean_score"] for name in ladder]
    assert all(higher > 1.2 * lower for lower, higher in pairwise(scores))


def test_greedy_takes_the_most_points():
    board = [[2, 2, 0, 0], [8, 0, 0, 0], [8, 0, 0, 0], [4, 0, 0, 0]]
    env = started("Grid2048-v0", start={"board": board})
    assert {agents.make("greedy", env, seed).act(env) for seed in range(20)} == {0, 2}


def test_ctrl_c_stops_a_deep_search():
    env, boards = started("Grid2048-v0"), 2000
    agent = agents.make("search:depth=5", env)
    agent.act(env)
    per_board = int(agent._salt[0])
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        agent.choose(env.engine, np.zeros(boards, np.int64), np.zeros(boards, np.uint64))
    assert agent._salt[0] < boards * per_board  # It didn't search them all first.
