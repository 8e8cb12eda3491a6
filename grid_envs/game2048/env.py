"""The 2048 family's Gymnasium environments."""

from grid_envs.core.actions import checked_action
from grid_envs.core.env import GridEnv
from grid_envs.core.vector import GridVectorEnv
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.rules import DIRECTIONS
from grid_envs.support.arrays import Ints


class Grid2048Env(GridEnv[Engine2048]):
    """One game of 2048. Actions: 0 up, 1 right, 2 down, 3 left, and 4 undo if `undo=True`."""

    ENGINE = Engine2048

    def afterstate(self, action: int) -> tuple[Ints, int]:
        """The board after a direction's slide, before the spawn, and the score gained."""
        self.require_reset("afterstate")
        return self.engine.afterstate(0, checked_action(action, DIRECTIONS))


class Grid2048VectorEnv(GridVectorEnv[Engine2048]):
    """Many games of 2048."""

    ENGINE = Engine2048
