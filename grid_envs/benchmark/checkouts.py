"""Timing in a new process, which imports grid_envs from this checkout or from another."""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym

from grid_envs.benchmark.timing import Work
from grid_envs.core.family_components.workloads import Workload

THIS_CHECKOUT = Path(__file__).parents[2]

_SCRIPT = [sys.executable, "-P", str(Path(__file__).with_name("timed_process.py"))]


class StartSeconds(NamedTuple):
    """How long a new process takes to make an env, step it once and exit."""

    first: float  # With an empty compile cache.
    cached: float


def checked_checkout(folder: Path) -> Path:
    """The absolute path of a folder, which must hold a copy of the package."""
    if not (folder / "grid_envs" / "__init__.py").is_file():
        raise ValueError(f"{folder} is not a checkout of this project: it has no grid_envs folder")
    return folder.resolve()


def start_seconds(checkout: Path, env_id: str, options: Mapping[str, object]) -> StartSeconds:
    """Time the first start of an ID, and take the median of three more with the cache filled."""
    command = [*_SCRIPT, "start", repr((pickle.dumps(gym.spec(env_id)), options))]
    with tempfile.TemporaryDirectory() as cache:
        environment = _importing(checkout) | {"NUMBA_CACHE_DIR": cache}

        def start() -> None:
            if subprocess.call(command, env=environment, stdout=subprocess.DEVNULL):
                raise ValueError(f"{checkout} could not start {env_id}: its error is shown above")

        first, *cached = timeit.repeat(start, number=1, repeat=4)
        return StartSeconds(first, statistics.median(cached))


@contextmanager
def playing_in(checkout: Path, workload: Workload) -> Iterator[Work]:
    """Random play in another process, which is idle except while the `Work` is being called."""
    arguments = (workload.env_id, workload.envs, workload.options)
    with subprocess.Popen(
        [*_SCRIPT, workload.api, repr(arguments)],
        env=_importing(checkout),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:

        def play() -> int:
            assert process.stdin is not None and process.stdout is not None
            process.stdin.write(b"\n")
            process.stdin.flush()
            steps = process.stdout.readline()
            if not steps:
                raise ValueError(
                    f"{checkout} could not play {workload.env_id}: its error is shown above"
                )
            return int(steps)

        yield play


def _importing(checkout: Path) -> dict[str, str]:
    """Environment variables that put a checkout ahead of all that this process can import."""
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), *sys.path])}
