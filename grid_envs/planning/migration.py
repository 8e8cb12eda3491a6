"""The `States` and simulators that the second release pickled."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from grid_envs.core.options import Options
from grid_envs.core.rulebook import Rulebook
from grid_envs.registry import family_of
from grid_envs.support.arrays import Bytes

_IDS = {"2048": "Grid2048-v0", "in-a-row": "Gomoku-v0"}  # One of each family.


class OldOptions:
    """A simulator's options, which were stored as the attributes of a class for each family."""

    FAMILY: ClassVar[str]

    def parsed(self) -> Options[Any]:
        given = {name: value for name, value in vars(self).items() if not name.endswith("_terms")}
        return _options(given | {"family": self.FAMILY})


class Options2048(OldOptions):
    FAMILY = "2048"


class InARowOptions(OldOptions):
    FAMILY = "in-a-row"


def positions(rules: Mapping[str, Any], rows: Bytes) -> tuple[Options[Any], Bytes]:
    """The options and positions of old `States`.

    A row of 2048 is its game's board. An in-a-row one has the seat to move, two more bytes, and
    then the cells.
    """
    book = Rulebook(_options(rules))
    if rules["family"] == "2048":
        return book.options, book.positions(rows, np.zeros(len(rows), np.int64))
    cells = rows[:, 3 : 3 + np.prod(rules["size"])].reshape(-1, *rules["size"])
    return book.options, book.from_shown(cells, rows[:, 0].astype(np.int64))


def _options(stored: Mapping[str, Any]) -> Options[Any]:
    given = dict(stored)
    return Options.parse(family_of(_IDS[given.pop("family")]), given)
