"""The flags of a training script, and the new or resumed run that they describe."""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from grid_envs.core.provenance.permissions import permitting
from grid_envs.registry import Family, preset
from grid_envs.runs import history
from grid_envs.runs.budget import unspent
from grid_envs.runs.storage import locking
from grid_envs.runs.storage.folder import RunInfo, read_figures, stored_game
from grid_envs.runs.storage.stored_options import storable_options
from grid_envs.support import checks
from grid_envs.support.console import import_games, tell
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


class Described(NamedTuple):
    """What a script's flags, and the run that they resume, say is to be trained."""

    claim: locking.Claim
    env_id: str
    options: dict[str, Any]
    settings: dict[str, Any]


class _Parser(argparse.ArgumentParser):
    """Its help has the defaults as they are once the script has called `set_defaults`."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._explained: list[tuple[argparse.Action, str, object]] = []

    def explain(self, flag: argparse.Action, otherwise: object = None) -> None:
        """Have a flag's help end in its default, or in what happens if that is None."""
        self._explained.append((flag, flag.help or "", otherwise))

    def format_help(self) -> str:
        for flag, text, otherwise in self._explained:
            default = otherwise if flag.default is None else flag.default
            flag.help = f"{text} (default: {default})".replace("%", "%%").strip()
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def argument_parser(
    description: str | None, *, name: str, env: str, minutes: float, episodes: int | None = None
) -> argparse.ArgumentParser:
    """A parser with the flags that every training script takes. A script may add its own.

    :param description: Shown by `--help`.
    :param name: Runs go to `runs/NAME` unless `--out` is given.
    :param env: The default of `--env`.
    :param minutes: The default budget.
    :param episodes: The default number of games in the final evaluation.
    """
    parser = _Parser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.set_defaults(run_name=name, default_env=env, default_minutes=minutes)
    add = parser.add_argument
    explain = parser.explain
    explain(add("--env", metavar="ID"), env)
    add(
        "--import",
        action="append",
        default=[],
        dest="modules",
        metavar="MODULE",
        help="a module that registers a game of your own",
    )
    add("--option", action="append", metavar="KEY=VALUE", help="an env option; may be repeated")
    add_limit = parser.add_mutually_exclusive_group().add_argument
    explain(add_limit("--minutes", type=float, help="time to train for"), f"{minutes:g}")
    explain(add_limit("--steps", type=int, help="steps to train for"), "go by the time")
    explain(add("--seed", type=int), 0)
    explain(add("--device", default="cpu", help="a PyTorch device, such as cuda"))
    explain(add("--out", type=Path, metavar="DIR", help="the run folder"), f"runs/{name}")
    add("--resume", action="store_true", help="continue the run in --out, or the latest one")
    add(
        "--may-differ",
        action="append",
        default=[],
        metavar="OPTION",
        help="resume although this option has changed, or with 'rules' although the game has",
    )
    add("--trust", action="store_true", help="resume a run even if opening it could run its code")
    add("--tensorboard", action="store_true", help="log to DIR/tensorboard")
    explain(
        add("--episodes", type=int, default=episodes, help="games in the final evaluation"),
        "1,000, or 100 where games hardly ever end",
    )
    explain(
        add("--evaluate-every", type=int, metavar="STEPS", help="steps between evaluations"),
        "at each tenth of the budget, and more often if that is cheap",
    )
    explain(add("--keep", type=int, metavar="N", help="checkpoints to keep, beside the best"), 0)
    return parser


def command_line(*words: str) -> str:
    """The words as this system's shell needs them typed."""
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)(words)


def described_run(
    args: argparse.Namespace,
    family: Family | None,
    options_for: OptionsFor,
    defaults: dict[str, Any],
) -> Described:
    """Choose the folder, and fill in what the flags leave out. Only an accepted run takes one."""
    _check_numbers(args)
    import_games(args.modules)
    with permitting(args.trust):
        if args.resume:
            return _resumed_run(args, family, defaults)
        env_id = _env_id(args.env or args.default_env)
        if family and preset(env_id).family != family:
            raise ValueError(f"this script trains on the {family.name} games, not on {env_id}")
        settings = defaults | _given_settings(args, defaults)
        options = storable_options(env_id, options_for(settings) | parse_key_values(args.option))
    return Described(locking.claim_new(args.out, args.run_name), env_id, options, settings)


def add_budget(args: argparse.Namespace, info: RunInfo, is_resumed: bool) -> None:
    """A budget among the flags is for this sitting. Without one, a run spends what it has left."""
    if args.steps is not None:
        info.left = unspent("steps", args.steps)
    elif args.minutes is not None:
        info.left = unspent("seconds", 60 * args.minutes)
    elif is_resumed and not info.left and info.evaluation is None:
        tell("The training had ended. To train more, add --minutes or --steps.")
    elif not info.left:
        info.left = unspent("seconds", 60 * args.default_minutes)


def _resumed_run(
    args: argparse.Namespace, family: Family | None, defaults: dict[str, Any]
) -> Described:
    claim = locking.Claim(args.out or locking.latest(args.run_name))
    stored = read_figures(claim.folder)
    given = parse_key_values(args.option)
    stored_game(claim.folder, stored, given)
    if family not in (None, preset(stored.env_id).family) or stored.settings.keys() - defaults:
        raise ValueError(f"can't resume a run that another script than {args.run_name} began")
    history.require_same({"env": stored.env_id}, {"env": _env_id(args.env or stored.env_id)})
    settings = defaults | stored.settings | _given_settings(args, defaults)
    with claim:  # Only to learn at once whether the folder is free.
        return Described(claim, stored.env_id, stored.env_options | given, settings)


def _env_id(typed: str) -> str:
    return typed.removeprefix("grid_envs:")


def _check_numbers(args: argparse.Namespace) -> None:
    if args.minutes is not None:
        checks.number("--minutes", args.minutes, 0.001)
    for name, (low, high) in _LIMITS.items():
        if getattr(args, name) is not None:
            checks.integer(f"--{name.replace('_', '-')}", getattr(args, name), low, high)


def _given_settings(args: argparse.Namespace, defaults: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name in defaults if (value := getattr(args, name, None)) is not None}
