"""The render modes, for the single and the vector env."""

import math
import os
from typing import Any

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints

Frame = str | Array

RENDER_MODES = ["ansi", "rgb_array", "human"]
LIST_MODES = {"ansi_list": "ansi", "rgb_array_list": "rgb_array"}  # These collect frames.
RENDER_FPS = 4
_WINDOW_GAMES = 4  # More than this wouldn't fit a screen.


def wants_color(engine: Engine[Any]) -> bool:
    return bool(engine.options.color and not os.environ.get("NO_COLOR"))


class Renderer:
    """Draws an engine's games in one render mode."""

    def __init__(self, mode: object) -> None:
        self.mode = None if mode is None else checks.choice("render_mode", mode, RENDER_MODES)
        self.window = None
        # These import the optional libraries, so a missing one is reported at construction.
        if mode in ("rgb_array", "human"):
            import grid_envs.display.canvas  # noqa: F401
        if mode == "human":
            from grid_envs.display.window import Window

            self.window = Window()

    def frame(self, engine: Engine[Any], game: int) -> Frame | None:
        """One game's text or picture, in a mode that returns any."""
        if self.mode == "ansi":
            return engine.scene(game).text(wants_color(engine))
        return engine.scene(game).picture() if self.mode == "rgb_array" else None

    def show(self, engine: Engine[Any], fps: float) -> None:
        """In `human` mode, show the first few games."""
        if self.window is not None:
            shown = [engine.scene(g).picture() for g in range(min(engine.count, _WINDOW_GAMES))]
            across = math.ceil(math.sqrt(len(shown)))
            shown += [np.zeros_like(shown[0])] * (-len(shown) % across)
            rows = [np.hstack(shown[j : j + across]) for j in range(0, len(shown), across)]
            self.window.show(np.vstack(rows), fps)

    def close(self) -> None:
        if self.window is not None:
            self.window.close()


class FrameLists:
    """Each game's frames since it began or was last rendered, as `RenderCollection` keeps them."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._frames: dict[int, list[Frame | None]] = {}
        self._numbers: dict[int, int] = {}  # The episode that a game's frames belong to.

    def add(self, engine: Engine[Any], games: Ints) -> None:
        for game, number in zip(
            games.tolist(), engine.episodes.numbers[games].tolist(), strict=True
        ):
            if self._numbers.get(game) != number:
                self._numbers[game], self._frames[game] = number, []
            self._frames.setdefault(game, []).append(self._renderer.frame(engine, game))

    def pop(self, game: int) -> list[Frame | None]:
        return self._frames.pop(game, [])
