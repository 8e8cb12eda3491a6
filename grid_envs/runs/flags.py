"""The flags of a training script, and the new or resumed run that they describe."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from grid_envs.registry import Family, preset
from grid_envs.runs.folder import RunInfo, checked_game
from grid_envs.support import checks
from grid_envs.support.key_values import parse_key_values

MAX_SEED = 2**32 - 1  # SB3 seeds NumPy's legacy generator, which takes no more.

OptionsFor = Callable[[dict[str, Any]], dict[str, Any]]
"""From a script's settings to the env options that it trains with by default."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def argument_parser(
    description: str | None, *, name: str, env: str, minutes: float
) -> argparse.ArgumentParser:
    """The flags that every training script takes. `name` names its run folders."""
    parser = _Parser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.set_defaults(run_name=name, default_env=env, default_minutes=minutes)
    add, budget = parser.add_argument, parser.add_mutually_exclusive_group()
    add("--env", metavar="ID", help=f"(default: {env})")
    add("--option", action="append", metavar="KEY=VALUE", help="an env option; may be repeated")
    budget.add_argument("--minutes", type=float, help=f"time to train for (default: {minutes:g})")
    budget.add_argument("--steps", type=int, help="steps to train for, in place of a time")
    add("--seed", type=int, help="(default: 0)")
    add("--device", default="cpu", help="a PyTorch device, such as cuda (default: cpu)")
    add("--out", type=Path, metavar="DIR", help=f"the run folder (default: runs/{name})")
    add("--resume", action="store_true", help="continue the run in --out, or the latest one")
    add("--tensorboard", action="store_true", help="log to DIR/tensorboard")
    add("--episodes", type=int, help="games in the final evaluation (default: 1,000)")
    return parser


def check_numbers(args: argparse.Namespace) -> None:
    if args.minutes is not None:
        checks.number("--minutes", args.minutes, 0.001)
    for name, low, high in (("steps", 1, 2**53), ("seed", 0, MAX_SEED), ("episodes", 1, 10**7)):
        if getattr(args, name) is not None:
            checks.integer(f"--{name}", getattr(args, name), low, high)


def new_run(
    args: argparse.Namespace, family: Family, options_for: OptionsFor, defaults: dict[str, Any]
) -> RunInfo:
    env_id = (args.env or args.default_env).removeprefix("grid_envs:")
    if preset(env_id).family != family:
        raise ValueError(f"this script trains on the {family.name} games, not on {env_id}")
    settings = defaults | _given_settings(args, defaults)
    options = options_for(settings) | parse_key_values(args.option)
    checked_game(env_id, options)
    return RunInfo(env_id, options, args.seed or 0, settings)


def check_resumable(
    args: argparse.Namespace, family: Family, info: RunInfo, defaults: dict[str, Any]
) -> None:
    """Refuse flags that contradict the stored run."""
    if preset(info.env_id).family != family or info.settings.keys() != defaults.keys():
        raise ValueError("can't resume a run that another script began")
    had = {"--env": info.env_id, "--seed": info.seed} | info.settings
    flags = {"--env": args.env and args.env.removeprefix("grid_envs:"), "--seed": args.seed}
    wanted = had | {name: value for name, value in flags.items() if value is not None}
    wanted |= _given_settings(args, defaults)
    had |= checked_game(info.env_id, info.env_options).as_dict()
    wanted |= checked_game(info.env_id, info.env_options | parse_key_values(args.option)).as_dict()
    for name, value in wanted.items():
        if value != had[name]:
            raise ValueError(f"can't resume with {name} {value}: the run has {had[name]}")


def _given_settings(args: argparse.Namespace, defaults: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name in defaults if (value := getattr(args, name, None)) is not None}
