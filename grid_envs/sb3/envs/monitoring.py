"""The episode statistics of SB3's `Monitor`, for a batch of games."""

import os
import time
from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor, ResultsWriter

from grid_envs.support.arrays import Bools, Floats, Ints

_COLUMNS = {"episode_returns": "r", "episode_lengths": "l", "episode_times": "t"}
_GETTERS = {
    "get_episode_rewards": "episode_returns",
    "get_episode_lengths": "episode_lengths",
    "get_episode_times": "episode_times",
    "get_total_steps": "total_steps",
}
MONITOR_NAMES = (*_COLUMNS, *_GETTERS, "total_steps", "t_start", "info_keywords")


def keep_earlier_files(folder: Path, indices: Iterable[int]) -> None:
    """Rename the files that new monitors would empty. `load_results` still reads them, in order."""
    for index in indices:
        if (file := folder / f"{index}.{Monitor.EXT}").exists():
            file.rename(folder / f"{index}.{time.time_ns()}.{Monitor.EXT}")


class BatchMonitor:
    """Sums each game's rewards, and keeps the return, length and time of every finished episode."""

    part_games: Bools | None = None  # Those that began in mid-game, and so are no episodes.

    def __init__(self, count: int, info_keywords: Sequence[str] = ()) -> None:
        self.returns = np.zeros(count, np.float64)
        self.lengths = np.zeros(count, np.int64)
        self.t_start = time.time()
        self.total_steps = 0
        self.info_keywords = tuple(info_keywords)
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
        """Also write each game's episodes to its own file, which `load_results` reads."""
        header: dict[str, float | str] = {"t_start": self.t_start, "env_id": env_id}
        for index in range(first_index, first_index + len(self.returns)):
            path = str(Path(folder, str(index)))
            self._writers.append(ResultsWriter(path, header, self.info_keywords, overwrite))

    def reset(self) -> None:
        self.returns[:], self.lengths[:] = 0, 0

    def count(self, rewards: Floats) -> None:
        """Account for one step of every game."""
        self.returns += rewards
        self.lengths += 1
        self.total_steps += 1

    def finish(self, games: Ints, infos: Sequence[dict[str, Any]]) -> None:
        """End the episodes of `games`, and put `episode` in their own of the batch's `infos`."""
        seconds = time.time() - self.t_start
        whole = games if self.part_games is None else games[~self.part_games[games]]
        returns, lengths, ended = self.returns[whole], self.lengths[whole].tolist(), whole.tolist()
        self.returns[games], self.lengths[games] = 0, 0
        self._log["game"].fromlist(ended)
        self._log["r"].fromlist(returns.tolist())
        self._log["l"].fromlist(lengths)
        self._log["t"].fromlist([seconds] * len(ended))
        seconds = round(seconds, 6)
        for game, paid, length in zip(ended, returns.round(6).tolist(), lengths, strict=True):
            infos[game]["episode"] = episode = {"r": paid, "l": length, "t": seconds}
            for key in self.info_keywords:
                episode[key] = infos[game][key]
            if self._writers:
                self._writers[game].write_row(episode)

    def get(self, game: int, name: str) -> object:
        """One of `MONITOR_NAMES`, as the `Monitor` of one game would have it."""
        if name in _GETTERS:
            return lambda: self.get(game, _GETTERS[name])
        if name in _COLUMNS:
            own = np.asarray(self._log["game"]) == game
            return np.asarray(self._log[_COLUMNS[name]])[own].tolist()
        return getattr(self, name)

    def close(self) -> None:
        for writer in self._writers:
            writer.close()
