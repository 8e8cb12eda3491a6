"""From the `run.json` of an earlier release to today's.

Every release has written format 1 and has only added keys, so a file's age shows in the keys that
it lacks. Versions 0.1 and 0.2 had no `evaluations`, and 0.3 did not say how they were measured.
"""

import copy
from collections.abc import Collection, Mapping

from grid_envs.core.players.agent import name_of
from grid_envs.registry import PRESETS
from grid_envs.support import checks

# What each key that a release has added stands for in a file without it.
_ADDED_KEYS: dict[str, object] = {
    "settings": {},
    "seconds": 0,
    "left": {},
    "evaluation": None,
    "versions": {},
    "script": None,
    "evaluations": [],
    "measure": "",
    "hyperparameters": {},
    "seeds": {},
    "stages": [],
    "rules": None,  # The values of the rules at the time can't be recovered.
    "measured": {},
    "tracking": {},
    "files": None,  # Any file in the folder may be the learner's.
    "checksums": {},
    "command": None,
    "recipe": {},
    "losses": [],
}


def upgrade(content: Mapping[str, object]) -> dict[str, object]:
    """Return the content with all of today's keys. The caller checks their values."""
    upgraded = copy.deepcopy(_ADDED_KEYS) | dict(content)
    if "budget" not in content:
        # Runs that ended within a rollout of each other are taken to have had the same budget.
        steps = checks.integer("steps", content["steps"], 0)
        upgraded["budget"] = {"steps": float(f"{steps:.2g}")}
    if "measured" not in content and upgraded["evaluations"]:
        upgraded["measured"] = _how_measured(upgraded)
    return upgraded


def replaced_files(written: Collection[str]) -> list[str]:
    """Return the files that a new save makes obsolete in a run that didn't list its own.

    Version 0.2 stored AlphaZero's network as an SB3 model, which would play in the new one's place.
    """
    return ["model.zip"] if "network.onnx" in written else []


def _how_measured(content: Mapping[str, object]) -> dict[str, object]:
    """Work out `measured` from the name of a measure, such as "win rate against greedy"."""
    figure, _, opponent_name = str(content["measure"]).partition(" against ")
    options = checks.mapping("env_options", content["env_options"])
    preset = PRESETS.get(str(content["env_id"]))
    own_opponent = ((preset.options if preset else {}) | options).get("opponent")
    # A list of opponents has a name too, and only the options hold the list itself.
    is_own = opponent_name in ("", name_of(own_opponent))
    return {
        "key": figure.replace(" ", "_") or None,
        "opponent": own_opponent if is_own else opponent_name,
        "since": _steps_of_last_change(content["stages"], options),
    }


def _steps_of_last_change(stages: object, options: Mapping[str, object]) -> int:
    """Return the steps of the last stage of a curriculum that the evaluations followed."""
    since = 0
    for entry in stages if isinstance(stages, list) else ():
        stage = checks.mapping("an entry of stages", entry)
        changed = checks.mapping("a stage's options", stage["options"])
        if changed and changed.items() <= options.items():
            since = max(since, stage["steps"])
    return since
