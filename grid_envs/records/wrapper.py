"""The Gymnasium wrapper that writes a record of each episode."""

import os
from pathlib import Path
from typing import Any

import gymnasium as gym

from grid_envs.core.envs.env import GridEnv
from grid_envs.records.record import Recorder
from grid_envs.records.record_folder import episode_number, save_episode
from grid_envs.support.files import check_folder


class RecordEpisodes(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Writes `episode-000000.json`, `episode-000001.json`, ... to `folder`, past any already there.

    An episode that `reset` or `close` cuts off is written too. After `set_state`, a record holds
    the moves that led to its last position. Wrappers that change actions belong outside this one.
    """

    def __init__(self, env: gym.Env[Any, Any], folder: str | os.PathLike[str]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, folder=folder)
        super().__init__(env)
        if not isinstance(env.unwrapped, GridEnv):
            raise TypeError(f"RecordEpisodes takes a single grid_envs environment, not {env}")
        self._game: GridEnv[Any] = env.unwrapped
        check_folder(folder)
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.last_path: Path | None = None
        self._recorder: Recorder | None = None
        self._unsaved = False
        self._number = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._write()
        result = self.env.reset(seed=seed, options=options)
        self._recorder = Recorder(self._game)
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self._recorder is None:  # No game, or one that `set_state` brought.
            self._recorder = Recorder(self._game, loaded=True)
        self._recorder.catch_up()
        result = self.env.step(action)
        self._recorder.note(action)
        self._unsaved = True
        if result[2] or result[3]:
            self._write()
        return result

    def close(self) -> None:
        self._write()
        super().close()

    def _write(self) -> None:
        if self._recorder is not None and self._unsaved:
            self._recorder.catch_up()
            self.last_path = save_episode(self._recorder.record(), self.folder, self._number)
            self._number = episode_number(self.last_path) + 1
            self._unsaved = False
