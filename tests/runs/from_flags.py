"""A run that begins from a script's flags, and a learner that only counts its steps."""

import signal
from unittest import mock

from grid_envs import runs


def start(*flags, family=runs.GAME_2048, env="Grid2048-v0", options=None, name="same", **settings):
    parser = runs.argument_parser(None, name=name, env=env, minutes=1)
    args = parser.parse_args(list(map(str, flags)))
    return runs.Run.start(args, family, lambda _: options or {}, **settings)


def train(run, save=None, at_step=None, result=7):
    """Count up in tens, calling `at_step[steps]` on the way. Return the number of saves."""
    save = mock.Mock(side_effect=save)
    steps = run.info.steps
    with run.training("mean score", save) as go_on:
        while go_on(steps):
            (at_step or {}).get(steps, lambda: None)()
            run.results.append(result)
            steps += 10
    return save.call_count


def sending(*numbers):
    return lambda: [signal.raise_signal(number) for number in numbers]
