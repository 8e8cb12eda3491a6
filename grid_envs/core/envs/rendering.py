"""The render modes, for the single and the vector env."""

import math
import os

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.rules.game import Game
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints

Frame = str | Array

RENDER_MODES = ["ansi", "rgb_array", "human"]
LIST_MODES = {"ansi_list": "ansi", "rgb_array_list": "rgb_array"}  # These collect frames.
RENDER_FPS = 4
_WINDOW_GAMES = 4  # More than this wouldn't fit a screen.


def wants_color(engine: Engine[Game]) -> bool:
    return bool(engine.options.color and not os.environ.get("NO_COLOR"))


class Renderer:
    """Renders an engine's games in one render mode."""

    def __init__(self, mode: object) -> None:
        self.mode = None if mode is None else checks.choice("render_mode", mode, RENDER_MODES)
        self.window = None
        # These import the optional libraries, so a missing one is reported at construction.
        if mode in ("rgb_array", "human"):
            import grid_envs.display.canvas  # noqa: F401
        if mode == "human":
            from grid_envs.display.window import Window

            self.window = Window()

    def frame(self, engine: Engine[Game], game: int) -> Frame | None:
        """Return one game's text or picture, or None in a mode that returns neither."""
        if self.mode == "ansi":
            return engine.scene(game).text(wants_color(engine))
        return engine.scene(game).picture() if self.mode == "rgb_array" else None

    def show(self, engine: Engine[Game], fps: float) -> None:
        """In `human` mode, show the first few games."""
        if self.window is not None:
            games = range(min(engine.count, _WINDOW_GAMES))
            self.window.show(_tiled([engine.scene(game).picture() for game in games]), fps)

    def close(self) -> None:
        if self.window is not None:
            self.window.close()


class FrameLists:
    """Each game's frames since it began or was last rendered, as `RenderCollection` keeps them."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self.frames: dict[int, list[Frame | None]] = {}
        self.episodes: dict[int, int] = {}  # The number of the episode that a game's frames show.

    def add(self, engine: Engine[Game], games: Ints) -> None:
        for game in games.tolist():
            episode = int(engine.episodes.numbers[game])
            if self.episodes.get(game) != episode:
                self.episodes[game] = episode
                self.frames[game] = []
            self.frames.setdefault(game, []).append(self._renderer.frame(engine, game))

    def pop(self, game: int) -> list[Frame | None]:
        return self.frames.pop(game, [])


def _tiled(pictures: list[Array]) -> Array:
    """Join pictures of one size in a grid that is about square, and leave spare places black."""
    columns = math.ceil(math.sqrt(len(pictures)))
    spare = -len(pictures) % columns
    tiles = pictures + [np.zeros_like(pictures[0])] * spare
    rows = [np.hstack(tiles[first : first + columns]) for first in range(0, len(tiles), columns)]
    return np.vstack(rows)
