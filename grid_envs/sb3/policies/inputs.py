"""What our networks take as input, and the check that refuses anything else."""

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import Tensor

_SCALING_CURE = (
    "It takes the env's observations as they are, so scale none of them: "
    "VecNormalize needs norm_obs=False"
)


def board_space(space: spaces.Space[object]) -> spaces.Box:
    """The board's part of an observation space, with or without `mask_in_observation`."""
    box = space.spaces.get("observation") if isinstance(space, spaces.Dict) else space
    if not isinstance(box, spaces.Box):
        raise TypeError(f"expected the observation space of a grid_envs game, not {space}")
    return box


def boards_of(observations: PyTorchObs) -> Tensor:
    """The board's part of a batch of observations."""
    return observations["observation"] if isinstance(observations, dict) else observations


def check_boards(
    network: object,
    boards: Tensor,
    shape: tuple[int, ...],
    bounds: tuple[float, float],
    whole: bool = True,
) -> None:
    """Raise `ValueError` unless `boards` is a batch of this shape, within these bounds.

    :param network: The network that is to read the boards. The message names its class.
    :param whole: Refuse fractions too, whatever the dtype.
    """
    name = type(network).__name__
    if boards.shape[1:] != shape:
        raise ValueError(
            f"{name} was built for a batch of observations of shape {shape}, and got an array of "
            f"shape {tuple(boards.shape)}: check the env's size and observation, and its wrappers"
        )
    values = boards.detach().cpu().numpy()
    if values.size == 0:
        return
    low, high = bounds
    if whole and values.dtype.kind == "f" and not np.array_equal(values, np.rint(values)):
        raise ValueError(f"{name} was built for whole numbers, and got others. {_SCALING_CURE}")
    if not (low <= values.min() and values.max() <= high):
        raise ValueError(
            f"{name} was built for values from {low:g} to {high:g}, and got {values.min():g} to "
            f"{values.max():g}. {_SCALING_CURE}"
        )
