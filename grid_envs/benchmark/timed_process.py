"""The script that `checkouts` runs. It may use only what every version of the package offers."""

import ast
import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

_BURST_SECONDS = 0.02  # Long enough that asking for a burst of play costs next to nothing.


def start(spec: bytes, options: dict[str, Any]) -> None:
    """Make an env and step it once. It comes as a spec, since a user's ID isn't registered here."""
    env = gym.make(pickle.loads(spec), **options)
    _, info = env.reset(seed=0)
    env.step(info["action_mask"].argmax())


def sb3_play(env_id: str, envs: int, options: dict[str, Any]) -> Callable[[], int]:
    """Random legal play through SB3's `VecEnv`, with the masks fetched as `MaskablePPO` does."""
    from sb3_contrib.common.maskable.utils import get_action_masks

    from grid_envs.sb3 import make_vec_env

    env = make_vec_env(env_id, envs, seed=0, **options)
    rng = np.random.default_rng(0)
    env.reset()

    def play() -> int:
        masks = get_action_masks(env)
        priorities = masks * (1 + rng.random(masks.shape, np.float32))
        env.step(priorities.argmax(1))
        return envs

    return play


def play_on_request(play: Callable[[], int]) -> None:
    """For each line of input, play a while and print the number of steps."""
    for _ in sys.stdin:
        began = time.perf_counter()
        steps = 0
        while time.perf_counter() - began < _BURST_SECONDS:
            steps += play()
        print(steps, flush=True)


if __name__ == "__main__":
    task = sys.argv[1]
    arguments = ast.literal_eval(sys.argv[2])
    if task == "start":
        start(*arguments)
    elif task == "sb3":
        play_on_request(sb3_play(*arguments))
    else:
        from grid_envs.benchmark import random_play

        env_id, envs, options = arguments
        play_on_request(random_play(env_id, envs, options=options))
