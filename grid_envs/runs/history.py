"""The one rule for resuming: what is left out is kept, and a change is recorded or refused."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.fingerprint import (
    RULES,
    fingerprint,
    kept_rules,
    require_same_play,
    storable,
)
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.runs.storage.folder import RunInfo, Stage, stored_game
from grid_envs.support import checks
from grid_envs.support.console import tell
from grid_envs.support.plain import plain

_OPTIONS_OF_THE_START = ("starts", "opening", "seat")  # A score depends on these and on the rules.
_MAX_SHOWN_LENGTH = 200


def require_same(stored: Mapping[str, object], given: Mapping[str, object]) -> None:
    """Refuse any given value that differs from the run's value of the same name."""
    for name, value in stored.items():
        if given.get(name, value) != value:
            raise ValueError(_refusal(name, value, given[name]))


def record(
    info: RunInfo,
    kind: Literal["options", "settings", "recipe", "game"],
    before: Mapping[str, object],
    changes: Mapping[str, object],
) -> None:
    """Note the values that hold from now on in `info.stages`, whose first has the old ones."""
    if not changes:
        return
    if not info.stages:
        info.stages.append(Stage(steps=0, options={}))
    first_values = info.stages[0].setdefault(kind, {})
    for name in changes:
        first_values.setdefault(name, before.get(name))
    if info.stages[-1]["steps"] < info.steps:
        info.stages.append(Stage(steps=info.steps, options={}))
    info.stages[-1].setdefault(kind, {}).update(changes)


def set_learner_hyperparameters(
    info: RunInfo,
    given: Mapping[str, object],
    defaults: Mapping[str, object],
    fixed: Collection[str],
) -> None:
    """Bring `info.hyperparameters` up to date, as `Run.settle` describes."""
    stored = info.hyperparameters
    values = plain(given, str)
    require_same(stored, {name: values[name] for name in fixed if name in values})
    changes = _changes(stored, values)
    for name, value in changes.items():
        tell(f"The run goes on with {name} {_brief(value)} in place of {_brief(stored[name])}.")
    record(info, "settings", stored, changes)
    info.hyperparameters = plain(defaults, str) | stored | values


def set_script_hyperparameters(
    info: RunInfo, hyperparameters: Mapping[str, object], has_learnt: bool
) -> None:
    """Store a script's hyperparameters. If the run has learnt under others, record the changes."""
    recipe = plain(hyperparameters, str)
    if has_learnt:
        record(info, "recipe", info.recipe, _changes(info.recipe, recipe))
    info.recipe = recipe


def set_options(info: RunInfo, options: Mapping[str, object]) -> None:
    """Give a run the options that it is evaluated with from now on."""
    before = make_options(info.env_id, **info.env_options)
    checked = make_options(info.env_id, **options)
    _adopt(info, options, checked, _changes(_values(before), _values(checked)))


def resume_game(
    folder: Path,
    info: RunInfo,
    given: Mapping[str, object],
    may_differ: Collection[str],
    curriculum: Collection[str],
) -> bool:
    """Go on under the caller's options, or refuse them. Return whether the game has changed.

    :param curriculum: Options that the training itself changes and records, so any value will do.
    """
    stored = _values(stored_game(folder, info, given))
    wanted = _values(make_options(info.env_id, **given))
    differing = _changes(stored, wanted).keys() - set(curriculum)
    options = {name: value for name, value in info.env_options.items() if name not in differing}
    options |= {name: value for name, value in given.items() if name in differing}
    checked = make_options(info.env_id, **options)

    if info.rules:  # After an edit to a default, the stored options no longer tell what it was.
        stored |= info.rules["values"]
        stored["observation"] = info.rules["observation"]
    changes = _changes(stored, _values(checked))
    changes.pop("gamma", None)  # The discount of shaping follows the learner's.
    _require_allowed(stored, changes, checked, may_differ)
    if info.rules:
        if RULES not in may_differ:
            require_same_play(info.rules, checked, f"the run in {folder}")
        if info.rules["fingerprint"] not in (None, fingerprint(checked.game)):
            stored["fingerprint"] = info.rules["fingerprint"]
            changes["fingerprint"] = fingerprint(checked.game)

    record(info, "game", stored, changes)
    _adopt(info, options, checked, changes)
    return bool(changes)


def _require_allowed(
    stored: Mapping[str, object],
    changes: Mapping[str, object],
    options: Options[Game],
    may_differ: Collection[str],
) -> None:
    allowed = set(may_differ)
    if RULES in may_differ:
        allowed.update(options.rules())
    for name, value in changes.items():
        if name not in allowed:
            raise ValueError(
                f"{_refusal(name, stored[name], value)}. Give that option, or allow the difference "
                f"with may_differ={[name]} or --may-differ {name}"
            )


def _adopt(
    info: RunInfo, options: Mapping[str, object], checked: Options[Game], changed: Collection[str]
) -> None:
    """Store new options. If the game itself has changed, earlier points no longer count as best."""
    defining_the_game = {"fingerprint", *checked.rules(), *_OPTIONS_OF_THE_START}
    if defining_the_game.intersection(changed):
        info.measured["since"] = info.steps
    info.env_options = dict(options)
    info.rules = kept_rules(checked)


def _values(options: Options[Game]) -> dict[str, object]:
    """Return every option's value, defaults included, in the form that `run.json` holds."""
    return {name: storable(value) for name, value in options.as_dict().items()}


def _changes(before: Mapping[str, object], after: Mapping[str, object]) -> dict[str, object]:
    """Return the new value of each name that both have, and on which they differ."""
    return {name: value for name, value in after.items() if before.get(name, value) != value}


def _refusal(name: str, stored: object, given: object) -> str:
    return f"can't resume with {name} {_brief(given)}: the run has {_brief(stored)}"


def _brief(value: object) -> str:
    return str(value) if len(str(value)) <= _MAX_SHOWN_LENGTH else checks.brief(value)
