"""How fast TD learning runs, for `grid-envs bench --td`."""

import statistics
import time
from typing import cast

from grid_envs.core.envs.factory import make_options
from grid_envs.game2048.agents.network import Network
from grid_envs.game2048.agents.td import Learner
from grid_envs.game2048.game import Game2048

_EPISODES = 100_000
_MOVES_PER_CALL = 200_000


def time_learning(env_id: str, options: dict[str, object]) -> dict[str, float]:
    """One thread's moves per second over 100,000 episodes of TD(0), and its score at the end."""
    game = cast(Game2048, make_options(env_id, **options).game)
    network = Network(game.size)
    learner = Learner(network, env_id, seed=0, threads=1, **options)
    scores = learner.learn(1).tolist()  # This compiles the kernel before the clock starts.
    moves = 0
    began = time.perf_counter()
    while len(scores) < _EPISODES:
        scores += learner.learn(_MOVES_PER_CALL).tolist()
        moves += _MOVES_PER_CALL
    return {
        "moves_per_second": round(moves / (time.perf_counter() - began)),
        "mean_of_last_2000_games": round(statistics.mean(scores[:_EPISODES][-2000:])),
    }
