"""Noting in a run when its env's options change, as they do in a curriculum."""

from contextlib import suppress

from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.registry import agent_entry_points
from grid_envs.runs import history
from grid_envs.runs.storage.folder import RunInfo
from grid_envs.runs.storage.stored_options import plain_options
from grid_envs.sb3.envs.queries import made_with, options_of, spec_of


class Stages:
    """Records a curriculum's options in `info.stages`.

    Nothing is recorded for games in worker processes, or for an env that was made without an ID.

    :param is_evaluated: Whether the run is evaluated with its env's options, and so follows them.
    """

    def __init__(self, info: RunInfo, env: VecEnv, is_evaluated: bool) -> None:
        self._info = info
        self._env = env
        self._is_evaluated = is_evaluated
        self._last_seen: Options[Game] | None = None
        self._initial: dict[str, object] | None = None
        if not isinstance(env.unwrapped, SubprocVecEnv) and spec_of(env) is not None:
            env_id, given = made_with(env)
            self._initial = _storable(make_options(env_id, **given))

    def record_changes(self) -> None:
        """Begin a new stage if the env's options have changed. Call this between rollouts."""
        if self._initial is None:
            return
        options = options_of(self._env)
        if options is self._last_seen:
            return
        self._last_seen = options
        recorded = dict(self._initial)
        for stage in self._info.stages:
            recorded.update(stage["options"])
        changes = {
            name: value for name, value in _storable(options).items() if recorded.get(name) != value
        }
        history.record(self._info, "options", recorded, changes)
        if changes and self._is_evaluated:
            history.set_options(self._info, self._info.env_options | changes)


def _storable(options: Options[Game]) -> dict[str, object]:
    """The options that a run folder can hold, without `gamma`, which belongs to the model."""
    storable: dict[str, object] = {}
    for name, value in options.as_dict().items():
        with suppress(TypeError):  # The value is a function or another object.
            storable |= plain_options({name: value})
    opponent = storable.get("opponent")
    if not (isinstance(opponent, str) and opponent in agent_entry_points(options.family)):
        storable.pop("opponent", None)
    del storable["gamma"]
    return storable
