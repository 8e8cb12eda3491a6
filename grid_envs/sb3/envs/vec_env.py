"""A native SB3 `VecEnv` over the compiled vector env."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from grid_envs.core.batch.engine import Engine
from grid_envs.core.batch.episode import TERMINATED, Report
from grid_envs.core.batch.reset_options import grouped_by_start
from grid_envs.core.envs.sub_envs import WHOLE_BATCH, SubEnv
from grid_envs.core.envs.vector import GridVectorEnv
from grid_envs.core.envs.vector_step import Endings
from grid_envs.core.rules.game import Game
from grid_envs.pickling import Stored
from grid_envs.sb3.envs.monitoring import MONITOR_NAMES, BatchMonitor
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints

Infos = list[dict[str, Any]]
ResetOptions = dict[str, object]


class GridVecEnv(Stored, VecEnv):
    """Behaves as a `DummyVecEnv` of `Monitor` envs does, and has action masks.

    :ivar next_seeds: Each game's seed for the next reset, or None.
    """

    STORED: ClassVar = {
        "games": "vector_env",
        "monitor": "monitor",
        "full_info": "_full_info",
        "actions": "_actions",
        "next_seeds": "next_seeds",
        "next_options": "_next_options",
    }
    NOT_STORED = ("_seeds", "_options")  # The base class sets these, and this class reads neither.

    def __init__(
        self,
        vector_env: GridVectorEnv[Engine[Game]],
        full_info: bool,
        info_keywords: Sequence[str] = (),
    ) -> None:
        report = vector_env.engine.new_report()
        info_keys = vector_env.engine.info(report.masks, report.flags, report.numbers)
        for key in info_keywords:
            checks.choice("an info keyword", key, info_keys)
        self.vector_env = vector_env
        self.monitor = BatchMonitor(vector_env.num_envs, info_keywords)
        self._full_info = full_info
        self._actions: object = None
        super().__init__(
            vector_env.num_envs, vector_env.single_observation_space, vector_env.single_action_space
        )
        self.metadata = SubEnv(vector_env, 0).metadata
        self._clear_next_reset()

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Set the seeds of the next reset. Game `i` gets `seed + i`."""
        self.next_seeds = list(super().seed(seed))
        return self.next_seeds

    def set_options(self, options: list[ResetOptions] | ResetOptions | None = None) -> None:
        """Set the options of the next reset: one dict for all games, or a dict for each."""
        if options is None:
            options = {}
        if isinstance(options, dict):
            options = [options] * self.num_envs
        self._next_options = copy.deepcopy(options)

    def reset(self) -> VecEnvObs:
        """Start every game, with the seeds and options that were set for it."""
        if len(self._next_options) != self.num_envs:
            raise ValueError(
                f"options must list {self.num_envs} dicts, not {len(self._next_options)}"
            )
        engine = self.vector_env.engine
        groups = grouped_by_start(self._next_options, engine.start_depths, engine.options.players)
        report = self.vector_env.reset_groups(self.next_seeds, groups)
        self._clear_next_reset()
        self.monitor.reset()
        self.reset_infos = self._infos(report)
        return self._observations(report)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        report, endings = self.vector_env.advance(self._actions)
        self.monitor.add_step(report.rewards)
        if self._full_info:
            infos = self._infos(report, common={"TimeLimit.truncated": False})
        else:
            infos = [{} for _ in range(self.num_envs)]
        if endings is None:
            dones = np.zeros(self.num_envs, np.bool_)
        else:
            dones = endings.ended
            self._end_episodes(endings, report, infos)
        return self._observations(report), report.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        """Which actions are legal now, `(n_envs, actions)`."""
        return self.vector_env.action_masks()

    def configure(self, **changes: object) -> None:
        """Change options of every game. A change that would alter the spaces is refused."""
        self.vector_env.configure(**changes)

    def set_opponent(self, opponent: object, trust: bool = False) -> None:
        """Change who plays the other seats of every game."""
        self.vector_env.call("set_opponent", opponent, trust)

    def close(self) -> None:
        self.vector_env.close()
        self.monitor.close()

    def get_images(self) -> Sequence[Array | None]:
        if self.render_mode != "rgb_array":
            problem = f"get_images needs render_mode='rgb_array', not {self.render_mode!r}"
            warnings.warn(problem, stacklevel=2)
            return [None] * self.num_envs
        return list(self.vector_env.render())

    def render(self, mode: str | None = None) -> Any:
        """As in SB3, but `"ansi"` frames are returned as one string."""
        if self.render_mode == "ansi" and mode in (None, "ansi"):
            return "\n".join(self.vector_env.render())
        if self.render_mode == "human" and mode in (None, "human"):
            return self.vector_env.render()
        return super().render(mode)

    @property
    def envs(self) -> list[SubEnv]:
        """Each game, with the attributes and methods of a single env."""
        return self.vector_env.envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Each game's attribute, as a single env inside a `Monitor` has it."""
        if attr_name == "board" and indices is None:
            return list(self.vector_env.board)
        return [self._attribute(game, attr_name) for game in self._selected(indices)]

    def has_attr(self, attr_name: str) -> bool:
        try:
            self._attribute(0, attr_name)
        except gym.error.ResetNeeded:  # The attribute exists, but has no value yet.
            return True
        except AttributeError:
            return False
        return True

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        """Change an option, for all games at once. Or give some games any other attribute."""
        games = self._selected(indices)
        is_option = attr_name in self.vector_env.engine.options.as_dict()
        if is_option and len(set(games)) == self.num_envs:
            self.configure(**{attr_name: value})
        else:
            for game in games:
                setattr(SubEnv(self.vector_env, game), attr_name, value)

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **kwargs: object
    ) -> list[Any]:
        """Call each game's method.

        `set_opponent`, `configure` and `close` run once, for all games. Without `indices`,
        `get_state` and `set_state` do so too, and their state is that of the whole batch.
        """
        if method_name in ("get_state", "set_state") and indices is None:
            return [getattr(self.vector_env, method_name)(*args, **kwargs)] * self.num_envs
        if method_name == "action_masks" and indices is None:
            return list(self.vector_env.action_masks(*args, **kwargs))
        games = self._selected(indices)
        if method_name not in WHOLE_BATCH:
            return [self._attribute(game, method_name)(*args, **kwargs) for game in games]
        if len(set(games)) != self.num_envs:
            raise ValueError(f"{method_name} applies to all games at once: leave out indices")
        return [getattr(self, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Answer for the wrappers whose work is built in: `Monitor`, and any `TimeLimit`."""
        built_in: list[type] = [Monitor]
        if getattr(SubEnv(self.vector_env, 0).spec, "max_episode_steps", None) is not None:
            built_in.append(gym.wrappers.TimeLimit)
        is_wrapped = any(issubclass(wrapper, wrapper_class) for wrapper in built_in)
        return [is_wrapped] * len(self._selected(indices))

    def _clear_next_reset(self) -> None:
        self.next_seeds = [None] * self.num_envs
        self.set_options(None)

    def _selected(self, indices: VecEnvIndices) -> list[int]:
        """The games that `indices` names. As in a list, a negative index counts from the end."""
        every_game = range(self.num_envs)
        if indices is None:
            return list(every_game)
        if isinstance(indices, int):
            return [every_game[indices]]
        return [every_game[index] for index in indices]

    def _attribute(self, game: int, name: str) -> Any:
        if name in MONITOR_NAMES:
            return self.monitor.get(game, name)
        try:
            return getattr(SubEnv(self.vector_env, game), name)
        except AttributeError:
            return getattr(self.vector_env, name)

    def _observations(self, report: Report) -> VecEnvObs:
        observations: VecEnvObs = self.vector_env.engine.observations(
            report.observations, report.masks
        )
        return observations

    def _infos(
        self, report: Report, games: Ints | None = None, common: Mapping[str, object] = {}
    ) -> Infos:
        """An info dict for each of `games`, or for all, with the entries of `common` added.

        Most values are the same in all games, so it is quickest to copy the first game's dict and
        then put in what differs.
        """
        _, masks, _, flags, numbers = report
        if games is not None:
            masks = masks.take(games, 0)
            flags = flags.take(games, 1)
            numbers = numbers.take(games, 1)
        first_info = {}
        varying = {}
        for key, column in self.vector_env.engine.info(masks, flags, numbers).items():
            values = column.tolist() if column.ndim == 1 else column
            first_info[key] = values[0]
            if column.ndim > 1 or values.count(values[0]) < len(values):
                varying[key] = values
        first_info.update(common)
        infos = [first_info.copy() for _ in range(len(masks))]
        for key, values in varying.items():
            for info, value in zip(infos, values, strict=True):
                info[key] = value
        return infos

    def _end_episodes(self, endings: Endings, after_reset: Report, infos: Infos) -> None:
        """Give each game that has ended the last info of its episode, as SB3 expects it."""
        games, before_reset, _ = endings
        last_infos = self._infos(before_reset, games)
        reset_infos = self._infos(after_reset, games)
        last_observations = endings.observations(self.vector_env.engine)
        terminations = before_reset.flags[TERMINATED, games].tolist()
        for game, info, reset_info, observation, terminated in zip(
            games.tolist(), last_infos, reset_infos, last_observations, terminations, strict=True
        ):
            info["terminal_observation"] = observation
            info["TimeLimit.truncated"] = not terminated
            infos[game] = info
            self.reset_infos[game] = reset_info
        self.monitor.finish(games, infos)
