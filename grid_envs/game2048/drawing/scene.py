"""The scene of a 2048 game, which the render modes and the front ends show."""

from grid_envs.game2048.drawing.snapshot import Snapshot
from grid_envs.game2048.drawing.text import render_text
from grid_envs.pickling import PickledByKind
from grid_envs.support.arrays import Array


class Scene(Snapshot, PickledByKind):
    def text(self, color: bool) -> str:
        return render_text(self, color)

    def picture(self) -> Array:
        from grid_envs.game2048.drawing.picture import render_picture  # Pillow is optional.

        return render_picture(self)
