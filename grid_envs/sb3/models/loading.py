"""What it takes to play with a trained SB3 model, be it live or saved."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.core.players.evaluator import describe
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.runs.storage.folder import MODEL_FILE, STATISTICS_FILE
from grid_envs.runs.storage.stored_model import kind_of, run_of, run_provenance, stored_file
from grid_envs.sb3.models.model_file import ModelFile, read_statistics
from grid_envs.sb3.models.model_provenance import own_provenance, own_statistics
from grid_envs.sb3.policies.inputs import board_space, boards_of
from grid_envs.support import checks
from grid_envs.support.arrays import Array
from grid_envs.support.torch_modules import named_as_in, uncompiled

FilePath = str | os.PathLike[str]
Attributes = Mapping[str, Any]
"""An algorithm's attributes by name: `vars(model)`, or the same as a model file holds them."""

_STATISTICS_CURE = (
    f"Train it with RunCallback, save the statistics together with it as {STATISTICS_FILE}, load "
    "it with its VecNormalize env, or name them with the setting statistics=PATH"
)


class Trained(NamedTuple):
    """A policy, with what is known about its training."""

    policy: BasePolicy
    statistics: VecNormalize | None = None
    gamma: float | None = None
    provenance: Provenance | None = None
    lacks_statistics: bool = False  # It can play without them, but its values have no known unit.

    def check_values(self) -> None:
        """Refuse a model whose values can't be turned back into the env's reward."""
        if self.lacks_statistics and self.statistics is None:
            raise ValueError(
                "the model was trained under VecNormalize, and its values mean nothing without "
                f"the statistics that it had when it was saved. {_STATISTICS_CURE}"
            )


def trained(source: object, statistics: VecNormalize | FilePath | None = None) -> Trained:
    """Take a model, a policy, or the path of a model file or run folder.

    A model that was trained on scaled observations is refused unless its statistics are given,
    were saved within it or together with it, or are on its env.
    """
    source = uncompiled(source)
    if not (statistics is None or isinstance(statistics, VecNormalize)):
        statistics = read_statistics(Path(statistics).expanduser())
    if isinstance(source, Trained):
        found = source._replace(statistics=statistics or source.statistics)
    elif isinstance(source, BasePolicy):
        found = Trained(source, statistics, provenance=Provenance.marked_on(source.action_space))
    elif isinstance(source, BaseAlgorithm):
        attributes = vars(source)
        statistics = statistics or own_statistics(attributes) or source.get_vec_normalize_env()
        provenance = own_provenance(attributes) or Provenance.marked_on(source.action_space)
        found = _with_training(uncompiled(source.policy), attributes, statistics, provenance)
    elif isinstance(source, str | os.PathLike):
        found = _load(stored_file(Path(source).expanduser()), statistics)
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
    policy.set_training_mode(False)
    return policy


def _load(path: Path, statistics: VecNormalize | None) -> Trained:
    if (kind := kind_of(path)) != "SB3 model":
        raise ValueError(f"{path} is no SB3 model. As a file of {kind}, it can only be played")
    file = ModelFile(path)
    state = file.state("policy")
    needed = ("policy_class", "policy_kwargs", "observation_space", "action_space")
    attributes = {name: file.get(name) for name in needed}
    try:
        policy = new_policy(attributes)
        policy.load_state_dict(named_as_in(policy, state))
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"the network in {path} can't be built here: {error}") from error
    marked = Provenance.marked_on(policy.action_space)
    if path.name == MODEL_FILE:
        provenance = own_provenance(file) or run_provenance(path) or marked
    else:
        provenance = own_provenance(file) or marked or run_provenance(path)
    statistics = statistics or own_statistics(file) or _statistics_beside(file)
    return _with_training(policy, file, statistics, provenance)


def _with_training(
    policy: BasePolicy,
    attributes: Attributes,
    statistics: VecNormalize | None,
    provenance: Provenance | None,
) -> Trained:
    if statistics is None and _saw_scaled_observations(attributes):
        raise ValueError(
            "the model was trained on scaled observations, as under VecNormalize, and would play "
            f"badly without the statistics that it had when it was saved. {_STATISTICS_CURE}"
        )
    lacks_statistics = statistics is None and _kept_originals(attributes)
    return Trained(policy, statistics, attributes.get("gamma"), provenance, lacks_statistics)


def _kept_originals(attributes: Attributes) -> bool:
    """Only `VecNormalize` makes an on-policy model keep its last observations a second time."""
    return "buffer_size" not in attributes and attributes.get("_last_original_obs") is not None


def _saw_scaled_observations(attributes: Attributes) -> bool:
    """SB3 doesn't store its wrappers, but it does store the last observations that it saw."""
    last, space = attributes.get("_last_obs"), attributes["observation_space"]
    if last is None:  # Loading with an env drops them.
        return _kept_originals(attributes)
    if isinstance(space, spaces.Dict):
        return any(_is_outside(last[key], part) for key, part in space.items())
    return _is_outside(last, space)


def _is_outside(batch: Array, space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box):
        return False
    fractions = np.issubdtype(space.dtype, np.integer) and (batch != np.rint(batch)).any()
    return bool(fractions or (batch < space.low).any() or (batch > space.high).any())


def _statistics_beside(model: ModelFile) -> VecNormalize | None:
    """The statistics in the model's folder, if they are those that it had when it was saved."""
    # SB3's CheckpointCallback writes NAME_100_steps.zip and NAME_vecnormalize_100_steps.pkl.
    path = model.path
    name = re.sub(r"(_\d+_steps)$", r"_vecnormalize\1", path.stem)
    files = [path.with_name(f"{name}.pkl")] if name != path.stem else []
    file = next(filter(Path.is_file, [*files, path.with_name(STATISTICS_FILE)]), None)
    if file is None or model.get("_last_original_obs") is None:
        return None
    statistics, last = read_statistics(file), model.get("_last_obs")
    if last is not None and statistics.norm_obs != _saw_scaled_observations(model):
        return None
    is_pair = file in files or (path.name == MODEL_FILE and run_of(path) is not None)
    return statistics if is_pair or _saved_together(model, statistics) else None


def _saved_together(model: ModelFile, statistics: VecNormalize) -> bool:
    """Whether both have the same last observations or, where they can't, the same age."""
    last, steps = model.get("_last_obs"), model["num_timesteps"]
    if last is not None and statistics.norm_obs and "old_obs" in vars(statistics):
        theirs: Any = statistics.normalize_obs(statistics.old_obs)
        if np.array_equal(boards_of(last), boards_of(theirs)):
            return True
        if steps >= model["_total_timesteps"]:  # Before that, the model's are a step behind.
            return False
    return bool(round(statistics.ret_rms.count) == steps)


def _check_statistics(found: Trained) -> None:
    if found.statistics is None or not found.statistics.norm_obs:
        return
    theirs, ours = found.statistics.observation_space, found.policy.observation_space
    if type(theirs) is not type(ours) or board_space(theirs).shape != board_space(ours).shape:
        raise ValueError(
            f"the statistics are for observations of {describe(board_space(theirs))}, and the "
            f"model takes {describe(board_space(ours))}"
        )
