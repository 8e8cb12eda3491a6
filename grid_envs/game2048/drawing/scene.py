"""A game as the render modes and front ends show it."""

from grid_envs.game2048.drawing.snapshot import Snapshot
from grid_envs.game2048.drawing.text import draw_text
from grid_envs.support.arrays import Array


class Scene(Snapshot):
    def text(self, color: bool) -> str:
        return draw_text(self, color)

    def picture(self) -> Array:
        from grid_envs.game2048.drawing.picture import draw_picture  # Pillow is optional.

        return draw_picture(self)
