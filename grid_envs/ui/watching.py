"""Watching an agent play one episode."""

import itertools
import os
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from grid_envs import agents, records
from grid_envs.core.making import make_env, make_options
from grid_envs.core.scene import Scene
from grid_envs.inarow.options import InARowOptions
from grid_envs.records.formats import writer
from grid_envs.records.record import MAX_ACTIONS, Record, Recorder
from grid_envs.support import checks
from grid_envs.ui import animation, terminal


def watch(
    env_id: str,
    agent: Any,
    seed: int | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    opponent: Any = None,
    fps: float | None = None,
    gif: str | os.PathLike[str] | None = None,
    record: str | os.PathLike[str] | None = None,
    max_steps: int = 200_000,
    every_frame: bool = True,
) -> Record:
    """Animate an episode as ANSI text, and return its record.

    `agent` and `opponent` take what `evaluate` takes. Without `every_frame`, output that doesn't
    go to a terminal gets only the last position.
    """
    given = dict(options or {})
    if given.get("opponent") is not None:  # It may be any agent, unlike the env's own option.
        named = given.pop("opponent")
        opponent = named if opponent is None else opponent
    game = make_options(env_id, **given)
    seats = [agent]
    if isinstance(game, InARowOptions):
        seats, given = _seating(game, agent, opponent), given | {"opponent": None}
    elif opponent is not None:
        raise ValueError(f"{env_id} has one player: leave out the opponent")
    fps = default_fps(len(seats) > 1) if fps is None else checks.number("fps", fps, 0.01)
    max_steps = checks.integer("max_steps", max_steps, 1, MAX_ACTIONS)
    if gif is not None:
        import grid_envs.display.canvas  # noqa: F401 (a missing extra shows before the game, not after)
    with ExitStack() as owned:
        env = owned.enter_context(make_env(env_id, **given))
        players = []
        for number, who in enumerate(seats):
            made = agents.make(who, env, None if seed is None else seed + number)
            players.append(made if made is who else owned.enter_context(made))
        env.reset(seed=seed)
        recorder = Recorder(env, [w if isinstance(w, str) else type(w).__name__ for w in seats])
        if record is not None:
            writer(record)(recorder.record())

        def scenes() -> Iterator[Scene]:
            yield env.engine.scene(0)
            while not env.engine.over()[0]:
                action = players[env.engine.seats()[0]].act(env)
                env.step(action)
                recorder.note(action)
                yield env.engine.scene(0)

        shown: Any = itertools.islice(scenes(), max_steps + 1)
        if not (every_frame or sys.stdout.isatty()):
            shown = deque(shown, maxlen=1)
        try:
            animation.animate(shown, fps, terminal.color_allowed() and game.color)
        finally:  # Also after Ctrl-C: what was seen is kept.
            episode = recorder.record()
            if record is not None:
                records.save(episode, record)
    if gif is not None:
        animation.save_gif(episode.scenes(), Path(gif), fps)
    return episode


def default_fps(in_a_row: bool) -> float:
    return 3 if in_a_row else 30


def _seating(game: InARowOptions, agent: Any, opponent: Any) -> list[Any]:
    """Who plays each seat. The agent takes the first unless the options give it another."""
    opponent = (game.opponent or agent) if opponent is None else opponent
    others = (
        list(opponent) if isinstance(opponent, list | tuple) else [opponent] * (game.players - 1)
    )
    if len(others) != game.players - 1:
        raise ValueError(f"give one opponent, or one for each of {game.players - 1} other seats")
    order = deque([agent, *others])
    order.rotate(game.seat if isinstance(game.seat, int) else 0)
    return list(order)
