"""Nim's options."""

import dataclasses

from grid_envs.core.turns import TurnOptions
from grid_envs.support import checks


@dataclasses.dataclass(frozen=True, kw_only=True)
class NimOptions(TurnOptions):
    FAMILY = "Nim"
    OBSERVATIONS = ("sticks",)

    size: tuple[int, int] = (3, 5)
    observation: str = "sticks"

    @classmethod
    def _checked(cls, given):
        checks.integer("players", given["players"], 2, 2)
        return super()._checked(given) | {"size": checks.board_size(given["size"], 2, 9)}

    def game(self):
        return {"size": self.size}
