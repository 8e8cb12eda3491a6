"""Reading the simulators and positions that version 0.2 pickled."""

from typing import Any

import numpy as np

from grid_envs.core.rules.options import Options
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.game2048.game import Game2048
from grid_envs.registry import family_of
from grid_envs.support.arrays import Bytes


def positions(rulebook: Rulebook[Game2048], rows: Bytes) -> Bytes:
    """A simulator's positions. Each was only the game's board."""
    return rulebook.positions(rows, np.zeros(len(rows), np.int64))


class Options2048(Options[Game2048]):
    """Old pickles of simulators hold every option as an attribute, beside cached terms."""

    def __setstate__(self, stored: dict[str, Any]) -> None:
        given = {name: value for name, value in stored.items() if not name.endswith("_terms")}
        vars(self).update(vars(Options.parse(family_of(Game2048), given)))
