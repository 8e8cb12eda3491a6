"""The Gymnasium environments of a game on the turn machine."""

from typing import Any

from grid_envs.core.batch.engine import Observation
from grid_envs.core.envs.env import GridEnv
from grid_envs.core.envs.vector import GridVectorEnv
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.game import Game
from grid_envs.core.turn_machine.turn_engine import TurnEngine


class TurnEnv(GridEnv[TurnEngine[Game]]):
    """One game of a `grid_envs.Game`, whose fields are options beside the common ones.

    The caller plays one seat. Chance and the opponents move inside `reset` and `step`.
    `reset(options=...)` starts from `"moves"`, a list of actions, or from a `"board"` like the
    `board` property. Beside a board, `"turn"` names the seat to move.

    `info` holds `action_mask` (int8, a 1 for each legal action), `seat` (the caller's), `winner`
    (a seat, or -1), `illegal` (whether the last action was) and, with one player, `score`.
    With several and `opponent=None`, `rewards` holds every seat's reward for the step.
    """

    @property
    def moves(self) -> list[int]:
        """Every seat's actions so far: `reset(options={"moves": ...})` returns to this position.

        After a reset to a `"board"`, the moves begin at that board, unless the game can tell which
        moves lead to it. Chance repeats its outcomes only if the reset has the same seed.
        """
        self.require_reset("moves")
        return self.engine.moves(0)

    def set_opponent(self, opponent: object, trust: bool = False) -> None:
        """Change who plays the other seats. Any value of the `opponent` option will do."""
        with permitting(trust):
            self.configure(opponent=opponent)

    def undo(self) -> tuple[Observation, dict[str, Any]]:
        """Take back the last step, replies included, and return the observation and info."""
        self.require_reset("undo")
        self.engine.undo(0)
        self.refresh_report()
        observation, _, _, _, info = self.step_result()
        return observation, info


class TurnVectorEnv(GridVectorEnv[TurnEngine[Game]]):
    """Many games of a `grid_envs.Game`, with the options, spaces and `info` of a single one.

    Observations, actions and `info` values have a leading axis of `num_envs`.
    `reset(options=...)` takes one start for all games, or lists one for each.
    """

    def set_opponent(self, opponent: object, trust: bool = False) -> None:
        """Change who plays the other seats. Any value of the `opponent` option will do."""
        with permitting(trust):
            self.configure(opponent=opponent)
