"""Saving an SB3 model into a run folder, and restoring it into one that is about to learn.

A model carries its history, as an attribute that SB3 saves and loads with it. See `_History`.
"""

import copy
import hashlib
import io
import os
import pickle
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict, cast
from weakref import WeakSet

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.migrations.layer_names import upgrade_layer_names
from grid_envs.runs.run import Run
from grid_envs.runs.storage.folder import MODEL_FILE, STATISTICS_FILE
from grid_envs.sb3 import patches
from grid_envs.sb3.models.model_file import ModelFile, read_statistics
from grid_envs.sb3.models.model_provenance import (
    env_provenance,
    keep_provenance,
    own_provenance,
    own_statistics,
)
from grid_envs.sb3.training import run_seeds
from grid_envs.support import checks
from grid_envs.support.console import tell
from grid_envs.support.files import replacing
from grid_envs.support.torch_modules import named_as_in, uncompiled

_HISTORY = "grid_envs_run"  # The attribute of a model that holds its `_History`.
_COMPILE_WRAPPER = "OptimizedModule"  # What `torch.compile` wraps a module in. It is no layer.
# The models that have trained a run in this process, and so have their games and statistics.
_running_models: WeakSet[BaseAlgorithm] = WeakSet()


class _History(TypedDict, total=False):
    """Where a model comes from."""

    # A random name for every save that the model descends from. In a file, the last is the file's.
    checkpoints: list[str]
    # A digest of the weights that its run began with, or None if they were untrained.
    beginning: str | None
    # The kinds of layer in its network, which the weights don't tell.
    layers: list[str]


def save_model(model: BaseAlgorithm, folder: str | os.PathLike[str]) -> None:
    """Write `model.zip`, and any `VecNormalize` statistics. A failure leaves the old files.

    A model whose weights are not finite is refused.
    """
    folder = Path(folder)
    if _has_diverged(model):
        raise ValueError(
            f"the training diverged, and its weights are not finite, so {folder} keeps its last "
            "checkpoint, if it has one: lower the learning rate, or scale the rewards down"
        )
    keep_provenance(model)
    history = _history_of(vars(model))
    history["checkpoints"] = [*history.get("checkpoints", []), secrets.token_hex(8)]
    history["layers"] = _layers(model)
    setattr(model, _HISTORY, history)
    normalizer = model.get_vec_normalize_env()
    with replacing(folder / MODEL_FILE) as model_file:
        model.save(cast(io.BufferedIOBase, model_file))
        # This is inside the block, so that a model that fails to save leaves both old files.
        if normalizer is not None:
            with replacing(folder / STATISTICS_FILE) as statistics_file:
                pickle.dump(normalizer, statistics_file)


def resume_model(model: BaseAlgorithm, run: Run) -> None:
    """Get a model ready to train a run. If the run has a saved model, go on from there.

    A new model gets the saved weights, optimizer, step count and statistics in place, and new
    games. A model that descends from the saved one keeps its newer training. Any other is refused.
    """
    seeds = run_seeds.of(model)
    if run.resumed or (run.path / MODEL_FILE).exists():
        with permitting(run.trust, run.may_differ):
            _resume_from(ModelFile(run.path / MODEL_FILE), model, run)
    else:
        history = _history_of(vars(model))
        history["beginning"] = None
        if patches.is_trained(model):
            history["beginning"] = _digest(uncompiled(model.policy).state_dict())
        setattr(model, _HISTORY, history)
    run.info.seeds = run.info.seeds or seeds
    _running_models.add(model)


def resume_eval_callback(callback: EvalCallback, is_resumed: bool) -> None:
    """Have an `EvalCallback` keep a log, and go on from that log when its run is resumed.

    Otherwise its first new result would replace the log and the best model.
    """
    if callback.log_path is None and callback.best_model_save_path is not None:
        callback.log_path = str(Path(callback.best_model_save_path, "evaluations"))
    if not is_resumed or not callback.log_path or callback.evaluations_timesteps:
        return
    log = Path(f"{callback.log_path}.npz")
    if not log.exists():
        return
    with np.load(log) as stored:
        steps = stored["timesteps"]
        returns = stored["results"]  # (evaluations, episodes)
        lengths = stored["ep_lengths"]
    if returns.shape[1] != callback.n_eval_episodes:
        raise ValueError(
            f"can't resume with n_eval_episodes={callback.n_eval_episodes}: "
            f"{log} has {returns.shape[1]}"
        )
    callback.evaluations_timesteps = steps.tolist()
    callback.evaluations_results = returns.tolist()
    callback.evaluations_length = lengths.tolist()
    callback.best_mean_reward = max(callback.best_mean_reward, float(returns.mean(1).max()))


def _resume_from(file: ModelFile, model: BaseAlgorithm, run: Run) -> None:
    _refuse_older_file(file, run)
    saved_steps = file["num_timesteps"]
    is_descendant = _descends_from(file, model)
    if not (is_descendant and model in _running_models):
        env = model.get_env()
        assert env is not None
        check_for_correct_spaces(env, file["observation_space"], file["action_space"])
        _require_same_wrappers(own_provenance(file), env_provenance(env))
        normalizer = model.get_vec_normalize_env()
        statistics = _saved_statistics(file)
        _require_same_scaling(statistics, normalizer)
        if not is_descendant:
            run_seeds.require_same(env, run)
            _restore_weights(file, model, run)
        if statistics is not None and normalizer is not None:
            _copy_statistics(statistics, normalizer)
        if patches.has_started_games(model):  # They would repeat the run's first games.
            run_seeds.reseed(model, env, run, saved_steps)
            patches.restart_games(model, env)
    steps = max(model.num_timesteps, saved_steps) if is_descendant else saved_steps
    patches.set_step_count(model, steps)


def _refuse_older_file(file: ModelFile, run: Run) -> None:
    # A run that lists its files saved them together with its figures, so the two must agree.
    if run.info.files is not None and file["num_timesteps"] < run.info.steps:
        raise ValueError(
            f"{file.path} is not the file that the run saved: it has {file['num_timesteps']:,} "
            f"steps, and the run has {run.info.steps:,}. Put that file back, or load this one and "
            "train it into another folder"
        )


def _descends_from(file: ModelFile, model: BaseAlgorithm) -> bool:
    """Whether the model was saved to this file or loaded from it."""
    of_file = _history_of(file).get("checkpoints", [])
    of_model = _history_of(vars(model)).get("checkpoints", [])
    return bool(of_file) and of_file[-1] in of_model


def _restore_weights(file: ModelFile, model: BaseAlgorithm, run: Run) -> None:
    """Give the model the saved weights and optimizer. A model that is refused keeps its own."""
    history = _history_of(file)
    saved = file.parameters(model.device)
    before: dict[str, Any] = copy.deepcopy(model.get_parameters())
    cure = f"load {file.path} and train that model, or choose another folder"
    if "policy" not in before or "policy" not in saved:
        raise ValueError(f"only PyTorch weights can be restored, and SBX has none: {cure}")
    replaceable = (history.get("beginning"), _digest(saved["policy"]))
    if patches.is_trained(model) and _digest(before["policy"]) not in replaceable:
        raise ValueError(
            f"this model was trained elsewhere, or {run.path} has gone on without it, so one of "
            f"the two would be lost: {cure}"
        )
    try:
        _require_same_layers(history, model)
        _set_parameters(model, saved)
    except (RuntimeError, ValueError) as error:
        _set_parameters(model, before)
        # A script's run keeps its network, also when the script's defaults have changed.
        if run.script is None or file["policy_class"] is not model.policy_class:
            difference = " ".join(str(error).split())[:200]
            raise ValueError(
                f"can't resume with another network than the run's ({difference}): "
                "give the model the same policy and policy_kwargs, or choose another folder"
            ) from None
        tell("The run goes on with its own network, which is not the one that this script builds.")
        patches.rebuild_policy(model, file["policy_kwargs"])
        _set_parameters(model, saved)
    patches.set_update_count(model, file["_n_updates"])
    setattr(model, _HISTORY, history)


def _set_parameters(model: BaseAlgorithm, parameters: dict[str, Any]) -> None:
    """SB3 saves the weights inside a compiled policy, but would load them into its wrapper."""
    policy = model.policy
    model.policy = uncompiled(policy)
    try:
        renamed: dict[str, Any] = {"policy": named_as_in(model.policy, parameters["policy"])}
        model.set_parameters(parameters | renamed, device=model.device)
    finally:
        model.policy = policy


def _require_same_layers(saved: _History, model: BaseAlgorithm) -> None:
    if "layers" not in saved:
        return
    layers = set(_layers(model))
    in_only_one = upgrade_layer_names(saved["layers"], layers) ^ layers
    in_only_one.discard(_COMPILE_WRAPPER)
    if in_only_one:
        raise ValueError(f"only one has {', '.join(sorted(in_only_one))}")


def _require_same_wrappers(saved: Provenance | None, now: Provenance | None) -> None:
    if saved is None or now is None:
        return
    if in_only_one := set(saved.wrappers) ^ set(now.wrappers):
        raise ValueError(
            f"can't resume with other wrappers: only one has {checks.listing(in_only_one)}"
        )


def _require_same_scaling(saved: VecNormalize | None, now: VecNormalize | None) -> None:
    if saved is not None and now is None:
        raise ValueError("can't resume without VecNormalize: the run learnt under it")
    if saved is None and now is not None:
        raise ValueError("can't resume under VecNormalize: the run has no statistics")
    if saved is not None and now is not None and saved.norm_obs != now.norm_obs:
        raise ValueError(f"can't resume with norm_obs={now.norm_obs}: the run differs")


def _saved_statistics(file: ModelFile) -> VecNormalize | None:
    """The statistics within a run's model or, if `save_model` didn't write it, those beside it."""
    beside = file.path.with_name(STATISTICS_FILE)
    # That file may be left from another training. Only `VecNormalize` gives original observations.
    if _HISTORY not in file and beside.exists() and file["_last_original_obs"] is not None:
        return read_statistics(beside)
    return own_statistics(file)


def _copy_statistics(source: VecNormalize, target: VecNormalize) -> None:
    target.ret_rms = source.ret_rms
    if "obs_rms" in vars(source):  # A `VecNormalize` that was made with norm_obs=False has none.
        target.obs_rms = source.obs_rms


def _history_of(attributes: Mapping[str, Any]) -> _History:
    """A copy of the history in a model's attributes or file."""
    history: _History = attributes.get(_HISTORY, {})
    return history.copy()


def _has_diverged(model: BaseAlgorithm) -> bool:
    """Whether a weight is infinite, or anything is NaN. A buffer may rightly hold infinities."""
    has_nan = any(tensor.isnan().any() for tensor in _tensors(model.get_parameters()))
    return has_nan or any(weights.isinf().any() for weights in model.policy.parameters())


def _layers(model: BaseAlgorithm) -> list[str]:
    parts = [*model.policy.modules(), getattr(model.policy, "optimizer", None)]
    return sorted({type(part).__name__ for part in parts})


def _digest(state: Mapping[str, object]) -> str:
    digest = hashlib.sha256()
    for tensor in _tensors(state):
        digest.update(tensor.cpu().double().numpy().tobytes())
    return digest.hexdigest()


def _tensors(state: object) -> Iterator[torch.Tensor]:
    """Every tensor in nested mappings."""
    if isinstance(state, torch.Tensor):
        yield state
    elif isinstance(state, Mapping):
        for value in state.values():
            yield from _tensors(value)
