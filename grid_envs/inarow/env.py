"""The in-a-row family's Gymnasium environments."""

from typing import Any

from grid_envs.core.env import GridEnv
from grid_envs.core.vector import GridVectorEnv
from grid_envs.inarow.engine import InARowEngine


class InARowEnv(GridEnv[InARowEngine]):
    """One game of k in a row. The action is `row * cols + col`."""

    ENGINE = InARowEngine

    @property
    def moves(self) -> list[int]:
        """Every cell played so far: `reset(options={"moves": ...})` returns to this position."""
        self.require_reset("moves")
        return self.engine.moves(0)

    def set_opponent(self, opponent: Any) -> None:
        """Change who plays the other seats. It takes what the `opponent` option takes."""
        self.engine.set_opponent(opponent)

    def undo(self) -> tuple[Any, dict[str, Any]]:
        """Take back the last step, replies included, and return the observation and info."""
        self.require_reset("undo")
        self.engine.undo(0)
        self._refresh()
        observation, _, _, _, info = self._result()
        return observation, info


class InARowVectorEnv(GridVectorEnv[InARowEngine]):
    """Many games of k in a row."""

    ENGINE = InARowEngine

    def set_opponent(self, opponent: Any) -> None:
        """Change who plays the other seats. It takes what the `opponent` option takes."""
        self.engine.set_opponent(opponent)
