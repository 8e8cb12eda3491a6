"""Refusing the uses of `VecFrameStack` that would spoil a model's observations in silence."""

from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize
from torch import nn

from grid_envs.sb3.envs.queries import wrappers
from grid_envs.sb3.policies.board_policy import BoardPolicy
from grid_envs.sb3.policies.cnn import BoardCNN
from grid_envs.sb3.policies.inputs import board_space


def refuse_truncating_stack(env: VecEnv) -> None:
    """Refuse a `VecFrameStack` outside a `VecNormalize` that scales integer observations.

    `VecNormalize` keeps a space's integer type, and the stack stores its frames in that type.
    """
    is_inside_stack = False
    for wrapper in wrappers(env):
        if isinstance(wrapper, VecFrameStack):
            is_inside_stack = True
        elif is_inside_stack and isinstance(wrapper, VecNormalize) and _scales_integers(wrapper):
            raise ValueError(
                "VecFrameStack would cut VecNormalize's observations back to whole numbers: "
                "stack first, as in VecNormalize(VecFrameStack(env, n))"
            )


def refuse_stacked_boards(policy: nn.Module, env: VecEnv) -> None:
    """Refuse stacked frames if one of our networks would take them for a single board.

    A network can't always tell by its observation space, which may also fit another game.
    """
    stacks = [wrapper for wrapper in wrappers(env) if isinstance(wrapper, VecFrameStack)]
    if not stacks:
        return
    networks = [part for part in policy.modules() if isinstance(part, BoardPolicy | BoardCNN)]
    for network in networks:
        frame = board_space(stacks[-1].venv.observation_space).shape
        stacked = board_space(env.observation_space).shape
        if isinstance(network, BoardPolicy) and stacked != frame:
            raise ValueError(
                f"{type(network).__name__} needs the env's observations as they are, neither "
                "stacked nor scaled: leave out VecFrameStack"
            )
        if isinstance(network, BoardCNN) and stacked[-2:] != frame[-2:]:
            raise ValueError(
                "BoardCNN would read these stacked frames as one larger board: use an observation "
                "with planes, and give VecFrameStack channels_order='first'"
            )


def _scales_integers(normalizer: VecNormalize) -> bool:
    if not normalizer.norm_obs:
        return False
    space = normalizer.observation_space
    scaled = [space]
    if isinstance(space, spaces.Dict):
        scaled = [space[key] for key in normalizer.norm_obs_keys or ()]
    return any(isinstance(part, spaces.Box) and part.dtype.kind != "f" for part in scaled)
