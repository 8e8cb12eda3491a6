"""Finding what an SB3 model learns from, and keeping that in every file that it is saved to."""

import dataclasses
import pickle
import re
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
from grid_envs.core.provenance.training_setup import MARK, Provenance
from grid_envs.sb3.models.model_file import ModelFile, read_statistics

_DESCRIBED_ID = re.compile(r"<([^<> ]+)>")
_DESCRIBED_CLASS = re.compile(r"<(\w+)(?=<)")

# Wrappers that change nothing that a model sees, does or is paid, or whose work an agent does too.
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


def env_provenance(env: VecEnv | None) -> Provenance | None:
    """What a model learns from in this env, or None if that isn't ours or can't be asked."""
    outer_wrappers: list[type] = []
    while isinstance(env, VecEnvWrapper):
        outer_wrappers.append(type(env))
        env = env.venv
    if env is None or (found := _batch_origin(env)) is None:
        return None
    wrappers = dict.fromkeys(outer_wrappers + found.wrappers)
    suspects = [each for each in wrappers if not _is_harmless(each)]
    return dataclasses.replace(
        found.provenance,
        wrappers=[each.__name__ for each in suspects if _may_change_play(each)],
        reward_wrappers=[each.__name__ for each in suspects if not _may_change_play(each)],
    )


class _Found(NamedTuple):
    """The games of a batch, and the classes of the wrappers around each."""

    provenance: Provenance
    wrappers: list[type]


def _batch_origin(env: VecEnv) -> _Found | None:
    if isinstance(games := getattr(env, "games", None), GridVectorEnv):
        return _Found(Provenance.of(getattr(games.spec, "id", None), [games.engine.options]), [])
    if isinstance(env, DummyVecEnv):
        return _local_origin(env.envs)
    return None if getattr(env, "closed", False) else _workers_origin(env)


def _local_origin(envs: list[gym.Env[Any, Any]]) -> _Found | None:
    ours = [each.unwrapped for each in envs if isinstance(each.unwrapped, GridEnv)]
    if not ours:
        return None
    provenance = Provenance.of(
        getattr(ours[0].spec, "id", None), [game.engine.options for game in ours]
    )
    return _Found(provenance, [wrapper for each in envs for wrapper in _wrappers_of(each)])


def _workers_origin(env: VecEnv) -> _Found:
    """Only text is sure to come out of a worker. A spec or a class that can't be pickled kills it.

    So the options come from the mark on each action space, and the ID and the wrappers from
    Gymnasium's description of each env, as in `<Monitor<Mirrored<InARowEnv<Gomoku-v0>>>>`.
    """
    marks = [
        mark for space in env.get_attr("action_space") if (mark := Provenance.marked_on(space))
    ]
    described = "".join(env.env_method("__str__"))
    env_ids = _DESCRIBED_ID.findall(described)
    class_names = _DESCRIBED_CLASS.findall(described)
    provenance = Provenance(
        family=marks[0].family if marks else None,
        env_id=env_ids[0] if env_ids else None,
        variants=[variant for mark in marks for variant in mark.variants] or [{}],
        rules=tuple(rules for mark in marks for rules in mark.rules),
    )
    wrappers = [each for each in _subclasses(gym.Wrapper) if each.__name__ in class_names]
    return _Found(provenance, wrappers)


def _wrappers_of(env: gym.Env[Any, Any]) -> Iterator[type]:
    while isinstance(env, gym.Wrapper):
        yield type(env)
        env = env.env


def _subclasses(base: type) -> list[type]:
    children: list[type] = type.__subclasses__(base)
    return [base, *(each for child in children for each in _subclasses(child))]


def _is_harmless(wrapper: type) -> bool:
    """A class is judged by whoever wrote the methods that change things."""
    methods = {"reset", "step", "step_wait", "observation", "action", "reward", "normalize_obs"}
    for author in wrapper.__mro__:
        package = author.__module__.partition(".")[0]
        if author.__name__ in _HARMLESS.get(package, ()) or package == "grid_envs":
            return True
        if methods & vars(author).keys():
            break
    return author is gym.Wrapper


def _may_change_play(wrapper: type[Any]) -> bool:
    """One that changes observations must change the first one too, which `reset` gives."""
    may = issubclass(wrapper, gym.ActionWrapper) or wrapper.reset is not gym.Wrapper.reset
    return bool(getattr(wrapper, "changes_play", may))


def marked(env: VecEnv) -> VecEnv:
    """The env, with its origin on its action space, where even a plain `model.save` keeps it."""
    if (provenance := env_provenance(env)) is not None:
        provenance.mark(env.action_space)
    return env


def keep_provenance(model: BaseAlgorithm) -> None:
    """From now on, every `model.save` stores its env's origin and statistics of that moment."""
    if model.env is not None and not isinstance(getattr(model, MARK, None), _Keeper):
        setattr(model, MARK, _Keeper(model))


class _Keeper:
    """SB3 pickles a model's attributes, and has no other hook for saving.

    It pickles as a dict, so the file still opens where this package isn't installed.
    """

    def __init__(self, model: BaseAlgorithm) -> None:
        self._model = model
        self._env = model.env
        self._provenance = env_provenance(model.env)

    def provenance(self) -> Provenance | None:
        """That of the model's env. Workers are asked once: by the last save they may be dead."""
        env = self._model.env
        has_workers = env is not None and isinstance(env.unwrapped, SubprocVecEnv)
        if env is not self._env or not has_workers:
            self._env = env
            self._provenance = env_provenance(env)
        return self._provenance

    def __reduce__(self) -> tuple[Any, ...]:
        provenance = self.provenance()
        statistics = self._model.get_vec_normalize_env()
        kept = {
            "origin": provenance and provenance.text(),
            "statistics": statistics and pickle.dumps(statistics),
            "start_time": self._model.start_time,
        }
        return dict, (kept,)


def _kept(attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    """What was stored with a model, unless it has been loaded and trained further since."""
    kept = attributes.get(MARK)
    is_current = isinstance(kept, dict) and kept.get("start_time") == attributes.get("start_time")
    return kept if kept and is_current else {}


def own_provenance(attributes: Mapping[str, Any]) -> Provenance | None:
    """The origin that was saved with a model, or else that of a live model's env."""
    if text := _kept(attributes).get("origin"):
        return Provenance.parse(text)
    if isinstance(attributes, ModelFile):
        return None
    if isinstance(keeper := attributes.get(MARK), _Keeper):
        return keeper.provenance()
    return env_provenance(attributes.get("env"))


def own_statistics(attributes: Mapping[str, Any]) -> VecNormalize | None:
    """The statistics that were saved within a model."""
    data = _kept(attributes).get("statistics")
    return data and read_statistics(getattr(attributes, "path", Path("the model")), data)
