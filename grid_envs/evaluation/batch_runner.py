"""Playing many seeded games batch by batch, with their progress and their records."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from grid_envs.core.family_components.metrics import Columns
from grid_envs.evaluation.seeded_batch import Games
from grid_envs.records.record_folder import save_episode
from grid_envs.support import checks, files
from grid_envs.support.arrays import Ints
from grid_envs.support.console import progress_bar

BATCH = 1024  # The most games that are played at once.
SEEDS_APART = 10_000_000  # No evaluation or tournament uses more seeds than this.


def first_seed(seed: int) -> int:
    """Return the seed of an evaluation's first game. No two values of `seed` share a game."""
    return checks.integer("seed", seed, 0) * SEEDS_APART


def in_batches(numbers: Ints) -> Iterator[Ints]:
    """Split the numbers of games into batches."""
    return (numbers[first : first + BATCH] for first in range(0, len(numbers), BATCH))


def step_limit(max_steps: int) -> Callable[[int], bool]:
    """Return a `may_continue` for `Batches` that stops every game after `max_steps`."""
    limit = checks.integer("max_steps", max_steps, 1)
    return lambda steps: steps < limit


class Batches(ExitStack):
    """Plays batches to their ends. Each game is saved as it ends, so an interruption loses none.

    :param total: The number of games in all batches, for the progress bar.
    :param may_continue: Is asked before each step of a batch, with the number of steps so far.
    :param label: The text of the progress bar, or None for no bar.
    :param folder: Where to save game `j` as `episode-00000j.json`. The numbers go on from any such
        files that are there already.
    """

    def __init__(
        self,
        env_id: str,
        total: int,
        may_continue: Callable[[int], bool],
        label: str | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        self._env_id = env_id
        self._folder = folder
        self._may_continue = may_continue
        self._first_file_number = 0
        if folder is not None:
            files.check_folder(folder)
            self._first_file_number = _next_file_number(Path(folder))
        self._bar = self.enter_context(progress_bar(label is not None))
        self._task = self._bar.add_task(label or "", total=total)

    def play(
        self, games: Games, numbers: Ints, names: list[list[str]], ask: Callable[[], Ints]
    ) -> Columns:
        """Play the actions that `ask` gives until the games end, and return how each went.

        :param numbers: The number of each game among those of all batches.
        :param names: For each game, the name of the player in each seat.
        """
        if self._folder is not None:
            games.start_recording(self._env_id, names)
        self._finish(games, np.flatnonzero(games.engine.over()), numbers)
        for steps in itertools.count():
            if len(games.playing) == 0 or not self._may_continue(steps):
                break
            self._finish(games, games.play(ask()), numbers)
        self._finish(games, games.playing, numbers)
        has_result = games.engine.episodes.terminated | games.forfeited
        return {
            "number": numbers,
            "start": games.starts,
            "steps": games.steps,
            "forfeit": games.forfeited,
            "unfinished": ~has_result,
        }

    def _finish(self, games: Games, ended: Ints, numbers: Ints) -> None:
        """Count the games that have ended, and save their records."""
        self._bar.advance(self._task, len(ended))
        if self._folder is not None:
            for game in ended.tolist():
                file_number = self._first_file_number + int(numbers[game])
                save_episode(games.record(game), self._folder, file_number)


def in_order(batches: list[Columns]) -> Columns:
    """Join the results of batches, in the order of the games' numbers."""
    joined = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    order = joined["number"].argsort()
    return {name: column[order] for name, column in joined.items()}


def _next_file_number(folder: Path) -> int:
    matches = (re.fullmatch(r"episode-(\d+)\.json", path.name) for path in folder.glob("*"))
    return max((int(match[1]) + 1 for match in matches if match), default=0)
