"""The render modes, for the single and the vector env."""

import os
from typing import Any

from grid_envs.core import checks
from grid_envs.core.engine import Engine

RENDER_MODES = ["ansi"]
RENDER_FPS = 4


def checked_render_mode(mode: Any) -> str | None:
    return None if mode is None else checks.choice("render_mode", mode, RENDER_MODES)


def render(engine: Engine[Any], game: int, mode: str | None) -> Any:
    """Draw one game in the given mode."""
    if mode is None:
        return None
    return engine.text(game, engine.options.color and not os.environ.get("NO_COLOR"))
