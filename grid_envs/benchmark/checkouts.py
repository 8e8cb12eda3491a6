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

import gymnasium as gym

from grid_envs.benchmark.timing import Work

THIS_CHECKOUT = Path(__file__).parents[2]

_SCRIPT = [sys.executable, "-P", str(Path(__file__).with_name("timed_process.py"))]


def checked_checkout(folder: Path) -> Path:
    if not (folder / "grid_envs" / "__init__.py").is_file():
        raise ValueError(f"{folder} is not a checkout of this project: it has no grid_envs folder")
    return folder.resolve()


def start_seconds(
    checkout: Path, env_id: str, options: Mapping[str, object]
) -> tuple[float, float]:
    """How long a process takes to make an env, step it and exit: at first, and once cached."""
    command = [*_SCRIPT, "start", repr((pickle.dumps(gym.spec(env_id)), options))]
    with tempfile.TemporaryDirectory() as cache:
        environment = _importing(checkout) | {"NUMBA_CACHE_DIR": cache}

        def start() -> None:
            if subprocess.call(command, env=environment, stdout=subprocess.DEVNULL):
                raise ValueError(f"{checkout} could not start {env_id}: its error is shown above")

        first, *cached = timeit.repeat(start, number=1, repeat=4)
        return first, statistics.median(cached)


@contextmanager
def playing_in(
    checkout: Path, form: str, env_id: str, envs: int, options: Mapping[str, object]
) -> Iterator[Work]:
    """Random play in another process, which rests except when it is asked for a turn."""
    command, pipe = [*_SCRIPT, form, repr((env_id, envs, options))], subprocess.PIPE
    with subprocess.Popen(command, env=_importing(checkout), stdin=pipe, stdout=pipe) as process:

        def play() -> int:
            assert process.stdin is not None and process.stdout is not None
            process.stdin.write(b"\n")
            process.stdin.flush()
            if not (steps := process.stdout.readline()):
                raise ValueError(f"{checkout} could not play {env_id}: its error is shown above")
            return int(steps)

        yield play


def _importing(checkout: Path) -> dict[str, str]:
    """Environment variables that put a checkout ahead of all that this process can import."""
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), *sys.path])}
