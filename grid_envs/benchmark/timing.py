"""Timing several things fairly on a machine whose speed wanders."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from grid_envs.compiled.threads import usable_cores

Work = Callable[[], int]
"""A function that plays for a few milliseconds, and returns how many steps it took."""

Row = dict[str, str | float]
"""One line of a table of results, by column."""


def rates(work: Mapping[str, Work], seconds: float, *, rounds: int = 9) -> dict[str, float]:
    """The median steps per second of each work. They alternate, so a busy moment slows all alike.

    :param work: What to time, by name. Each is called once beforehand, so compiling isn't timed.
    :param seconds: How long to time each for, over all rounds.
    :param rounds: How many times each is timed.
    """
    samples: dict[str, list[float]] = {name: [] for name in work}
    for play in work.values():
        play()
    for _ in range(rounds):
        for name, play in work.items():
            samples[name].append(_rate(play, seconds / rounds))
    return {name: statistics.median(measured) for name, measured in samples.items()}


def _rate(play: Work, seconds: float) -> float:
    """Steps per second, over at least `seconds` and at least one step."""
    began = time.perf_counter()
    elapsed = 0.0
    steps = 0
    while elapsed < seconds or steps == 0:
        steps += play()
        elapsed = time.perf_counter() - began
    return steps / elapsed


def machine() -> str:
    """The processor, the cores that this process may use and the Python version, in one line."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cpu = model[1] if model else platform.processor() or platform.machine()
    return f"{cpu}, {usable_cores()} cores, Python {platform.python_version()}"
