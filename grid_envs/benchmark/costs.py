"""What the envs cost besides steps: start-up, memory, rendering and TD learning."""

import gc
import statistics
import tracemalloc
from collections.abc import Mapping
from timeit import timeit

from grid_envs.agents import make
from grid_envs.benchmark.checkouts import THIS_CHECKOUT, start_seconds
from grid_envs.benchmark.step_speed import random_play
from grid_envs.core.envs.factory import make_env, make_options
from grid_envs.registry import preset
from grid_envs.ui.terminal import redrawing


def startup(env_id: str, options: Mapping[str, object]) -> dict[str, float]:
    """Seconds for a new process to take its first step and exit, without and with the cache."""
    make_options(env_id, **options)
    cold, cached = start_seconds(THIS_CHECKOUT, env_id, options)
    return {"cold_seconds": round(cold, 2), "cached_seconds": round(cached, 2)}


def memory(env_id: str, options: Mapping[str, object]) -> dict[str, float]:
    """Peak bytes per env at two batch sizes, and the growth over ten million steps."""
    random_play(env_id, 2, options=options)()  # Compile before measuring.
    figures: dict[str, float] = {}
    tracemalloc.start()
    try:
        for count in (100_000, 1000):
            tracemalloc.clear_traces()
            play = random_play(env_id, count, options=options)
            steps = play()
            figures[f"bytes_per_env_at_{count}"] = tracemalloc.get_traced_memory()[1] // count
        before = _bytes_in_use()
        for _ in range(10_000_000 // steps):
            play()
        figures["bytes_gained_in_10M_steps"] = _bytes_in_use() - before
    finally:
        tracemalloc.stop()
    return figures


def _bytes_in_use() -> int:
    gc.collect()  # This also empties Python's lists of freed objects, which are no leak.
    return tracemalloc.get_traced_memory()[0]


def rendering(env_id: str, options: Mapping[str, object]) -> dict[str, float]:
    """Median milliseconds to render for the terminal and as an `rgb_array`, over random play."""
    env = make_env(env_id, **options, render_mode="rgb_array")
    agent = make("random", env, 0)

    def render_terminal() -> None:
        redrawing(env.engine.scene(0).text(True), 50).encode()

    terminal_seconds = []
    rgb_array_seconds = []
    env.reset(seed=0)
    for _ in range(300):
        terminal_seconds.append(timeit(render_terminal, number=1))
        rgb_array_seconds.append(timeit(env.render, number=1))
        _, _, terminated, truncated, _ = env.step(agent.act(env))
        if terminated or truncated:
            env.reset()
    return {
        "terminal_ms": round(1000 * statistics.median(terminal_seconds), 2),
        "rgb_array_ms": round(1000 * statistics.median(rgb_array_seconds), 2),
    }


def td_learning(env_id: str, options: Mapping[str, object]) -> dict[str, float]:
    """The speed and the results of the family's own TD learner."""
    measure = preset(env_id).family.load("td_benchmark", "timing TD learning")
    return dict(measure(env_id, options))
