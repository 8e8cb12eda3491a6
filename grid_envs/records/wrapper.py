"""The Gymnasium wrapper that writes a record of each episode."""

import os
from pathlib import Path
from typing import Any, ClassVar, SupportsFloat, SupportsInt, TypeVar, cast

import gymnasium as gym

from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import GridEnv
from grid_envs.core.rules.game import Game
from grid_envs.pickling import Stored
from grid_envs.records.episode_recorder import EpisodeRecorder
from grid_envs.records.record_folder import episode_number, save_episode
from grid_envs.support.files import check_folder

ObsT = TypeVar("ObsT")
ActT = TypeVar("ActT", bound=SupportsInt)


class RecordEpisodes(Stored, gym.Wrapper[ObsT, ActT, ObsT, ActT], gym.utils.RecordConstructorArgs):
    """Writes `episode-000000.json`, `episode-000001.json`, ... to `folder`, past any already there.

    An episode that `reset` or `close` cuts off is written too. After `set_state`, a record holds
    the moves that led to its last position. Wrappers that change actions belong outside this one.
    """

    STORED: ClassVar = {
        "folder": "folder",
        "last_path": "last_path",
        "recorder": "_recorder",
        "unsaved": "_unsaved",
        "next_number": "_next_number",
    }

    def __init__(self, env: gym.Env[ObsT, ActT], folder: str | os.PathLike[str]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, folder=folder)
        gym.Wrapper.__init__(self, env)
        if not isinstance(env.unwrapped, GridEnv):
            raise TypeError(f"RecordEpisodes takes a single grid_envs environment, not {env}")
        check_folder(folder)
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.last_path: Path | None = None
        self._recorder: EpisodeRecorder | None = None
        self._unsaved = False
        self._next_number = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ObsT, dict[str, Any]]:
        self._write()
        result = self.env.reset(seed=seed, options=options)
        self._recorder = EpisodeRecorder(self._grid_env)
        return result

    def step(self, action: ActT) -> tuple[ObsT, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._recorder is None:  # There is no episode, or `set_state` brought one.
            self._recorder = EpisodeRecorder(self._grid_env, from_a_state=True)
        self._recorder.catch_up()
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._recorder.note(action)
        self._unsaved = True
        if terminated or truncated:
            self._write()
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        self._write()
        super().close()

    @property
    def _grid_env(self) -> GridEnv[Engine[Game]]:
        return cast(GridEnv[Engine[Game]], self.env.unwrapped)

    def _write(self) -> None:
        if self._recorder is not None and self._unsaved:
            self._recorder.catch_up()
            self.last_path = save_episode(self._recorder.record(), self.folder, self._next_number)
            self._next_number = episode_number(self.last_path) + 1
            self._unsaved = False
