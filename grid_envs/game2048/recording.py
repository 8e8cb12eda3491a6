"""How a game of 2048 is recorded."""

from grid_envs.core.family_components.recording import Recording
from grid_envs.game2048.engine import Engine2048


class Recording2048(Recording[Engine2048]):
    LETTERS = "URDL<"  # The four directions, then undo.

    def score(self) -> int:
        return int(self.engine.batch.scores[self.game])
