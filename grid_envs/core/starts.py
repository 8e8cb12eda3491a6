"""Reading the position that `reset(options=...)` is asked to start from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from grid_envs.support import checks

AUTOSEED = "minari_autoseed"  # Minari's collector reads this option, and passes it on all the same.


class Start(NamedTuple):
    """A position under its option's name. If `each`, it lists one for every game of the batch."""

    option: str
    position: Any
    each: bool


def read_start(options: object, depths: Mapping[str, int], games: int | None) -> Start | None:
    """Find the start among reset options, if there is one. Its family checks the position.

    `depths` says how deeply one position of each option is nested. If `games` is given, a value
    that is one level deeper lists a position for each of so many games.
    """
    if options is None:
        return None
    if not isinstance(options, Mapping) or options.keys() - {AUTOSEED, *depths}:
        raise ValueError(
            f"reset options must be a dict whose only key is {' or '.join(map(repr, depths))}, "
            f"not {checks.brief(options)}"
        )
    given = [option for option in depths if options.get(option) is not None]
    if not given:
        return None
    if len(given) > 1:
        raise ValueError(f"reset options must give one start, not {checks.listing(given)} together")
    option, position = given[0], options[given[0]]
    each = games is not None and _is_deeper(position, depths[option])
    if each and len(position) != games:
        raise ValueError(
            f"{option} must be one start, or one for each of the {games} games, not {len(position)}"
        )
    return Start(option, position, each)


def _is_deeper(value: object, depth: int) -> bool:
    """Whether sequences are nested more than `depth` deep, judging by their first items."""
    if isinstance(value, list | tuple | range):
        return depth == 0 or (len(value) > 0 and _is_deeper(value[0], depth - 1))
    array = np.asarray(value)
    if array.dtype == object and array.ndim > 0:  # Starts of unequal lengths.
        return _is_deeper(array.tolist(), depth)
    return array.ndim > depth
