"""The folder that gets a record of every game."""

import os
import re
from pathlib import Path

from grid_envs.evaluation.games import Games
from grid_envs.records.episodes import save_episode
from grid_envs.records.record import recording_class
from grid_envs.support.arrays import Ints


class RecordFolder:
    """Game `j` becomes `episode-00000j.json`, counting on from any such files already there."""

    def __init__(self, env_id: str, folder: str | os.PathLike[str]) -> None:
        recording_class(env_id)  # A family that has none is refused before any game is played.
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        taken = (re.fullmatch(r"episode-(\d+)\.json", path.name) for path in self._folder.iterdir())
        self._first = max((int(match[1]) + 1 for match in taken if match), default=0)

    def save(self, games: Games, numbers: Ints) -> None:
        for game, number in enumerate(numbers.tolist()):
            save_episode(games.record(game), self._folder, self._first + number)
