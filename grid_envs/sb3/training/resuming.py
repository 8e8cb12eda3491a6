"""Saving an SB3 model into a run folder, and restoring it into one that is about to learn.

A model carries its history, as an attribute that SB3 saves and loads with it:

- `checkpoints` names every save that it descends from. The last one of a file is the file's own.
- `beginning` is a digest of the weights that its run began with, if they were trained already.
- `layers` lists the kinds of layer in its network, which the weights don't tell.
"""

import copy
import hashlib
import io
import os
import pickle
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast
from weakref import WeakSet

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import check_for_correct_spaces

from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.runs.run import Run
from grid_envs.runs.storage.folder import MODEL_FILE, STATISTICS_FILE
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

_HISTORY = "grid_envs_run"
_COMPILED = "OptimizedModule"  # What `torch.compile` wraps a policy in. It is no layer.
_going: WeakSet[BaseAlgorithm] = WeakSet()  # Models whose games and statistics are under way.


def save_model(model: BaseAlgorithm, folder: str | os.PathLike[str]) -> None:
    """Write `model.zip`, and any `VecNormalize` statistics. A failure leaves the old files.

    A model whose weights are not finite is refused.
    """
    folder = Path(folder)
    history = getattr(model, _HISTORY, {})
    if any(each.isnan().any() for each in _tensors(model.get_parameters())) or any(
        each.isinf().any() for each in model.policy.parameters()
    ):
        raise ValueError(
            f"the training diverged, and its weights are not finite, so {folder} keeps its last "
            "checkpoint, if it has one: lower the learning rate, or scale the rewards down"
        )
    keep_provenance(model)
    checkpoints = [*history.get("checkpoints", []), secrets.token_hex(8)]
    setattr(model, _HISTORY, history | {"checkpoints": checkpoints, "layers": _layers(model)})
    with replacing(folder / MODEL_FILE) as file:
        model.save(cast(io.BufferedIOBase, file))
        # Within the block, so that a model that fails to save leaves the old pair as it was.
        if (normalizer := model.get_vec_normalize_env()) is not None:
            with replacing(folder / STATISTICS_FILE) as statistics:
                pickle.dump(normalizer, statistics)


def resume_model(model: BaseAlgorithm, run: Run) -> None:
    """Get a model ready to train a run. If the run has a saved model, go on from that.

    A new model gets the saved weights, optimizer, step count and statistics in place, and new
    games. One that descends from the saved model keeps its newer training. Any other is refused.
    """
    seeds = run_seeds.of(model)
    if run.resumed or (run.path / MODEL_FILE).exists():
        with permitting(run.trust, run.may_differ):
            _go_on(model, ModelFile(run.path / MODEL_FILE), run)
    else:
        beginning = _digest(uncompiled(model.policy).state_dict()) if model._n_updates else None
        setattr(model, _HISTORY, getattr(model, _HISTORY, {}) | {"beginning": beginning})
    run.info.seeds = run.info.seeds or seeds
    _going.add(model)


def _go_on(model: BaseAlgorithm, file: ModelFile, run: Run) -> None:
    env = model.get_env()
    history = getattr(model, _HISTORY, {})
    assert env is not None
    saved = file.get(_HISTORY, {})
    descends = saved.get("checkpoints", [None])[-1] in history.get("checkpoints", [])
    # A run that lists its files saved them and its figures as one.
    if run.info.files is not None and file["num_timesteps"] < run.info.steps:
        raise ValueError(
            f"{file.path} is not the file that the run saved: it has {file['num_timesteps']:,} "
            f"steps, and the run has {run.info.steps:,}. Put that file back, or load this one and "
            "train it into another folder"
        )
    if not descends or model not in _going:
        check_for_correct_spaces(env, file["observation_space"], file["action_space"])
        _check_wrappers(own_provenance(file), env_provenance(env))
        statistics = _statistics(model, file, run.path / STATISTICS_FILE)
        if not descends:
            run_seeds.require_same(env, run)
            _restore(model, file, run)
        if (normalizer := model.get_vec_normalize_env()) is not None:
            vars(normalizer).update(statistics)
        if model._last_obs is not None:  # `learn` has begun the games that the run began with.
            run_seeds.reseed(model, env, run, file["num_timesteps"])
            model._last_obs = env.reset()  # type: ignore[assignment]  # SB3's types disagree.
            model._last_original_obs = normalizer.get_original_obs() if normalizer else None
    model.num_timesteps = max(model.num_timesteps if descends else 0, file["num_timesteps"])
    model._num_timesteps_at_start = model.num_timesteps


def _restore(model: BaseAlgorithm, file: ModelFile, run: Run) -> None:
    saved = file.get(_HISTORY, {})
    parameters = file.parameters(model.device)
    before: dict[str, Any] = copy.deepcopy(model.get_parameters())
    go_on = f"load {run.path / MODEL_FILE} and train that model, or choose another folder"
    if "policy" not in before.keys() & parameters.keys():
        raise ValueError(f"only PyTorch weights can be restored, and SBX has none: {go_on}")
    expected = saved.get("beginning"), _digest(parameters["policy"])
    if model._n_updates and _digest(before["policy"]) not in expected:
        raise ValueError(
            f"this model was trained elsewhere, or {run.path} has gone on without it, so one of "
            f"the two would be lost: {go_on}"
        )
    try:
        unlike = set(_layers(model)) ^ set(saved.get("layers", _layers(model)))
        if unlike := unlike - {_COMPILED}:
            raise ValueError(f"only one has {', '.join(sorted(unlike))}")
        _set_parameters(model, parameters)
    except (RuntimeError, ValueError) as error:
        _set_parameters(model, before)
        # A script's run keeps its settings, also when the script's defaults have changed.
        if run.script is None or file["policy_class"] is not model.policy_class:
            difference = " ".join(str(error).split())[:200]
            raise ValueError(
                f"can't resume with another network than the run's ({difference}): "
                "give the model the same policy and policy_kwargs, or choose another folder"
            ) from None
        tell("The run goes on with its own network, which is not the one that this script builds.")
        model.policy_kwargs = file["policy_kwargs"]
        model._setup_model()
        _set_parameters(model, parameters)
    model._n_updates = file["_n_updates"]
    setattr(model, _HISTORY, saved)


def _set_parameters(model: BaseAlgorithm, parameters: dict[str, Any]) -> None:
    """SB3 saves a compiled policy's own weights, but would load them into its wrapper."""
    policy = model.policy
    model.policy = uncompiled(policy)
    try:
        renamed = dict(parameters)
        renamed["policy"] = named_as_in(model.policy, parameters["policy"])
        model.set_parameters(renamed, device=model.device)
    finally:
        model.policy = policy


def _check_wrappers(saved: Provenance | None, now: Provenance | None) -> None:
    if saved and now and (unlike := {*saved.wrappers} ^ {*now.wrappers}):
        raise ValueError(f"can't resume with other wrappers: only one has {checks.listing(unlike)}")


def _statistics(model: BaseAlgorithm, file: ModelFile, beside: Path) -> dict[str, Any]:
    """The saved model's running means, as attributes for this model's `VecNormalize`."""
    normalizer = model.get_vec_normalize_env()
    stored = own_statistics(file)
    # Earlier releases kept them only in a file, which may also be left from another training.
    if _HISTORY not in file and beside.exists() and file["_last_original_obs"] is not None:
        stored = read_statistics(beside)
    if normalizer is None:
        if stored is not None:
            raise ValueError("can't resume without VecNormalize: the run learnt under it")
        return {}
    if stored is None:
        raise ValueError("can't resume under VecNormalize: the run has no statistics")
    if stored.norm_obs != normalizer.norm_obs:
        raise ValueError(f"can't resume with norm_obs={normalizer.norm_obs}: the run differs")
    return {name: value for name, value in vars(stored).items() if name in ("obs_rms", "ret_rms")}


def _layers(model: BaseAlgorithm) -> list[str]:
    parts = [*model.policy.modules(), getattr(model.policy, "optimizer", None)]
    return sorted({type(part).__name__ for part in parts})


def _digest(state: Mapping[str, Any]) -> str:
    digest = hashlib.sha256()
    for tensor in _tensors(state):
        digest.update(tensor.cpu().double().numpy().tobytes())
    return digest.hexdigest()


def _tensors(state: object) -> Iterator[torch.Tensor]:
    if isinstance(state, torch.Tensor):
        yield state
    elif isinstance(state, Mapping):
        for each in state.values():
            yield from _tensors(each)
