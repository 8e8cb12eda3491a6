"""Gathering all that it takes to play a trained SB3 model, whether the model is live or saved."""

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
from grid_envs.core.provenance.training_setup import Discount, Provenance
from grid_envs.runs.storage.folder import MODEL_FILE, STATISTICS_FILE
from grid_envs.runs.storage.stored_model import kind_of, run_of, run_provenance, stored_file
from grid_envs.sb3.models.model_file import ModelFile, read_statistics
from grid_envs.sb3.models.model_provenance import own_provenance, own_statistics
from grid_envs.sb3.policies.inputs import board_space
from grid_envs.support import checks
from grid_envs.support.arrays import Array
from grid_envs.support.torch_modules import named_as_in, uncompiled

FilePath = str | os.PathLike[str]
Attributes = Mapping[str, Any]
"""An algorithm's attributes by name: `vars(model)`, or the same as a model file holds them."""

_POLICY_ARGUMENTS = ("policy_class", "policy_kwargs", "observation_space", "action_space")
_STATISTICS_CURE = (
    f"Train it with RunCallback, save the statistics together with it as {STATISTICS_FILE}, load "
    "it with its VecNormalize env, or name them with the setting statistics=PATH"
)


class Trained(NamedTuple):
    """A policy, with what is known about its training.

    :param statistics: The `VecNormalize` that the policy was trained under.
    :param gamma: The algorithm's discount factor for one step of the env.
    :param lacks_statistics: Whether the rewards were normalized by statistics that are lost. The
        policy can then play, but its values have no known unit.
    """

    policy: BasePolicy
    statistics: VecNormalize | None = None
    gamma: float | None = None
    provenance: Provenance | None = None
    lacks_statistics: bool = False

    def discount(self) -> Discount | None:
        """Return the discount of the values. A model that plays every seat has a negative gamma."""
        return None if self.gamma is None else Discount.from_signed(self.gamma)

    def check_values(self) -> None:
        """Refuse a model whose values can't be transformed back into the env's unit of reward."""
        if self.lacks_statistics and self.statistics is None:
            raise ValueError(
                "the model was trained under VecNormalize, and its values mean nothing without "
                f"the statistics that it had when it was saved. {_STATISTICS_CURE}"
            )


def trained(source: object, statistics: object = None) -> Trained:
    """Take a model, a policy, or the path of a model file or run folder.

    A model that was trained on scaled observations is refused unless its statistics are given,
    were saved within it or together with it, or are on its env.

    :param statistics: A `VecNormalize`, or the path of its file.
    """
    source = uncompiled(source)
    given = _as_statistics(statistics)
    if isinstance(source, BasePolicy):
        model = Trained(source, given, provenance=Provenance.marked_on(source.action_space))
    elif isinstance(source, BaseAlgorithm):
        model = _from_algorithm(source, given)
    elif isinstance(source, str | os.PathLike):
        model = _from_file(stored_file(Path(source).expanduser()), given)
    else:
        raise TypeError(f"expected an SB3 model, policy or model file, not {checks.brief(source)}")
    _require_fitting_statistics(model)
    return model


def new_policy(attributes: Attributes) -> BasePolicy:
    """Return an untrained policy like the algorithm's own, in eval mode, to load weights into."""
    policy_class = attributes["policy_class"]
    arguments = [attributes["observation_space"], attributes["action_space"]]
    if not issubclass(policy_class, ARSPolicy):  # ARS has no optimizer, and so no learning rate.
        arguments.append(ConstantSchedule(0.0))
    policy: BasePolicy = policy_class(*arguments, **attributes["policy_kwargs"])
    policy.set_training_mode(False)
    return policy


def _from_algorithm(algorithm: BaseAlgorithm, statistics: VecNormalize | None) -> Trained:
    attributes = vars(algorithm)
    statistics = statistics or own_statistics(attributes) or algorithm.get_vec_normalize_env()
    provenance = own_provenance(attributes) or Provenance.marked_on(algorithm.action_space)
    return _with_training(uncompiled(algorithm.policy), attributes, statistics, provenance)


def _from_file(path: Path, statistics: VecNormalize | None) -> Trained:
    kind = kind_of(path)
    if kind != "SB3 model":
        raise ValueError(f"{path} is no SB3 model. As a file of {kind}, it can only be played")
    file = ModelFile(path)
    weights = file.state("policy")
    attributes = {name: file.get(name) for name in _POLICY_ARGUMENTS}
    try:
        policy = new_policy(attributes)
        policy.load_state_dict(named_as_in(policy, weights))
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"the network in {path} can't be built here: {error}") from error

    marked = Provenance.marked_on(policy.action_space)
    if path.name == MODEL_FILE:  # A run describes its own model better than the first env does.
        provenance = own_provenance(file) or run_provenance(path) or marked
    else:  # Any other file in a run's folder may come from elsewhere.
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
    lacks_statistics = statistics is None and _had_vec_normalize(attributes)
    return Trained(policy, statistics, attributes.get("gamma"), provenance, lacks_statistics)


# SB3 doesn't store a model's wrappers, but it does store the last observations that the model saw.
# The functions below read from those whether `VecNormalize` was used, and which file belongs to it.


def _had_vec_normalize(attributes: Attributes) -> bool:
    """An on-policy model keeps unscaled observations only under `VecNormalize`.

    An off-policy model always keeps them, so for such a model the answer is unknown, and False.
    """
    is_on_policy = "buffer_size" not in attributes
    return is_on_policy and attributes.get("_last_original_obs") is not None


def _saw_scaled_observations(attributes: Attributes) -> bool:
    last_observations = attributes.get("_last_obs")
    space = attributes["observation_space"]
    if last_observations is None:  # Loading a model with an env drops them.
        return _had_vec_normalize(attributes)
    if isinstance(space, spaces.Dict):
        return any(_is_outside(last_observations[key], part) for key, part in space.items())
    return _is_outside(last_observations, space)


def _is_outside(batch: Array, space: object) -> bool:
    if not isinstance(space, spaces.Box):
        return False
    if np.issubdtype(space.dtype, np.integer) and (batch != np.rint(batch)).any():
        return True
    return bool((batch < space.low).any() or (batch > space.high).any())


def _as_statistics(given: object) -> VecNormalize | None:
    if given is None or isinstance(given, VecNormalize):
        return given
    if isinstance(given, str | os.PathLike):
        return read_statistics(Path(given).expanduser())
    raise TypeError(f"statistics must be a VecNormalize or its file, not {checks.brief(given)}")


def _statistics_beside(model: ModelFile) -> VecNormalize | None:
    """Return the statistics in the model's folder, if the model had them when it was saved."""
    checkpoint_file = _checkpoint_statistics_file(model.path)
    file = checkpoint_file or model.path.with_name(STATISTICS_FILE)
    if not file.is_file() or model.get("_last_original_obs") is None:
        return None
    statistics = read_statistics(file)
    has_observations = model.get("_last_obs") is not None
    if has_observations and statistics.norm_obs != _saw_scaled_observations(model):
        return None
    if checkpoint_file is not None or _is_model_of_run(model.path):
        return statistics
    return statistics if _saved_together(model, statistics) else None


def _is_model_of_run(path: Path) -> bool:
    return path.name == MODEL_FILE and run_of(path) is not None


def _checkpoint_statistics_file(model_path: Path) -> Path | None:
    """SB3's `CheckpointCallback` pairs NAME_100_steps.zip with NAME_vecnormalize_100_steps.pkl."""
    checkpoint = re.fullmatch(r"(.*)(_\d+_steps)", model_path.stem)
    if checkpoint is None:
        return None
    name, steps = checkpoint.groups()
    file = model_path.with_name(f"{name}_vecnormalize{steps}.pkl")
    return file if file.is_file() else None


def _saved_together(model: ModelFile, statistics: VecNormalize) -> bool:
    """Compare their last observations or, where those can't agree, their numbers of steps."""
    last_observations = model.get("_last_obs")
    steps = model["num_timesteps"]
    if last_observations is not None and statistics.norm_obs and "old_obs" in vars(statistics):
        normalized = statistics.normalize_obs(statistics.old_obs)
        if np.array_equal(_boards(last_observations), _boards(normalized)):
            return True
        # While `learn` is still running, the model's observations are one step behind.
        if steps >= model["_total_timesteps"]:
            return False
    return bool(round(statistics.ret_rms.count) == steps)


def _boards(observations: Array | dict[str, Array]) -> Array:
    return observations["observation"] if isinstance(observations, dict) else observations


def _require_fitting_statistics(model: Trained) -> None:
    if model.statistics is None or not model.statistics.norm_obs:
        return
    statistics_space = model.statistics.observation_space
    policy_space = model.policy.observation_space
    statistics_box = board_space(statistics_space)
    policy_box = board_space(policy_space)
    if type(statistics_space) is not type(policy_space) or statistics_box.shape != policy_box.shape:
        raise ValueError(
            f"the statistics are for observations of {describe(statistics_box)}, and the "
            f"model takes {describe(policy_box)}"
        )
