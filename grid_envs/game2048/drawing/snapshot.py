"""What there is to show of a 2048 game, whether as text or as a picture."""

import dataclasses

from grid_envs.display import scene


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot(scene.Snapshot):
    score: int
    won: bool

    @property
    def status(self) -> str:
        """How the game stands, or an empty string while it simply goes on."""
        if self.terminated and self.illegal:
            return "Game over: illegal move"
        if self.terminated:
            return "You win! Game over" if self.won else "Game over"
        if self.truncated:
            return "Stopped before the end"
        if self.illegal:
            return "Illegal move ignored"
        return "You win!" if self.won else ""
