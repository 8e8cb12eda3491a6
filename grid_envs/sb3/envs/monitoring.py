"""The episode statistics of SB3's `Monitor`, for a batch of games."""

import os
import time
from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.monitor import Monitor, ResultsWriter

from grid_envs.pickling import Stored
from grid_envs.support.arrays import Bools, Floats, Ints

# The attributes of `Monitor` that list a game's episodes, and the column of the log for each.
_COLUMNS = {"episode_returns": "r", "episode_lengths": "l", "episode_times": "t"}
# The methods of `Monitor`, and the attribute that each returns.
_GETTERS = {
    "get_episode_rewards": "episode_returns",
    "get_episode_lengths": "episode_lengths",
    "get_episode_times": "episode_times",
    "get_total_steps": "total_steps",
}
MONITOR_NAMES = (*_COLUMNS, *_GETTERS, "total_steps", "t_start", "info_keywords")
_DECIMALS = 6  # `Monitor` rounds to as many.


def keep_earlier_files(folder: Path, indices: Iterable[int]) -> None:
    """Rename the files that new monitors would empty. `load_results` still reads them, in order."""
    for index in indices:
        file = folder / f"{index}.{Monitor.EXT}"
        if file.exists():
            file.rename(folder / f"{index}.{time.time_ns()}.{Monitor.EXT}")


class BatchMonitor(Stored):
    """Sums each game's rewards, and logs the return, length and time of every finished episode.

    :ivar started_late: Which games began in mid-game, and so count as no episode. `LateStarts`
        sets this. None means that no game did.
    """

    STORED: ClassVar = {
        "returns": "returns",
        "lengths": "lengths",
        "t_start": "t_start",
        "total_steps": "total_steps",
        "info_keywords": "info_keywords",
        "started_late": "started_late",
        "log": "_log",
        "writers": "_writers",
    }

    def __init__(self, count: int, info_keywords: Sequence[str] = ()) -> None:
        self.returns = np.zeros(count, np.float64)
        self.lengths = np.zeros(count, np.int64)
        self.t_start = time.time()
        self.total_steps = 0
        self.info_keywords = tuple(info_keywords)
        self.started_late: Bools | None = None
        # Packed columns take a third of the memory that lists of floats would.
        self._log: dict[str, array[Any]] = {
            "game": array("q"),
            "r": array("d"),
            "l": array("q"),
            "t": array("d"),
        }
        self._writers: list[ResultsWriter] = []

    def write_to(
        self, folder: str | os.PathLike[str], env_id: str, first_index: int, overwrite: bool
    ) -> None:
        """Also write each game's episodes to a file of its own, which `load_results` reads."""
        header: dict[str, float | str] = {"t_start": self.t_start, "env_id": env_id}
        for index in range(first_index, first_index + len(self.returns)):
            path = str(Path(folder, str(index)))
            self._writers.append(ResultsWriter(path, header, self.info_keywords, overwrite))

    def reset(self) -> None:
        """Begin a new episode in every game, without logging the unfinished ones."""
        self.returns[:] = 0
        self.lengths[:] = 0

    def add_step(self, rewards: Floats) -> None:
        """Account for one step of every game."""
        self.returns += rewards
        self.lengths += 1
        self.total_steps += 1

    def finish(self, games: Ints, infos: Sequence[dict[str, Any]]) -> None:
        """End the episodes of `games`, and add `"episode"` to their entries in `infos`."""
        whole_games = games if self.started_late is None else games[~self.started_late[games]]
        self._log_episodes(whole_games, infos)
        self.returns[games] = 0
        self.lengths[games] = 0

    def get(self, game: int, name: str) -> object:
        """One of `MONITOR_NAMES`, as the `Monitor` of one game would have it."""
        if name in _GETTERS:
            return lambda: self.get(game, _GETTERS[name])
        if name in _COLUMNS:
            is_of_game = np.asarray(self._log["game"]) == game
            return np.asarray(self._log[_COLUMNS[name]])[is_of_game].tolist()
        return getattr(self, name)

    def close(self) -> None:
        for writer in self._writers:
            writer.close()

    def _log_episodes(self, games: Ints, infos: Sequence[dict[str, Any]]) -> None:
        seconds = time.time() - self.t_start
        ended = games.tolist()
        returns = self.returns[games]
        lengths = self.lengths[games].tolist()
        self._log["game"].fromlist(ended)
        self._log["r"].fromlist(returns.tolist())
        self._log["l"].fromlist(lengths)
        self._log["t"].fromlist([seconds] * len(ended))

        rounded_seconds = round(seconds, _DECIMALS)
        rounded_returns = returns.round(_DECIMALS).tolist()
        for game, episode_return, length in zip(ended, rounded_returns, lengths, strict=True):
            episode = {"r": episode_return, "l": length, "t": rounded_seconds}
            for key in self.info_keywords:
                episode[key] = infos[game][key]
            infos[game]["episode"] = episode
            if self._writers:
                self._writers[game].write_row(episode)
