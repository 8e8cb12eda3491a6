"""MoveStats what an SB3 model learns from, and keeping that in every file that it is saved to."""

import dataclasses
import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecNormalize,
)

from grid_envs.core.envs.env import GridEnv
from grid_envs.core.envs.vector import GridVectorEnv
from grid_envs.core.provenance.training_setup import (
    PROVENANCE_ATTRIBUTE,
    PROVENANCE_KEY,
    Provenance,
)
from grid_envs.sb3.models.model_file import ModelFile, read_statistics

# By package, the wrappers that a model can be played without. Each either leaves observations,
# actions and rewards alone, or does work that an agent repeats by itself.
_HARMLESS = {
    "gymnasium": {
        "DtypeObservation",
        "FlattenObservation",
        "HumanRendering",
        "OrderEnforcing",
        "PassiveEnvChecker",
        "RecordEpisodeStatistics",
        "RecordVideo",
        "RenderCollection",
        "TimeLimit",
    },
    "stable_baselines3": {
        "Monitor",
        "VecCheckNan",
        "VecMonitor",
        "VecNormalize",
        "VecVideoRecorder",
    },
}
# The methods by which a wrapper can change observations, actions or rewards.
_CHANGING_METHODS = {
    "reset",
    "step",
    "step_wait",
    "observation",
    "action",
    "reward",
    "normalize_obs",
}


def env_provenance(env: VecEnv | None) -> Provenance | None:
    """What a model learns from in this env. None if the env isn't ours, or has been closed."""
    outer_wrappers: list[type] = []
    while isinstance(env, VecEnvWrapper):
        outer_wrappers.append(type(env))
        env = env.venv
    games = None if env is None else _games_of(env)
    if games is None:
        return None
    distinct_wrappers = dict.fromkeys(outer_wrappers + games.wrappers)
    suspects = [wrapper for wrapper in distinct_wrappers if not _is_harmless(wrapper)]
    return dataclasses.replace(
        games.provenance,
        wrappers=[wrapper.__name__ for wrapper in suspects if _may_change_play(wrapper)],
        reward_wrappers=[wrapper.__name__ for wrapper in suspects if not _may_change_play(wrapper)],
    )


class _Games(NamedTuple):
    """The games of an unwrapped `VecEnv`, and the classes of the wrappers around single games."""

    provenance: Provenance
    wrappers: list[type]


def _games_of(env: VecEnv) -> _Games | None:
    vector_env = getattr(env, "vector_env", None)
    if isinstance(vector_env, GridVectorEnv):
        env_id = getattr(vector_env.spec, "id", None)
        return _Games(Provenance.of(env_id, [vector_env.engine.options]), wrappers=[])
    if isinstance(env, DummyVecEnv):
        return _games_in_this_process(env)
    if getattr(env, "closed", False):
        return None
    return _games_in_workers(env)


def _games_in_this_process(env: DummyVecEnv) -> _Games | None:
    games = [single.unwrapped for single in env.envs if isinstance(single.unwrapped, GridEnv)]
    if not games:
        return None
    provenance = Provenance.of(games[0].env_id, [game.engine.options for game in games])
    wrappers = [wrapper for single in env.envs for wrapper in _wrapper_classes(single)]
    return _Games(provenance, wrappers)


def _games_in_workers(env: VecEnv) -> _Games:
    """Ask worker processes for their games' options, ID and wrappers.

    A worker dies if it has to send something that can't be pickled, such as a spec with a lambda.
    So the options come from the text with which each game marks its action space, and the workers
    only say yes or no to each wrapper class that this process knows.
    """
    marks = [Provenance.marked_on(space) for space in env.get_attr("action_space")]
    games = [mark for mark in marks if mark is not None]
    env_id = env.get_attr("env_id", 0)[0] if env.has_attr("env_id") else None
    provenance = Provenance(
        family=games[0].family if games else None,
        env_id=env_id if isinstance(env_id, str) else None,  # A wrapper may use that name too.
        variants=[variant for game in games for variant in game.variants] or [{}],
        rules=tuple(rules for game in games for rules in game.rules),
    )
    # A wrapper class that only the workers have imported goes unnoticed.
    known_classes = _with_subclasses(gym.Wrapper)
    wrappers = [wrapper for wrapper in known_classes if _has_wrapper_named(env, wrapper.__name__)]
    return _Games(provenance, wrappers)


def _has_wrapper_named(env: VecEnv, name: str) -> bool:
    """Ask each worker. SB3 has the worker call `isinstance(wrapper, stand_in)` on its wrappers."""
    stand_in = _ClassNamed(name)
    return any(env.env_is_wrapped(stand_in))  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True)
class _ClassNamed:
    """Stands in for a class in `isinstance`, and matches the objects whose class has its name.

    A worker gets this in place of the class itself, which it may be unable to import.
    """

    name: str

    def __instancecheck__(self, instance: object) -> bool:
        return type(instance).__name__ == self.name


def _wrapper_classes(env: object) -> Iterator[type]:
    while isinstance(env, gym.Wrapper):
        yield type(env)
        env = env.env


def _with_subclasses(base: type) -> Iterator[type]:
    yield base
    children: list[type] = type.__subclasses__(base)
    for child in children:
        yield from _with_subclasses(child)


def _is_harmless(wrapper: type) -> bool:
    """Whether a model can be played without a wrapper.

    That holds for our own wrappers and those in `_HARMLESS`. It also holds for a subclass of such a
    wrapper or of `gym.Wrapper`, if the subclass overrides none of `_CHANGING_METHODS`.
    """
    for base in wrapper.__mro__:
        package = base.__module__.partition(".")[0]
        is_listed = base.__name__ in _HARMLESS.get(package, ())
        if is_listed or package == "grid_envs" or base is gym.Wrapper:
            return True
        if _CHANGING_METHODS & vars(base).keys():
            return False
    return False


def _may_change_play(wrapper: type) -> bool:
    """Whether a wrapper may change observations or actions, and not only rewards.

    A wrapper that changes observations must change the first one too, so it overrides `reset`.
    A wrapper that changes actions only in `step`, as sticky actions do, passes for a reward
    wrapper. The class can answer for itself, with the attribute `changes_play`.
    """
    overrides_reset = getattr(wrapper, "reset", None) is not gym.Wrapper.reset
    may_change_play = overrides_reset or issubclass(wrapper, gym.ActionWrapper)
    return bool(getattr(wrapper, "changes_play", may_change_play))


def marked(env: VecEnv) -> VecEnv:
    """Note the env's provenance on its action space, where even a plain `model.save` keeps it."""
    provenance = env_provenance(env)
    if provenance is not None:
        provenance.mark(env.action_space)
    return env


def keep_provenance(model: BaseAlgorithm) -> None:
    """Have every later `model.save` store the provenance and statistics of the model's env."""
    has_snapshot = isinstance(getattr(model, PROVENANCE_ATTRIBUTE, None), _SnapshotOnSave)
    if model.env is not None and not has_snapshot:
        setattr(model, PROVENANCE_ATTRIBUTE, _SnapshotOnSave(model))


class _SnapshotOnSave:
    """An attribute of a model that, when it is pickled, becomes a description of the model's env.

    SB3 has no hook for saving, but it does pickle a model's attributes. The description is a plain
    dict, so the file still opens where this package isn't installed.
    """

    def __init__(self, model: BaseAlgorithm) -> None:
        self._model = model
        self._env = model.env
        self._provenance = env_provenance(model.env)

    def provenance(self) -> Provenance | None:
        """The env's provenance. Workers are asked just once: Ctrl-C ends them before the save."""
        env = self._model.env
        has_workers = env is not None and isinstance(env.unwrapped, SubprocVecEnv)
        if env is not self._env or not has_workers:
            self._env = env
            self._provenance = env_provenance(env)
        return self._provenance

    def __reduce__(self) -> tuple[type, tuple[dict[str, object]]]:
        provenance = self.provenance()
        statistics = self._model.get_vec_normalize_env()
        snapshot: dict[str, object] = {
            PROVENANCE_KEY: None if provenance is None else provenance.text(),
            "statistics": None if statistics is None else pickle.dumps(statistics),
            "start_time": self._model.start_time,
        }
        return dict, (snapshot,)


def own_provenance(attributes: Mapping[str, Any]) -> Provenance | None:
    """The provenance that was saved with a model, or else that of a live model's env.

    :param attributes: `vars(model)`, or a `ModelFile`.
    """
    text = _saved_snapshot(attributes).get(PROVENANCE_KEY)
    if text:
        return Provenance.parse(text)
    if isinstance(attributes, ModelFile):
        return None
    snapshot = attributes.get(PROVENANCE_ATTRIBUTE)
    if isinstance(snapshot, _SnapshotOnSave):
        return snapshot.provenance()
    return env_provenance(attributes.get("env"))


def own_statistics(attributes: Mapping[str, Any]) -> VecNormalize | None:
    """The `VecNormalize` statistics that were saved within a model."""
    pickled = _saved_snapshot(attributes).get("statistics")
    if not pickled:
        return None
    return read_statistics(getattr(attributes, "path", Path("the model")), pickled)


def _saved_snapshot(attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    """What `_SnapshotOnSave` stored. It no longer holds once the model has learnt again."""
    snapshot = attributes.get(PROVENANCE_ATTRIBUTE)
    if isinstance(snapshot, dict) and snapshot.get("start_time") == attributes.get("start_time"):
        return snapshot
    return {}
