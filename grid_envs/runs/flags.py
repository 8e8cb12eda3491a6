"""The flags of a training script, and the new or resumed run that they describe."""

import argparse
import dataclasses
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from grid_envs.registry import Family, preset
from grid_envs.runs.folder import RunInfo, check_same_run, storable_options
from grid_envs.support import checks
from grid_envs.support.key_values import parse_key_values

_MAX_SEED = 2**32 - 1  # SB3 seeds NumPy's legacy generator, which takes no more.
_LIMITS = {
    "steps": (1, 2**53),
    "seed": (0, _MAX_SEED),
    "episodes": (1, 10**7),
    "evaluate_every": (1, None),
    "keep": (0, None),
}

OptionsFor = Callable[[dict[str, Any]], dict[str, Any]]
"""From a script's settings to the env options that it trains with by default."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def argument_parser(
    description: str | None, *, name: str, env: str, minutes: float
) -> argparse.ArgumentParser:
    """A parser with the flags that every training script takes. A script may add its own.

    :param description: Shown by `--help`.
    :param name: Runs go to `runs/NAME` unless `--out` is given.
    :param env: The default of `--env`.
    :param minutes: The default budget.
    """
    parser = _Parser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.set_defaults(run_name=name, default_env=env, default_minutes=minutes)
    add, budget = parser.add_argument, parser.add_mutually_exclusive_group()
    add("--env", metavar="ID", help=f"(default: {env})")
    add(
        "--import",
        action="append",
        default=[],
        dest="modules",
        metavar="MODULE",
        help="a module that registers a game of your own",
    )
    add("--option", action="append", metavar="KEY=VALUE", help="an env option; may be repeated")
    budget.add_argument("--minutes", type=float, help=f"time to train for (default: {minutes:g})")
    budget.add_argument("--steps", type=int, help="steps to train for, in place of a time")
    add("--seed", type=int, help="(default: 0)")
    add("--device", default="cpu", help="a PyTorch device, such as cuda (default: cpu)")
    add("--out", type=Path, metavar="DIR", help=f"the run folder (default: runs/{name})")
    add("--resume", action="store_true", help="continue the run in --out, or the latest one")
    add("--trust", action="store_true", help="resume a run even if opening it could run its code")
    add("--tensorboard", action="store_true", help="log to DIR/tensorboard")
    add("--episodes", type=int, help="games in the final evaluation (default: 1,000)")
    add("--evaluate-every", type=int, metavar="STEPS", help="(default: 5%% of the time at most)")
    add("--keep", type=int, default=0, metavar="N", help="checkpoints to keep, beside the best")
    return parser


def command_line(*words: str) -> str:
    """The words as this system's shell needs them typed."""
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)(words)


def check_numbers(args: argparse.Namespace) -> None:
    if args.minutes is not None:
        checks.number("--minutes", args.minutes, 0.001)
    for name, (low, high) in _LIMITS.items():
        if getattr(args, name) is not None:
            checks.integer(f"--{name.replace('_', '-')}", getattr(args, name), low, high)


def new_run(
    args: argparse.Namespace,
    family: Family | None,
    options_for: OptionsFor,
    defaults: dict[str, Any],
) -> RunInfo:
    env_id = (args.env or args.default_env).removeprefix("grid_envs:")
    if family and preset(env_id).family != family:
        raise ValueError(f"this script trains on the {family.name} games, not on {env_id}")
    settings = defaults | _given_settings(args, defaults)
    options = storable_options(env_id, options_for(settings) | parse_key_values(args.option))
    return RunInfo(env_id, options, args.seed or 0, settings, script=args.run_name)


def resumed_run(
    args: argparse.Namespace, family: Family | None, stored: RunInfo, defaults: dict[str, Any]
) -> RunInfo:
    """The stored run, unless the flags contradict it. It gains the settings that are new."""
    same_game = family in (None, preset(stored.env_id).family)
    # A script is known by its name, and by those of its settings, to which it may add.
    same_settings = stored.settings.keys() <= defaults.keys() and (stored.settings or not defaults)
    if not (same_game and same_settings and stored.script in (None, args.run_name)):
        raise ValueError(f"can't resume a run that another script than {args.run_name} began")
    wanted = RunInfo(
        (args.env or stored.env_id).removeprefix("grid_envs:"),
        stored.env_options | parse_key_values(args.option),
        stored.seed if args.seed is None else args.seed,
        defaults | stored.settings | _given_settings(args, defaults),
    )
    check_same_run(stored, wanted)
    return dataclasses.replace(
        stored, env_options=wanted.env_options, settings=wanted.settings, script=args.run_name
    )


def _given_settings(args: argparse.Namespace, defaults: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name in defaults if (value := getattr(args, name, None)) is not None}
