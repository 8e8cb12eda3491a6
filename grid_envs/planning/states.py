"""`States`: the batches of positions that a simulator works on."""

import functools
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.pickling import Stored
from grid_envs.support.arrays import Array, Ints
from grid_envs.support.checks import brief

Index = int | np.integer | slice | list[int] | list[bool] | Array


class States(Stored):
    """A batch of positions, with no RNG state in it. A `Simulator` makes and reads them.

    It has a length, and is indexed like the first axis of a NumPy array, except that an integer
    gives a batch of one and that the result is always a copy. `states[index] = others` replaces
    positions. It can be pickled, and serves any simulator with the same rules.
    """

    STORED: ClassVar = {"rules": "_rules", "positions": "_positions"}
    NOT_STORED = ("_every_row",)

    def __init__(self, rules: Mapping[str, object], positions: Array) -> None:
        self._rules = rules
        self._positions = positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Index) -> "States":
        return States(self._rules, self._positions.take(self._rows(index), axis=0))

    def __setitem__(self, index: Index, states: "States") -> None:
        rows = self._rows(index)
        given = positions_of(states, self._rules)
        if len(given) not in (1, len(rows)):
            raise ValueError(f"can't put {len(given)} states in {len(rows)} places")
        # Simulators with other observations may give a position extra columns. Those can be
        # dropped, since `Rulebook.adopt` works them out again.
        width = min(given.shape[1], self._positions.shape[1])
        self._positions = np.ascontiguousarray(self._positions[:, :width])
        self._positions[rows] = given[:, :width]

    def __iter__(self) -> Iterator["States"]:
        return (self[index] for index in range(len(self)))

    def __copy__(self) -> "States":
        return self[:]

    def __repr__(self) -> str:
        rules = ", ".join(f"{name}={value!r}" for name, value in self._rules.items())
        return f"<{len(self)} states: {rules}>"

    @functools.cached_property
    def _every_row(self) -> Ints:
        return np.arange(len(self), dtype=np.int64)

    def _rows(self, index: Index) -> Ints:
        rows = np.atleast_1d(self._every_row[index])
        if rows.ndim != 1:
            raise IndexError(f"states have one axis, so they can't be indexed by {brief(index)}")
        return rows


def rules_of(options: Options[Game]) -> dict[str, object]:
    """What two sets of options must share for the positions of one to serve the other."""
    return {"family": options.family.name, **options.rules()}


def positions_of(states: object, rules: Mapping[str, object]) -> Array:
    """The array inside `states`, which must be of a game with these rules."""
    if not isinstance(states, States):
        raise TypeError(f"states must come from a Simulator, not be {brief(states)}")
    require_same_rules("the states are", states._rules, rules)
    return states._positions


def require_same_rules(what: str, given: Mapping[str, object], rules: Mapping[str, object]) -> None:
    """Raise `ValueError` at the first rule that differs. `what` begins the message."""
    for name, value in rules.items():
        if given.get(name) != value:
            raise ValueError(f"{what} of a game with {name}={given.get(name)!r}, not {value!r}")
