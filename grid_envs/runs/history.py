"""The one rule for resuming: what is left out is kept, and a change is recorded or refused."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from grid_envs.core.fingerprint import RULES, kept_rules, require_same_rules
from grid_envs.core.making import make_options
from grid_envs.runs.folder import RunInfo, stored_game
from grid_envs.support import checks
from grid_envs.support.console import tell
from grid_envs.support.plain import plain

_SHAPE_THE_GAMES = ("starts", "opening", "seat")  # Beside the rules, a figure depends on these.


def require_same(had: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse a given value that is not the run's."""
    for name, value in had.items():
        if given.get(name, value) != value:
            raise ValueError(
                f"can't resume with {name} {_brief(given[name])}: the run has {_brief(value)}"
            )


def record(
    info: RunInfo,
    kind: Literal["options", "settings", "game"],
    before: Mapping[str, Any],
    changes: Mapping[str, Any],
) -> None:
    """Note in `stages` what holds from now on. The first stage keeps what each value began as."""
    if not changes:
        return
    info.stages = info.stages or [{"steps": 0, "options": {}}]
    for name in changes:
        info.stages[0].setdefault(kind, {}).setdefault(name, before.get(name))
    if info.stages[-1]["steps"] < info.steps:
        info.stages.append({"steps": info.steps, "options": {}})
    info.stages[-1].setdefault(kind, {}).update(changes)


def settle(
    info: RunInfo, given: Mapping[str, Any], defaults: Mapping[str, Any], fixed: Collection[str]
) -> None:
    """Bring `info.hyperparameters` up to date, as `Run.settle` describes."""
    had = info.hyperparameters
    values = plain(given, str)
    require_same(had, {name: values[name] for name in fixed if name in values})
    changes = {name: value for name, value in values.items() if had.get(name, value) != value}
    for name, value in changes.items():
        tell(f"The run goes on with {name} {_brief(value)} in place of {_brief(had[name])}.")
    record(info, "settings", had, changes)
    info.hyperparameters = plain(defaults, str) | had | values


def set_options(info: RunInfo, options: dict[str, Any]) -> None:
    """Give a run the options that it is evaluated with from now on."""
    before = make_options(info.env_id, **info.env_options)
    game = make_options(info.env_id, **options)
    differing = _differences(before.as_dict(), game.as_dict())
    if differing.keys() & {*game.rules(), *_SHAPE_THE_GAMES}:
        info.measured["since"] = info.steps
    info.env_options = options
    info.rules = kept_rules(game)


def resume_game(
    folder: Path,
    info: RunInfo,
    options: Mapping[str, Any],
    may_differ: Collection[str],
    curriculum: Collection[str],
) -> bool:
    """Go on under the caller's options, or refuse them. Return whether the game has changed.

    :param curriculum: Options that the training itself changes and records, so any value will do.
    """
    stored = stored_game(folder, info, options)
    wanted = make_options(info.env_id, **options)
    require_same_rules(info.rules, wanted, {*may_differ, *curriculum}, f"the run in {folder}")

    differing = _differences(stored.as_dict(), wanted.as_dict()).keys() - {*curriculum}
    kept = {name: value for name, value in info.env_options.items() if name not in differing}
    kept |= {name: options[name] for name in differing if name in options}
    game = make_options(info.env_id, **kept)
    rules = kept_rules(game)

    had = plain(stored.as_dict(), str)
    if info.rules:  # After an edit to a default, the stored options no longer tell what it was.
        had |= info.rules["values"] | {"observation": info.rules["observation"]}
    changes = _differences(had, game.as_dict() | rules["values"])
    changes.pop("gamma", None)  # Shaping follows the learner's.
    allowed = {*may_differ, *(game.rules() if RULES in may_differ else ())}
    require_same(had, {name: value for name, value in changes.items() if name not in allowed})

    if info.rules and info.rules["fingerprint"] not in (None, rules["fingerprint"]):
        had["fingerprint"] = info.rules["fingerprint"]
        changes["fingerprint"] = rules["fingerprint"]
    record(info, "game", had, changes)
    if changes.keys() & {"fingerprint", *game.rules(), *_SHAPE_THE_GAMES}:
        info.measured["since"] = info.steps
    info.env_options = kept
    info.rules = rules
    return bool(changes)


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """The values of `after` that differ, in plain form."""
    had = plain(before, str)
    return {name: value for name, value in plain(after, str).items() if had.get(name) != value}


def _brief(value: object) -> str:
    return str(value) if len(str(value)) <= 200 else checks.brief(value)
