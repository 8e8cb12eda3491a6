"""How a game is drawn if it has no drawing of its own."""

import dataclasses

import numpy as np

from grid_envs.display.scene import Snapshot
from grid_envs.support.arrays import Array


@dataclasses.dataclass(frozen=True, eq=False)
class GridScene:
    """The board as the game's `own_text` or else as a grid of numbers, and a line of status."""

    snapshot: Snapshot
    own_text: str | None = None

    def text(self, color: bool) -> str:
        snapshot = self.snapshot
        status = snapshot.describe([f"Seat {seat}" for seat in range(snapshot.players)])
        last = "" if snapshot.last_name is None else f"   Last move: {snapshot.last_name}"
        board = str(snapshot.board) if self.own_text is None else self.own_text
        return f"{board.rstrip()}\n{status}{last}\n"

    def picture(self) -> Array:
        from grid_envs.display.canvas import Image, write  # Pillow is optional.

        image = Image.new("RGB", (480, 480), "#faf8ef")
        write(image, (240, 240), self.text(False), 18, "#4a3f35")
        return np.array(image)
