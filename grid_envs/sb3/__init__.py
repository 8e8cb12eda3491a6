"""Stable-Baselines3 support: a native VecEnv, policies, self-play and run folders."""

from grid_envs import pickling
from grid_envs.errors import needs_extra

with needs_extra("train"):
    from grid_envs.networks.devices import checked_device
    from grid_envs.sb3 import patches
    from grid_envs.sb3.envs.factory import make_vec_env
    from grid_envs.sb3.models.exporting import export_onnx
    from grid_envs.sb3.policies.afterstate_policy import AfterstatePolicy
    from grid_envs.sb3.policies.cell_policy import PerCellPolicy
    from grid_envs.sb3.policies.cnn import BoardCNN
    from grid_envs.sb3.policies.line_policy import LinePolicy
    from grid_envs.sb3.policies.ntuple_policy import NTuplePolicy
    from grid_envs.sb3.training import agreement
    from grid_envs.sb3.training.callback import RunCallback
    from grid_envs.sb3.training.late_starts import LateStarts
    from grid_envs.sb3.training.resuming import resume_model, save_model
    from grid_envs.sb3.training.self_play_pool import SelfPlay

__all__ = [
    "AfterstatePolicy",
    "BoardCNN",
    "LateStarts",
    "LinePolicy",
    "NTuplePolicy",
    "PerCellPolicy",
    "RunCallback",
    "SelfPlay",
    "checked_device",
    "export_onnx",
    "make_vec_env",
    "resume_model",
    "save_model",
]

patches.call_when_learning_begins(agreement.when_learning_begins)
pickling.publish(__name__)
