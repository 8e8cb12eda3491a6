"""A game as the render modes and front ends show it."""

from grid_envs.inarow.drawing.text import TextScene
from grid_envs.support.arrays import Array


class Scene(TextScene):
    def picture(self) -> Array:
        from grid_envs.inarow.drawing.picture import draw_picture  # Pillow is optional.

        return draw_picture(self)
