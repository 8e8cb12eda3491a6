"""A native SB3 `VecEnv` over the compiled vector env."""

import functools
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common import env_util
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from grid_envs.core.batch.episode import TERMINATED, Report
from grid_envs.core.batch.reset_options import read_start
from grid_envs.core.envs.factory import make_vector
from grid_envs.core.envs.sub_envs import WHOLE_BATCH, SubEnv
from grid_envs.core.envs.vector import GridVectorEnv
from grid_envs.core.envs.vector_step import Endings
from grid_envs.sb3 import compatibility
from grid_envs.sb3.envs import stock_envs
from grid_envs.sb3.envs.monitoring import MONITOR_NAMES, BatchMonitor, keep_earlier_files
from grid_envs.sb3.models.model_provenance import marked
from grid_envs.sb3.stacking import check_stacks_around
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints

Maker = Callable[..., gym.Env[Any, Any]]
Infos = list[dict[str, Any]]

_NATIVE_MONITOR_KEYWORDS = {"info_keywords", "override_existing"}


def make_vec_env(
    id: str | Maker | None = None,
    n_envs: int = 1,
    seed: int | None = None,
    start_index: int = 0,
    monitor_dir: str | os.PathLike[str] | None = None,
    wrapper_class: Maker | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    vec_env_cls: type[DummyVecEnv | SubprocVecEnv] | None = None,
    vec_env_kwargs: Mapping[str, Any] | None = None,
    monitor_kwargs: Mapping[str, Any] | None = None,
    wrapper_kwargs: Mapping[str, Any] | None = None,
    *,
    env_id: str | Maker | None = None,
    full_info: bool = True,
    **options: object,
) -> VecEnv:
    """Make `n_envs` games that step together. It takes every argument of SB3's `make_vec_env`.

    :param id: The game's ID. `env_id` is SB3's name for it.
    :param seed: Game `i` gets `seed + i`.
    :param monitor_dir: A folder for each game's `monitor.csv`, numbered from `start_index`. Files
        that are there are kept under other names, unless `override_existing` is given.
    :param full_info: With False, only a game that has just ended gets an info dict with anything
        in it, which saves much of the step's time.
    :param options: Those of `gym.make`, and `threads`. `env_kwargs` may hold them too.

    Some arguments need an object for each game: a function as the ID, `wrapper_class`,
    `vec_env_cls`, `vec_env_kwargs`, and `monitor_kwargs` other than `info_keywords` and
    `override_existing`. With any of those the result is SB3's own `VecEnv`, which is much slower.
    """
    source = env_id if id is None else id
    if source is None or (id is not None and env_id is not None):
        raise TypeError("make_vec_env takes the game's ID once, as id or as env_id")
    n_envs = checks.integer("n_envs", n_envs, 1)
    seed = None if seed is None else checks.integer("seed", seed, 0)
    start_index = checks.integer("start_index", start_index, 0)
    full_info = checks.flag("full_info", full_info)
    env_kwargs = checks.mapping("env_kwargs", env_kwargs or {})
    if twice := env_kwargs.keys() & options.keys():
        raise TypeError(f"{min(twice)} is given both as a keyword and in env_kwargs")
    options |= env_kwargs
    if "copy" in options:
        raise TypeError("make_vec_env has no copy option: SB3 keeps each step's observations")
    monitor_kwargs = checks.mapping("monitor_kwargs", monitor_kwargs or {})
    if monitor_dir is not None and "override_existing" not in monitor_kwargs:
        keep_earlier_files(Path(monitor_dir), range(start_index, start_index + n_envs))
    needs_objects = wrapper_class or vec_env_cls or vec_env_kwargs
    if callable(source) or needs_objects or monitor_kwargs.keys() - _NATIVE_MONITOR_KEYWORDS:
        options.pop("threads", None)
        if isinstance(source, str):  # A spec takes a user's game along to a worker process.
            source = functools.partial(gym.make, gym.spec(source.removeprefix("grid_envs:")))
        stock = env_util.make_vec_env(
            source,
            n_envs,
            seed,
            start_index,
            None if monitor_dir is None else os.fspath(monitor_dir),
            functools.partial(stock_envs.wrap_game, wrapper_class),
            options,
            vec_env_cls,
            dict(vec_env_kwargs or {}),
            monitor_kwargs,
            dict(wrapper_kwargs or {}),
        )
        return marked(stock_envs.adapted(stock))
    games = make_vector(source, n_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options)
    env = GridVecEnv(games, full_info, monitor_kwargs.get("info_keywords", ()))
    if monitor_dir is not None:
        overwrite = monitor_kwargs.get("override_existing", True)
        env.monitor.write_to(monitor_dir, source.removeprefix("grid_envs:"), start_index, overwrite)
    if seed is not None:
        env.seed(seed)
        env.action_space.seed(seed + start_index)
    return marked(env)


class GridVecEnv(VecEnv):
    """Behaves as a `DummyVecEnv` of `Monitor` envs does, and has masks."""

    _is_new = False  # Whether no step has followed the last reset.

    def __init__(
        self, games: GridVectorEnv[Any], full_info: bool, info_keywords: Sequence[str] = ()
    ) -> None:
        self.games = games
        self._full_info = full_info
        self._actions: object = None
        _, masks, _, flags, numbers = games.engine.new_report()
        for key in info_keywords:
            checks.choice("an info keyword", key, games.engine.info(masks, flags, numbers))
        self.monitor = BatchMonitor(games.num_envs, info_keywords)
        super().__init__(games.num_envs, games.single_observation_space, games.single_action_space)
        self.metadata = SubEnv(games, 0).metadata

    def reset(self) -> Any:
        """Start every game, with the seeds and options that were set for it."""
        check_stacks_around(self)
        report = self.games.start(self._seeds, self._starts())
        self._reset_seeds()
        self._reset_options()
        self.monitor.reset()
        self._is_new = True
        self.reset_infos = self._infos(report)
        return self.games.engine.observations(report.observations, report.masks)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Array, Array, Infos]:
        if self._is_new:
            self._meet_learner()
        report, endings = self.games.advance(self._actions)
        self.monitor.count(report.rewards)
        if self._full_info:
            infos = self._infos(report, {"TimeLimit.truncated": False})
        else:
            infos = [{} for _ in range(self.num_envs)]
        dones = np.zeros(self.num_envs, np.bool_) if endings is None else endings.ended
        if endings is not None:
            self._close_episodes(endings, report, infos)
        observations = self.games.engine.observations(report.observations, report.masks)
        return observations, report.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        """Which actions are legal now, `(n_envs, actions)`."""
        return self.games.action_masks()

    def configure(self, **changes: object) -> None:
        """Change options of every game. One that would change the spaces is refused."""
        self.games.configure(**changes)

    def set_opponent(self, opponent: object, trust: bool = False) -> None:
        """Change who plays the other seats of every game."""
        self.games.call("set_opponent", opponent, trust)

    def close(self) -> None:
        self.games.close()
        self.monitor.close()

    def get_images(self) -> Sequence[Array | None]:
        if self.render_mode != "rgb_array":
            problem = f"get_images needs render_mode='rgb_array', not {self.render_mode!r}"
            warnings.warn(problem, stacklevel=2)
            return [None] * self.num_envs
        return list(self.games.render())

    def render(self, mode: str | None = None) -> Any:
        """As in SB3, but `"ansi"` frames are returned as one string."""
        if self.render_mode == "ansi" and mode in (None, "ansi"):
            return "\n".join(self.games.render())
        if self.render_mode == "human" and mode in (None, "human"):
            return self.games.render()
        return super().render(mode)

    @property
    def envs(self) -> list[SubEnv]:
        """Each game, with the attributes and methods of a single env."""
        return self.games.envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Each game's attribute, as a single env inside a `Monitor` has it."""
        if attr_name == "board" and indices is None:
            return list(self.games.board)
        return [self._attribute(game, attr_name) for game in self._games(indices)]

    def has_attr(self, attr_name: str) -> bool:
        try:
            self._attribute(0, attr_name)
        except gym.error.ResetNeeded:  # It is there, but has no value yet.
            return True
        except AttributeError:
            return False
        return True

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        """Change an option, for all games at once. Or give some games any other attribute."""
        games = self._games(indices)
        if attr_name in self.games.engine.options.as_dict() and len(set(games)) == self.num_envs:
            self.configure(**{attr_name: value})
        else:
            for game in games:
                setattr(SubEnv(self.games, game), attr_name, value)

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **kwargs: object
    ) -> list[Any]:
        """Call each game's method. `set_opponent` and `close` run once, for all.

        So do `get_state` and `set_state` without `indices`: their state is the whole batch's.
        """
        if method_name in ("get_state", "set_state") and indices is None:
            return [getattr(self.games, method_name)(*args, **kwargs)] * self.num_envs
        if method_name == "action_masks" and indices is None:
            return list(self.games.action_masks(*args, **kwargs))
        games = self._games(indices)
        if method_name not in WHOLE_BATCH:
            return [self._attribute(game, method_name)(*args, **kwargs) for game in games]
        if len(set(games)) != self.num_envs:
            raise ValueError(f"{method_name} applies to all games at once: leave out indices")
        return [getattr(self, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """Answer for the wrappers whose work is built in: `Monitor`, and any `TimeLimit`."""
        built_in: list[type] = [Monitor]
        if getattr(SubEnv(self.games, 0).spec, "max_episode_steps", None) is not None:
            built_in.append(gym.wrappers.TimeLimit)
        wrapped = any(issubclass(each, wrapper_class) for each in built_in)
        return [wrapped] * len(self._games(indices))

    def _meet_learner(self) -> None:
        model = compatibility.calling_model("learn")
        if model is not None and model.env is not None and model.env.unwrapped is self:
            compatibility.check_seats(model, model.env)
            compatibility.adapt(model, model.env)
        self._is_new = False

    def _games(self, indices: VecEnvIndices) -> list[int]:
        every_game = range(self.num_envs)
        return [every_game[index] for index in self._get_indices(indices)]

    def _attribute(self, game: int, name: str) -> Any:
        if name in MONITOR_NAMES:
            return self.monitor.get(game, name)
        try:
            return getattr(SubEnv(self.games, game), name)
        except AttributeError:
            return getattr(self.games, name)

    def _starts(self) -> list[tuple[Ints, Mapping[str, Any] | None]]:
        """Group the games by the kind of start that `set_options` gave them, if any."""
        if len(self._options) != self.num_envs:
            raise ValueError(f"options must list {self.num_envs} dicts, not {len(self._options)}")
        positions: dict[str | None, dict[int, object]] = defaultdict(dict)
        for game, options in enumerate(self._options):
            start = read_start(options or None, self.games.engine.start_depths, None)
            positions[start and start.option][game] = start and start.position
        groups: list[tuple[Ints, Mapping[str, Any] | None]] = []
        for option, by_game in positions.items():
            unused = next(iter(by_game.values()))  # It fills the places of the other groups.
            each = [by_game.get(game, unused) for game in range(self.num_envs)]
            groups.append((np.fromiter(by_game, np.int64), {option: each} if option else None))
        return groups

    def _infos(
        self, report: Report, common: Mapping[str, object] = {}, games: Ints | None = None
    ) -> Infos:
        """A dict for each of `games`, or of all: copies of the first, with what differs put in."""
        _, masks, _, flags, numbers = report
        if games is not None:
            masks, flags, numbers = (
                masks.take(games, 0),
                flags.take(games, 1),
                numbers.take(games, 1),
            )
        first, varying = {}, {}
        for key, column in self.games.engine.info(masks, flags, numbers).items():
            values = column.tolist() if column.ndim == 1 else column
            first[key] = values[0]
            if column.ndim > 1 or values.count(values[0]) < len(values):
                varying[key] = values
        first.update(common)
        infos = [first.copy() for _ in range(len(masks))]
        for key, values in varying.items():
            for info, value in zip(infos, values, strict=True):
                info[key] = value
        return infos

    def _close_episodes(self, endings: Endings, new: Report, infos: Infos) -> None:
        games, last, _ = endings
        final, first = self._infos(last, games=games), self._infos(new, games=games)
        observations = endings.observations(self.games.engine)
        terminated = last.flags[TERMINATED, games].tolist()
        for game, info, reset_info, observation, by_rule in zip(
            games.tolist(), final, first, observations, terminated, strict=True
        ):
            info["terminal_observation"] = observation
            info["TimeLimit.truncated"] = not by_rule
            infos[game], self.reset_infos[game] = info, reset_info
        self.monitor.finish(games, infos)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "monitor" not in state:  # The first release kept the running sums here.
            self.monitor = BatchMonitor(self.num_envs)
            self.monitor.returns, self.monitor.lengths = state["_returns"], state["_lengths"]
            self.monitor.t_start = state["_began"]
