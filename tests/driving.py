"""Ways for tests to drive games and commands."""

import contextlib
import io
import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import gymnasium as gym
import hypothesis
import numpy as np
import pytest

import tests.games.samples  # noqa: F401 (registers Nim-v0)
from grid_envs import ENV_IDS
from grid_envs.compiled import notice

ROOT = Path(__file__).parents[1]
IDS_2048 = [env_id for env_id in ENV_IDS if "2048" in env_id]
IDS_IN_A_ROW = [
    env_id for env_id in ENV_IDS if env_id.endswith(("TicTacToe-v0", "Gomoku-v0", "Renju-v0"))
]
UNIX = os.name == "posix"
unix_only = pytest.mark.skipif(not UNIX, reason="needs a Unix terminal, signal, fork or file mode")
START_METHOD = "fork" if UNIX else "spawn"  # Forking saves importing PyTorch again.
# Each example is another game, whose step kernel has to be linked.
few_games = hypothesis.settings(max_examples=max(hypothesis.settings().max_examples // 8, 1))
every_id = pytest.mark.parametrize("env_id", ENV_IDS)
every_id_and_nim = pytest.mark.parametrize("env_id", [*ENV_IDS, "Nim-v0"])


def quick_or_slow(quick, every):
    """Parameters for a test: all of `every`, of which only the `quick` ones run by default."""
    return [pytest.param(*each, marks=() if each in quick else pytest.mark.slow) for each in every]


def started(env_id, seed=0, start=None, **options):
    env = gym.make(env_id, **options).unwrapped
    env.reset(seed=seed, options=start)
    return env


def legal_action(env, rng):
    return int(rng.choice(np.flatnonzero(env.unwrapped.action_masks())))


def legal_actions(masks, rng):
    return (masks * (1 + rng.random(masks.shape))).argmax(1)


def episode(env, seed=0):
    """Yield `(action, step result)` for random legal moves until the end."""
    rng = np.random.default_rng(seed)
    while True:
        action = legal_action(env, rng)
        result = env.step(action)
        yield action, result
        if result[2] or result[3]:
            return


def with_illegal_move(env_id, **options):
    """An env in mid-game, and an action that is illegal in it."""
    for seed in range(100):
        env = started(env_id, seed, **options)
        for _, (_, _, terminated, _, info) in episode(env, seed):
            if not terminated and not info["action_mask"].all():
                return env, int(info["action_mask"].argmin())
    pytest.skip("every move is legal until the game ends")


def assert_same(a, b):
    """Equal in structure, dtype and value."""
    if isinstance(a, dict):
        assert a.keys() == b.keys()
        for key in a:
            assert_same(a[key], b[key])
    elif isinstance(a, tuple | list) or getattr(a, "dtype", None) == np.dtype(object):
        assert len(a) == len(b)
        for left, right in zip(a, b, strict=True):
            assert_same(left, right)
    else:
        np.testing.assert_array_equal(a, b, strict=True)


def read_pickle(path):
    if not UNIX and b"PosixPath" in path.read_bytes():
        pytest.skip("it holds a Unix path")
    return pickle.loads(path.read_bytes())


def python(*arguments, stdin="", **settings):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=600, **settings
    )
    result.stderr = without_notice(result.stderr)
    return result


def without_notice(text):
    """Whether a process says that it compiles depends on the tests that ran before."""
    return text.replace(f"{notice.MESSAGE}\n", "")


def script(name, *arguments):
    """Run an example in this process, which saves importing PyTorch again. Return its output."""
    path = str(ROOT / f"examples/{name}.py")
    with (
        mock.patch.object(sys, "argv", [path, *map(str, arguments)]),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        runpy.run_path(path, run_name="__main__")
    return output.getvalue()


def command(*arguments, **settings):
    return python("-m", "grid_envs", *arguments, **settings)


def assert_refused(result, *words):
    assert result.returncode == 2, result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert all(word in line for word in words), line


def fewer_examples(divisor):
    """Hypothesis settings for a test in which each example builds envs or links a kernel."""
    return hypothesis.settings(max_examples=max(hypothesis.settings().max_examples // divisor, 1))
