"""Timing several things fairly on a machine whose speed wanders."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from grid_envs.compiled.threads import usable_cores

Work = Callable[[], int]
"""Plays on for a few milliseconds, and returns how many steps that was."""

Row = dict[str, str | float]
"""One line of a table of results, by column."""


def rates(work: Mapping[str, Work], seconds: float, *, rounds: int = 9) -> dict[str, float]:
    """Each one's median steps per second. They take turns, so a busy moment slows all alike.

    :param work: What to time, by name. Each is called once beforehand, so compiling isn't timed.
    :param seconds: How long to time each for, over all rounds.
    :param rounds: How many turns each gets.
    """
    samples: dict[str, list[float]] = {name: [] for name in work}
    for play in work.values():
        play()
    for _ in range(rounds):
        for name, play in work.items():
            began, steps = time.perf_counter(), 0
            while (spent := time.perf_counter() - began) < seconds / rounds or not steps:
                steps += play()
            samples[name].append(steps / spent)
    return {name: statistics.median(found) for name, found in samples.items()}


def machine() -> str:
    """The processor, the cores that this process may use and the Python version, in one line."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cpu = model[1] if model else platform.processor() or platform.machine()
    return f"{cpu}, {usable_cores()} cores, Python {platform.python_version()}"
