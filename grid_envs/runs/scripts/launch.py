"""Turns a script's parsed flags into the keywords and the budget of a new or resumed `Run`."""

import argparse
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

from grid_envs.core.provenance.permissions import permitting
from grid_envs.registry import Family, preset
from grid_envs.runs import history
from grid_envs.runs.budget import unspent
from grid_envs.runs.scripts.flags import Script, bare_id, given_settings
from grid_envs.runs.scripts.hyperparameters import changed, checked_values, fitting_values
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


class RunKeywords(TypedDict):
    """The keywords of `Run` that a script's flags decide."""

    seed: int | None
    settings: Mapping[str, object]
    hyperparameters: Mapping[str, object]
    resume: bool
    may_differ: Collection[str]
    trust: bool
    tensorboard: bool
    device: str
    script: str
    command: str
    imports: Sequence[str]
    episodes: int | None


@dataclass(frozen=True)
class Launch:
    """All that a script's flags say about its run.

    :param steps: With `minutes`, the budget of the flags, which counts from now on.
    """

    claim: locking.Claim
    env_id: str
    options: Mapping[str, object]
    keywords: RunKeywords
    evaluate_every: int | None
    keep: int | None
    steps: int | None
    minutes: float | None
    default_minutes: float

    def grant_budget(self, info: RunInfo, is_resumed: bool) -> None:
        """Give a run the budget of the flags. Without one, the run spends what it has left."""
        if self.steps is not None:
            info.left = unspent("steps", self.steps)
        elif self.minutes is not None:
            info.left = unspent("seconds", 60 * self.minutes)
        elif info.left:
            return
        elif is_resumed and info.evaluation is None:  # Only the final evaluation is missing.
            tell("The training had ended. To train more, add --minutes or --steps.")
        else:
            info.left = unspent("seconds", 60 * self.default_minutes)


class _Experiment(NamedTuple):
    """What is trained, and where. A resumed run supplies whatever the flags leave out."""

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
    """Check the flags, and choose the run's folder. Flags that are refused take no folder."""
    script: Script = args.script
    _check_numbers(args)
    import_games(args.modules)
    default_settings = script.settings | default_settings
    with permitting(args.trust):
        if args.resume:
            experiment = _resumed_experiment(args, family, default_settings)
        else:
            experiment = _new_experiment(args, family, options_for, default_settings)
    keywords = RunKeywords(
        seed=args.seed,
        settings=experiment.settings,
        hyperparameters=experiment.hyperparameters,
        resume=args.resume,
        may_differ=args.may_differ,
        trust=args.trust,
        tensorboard=args.tensorboard,
        device=args.device,
        script=script.name,
        command=args.command_line,
        imports=args.modules,
        episodes=args.episodes,
    )
    return Launch(
        experiment.claim,
        experiment.env_id,
        experiment.options,
        keywords,
        evaluate_every=args.evaluate_every,
        keep=args.keep,
        steps=args.steps,
        minutes=args.minutes,
        default_minutes=script.minutes,
    )


def _new_experiment(
    args: argparse.Namespace,
    family: Family | None,
    options_for: OptionsFor,
    default_settings: dict[str, object],
) -> _Experiment:
    script: Script = args.script
    env_id = bare_id(args.env or script.env)
    if family is not None and preset(env_id).family != family:
        raise ValueError(f"this script trains on the {family.name} games, not on {env_id}")
    settings = default_settings | given_settings(args, default_settings)
    options = storable_options(env_id, {**options_for(settings), **parse_key_values(args.option)})
    defaults = script.defaults(env_id, settings, options)
    hyperparameters = changed(defaults, checked_values(parse_key_values(args.set), defaults))
    claim = locking.claim_new(args.out, script.name)
    return _Experiment(claim, env_id, options, settings, hyperparameters)


def _resumed_experiment(
    args: argparse.Namespace, family: Family | None, default_settings: dict[str, object]
) -> _Experiment:
    script: Script = args.script
    given_id = bare_id(args.env) if args.env else None
    claim = locking.Claim(args.out or locking.latest(script.name, given_id))
    stored = read_figures(claim.folder)
    given_options = parse_key_values(args.option)
    stored_game(claim.folder, stored, given_options)

    history.require_same({"env": stored.env_id}, {"env": given_id or stored.env_id})
    suits_family = family is None or family == preset(stored.env_id).family
    knows_settings = stored.settings.keys() <= default_settings.keys()
    if not (suits_family and knows_settings and stored.script in (None, script.name)):
        other = f": it was {stored.command}" if stored.command else ""
        raise ValueError(f"can't resume a run that another script than {script.name} began{other}")
    settings = default_settings | stored.settings | given_settings(args, default_settings)
    history.require_same(stored.settings, settings)
    options = stored.env_options | given_options
    defaults = script.defaults(stored.env_id, settings, options)
    hyperparameters = _resumed_hyperparameters(args, stored, defaults)

    with claim:  # Taking the lock for a moment tells at once whether the folder is in use.
        return _Experiment(claim, stored.env_id, options, settings, hyperparameters)


def _resumed_hyperparameters(
    args: argparse.Namespace, stored: RunInfo, defaults: Mapping[str, object]
) -> dict[str, object]:
    """Return the values of `--set`, or else the run's own, or else the script's defaults."""
    script: Script = args.script
    # A key that the run's recipe lacks takes the learner's last value of that name, if it has one.
    own = fitting_values(stored.hyperparameters, defaults)
    own |= {key: value for key, value in stored.recipe.items() if key in defaults}
    given = checked_values(parse_key_values(args.set), defaults)
    if stored.steps:
        fixed = {key: own.get(key, defaults[key]) for key in script.fixed if key in defaults}
        history.require_same(fixed, given)
    return changed({**defaults, **own}, given)


def _check_numbers(args: argparse.Namespace) -> None:
    if args.minutes is not None:
        checks.number("--minutes", args.minutes, 0.001)
    for name, (low, high) in _RANGES.items():
        value = getattr(args, name)
        if value is not None:
            checks.integer(f"--{name.replace('_', '-')}", value, low, high)
