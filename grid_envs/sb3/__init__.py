"""Stable-Baselines3 support: a native VecEnv, policies, self-play and run folders."""

from grid_envs.errors import needs_extra

with needs_extra("train"):
    from grid_envs.sb3.afterstate_policy import AfterstatePolicy
    from grid_envs.sb3.callback import RunCallback
    from grid_envs.sb3.cell_policy import PerCellPolicy
    from grid_envs.sb3.cnn import BoardCNN
    from grid_envs.sb3.devices import checked_device
    from grid_envs.sb3.exporting import export_onnx
    from grid_envs.sb3.late_starts import LateStarts
    from grid_envs.sb3.line_policy import LinePolicy
    from grid_envs.sb3.ntuple_policy import NTuplePolicy
    from grid_envs.sb3.resuming import resume_model, save_model
    from grid_envs.sb3.selfplay import SelfPlay
    from grid_envs.sb3.vec_env import make_vec_env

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
