"""Showing a sequence of scenes: animated, stepped through by keys, or as a GIF."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from grid_envs.display.scene import Scene
from grid_envs.support.console import is_terminal, show
from grid_envs.support.files import check_output, replacing
from grid_envs.ui import notebook, terminal

MAX_GIF_FRAMES = 500
# Positions that come quicker than the output can show them are skipped.
_SCREEN_FPS = 60
_NOTEBOOK_FPS = 15
_LAST_FRAME_MS = 2500
_MIN_FRAME_MS = 20  # GIF viewers slow down any shorter frame.
_MAX_FRAME_MS = 60_000
_PALETTE_SAMPLES = 8
_KEYS = "Left, Right: step   Up, Down: 10 steps   Home, End   Space: play   q: quit"


def redraws() -> bool:
    """Whether the output is one in which a frame can replace the last."""
    return notebook.is_running() or is_terminal(sys.stdout)


def animate(scenes: Iterable[Scene], fps: float, color: bool) -> None:
    """Draw the scenes in place, `fps` a second. Into a pipe or file, print them all at once."""
    if notebook.is_running():
        _pace(scenes, fps, color, notebook.new_output(), _NOTEBOOK_FPS)
    elif is_terminal(sys.stdout):
        with terminal.full_screen() as screen:
            _pace(scenes, fps, color, screen.draw, _SCREEN_FPS)
    else:
        for scene in scenes:
            show(scene.text(color))


def _pace(
    scenes: Iterable[Scene], fps: float, color: bool, draw: Callable[[str], None], most_fps: float
) -> None:
    """Go through `fps` scenes a second, but `draw` at most `most_fps` of them, and the last one."""
    next_time = -math.inf
    last_drawn = -math.inf
    for scene in scenes:
        time.sleep(max(next_time - time.monotonic(), 0))
        now = time.monotonic()
        # After a slow move, catch up by half a frame at most.
        next_time = max(next_time, now - 0.5 / fps) + 1 / fps
        if now - last_drawn >= 1 / most_fps:
            draw(scene.text(color))
            last_drawn = now
    draw(scene.text(color))


def browse(scenes: Sequence[Scene], title: str, fps: float, color: bool) -> None:
    """Step forward and back with the keyboard."""
    place = 0
    last = len(scenes) - 1
    playing = False
    steps = {"right": 1, "d": 1, "n": 1, terminal.ENTER: 1, "left": -1, "a": -1, "p": -1}
    steps |= {"down": 10, "up": -10, "end": last, "home": -last}
    with terminal.full_screen() as screen, terminal.keyboard() as keys:
        while True:
            screen.draw(f"{title}\n{scenes[place].text(color)}Move {place} of {last}\n{_KEYS}")
            key = keys.read(1 / fps if playing else None)
            if key is None:  # It is time for the next move.
                place += 1
            elif key.lower() in ("q", "e", terminal.END_OF_INPUT):
                return
            else:
                place += steps.get(key.lower(), 0)
                playing = key == " " and not playing
            place = min(max(place, 0), last)
            playing = playing and place < last


def check_gif(path: str | os.PathLike[str], *inputs: object) -> None:
    """Refuse, before the work, a file that `save_gif` can't write or that is an input."""
    check_output(path, *inputs, endings=[".gif"])
    import grid_envs.display.canvas  # noqa: F401 (the import says if the extra is missing)


def save_gif(scenes: Sequence[Scene], path: str | os.PathLike[str], fps: float) -> None:
    """Write an animation. A long game keeps `MAX_GIF_FRAMES` evenly spaced scenes."""
    from grid_envs.display.canvas import Image

    chosen = np.linspace(0, len(scenes) - 1, min(len(scenes), MAX_GIF_FRAMES)).round().astype(int)
    # One palette for all frames lets the file store only what changes.
    sampled = [*chosen[:: len(chosen) // _PALETTE_SAMPLES + 1], chosen[-1]]
    samples = np.vstack([scenes[index].picture() for index in sampled])
    palette = Image.fromarray(samples).quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (
        Image.fromarray(scenes[index].picture()).quantize(palette=palette, dither=Image.Dither.NONE)
        for index in chosen
    )
    frame_ms = min(max(round(1000 / fps), _MIN_FRAME_MS), _MAX_FRAME_MS)
    # For a single frame, Pillow takes a number and not a list.
    durations = [frame_ms] * len(rest) + [_LAST_FRAME_MS] if rest else _LAST_FRAME_MS
    with replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
