"""Runs the `grid-envs` command in the test's own process."""

import contextlib
import io
import subprocess
import sys
import warnings
from unittest import mock

import pytest

from grid_envs import records
from grid_envs.cli import main


def command(*arguments, stdin=b""):
    """Run the command in this process, which saves starting Python and loading the kernels."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    out = io.TextIOWrapper(io.BytesIO(), "utf-8")
    errors = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["grid-envs", *map(str, arguments)]),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(data))),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(errors),
        warnings.catch_warnings(),
        pytest.raises(SystemExit) as exit_,
    ):
        main()
    out.seek(0)
    return subprocess.CompletedProcess(arguments, exit_.value.code, out.read(), errors.getvalue())


def output(*arguments, **settings):
    result = command(*arguments, **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout


def played(*arguments, stdin):
    """The screens of a piped `play`, and its record."""
    return output("play", *arguments, "--record", "g.json", stdin=stdin), records.load("g.json")
