"""The one rule for resuming: what is left out is kept, and a change is recorded or refused."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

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
from grid_envs.runs.storage.folder import RunInfo, stored_game
from grid_envs.support import checks
from grid_envs.support.console import tell
from grid_envs.support.plain import plain

_SHAPE_THE_GAMES = ("starts", "opening", "seat")  # Beside the rules, a figure depends on these.


def require_same(had: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse a given value that is not the run's."""
    for name, value in had.items():
        if given.get(name, value) != value:
            raise ValueError(_refusal(name, value, given[name]))


def record(
    info: RunInfo,
    kind: Literal["options", "settings", "recipe", "game"],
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


def set_recipe(info: RunInfo, values: Mapping[str, object], has_learnt: bool) -> None:
    """Store a script's hyperparameters, and record those that differ from the run's."""
    recipe = plain(values, str)
    if has_learnt:
        changes = {
            key: value for key, value in recipe.items() if info.recipe.get(key, value) != value
        }
        record(info, "recipe", info.recipe, changes)
    info.recipe = recipe


def set_options(info: RunInfo, options: dict[str, Any]) -> None:
    """Give a run the options that it is evaluated with from now on."""
    before = make_options(info.env_id, **info.env_options)
    game = make_options(info.env_id, **options)
    _adopt(info, options, game, _differences(_values(before), _values(game)))


def resume_game(
    folder: Path,
    info: RunInfo,
    given: Mapping[str, Any],
    may_differ: Collection[str],
    curriculum: Collection[str],
) -> bool:
    """Go on under the caller's options, or refuse them. Return whether the game has changed.

    :param curriculum: Options that the training itself changes and records, so any value will do.
    """
    had = _values(stored_game(folder, info, given))
    wanted = _values(make_options(info.env_id, **given))
    differing = _differences(had, wanted).keys() - {*curriculum}
    options = {name: value for name, value in info.env_options.items() if name not in differing}
    options |= {name: value for name, value in given.items() if name in differing}
    game = make_options(info.env_id, **options)

    if info.rules:  # After an edit to a default, the stored options no longer tell what it was.
        had |= info.rules["values"] | {"observation": info.rules["observation"]}
    changes = _differences(had, _values(game))
    changes.pop("gamma", None)  # Shaping follows the learner's.
    allowed = {*may_differ, *(game.rules() if RULES in may_differ else ())}
    for name, value in changes.items():
        if name not in allowed:
            raise ValueError(
                f"{_refusal(name, had[name], value)}. Give that option, or allow the difference "
                f"with may_differ={[name]} or --may-differ {name}"
            )
    if info.rules and RULES not in may_differ:
        require_same_play(info.rules, game, f"the run in {folder}")
    if info.rules and info.rules["fingerprint"] not in (None, fingerprint(game.game)):
        had["fingerprint"] = info.rules["fingerprint"]
        changes["fingerprint"] = fingerprint(game.game)

    record(info, "game", had, changes)
    _adopt(info, options, game, changes)
    return bool(changes)


def _adopt(
    info: RunInfo, options: dict[str, Any], game: Options[Game], changed: Collection[str]
) -> None:
    """Points from before a change of the game itself no longer count toward the best."""
    if not {"fingerprint", *game.rules(), *_SHAPE_THE_GAMES}.isdisjoint(changed):
        info.measured["since"] = info.steps
    info.env_options = options
    info.rules = kept_rules(game)


def _values(game: Options[Game]) -> dict[str, Any]:
    return {name: storable(value) for name, value in game.as_dict().items()}


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in after.items() if before[name] != value}


def _refusal(name: str, had: object, given: object) -> str:
    return f"can't resume with {name} {_brief(given)}: the run has {_brief(had)}"


def _brief(value: object) -> str:
    return str(value) if len(str(value)) <= 200 else checks.brief(value)
