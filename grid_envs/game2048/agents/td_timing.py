"""How fast TD learning runs, for `grid-envs bench --td`."""

import statistics
import time
from typing import Any

from grid_envs.core.envs.factory import make_options
from grid_envs.game2048.agents.network import Network
from grid_envs.game2048.agents.td import Learner

_EPISODES, _MOVES_PER_CALL = 100_000, 200_000


def time_learning(env_id: str, options: dict[str, Any]) -> dict[str, float]:
    """One thread's moves per second over 100,000 episodes of TD(0), and its score at the end."""
    learner = Learner(Network(make_options(env_id, **options).game.size), env_id, **options)
    scores, moves = learner.learn(1).tolist(), 0
    began = time.perf_counter()
    while len(scores) < _EPISODES:
        scores += learner.learn(_MOVES_PER_CALL).tolist()
        moves += _MOVES_PER_CALL
    return {
        "moves_per_second": round(moves / (time.perf_counter() - began)),
        "mean_of_last_2000_games": round(statistics.mean(scores[:_EPISODES][-2000:])),
    }
