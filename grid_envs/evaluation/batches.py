"""Playing many seeded games batch by batch, with their progress and their records."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from grid_envs.core.defaults.metrics import Columns
from grid_envs.evaluation.games import Games
from grid_envs.records.record_folder import save_episode
from grid_envs.support import checks, files
from grid_envs.support.arrays import Ints
from grid_envs.support.console import progress_bar

BATCH = 1024
SEEDS_APART = 10_000_000  # No evaluation or tournament uses more seeds than this.


def first_seed(seed: int) -> int:
    """Where the seeds of the games begin, so that no two values of `seed` share one."""
    return checks.integer("seed", seed, 0) * SEEDS_APART


def in_batches(numbers: Ints) -> Iterator[Ints]:
    return (numbers[first : first + BATCH] for first in range(0, len(numbers), BATCH))


def step_limit(max_steps: int) -> Callable[[int], bool]:
    """A `goes_on` for `Batches`."""
    limit = checks.integer("max_steps", max_steps, 1)
    return lambda steps: steps < limit


class Batches(ExitStack):
    """Plays batches to their ends. Each game is saved as it ends, so an interruption loses none.

    Game `j` becomes `episode-00000j.json`, counting on from any such files already in the folder.

    :param goes_on: Is asked before each step, with the number made, whether a batch may go on.
    """

    def __init__(
        self,
        env_id: str,
        total: int,
        goes_on: Callable[[int], bool],
        label: str | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        self._env_id = env_id
        self._folder = folder
        self._goes_on = goes_on
        if folder is not None:
            files.check_folder(folder)
            taken = (re.fullmatch(r"episode-(\d+)\.json", p.name) for p in Path(folder).glob("*"))
            self._first = max((int(match[1]) + 1 for match in taken if match), default=0)
        self._bar = self.enter_context(progress_bar(label is not None))
        self._task = self._bar.add_task(label or "", total=total)

    def play(
        self, games: Games, numbers: Ints, names: list[list[str]], ask: Callable[[], Ints]
    ) -> Columns:
        """Play what `ask` answers, and return how each game went. `names` are by seat."""
        if self._folder is not None:
            games.start_recording(self._env_id, names)
        self._keep(games, np.flatnonzero(games.engine.over()), numbers)
        for steps in itertools.count():
            if not (len(games.playing) and self._goes_on(steps)):
                break
            self._keep(games, games.play(ask()), numbers)
        self._keep(games, games.playing, numbers)
        return {
            "number": numbers,
            "start": games.starts,
            "steps": games.steps,
            "forfeit": games.forfeited,
            "unfinished": ~(games.engine.episodes.terminated | games.forfeited),
        }

    def _keep(self, games: Games, ended: Ints, numbers: Ints) -> None:
        self._bar.advance(self._task, len(ended))
        if self._folder is not None:
            for game in ended.tolist():
                save_episode(games.record(game), self._folder, self._first + int(numbers[game]))


def in_order(parts: list[Columns]) -> Columns:
    """Join the results of batches, in the order of the games' numbers."""
    order = np.concatenate([part["number"] for part in parts]).argsort()
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
