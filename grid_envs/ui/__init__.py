"""Playing, watching and replaying games in a terminal or a window."""

from grid_envs.ui.playing import play
from grid_envs.ui.watching import watch

__all__ = ["play", "watch"]
