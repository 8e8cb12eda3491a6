"""Steps per second under random legal play, with observations, masks and resets included."""

import os
import platform
import random
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from grid_envs.core.making import make_options
from grid_envs.core.streams import pick_each, seeded_streams

Work = Callable[[], int]
"""Plays on for a few milliseconds, and returns how many steps that was."""

_ROUNDS = 9


def random_play(
    env_id: str, envs: int = 1, threads: int = 1, options: Mapping[str, Any] | None = None
) -> Work:
    """One env through `gym.make`, or more through `gym.make_vec`. Choosing moves is timed too."""
    options = dict(options or {})
    make_options(env_id, **options)
    if envs == 1:
        return _single(gym.make(env_id, **options))
    return _batch(gym.make_vec(env_id, envs, threads=threads, **options))


def rates(work: Mapping[str, Work], seconds: float) -> dict[str, float]:
    """Each one's median steps per second. They take turns, so a busy moment slows all alike."""
    samples: dict[str, list[float]] = {name: [] for name in work}
    for play in work.values():
        play()  # Compiles, and fills the caches.
    for _ in range(_ROUNDS):
        for name, play in work.items():
            began, steps = time.perf_counter(), 0
            while (spent := time.perf_counter() - began) < seconds / _ROUNDS or not steps:
                steps += play()
            samples[name].append(steps / spent)
    return {name: statistics.median(found) for name, found in samples.items()}


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cpu = model[1] if model else platform.processor() or platform.machine()
    return f"{cpu}, {os.cpu_count()} cores, Python {platform.python_version()}"


def _single(env: gym.Env[Any, Any]) -> Work:
    uniform, info = random.Random(0).random, env.reset(seed=0)[1]
    actions = len(info["action_mask"])

    def play() -> int:
        nonlocal info
        for _ in range(500):
            mask = info["action_mask"]
            while not mask[action := int(uniform() * actions)]:
                pass
            _, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                _, info = env.reset()
        return 500

    return play


def _batch(envs: gym.vector.VectorEnv[Any, Any, Any]) -> Work:
    count, info = envs.num_envs, envs.reset(seed=0)[1]
    streams, actions = seeded_streams(list(range(count, 2 * count))), np.empty(count, np.int64)
    calls = max(100_000 // count, 1)

    def play() -> int:
        nonlocal info
        for _ in range(calls):
            pick_each(info["action_mask"], streams, actions)
            info = envs.step(actions)[4]
        return calls * count

    return play
