"""What it takes to play with a trained SB3 model, be it live or saved.

Model and statistics files can run code: load only trusted ones.
"""

import os
import pickle
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.errors import is_out_of_memory
from grid_envs.runs.folder import MODEL_FILE, STATISTICS_FILE
from grid_envs.sb3.boards import board_space, describe
from grid_envs.support import checks
from grid_envs.support.arrays import Array

FilePath = str | os.PathLike[str]
Attributes = Mapping[str, Any]
"""An algorithm's attributes by name: `vars(model)`, or the same as a model file holds them."""


class Trained(NamedTuple):
    """A policy, with what its algorithm knew about its training."""

    policy: BasePolicy
    statistics: VecNormalize | None = None
    gamma: float | None = None


def trained(source: object, statistics: VecNormalize | FilePath | None = None) -> Trained:
    """Take a model, a policy, or the path of a model file or run folder.

    A model that was trained on scaled observations is refused unless its statistics are given,
    are on its env, or lie beside its file.
    """
    if not (statistics is None or isinstance(statistics, VecNormalize)):
        statistics = _load_statistics(Path(statistics).expanduser())
    if isinstance(source, Trained):
        found = source._replace(statistics=statistics or source.statistics)
    elif isinstance(source, BasePolicy):
        found = Trained(source, statistics)
    elif isinstance(source, BaseAlgorithm):
        statistics = statistics or source.get_vec_normalize_env()
        found = _with_training(source.policy, vars(source), statistics)
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        found = _load(path / MODEL_FILE if path.is_dir() else path, statistics)
    else:
        raise TypeError(f"expected an SB3 model, policy or model file, not {checks.brief(source)}")
    _check_statistics(found)
    return found


def new_policy(attributes: Attributes) -> BasePolicy:
    """An untrained policy like the algorithm's own, which is not meant to learn."""
    build = attributes["policy_class"]
    arguments = [attributes["observation_space"], attributes["action_space"]]
    if not issubclass(build, ARSPolicy):  # ARS has no optimizer.
        arguments.append(ConstantSchedule(0.0))
    policy: BasePolicy = build(*arguments, **attributes["policy_kwargs"])
    return policy


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    """Give any failure to load the model file at `path` one plain message."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing")
    try:
        with zipfile.ZipFile(path) as archive:
            if "data" not in archive.namelist():
                raise ValueError("it holds no model data")
        yield
    except Exception as error:  # Damage surfaces as almost any kind of error.
        if is_out_of_memory(error):
            raise
        raise ValueError(f"{path} is damaged, cut short or no SB3 model: {error}") from error


def _load(path: Path, statistics: VecNormalize | None) -> Trained:
    with explaining_damage(path):
        data, parameters, _ = load_from_zip_file(path, device="cpu")
        attributes = data or {}
        policy = new_policy(attributes)
        policy.load_state_dict(cast(Attributes, parameters["policy"]))
    return _with_training(policy, attributes, statistics or _statistics_beside(path, attributes))


def _with_training(
    policy: BasePolicy, attributes: Attributes, statistics: VecNormalize | None
) -> Trained:
    if statistics is None and _saw_scaled_observations(attributes):
        raise ValueError(
            "the model was trained on scaled observations, as under VecNormalize, and would play "
            f"badly without their statistics: save them beside its file as {STATISTICS_FILE}, "
            "load it with its VecNormalize env, or give agents.make the setting statistics=PATH"
        )
    return Trained(policy, statistics, attributes.get("gamma"))


def _saw_scaled_observations(attributes: Attributes) -> bool:
    """SB3 doesn't store its wrappers, but it does store the last observations that it saw."""
    last, space = attributes.get("_last_obs"), attributes["observation_space"]
    if last is None:
        # Loading with an env drops them. Only VecNormalize makes an on-policy model keep originals.
        on_policy = "buffer_size" not in attributes
        return on_policy and attributes.get("_last_original_obs") is not None
    if isinstance(space, spaces.Dict):
        return any(_is_outside(last[key], part) for key, part in space.items())
    return _is_outside(last, space)


def _is_outside(batch: Array, space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box):
        return False
    fractions = np.issubdtype(space.dtype, np.integer) and (batch != np.rint(batch)).any()
    return bool(fractions or (batch < space.low).any() or (batch > space.high).any())


def _statistics_beside(path: Path, attributes: Attributes) -> VecNormalize | None:
    """The statistics in the model's folder, unless they are evidently another model's."""
    # SB3's CheckpointCallback writes NAME_100_steps.zip and NAME_vecnormalize_100_steps.pkl.
    name = re.sub(r"(_\d+_steps)$", r"_vecnormalize\1", path.stem)
    files = [path.with_name(f"{name}.pkl")] if name != path.stem else []
    file = next(filter(Path.is_file, [*files, path.with_name(STATISTICS_FILE)]), None)
    if file is None or attributes.get("_last_original_obs") is None:
        return None
    statistics = _load_statistics(file)
    unknown = attributes.get("_last_obs") is None
    fitting = unknown or statistics.norm_obs == _saw_scaled_observations(attributes)
    return statistics if fitting else None


def _load_statistics(path: Path) -> VecNormalize:
    with path.open("rb") as file:
        try:
            statistics = pickle.load(file)
        except Exception as error:  # Damage surfaces as almost any kind of error.
            raise ValueError(f"{path} is damaged or cut short: {error}") from error
    if not isinstance(statistics, VecNormalize):
        raise ValueError(f"{path} holds no VecNormalize statistics")
    return statistics


def _check_statistics(found: Trained) -> None:
    if found.statistics is None or not found.statistics.norm_obs:
        return
    theirs, ours = found.statistics.observation_space, found.policy.observation_space
    if type(theirs) is not type(ours) or board_space(theirs).shape != board_space(ours).shape:
        raise ValueError(
            f"the statistics are for observations of {describe(board_space(theirs))}, and the "
            f"model takes {describe(board_space(ours))}"
        )
