"""Turns a script's parsed flags into the keywords and the budget of a new or resumed `Run`."""

import argparse
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from grid_envs.core.provenance.permissions import permitting
from grid_envs.registry import Family, preset
from grid_envs.runs import history
from grid_envs.runs.budget import unspent
from grid_envs.runs.scripts.flags import Script, bare_id, given_settings
from grid_envs.runs.scripts.hyperparameters import checked_values, fitting_values
from grid_envs.runs.storage import locking
from grid_envs.runs.storage.folder import RunInfo, read_figures, stored_game
from grid_envs.runs.storage.stored_options import storable_options
from grid_envs.support import checks
from grid_envs.support.console import import_games, tell
from grid_envs.support.key_values import parse_key_values

_MAX_SEED = 2**32 - 1  # SB3 seeds NumPy's legacy generator, which takes no more.
_RANGES = {
    "steps": (1, 2**53),
    "seed": (0, _MAX_SEED),
    "episodes": (1, 10**7),
    "evaluate_every": (1, None),
    "keep": (0, None),
}

OptionsFor = Callable[[dict[str, Any]], Mapping[str, object]]
"""A function from a script's settings to the env options that it trains with by default."""


class Launch(NamedTuple):
    """What is to be trained, according to a script's flags and the run that they resume."""

    claim: locking.Claim
    env_id: str
    options: Mapping[str, object]
    settings: Mapping[str, object]
    hyperparameters: Mapping[str, object]


def read_flags(
    args: argparse.Namespace,
    family: Family | None,
    options_for: OptionsFor,
    default_settings: dict[str, object],
) -> Launch:
    """Fill in what the flags leave out, and choose the folder. Refused flags take no folder."""
    _check_numbers(args)
    import_games(args.modules)
    default_settings = args.script.settings | default_settings
    with permitting(args.trust):
        if args.resume:
            return _resumed_run(args, family, default_settings)
        return _new_run(args, family, options_for, default_settings)


def add_budget(args: argparse.Namespace, info: RunInfo, is_resumed: bool) -> None:
    """Give the run the budget of the flags, from now on. Without one it spends what it has left."""
    if args.steps is not None:
        info.left = unspent("steps", args.steps)
    elif args.minutes is not None:
        info.left = unspent("seconds", 60 * args.minutes)
    elif info.left:
        return
    elif is_resumed and info.evaluation is None:  # Only the final evaluation is missing.
        tell("The training had ended. To train more, add --minutes or --steps.")
    else:
        info.left = unspent("seconds", 60 * args.script.minutes)


def _new_run(
    args: argparse.Namespace,
    family: Family | None,
    options_for: OptionsFor,
    default_settings: dict[str, object],
) -> Launch:
    script: Script = args.script
    env_id = bare_id(args.env or script.env)
    if family is not None and preset(env_id).family != family:
        raise ValueError(f"this script trains on the {family.name} games, not on {env_id}")
    settings = default_settings | given_settings(args, default_settings)
    options = storable_options(env_id, {**options_for(settings), **parse_key_values(args.option)})
    defaults = script.defaults(env_id, settings)
    hyperparameters = {**defaults, **checked_values(parse_key_values(args.set), defaults)}
    claim = locking.claim_new(args.out, script.name)
    return Launch(claim, env_id, options, settings, hyperparameters)


def _resumed_run(
    args: argparse.Namespace, family: Family | None, default_settings: dict[str, object]
) -> Launch:
    script: Script = args.script
    claim = locking.Claim(args.out or locking.latest(script.name))
    stored = read_figures(claim.folder)
    env_id = stored.env_id
    given_options = parse_key_values(args.option)
    stored_game(claim.folder, stored, given_options)

    suits_family = family is None or family == preset(env_id).family
    knows_settings = stored.settings.keys() <= default_settings.keys()
    if not (suits_family and knows_settings and stored.script in (None, script.name)):
        raise ValueError(f"can't resume a run that another script than {script.name} began")
    history.require_same({"env": env_id}, {"env": bare_id(args.env or env_id)})
    settings = default_settings | stored.settings | given_settings(args, default_settings)
    history.require_same(stored.settings, settings)

    defaults = script.defaults(env_id, settings)
    # A key that the run doesn't have yet takes the learner's last value of the same name, if any.
    kept = fitting_values(stored.hyperparameters, defaults)
    kept |= fitting_values(stored.recipe, defaults)
    given = checked_values(parse_key_values(args.set), defaults)
    if stored.steps:
        history.require_same({key: kept[key] for key in script.fixed if key in kept}, given)
    with claim:  # Taking the lock for a moment tells at once whether the folder is in use.
        options = stored.env_options | given_options
        return Launch(claim, env_id, options, settings, {**defaults, **kept, **given})


def _check_numbers(args: argparse.Namespace) -> None:
    if args.minutes is not None:
        checks.number("--minutes", args.minutes, 0.001)
    for name, (low, high) in _RANGES.items():
        value = getattr(args, name)
        if value is not None:
            checks.integer(f"--{name.replace('_', '-')}", value, low, high)
