"""A training script's hyperparameters: their defaults, and the values that `--set` gives them."""

import contextlib
import json
import math
from collections.abc import Mapping

from grid_envs.support import checks
from grid_envs.support.plain import plain

# The usual names have the same range in every script. SB3 itself checks few of them.
_RANGES = {
    "n_envs": (1, math.inf),
    "n_steps": (1, math.inf),
    "n_epochs": (1, math.inf),
    "batch_size": (2, math.inf),
    "net_arch": (1, math.inf),
    "gamma": (0, 1),
    "gae_lambda": (0, 1),
    "blunders": (0, 1),
    "late_starts": (0, 1),
    "trace": (0, 1),
}
_NOT_NEGATIVE = (0, math.inf)


def checked_values(
    given: Mapping[str, object], defaults: Mapping[str, object]
) -> dict[str, object]:
    """Return the given values, each with the type of its default. Unknown keys are refused."""
    for key in given:
        if not defaults:
            raise ValueError(f"--set {key}: this script declares no hyperparameters")
        if key not in defaults:
            known = ", ".join(defaults)
            raise ValueError(f"--set {key}: unknown hyperparameter. Choose from {known}")
    return {key: _like_default(key, value, defaults[key]) for key, value in given.items()}


def changed(values: Mapping[str, object], given: Mapping[str, object]) -> dict[str, object]:
    """Lay the given values over a run's, unless the learning rate would rise by an oversight."""
    first_rate = given.get("learning_rate")
    final_rate = None if "final_learning_rate" in given else values.get("final_learning_rate")
    if isinstance(first_rate, float) and isinstance(final_rate, float) and first_rate < final_rate:
        raise ValueError(
            f"--set learning_rate={first_rate:g} would rise to the final_learning_rate of "
            f"{final_rate:g}: set that too"
        )
    return {**values, **given}


def fitting_values(
    values: Mapping[str, object], defaults: Mapping[str, object]
) -> dict[str, object]:
    """Return those of the values that `checked_values` accepts."""
    fitting: dict[str, object] = {}
    for key, value in values.items():
        with contextlib.suppress(TypeError, ValueError):
            fitting |= checked_values({key: value}, defaults)
    return fitting


def describe_defaults(defaults: Mapping[str, object]) -> str:
    """List the defaults for `--help`, one on a line, as `--set` would take them."""
    lines = []
    for key, default in defaults.items():
        if default is None:
            lines.append(f"  {key}  (chosen for the game)")
        elif isinstance(default, str):
            lines.append(f"  {key}={default}")
        else:
            lines.append(f"  {key}={json.dumps(plain(default, str), separators=(',', ':'))}")
    return "\n".join(lines)


def _like_default(key: str, value: object, default: object) -> object:
    """Check a value against the type of its default. A default of None stands for any number."""
    name = f"--set {key}"
    if default is None:
        return None if value is None else _number(key, value, is_whole=checks.is_integer(value))
    if isinstance(default, bool):
        return checks.flag(name, value)
    if isinstance(default, int | float):
        return _number(key, value, is_whole=isinstance(default, int), may_be_negative=default < 0)
    if isinstance(default, list | tuple):
        items = value if isinstance(value, list) else [value]
        if not default:
            return items
        is_fractional = any(isinstance(item, float) for item in default)
        example = 0.0 if is_fractional else default[0]
        return [_like_default(key, item, example) for item in items]
    if isinstance(default, Mapping):
        return checks.mapping(name, value)
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a word, such as {default}, not {checks.brief(value)}")
    return value


def _number(key: str, value: object, *, is_whole: bool, may_be_negative: bool = False) -> float:
    name = f"--set {key}"
    low, high = (-math.inf, math.inf) if may_be_negative else _RANGES.get(key, _NOT_NEGATIVE)
    number = checks.number(name, value, low, high)
    if not is_whole:
        return float(number)
    if number != int(number):  # 1e6 is as good as 1000000.
        raise TypeError(f"{name} must be a whole number, not {number}")
    return int(number)
