"""A native SB3 `VecEnv` over the compiled vector env."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from grid_envs.core.episode import TERMINATED, TRUNCATED, Report
from grid_envs.core.making import make_vector
from grid_envs.core.vector import Endings, GridVectorEnv
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints


def make_vec_env(
    id: str, n_envs: int, seed: int | None = None, *, full_info: bool = True, **options: Any
) -> "GridVecEnv":
    """Make `n_envs` games that step together. Game `i` gets `seed + i`.

    `options` are those of `gym.make`, and `threads`. With `full_info=False` only a game that has
    just ended gets an info dict with anything in it, which saves most of the step's time.
    """
    games = make_vector(
        id, checks.integer("n_envs", n_envs, 1), autoreset_mode=AutoresetMode.SAME_STEP, **options
    )
    env = GridVecEnv(games, checks.flag("full_info", full_info))
    if seed is not None:
        env.seed(checks.integer("seed", seed, 0))
    return env


class GridVecEnv(VecEnv):
    """Has masks, `terminal_observation`, `TimeLimit.truncated` and `episode` statistics."""

    def __init__(self, games: GridVectorEnv[Any], full_info: bool) -> None:
        self.games = games
        self._full_info = full_info
        self._returns = np.zeros(games.num_envs)
        self._lengths = np.zeros(games.num_envs, np.int64)
        self._began = time.time()
        self._actions: Any = None
        super().__init__(games.num_envs, games.single_observation_space, games.single_action_space)

    def reset(self) -> Any:
        first = self._options[0]
        if all(options is first for options in self._options) or not any(self._options):
            observations, _ = self.games.reset(seed=self._seeds, options=first or None)
        else:
            self.games.reset()
            for game, options in enumerate(self._options):
                only = {"reset_mask": np.arange(self.num_envs) == game}
                observations, _ = self.games.reset(seed=self._seeds, options=options | only)
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        report = self.games.engine.new_report()
        self.games.engine.look(report)
        self.reset_infos = self._infos(report, np.arange(self.num_envs))
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Array, Array, list[dict[str, Any]]]:
        report, endings = self.games.advance(self._actions)
        outcome = report if endings is None else endings.report
        self._returns += outcome.rewards
        self._lengths += 1
        if self._full_info:
            infos = self._infos(outcome, np.arange(self.num_envs))
            for info in infos:
                info["TimeLimit.truncated"] = False
        else:
            infos = [{} for _ in range(self.num_envs)]
        if endings is not None:
            self._close_episodes(endings, report, infos)
        observations = self.games.engine.observations(report.observations, report.masks)
        dones = outcome.flags[TERMINATED] | outcome.flags[TRUNCATED]
        return observations, outcome.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        """Which actions are legal now, `(n_envs, actions)`."""
        return self.games.action_masks()

    def set_opponent(self, opponent: Any) -> None:
        """Change who plays the other seats of every in-a-row game."""
        self.env_method("set_opponent", opponent)

    def close(self) -> None:
        self.games.close()

    def get_images(self) -> Sequence[Array | None]:
        return self.env_method("render")

    def render(self, mode: str | None = None) -> Any:
        if self.render_mode == "ansi":
            return "\n".join(self.games.render())
        return super().render(mode)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        per_game = {"observation_space", "action_space"}
        value = getattr(self.games, f"single_{attr_name}" if attr_name in per_game else attr_name)
        return [value[i] if attr_name == "board" else value for i in self._get_indices(indices)]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "board" or hasattr(self.games, attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(attr_name, indices)
        setattr(self.games, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """`action_masks` and `render` answer per game. Any other method runs once, for all."""
        if method_name in ("action_masks", "render"):
            rows = getattr(self.games, method_name)(*args, **kwargs)
            rows = [None] * self.num_envs if rows is None else rows
            return list(rows) if indices is None else [rows[i] for i in self._get_indices(indices)]
        self._require_all(method_name, indices)
        return [getattr(self.games, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # SB3 asks this to learn whether infos carry `episode` statistics, and they do.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _require_all(self, name: str, indices: VecEnvIndices) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise ValueError(f"{name} applies to all games at once: leave out indices")

    def _infos(self, report: Report, games: Ints) -> list[dict[str, Any]]:
        flags, counts = report.flags[:, games].T.tolist(), report.counts[:, games].T.tolist()
        return list(map(self.games.engine.info, report.masks[games], flags, counts))

    def _close_episodes(self, endings: Endings, new: Report, infos: list[dict[str, Any]]) -> None:
        games, last = endings
        seconds = round(time.time() - self._began, 6)
        final, first = self._infos(last, games), self._infos(new, games)
        for game, info, reset_info in zip(games.tolist(), final, first, strict=True):
            observation = last.observations[game].copy()
            infos[game] = info | {
                "terminal_observation": self.games.engine.observations(
                    observation, last.masks[game]
                ),
                "TimeLimit.truncated": not last.flags[TERMINATED, game],
                "episode": {
                    "r": self._returns.item(game),
                    "l": self._lengths.item(game),
                    "t": seconds,
                },
            }
            self.reset_infos[game] = reset_info
        self._returns[games], self._lengths[games] = 0, 0
