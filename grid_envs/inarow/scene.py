"""A game as the render modes and front ends show it."""

from grid_envs.inarow.snapshot import Snapshot
from grid_envs.inarow.text import draw_text
from grid_envs.support.arrays import Array


class Scene(Snapshot):
    def text(self, color: bool, cursor: int | None = None) -> str:
        return draw_text(self, color, cursor)

    def picture(self) -> Array:
        from grid_envs.inarow.picture import draw_picture  # Pillow is optional.

        return draw_picture(self)
