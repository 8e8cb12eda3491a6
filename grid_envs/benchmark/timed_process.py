"""The script that `checkouts` runs. It may use only what every version of the package offers."""

import ast
import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

_TURN = 0.02  # Seconds: long enough that asking for a turn costs next to nothing.


def start(spec: bytes, options: dict[str, Any]) -> None:
    # By its spec, since this process doesn't know which module registers a user's ID.
    env = gym.make(pickle.loads(spec), **options)
    env.step(env.reset(seed=0)[1]["action_mask"].argmax())


def sb3_play(env_id: str, envs: int, options: dict[str, Any]) -> Callable[[], int]:
    from sb3_contrib.common.maskable.utils import get_action_masks

    from grid_envs.sb3 import make_vec_env

    env, rng = make_vec_env(env_id, envs, seed=0, **options), np.random.default_rng(0)
    env.reset()

    def play() -> int:
        masks = get_action_masks(env)
        env.step((masks * (1 + rng.random(masks.shape, np.float32))).argmax(1))
        return envs

    return play


def take_turns(play: Callable[[], int]) -> None:
    """For each line of input, play a while and print the number of steps."""
    for _ in sys.stdin:
        began, steps = time.perf_counter(), 0
        while time.perf_counter() - began < _TURN:
            steps += play()
        print(steps, flush=True)


if __name__ == "__main__":
    task, arguments = sys.argv[1], ast.literal_eval(sys.argv[2])
    if task == "start":
        start(*arguments)
    elif task == "sb3":
        take_turns(sb3_play(*arguments))
    else:
        from grid_envs.benchmark import random_play

        take_turns(random_play(arguments[0], arguments[1], options=arguments[2]))
