"""Watching an agent play one episode."""

import dataclasses
import os
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.permissions import permitting
from grid_envs.display.scene import Scene
from grid_envs.evaluation.batch_runner import SEEDS_APART
from grid_envs.evaluation.seating import AS_IN_OPTIONS, Seating
from grid_envs.evaluation.seeded_batch import Games
from grid_envs.records.record import MAX_ACTIONS, Record
from grid_envs.registry import preset
from grid_envs.support import checks
from grid_envs.ui import animation, terminal
from grid_envs.ui.record_file import RecordFile

_SECONDS_BETWEEN_SAVES = 1.0  # An agent may make thousands of moves a second.


def watch(
    env_id: str,
    agent: object,
    seed: int | None = None,
    *,
    options: Mapping[str, object] | None = None,
    opponent: object = None,
    fps: float | None = None,
    gif: str | os.PathLike[str] | None = None,
    record: str | os.PathLike[str] | None = None,
    max_steps: int = 200_000,
    every_frame: bool = True,
    seat: int | None = None,
    trust: bool = False,
    may_differ: Iterable[str] = (),
) -> Record:
    """Animate an episode as ANSI text, in a terminal or a notebook, and return its record.

    Given the `seed` and `seat` of one of `evaluate(...).games`, `watch` shows that game.

    :param agent: Anything that `agents.make` takes.
    :param options: The env's options. With `opponent=None` among them, the agent plays itself.
    :param opponent: Who plays the other seats, as for `evaluate`.
    :param fps: Moves a second. The default depends on the game.
    :param gif: A file that gets the animation.
    :param record: A file that gets the game's record. It is written every second.
    :param max_steps: Stop after this many of the agent's moves.
    :param every_frame: If False, output that goes to a pipe or file gets only the last position.
    :param seat: The agent's seat, in place of the option of that name. The default is the first.
    :param trust: Open model files that need more than the allow-list. Such files can run code.
    :param may_differ: What may differ from a model's training, as for `agents.make`.
    """
    given = checks.mapping("options", {} if options is None else options)
    asked = make_options(env_id, **given)
    seats_per_start = asked.players if asked.seat == "random" else 1
    if seat is not None:
        given["seat"] = seat
    if opponent is None:
        plays_itself = "opponent" in given and given["opponent"] is None
        opponent = agent if plays_itself else AS_IN_OPTIONS
    seed = secrets.randbits(63) if seed is None else checks.integer("seed", seed, 0)
    fps = preset(env_id).family.fps if fps is None else checks.number("fps", fps, 0.01)
    max_steps = checks.integer("max_steps", max_steps, 1, MAX_ACTIONS)
    if gif is not None:
        animation.check_gif(gif, agent, opponent)
    with (
        permitting(trust, may_differ, passed_options=given),
        Seating(env_id, agent, given, opponent) as seating,
    ):
        checked = seating.by_seat()[0]
        # An evaluation numbers its games by their seeds, and plays each start from several seats.
        start_number = seed % SEEDS_APART // seats_per_start
        games = Games(checked, [seed], np.array([start_number]))
        games.start_recording(env_id, [seating.names(checked.seat)])
        file = RecordFile(record, games.record(0), agent, opponent)
        scenes: Iterable[Scene] = _scenes(games, seating, max_steps, file)
        try:
            if not every_frame and not animation.redraws():
                scenes = deque(scenes, maxlen=1)  # Play to the end, and keep the last scene.
            animation.animate(scenes, fps, terminal.color_allowed() and checked.color)
        except BaseException:
            # The error may come between a move and its recording, with the score a move ahead.
            file.update(dataclasses.replace(games.record(0), score=None))
            raise
        episode = games.record(0)
        file.update(episode)
    if gif is not None:
        animation.save_gif(episode.scenes(), gif, fps)
    return episode


def _scenes(games: Games, seating: Seating, max_steps: int, file: RecordFile) -> Iterator[Scene]:
    """Play the game, yield a scene for each position, and save the record now and then."""
    yield from games.recorders[0].new_scenes()
    next_save = time.monotonic()
    while len(games.playing) and games.steps[0] < max_steps:
        games.play(games.ask(seating.agent, seating.forfeits))
        if time.monotonic() >= next_save:
            file.update(games.record(0))
            next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
        yield from games.recorders[0].new_scenes()
