"""What every family can show of one game."""

from typing import Protocol

from grid_envs.support.arrays import Array


class Scene(Protocol):
    """A snapshot that stays as it is when the game goes on."""

    def text(self, color: bool) -> str:
        """ANSI text, or plain ASCII. Every line ends in a newline."""

    def picture(self) -> Array:
        """RGB, `(height, width, 3)` uint8. Its size depends only on the game's options."""
