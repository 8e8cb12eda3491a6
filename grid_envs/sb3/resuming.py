"""Saving an SB3 model into a run folder, and restoring it into one that is about to learn."""

import io
import pickle
from pathlib import Path
from typing import cast

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import check_for_correct_spaces

from grid_envs.runs.folder import MODEL_FILE, STATISTICS_FILE
from grid_envs.sb3.loading import explaining_damage
from grid_envs.support.files import replacing


def save_model(model: BaseAlgorithm, folder: Path) -> None:
    """Write `model.zip`, and any `VecNormalize` statistics. A failure leaves the old files."""
    with replacing(folder / MODEL_FILE) as file:
        model.save(cast(io.BufferedIOBase, file))
        # Within the block, so that a model that fails to save leaves the old pair as it was.
        if (normalizer := model.get_vec_normalize_env()) is not None:
            with replacing(folder / STATISTICS_FILE) as statistics:
                pickle.dump(normalizer, statistics)


def restore_model(model: BaseAlgorithm, folder: Path, seed: int) -> None:
    """Give `model` the saved network, optimizer, step count and statistics, and new games.

    The algorithm's other settings stay as the script gave them.
    """
    env, path = model.get_env(), folder / MODEL_FILE
    assert env is not None
    with explaining_damage(path):
        stored, parameters, _ = load_from_zip_file(path, device=model.device)
        assert stored is not None
    check_for_correct_spaces(env, stored["observation_space"], stored["action_space"])
    _restore_statistics(model, folder / STATISTICS_FILE)

    # This is what SB3's `load` does to the new object that it makes.
    model.policy_class, model.policy_kwargs = stored["policy_class"], stored["policy_kwargs"]
    model._setup_model()
    with explaining_damage(path):
        model.set_parameters(parameters, device=model.device)
    model.num_timesteps = model._num_timesteps_at_start = stored["num_timesteps"]
    if isinstance(model, OffPolicyAlgorithm):  # Its replay buffer is not saved, and must refill.
        model.learning_starts += model.num_timesteps

    model.set_random_seed(seed)
    model._last_obs = env.reset()  # type: ignore[assignment]  # SB3's own types disagree here.
    if (normalizer := model.get_vec_normalize_env()) is not None:
        model._last_original_obs = normalizer.get_original_obs()


def _restore_statistics(model: BaseAlgorithm, path: Path) -> None:
    normalizer = model.get_vec_normalize_env()
    if normalizer is None:
        if path.exists():
            raise ValueError(f"can't resume without VecNormalize: the run has {path.name}")
        return
    if not path.exists():
        raise ValueError(f"can't resume under VecNormalize: the run has no {path.name}")
    try:
        stored = pickle.loads(path.read_bytes())
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"{path} is damaged or cut short: {error}") from None
    if stored.norm_obs != normalizer.norm_obs:
        raise ValueError(f"can't resume with norm_obs={normalizer.norm_obs}: the run differs")
    if stored.norm_obs:
        normalizer.obs_rms = stored.obs_rms
    normalizer.ret_rms = stored.ret_rms
