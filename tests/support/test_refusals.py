import errno
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from grid_envs import runs
from grid_envs.errors import needs_extra, needs_memory
from grid_envs.evaluation import evaluate
from grid_envs.support import checks, files
from grid_envs.support.key_values import parse_key_values


def line(function, capsys):
    with pytest.raises(SystemExit) as stop, runs.reporting_mistakes():
        function()
    assert stop.value.code == 2
    (only,) = capsys.readouterr().err.splitlines()
    return only


def raising(error):
    def function(*_):
        raise error

    return function


def importing_nothing():
    with needs_extra("train"):
        import no_such_library  # noqa: F401


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda: checks.integer("size", 1, 2), "size must be"),
        (lambda: checks.integer("size", "a", 2), "size must be"),
        (lambda: parse_key_values(["a"]), "expected key=value"),
        (lambda: files.read_bytes("absent"), "absent: No such file"),
        (lambda: files.read_arrays(__file__, "weights file", 1), "is damaged"),
        (raising(ValueError("leave out --device")), "leave out --device"),
        (importing_nothing, "'train' extra"),
    ],
)
def test_a_refusal_is_one_line(function, words, capsys):
    assert words in line(function, capsys)


def playing(agent):
    return lambda: evaluate("TicTacToe-v0", agent, 1)


def stepping(**options):
    def function():
        env = gym.make("Grid2048-v0", **options)
        env.step(env.reset(seed=0)[1]["action_mask"].argmax())

    return function


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda: np.zeros(2) + np.zeros(3), ValueError),
        (lambda: None + 1, TypeError),
        (lambda: np.stack([]), ValueError),
        (lambda: Path("typo").read_text(), FileNotFoundError),
        (lambda: Path("a").relative_to("b"), ValueError),
        (lambda: checks.integer(), TypeError),
        (lambda: checks.listing(5), TypeError),  # It fails in our code, but not on purpose.
        (playing(lambda observations, masks: int("one")), ValueError),
        (playing(raising(ValueError("mine"))), ValueError),
        (playing(lambda observations, masks: Path("typo").read_text()), FileNotFoundError),
        (stepping(shaping=lambda boards: boards.reshape(7)), ValueError),
        (raising(RuntimeError("mine")), RuntimeError),
        (raising(BrokenPipeError(errno.EPIPE, "Broken pipe")), BrokenPipeError),
    ],
)
def test_a_bug_keeps_its_traceback(function, kind):
    with pytest.raises(kind), runs.reporting_mistakes():
        function()


@pytest.mark.parametrize(
    ("function", "needed"),
    [
        (lambda: np.empty(2**60, np.int8), "1.00 EiB"),
        pytest.param(
            lambda: torch.empty(2**60, dtype=torch.int8),
            f"{2**60} bytes",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="it crashes PyTorch on Wine"),
        ),
        (
            raising(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB. GPU")),
            "20.00 GiB",
        ),
        (raising(OSError(errno.ENOMEM, "Cannot allocate memory")), ""),
        (lambda: bytearray(2**60), ""),
    ],
)
def test_running_out_of_memory_names_the_need_and_the_setting(function, needed, capsys):
    advised = needs_memory("--episodes")(needs_memory("depth")(function))
    general = line(function, capsys)
    assert general.startswith("error: out of memory") and needed in general
    assert "To need less memory, lower the number of games at once (n_envs)" in general
    assert line(advised, capsys).endswith("To need less memory, lower depth.")
