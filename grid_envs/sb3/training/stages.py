"""Noting in a run when its env's options change, as they do in a curriculum."""

from contextlib import suppress
from typing import Any

from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.options import Options
from grid_envs.registry import agent_entry_points
from grid_envs.runs import history
from grid_envs.runs.storage.folder import RunInfo
from grid_envs.runs.storage.stored_options import plain_options
from grid_envs.sb3 import compatibility


class Stages:
    """Records a curriculum's options in `info.stages`.

    :param is_evaluated: Whether the run is evaluated with its env's options, and so follows them.
    """

    def __init__(self, info: RunInfo, env: VecEnv, is_evaluated: bool) -> None:
        self._info = info
        self._env = env
        self._is_evaluated = is_evaluated
        self._seen: Options[Any] | None = None
        self._first: dict[str, Any] = {}
        if not isinstance(env.unwrapped, SubprocVecEnv) and env.get_attr("spec", 0)[0] is not None:
            env_id, given = compatibility.made_with(env)
            self._first = _storable(make_options(env_id, **given))

    def follow(self) -> None:
        """Call between rollouts."""
        if not self._first or (options := compatibility.options_of(self._env)) is self._seen:
            return
        self._seen = options
        info = self._info
        before = self._first | {k: v for stage in info.stages for k, v in stage["options"].items()}
        changes = {k: v for k, v in _storable(options).items() if before.get(k) != v}
        history.record(info, "options", before, changes)
        if changes and self._is_evaluated:
            history.set_options(info, info.env_options | changes)


def _storable(options: Options[Any]) -> dict[str, Any]:
    """The options that any run folder can be evaluated with. `gamma` is the learner's."""
    found: dict[str, Any] = {}
    for name, value in options.as_dict().items():
        with suppress(TypeError):
            found |= plain_options({name: value})
    if found.get("opponent") not in [*agent_entry_points(options.family)]:
        found.pop("opponent", None)
    del found["gamma"]
    return found
