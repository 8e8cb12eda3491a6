"""The render modes, for the single and the vector env."""

import math
import os
from typing import Any

import numpy as np

from grid_envs.core.engine import Engine
from grid_envs.support import checks

RENDER_MODES = ["ansi", "rgb_array", "human"]
RENDER_FPS = 4
_WINDOW_GAMES = 4  # More than this wouldn't fit a screen.


def wants_color(engine: Engine[Any]) -> bool:
    return bool(engine.options.color and not os.environ.get("NO_COLOR"))


class Renderer:
    def __init__(self, mode: Any) -> None:
        self.mode = None if mode is None else checks.choice("render_mode", mode, RENDER_MODES)
        self.window = None
        # These import the optional libraries, so a missing one is reported at construction.
        if mode in ("rgb_array", "human"):
            import grid_envs.display.canvas  # noqa: F401
        if mode == "human":
            from grid_envs.display.window import Window

            self.window = Window()

    def frames(self, engine: Engine[Any], fps: float) -> tuple[Any, ...] | None:
        """A frame per game. In `human` mode, show the first few games instead."""
        if self.mode == "ansi":
            color = wants_color(engine)
            return tuple(engine.scene(game).text(color) for game in range(engine.count))
        if self.mode == "rgb_array":
            return tuple(engine.scene(game).picture() for game in range(engine.count))
        if self.window is not None:
            shown = [engine.scene(g).picture() for g in range(min(engine.count, _WINDOW_GAMES))]
            across = math.ceil(math.sqrt(len(shown)))
            shown += [np.zeros_like(shown[0])] * (-len(shown) % across)
            rows = [np.hstack(shown[j : j + across]) for j in range(0, len(shown), across)]
            self.window.show(np.vstack(rows), fps)
        return None

    def close(self) -> None:
        if self.window is not None:
            self.window.close()
