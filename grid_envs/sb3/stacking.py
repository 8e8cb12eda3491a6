"""Refusing a frame stack that would cut normalised observations back to whole numbers."""

import traceback
from collections.abc import Iterator

from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecFrameStack, VecNormalize


def refuse_cut_stack(env: VecEnv) -> None:
    """`VecNormalize` keeps a space's integer type, in which a stack above it stores its frames."""
    is_stacked = False
    while isinstance(env, VecEnvWrapper):
        is_stacked |= isinstance(env, VecFrameStack)
        if is_stacked and isinstance(env, VecNormalize) and _normalises_integers(env):
            raise ValueError(
                "VecFrameStack would cut VecNormalize's observations back to whole numbers: "
                "stack first, as in VecNormalize(VecFrameStack(env, n))"
            )
        env = env.venv


def check_stacks_around(env: VecEnv) -> None:
    """Call from the env's `reset`. SB3 doesn't tell an env of its wrappers, but they call it."""
    for stack in _calling_stacks():
        if stack.unwrapped is env:
            refuse_cut_stack(stack)


def _calling_stacks() -> Iterator[VecFrameStack]:
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is VecFrameStack.reset.__code__:
            yield frame.f_locals["self"]


def _normalises_integers(env: VecNormalize) -> bool:
    if not env.norm_obs:
        return False
    space = env.observation_space
    parts = [space]
    if isinstance(space, spaces.Dict):
        parts = [space[key] for key in env.norm_obs_keys or ()]
    return any(isinstance(part, spaces.Box) and part.dtype.kind != "f" for part in parts)
