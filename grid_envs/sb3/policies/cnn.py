"""A convolutional features extractor that fits any board. SB3's own needs 36×36 pixels."""

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import Tensor, nn

from grid_envs.core.players.evaluator import describe
from grid_envs.sb3.patches import observation_space_of
from grid_envs.sb3.policies.inputs import board_space, boards_of, check_boards
from grid_envs.support import checks
from grid_envs.support.torch_modules import is_exporting


class BoardCNN(BaseFeaturesExtractor):
    """Padded 3×3 convolutions, then one dense layer. Pass it as `features_extractor_class`.

    It takes any observation that is a grid or a stack of grids, and scales it by itself.

    :param features_dim: Units in the dense layer.
    :param channels: Filters in each convolution.
    :param layers: How many convolutions there are.
    """

    def __init__(
        self,
        observation_space: spaces.Space[object],
        features_dim: int = 128,
        channels: int = 32,
        layers: int = 2,
    ) -> None:
        super().__init__(observation_space, checks.integer("features_dim", features_dim, 1))
        channels = checks.integer("channels", channels, 1)
        layers = checks.integer("layers", layers, 1)
        box = board_space(observation_space)
        if len(box.shape) not in (2, 3) or not box.is_bounded():
            raise ValueError(
                "BoardCNN needs a grid or a stack of grids with bounded values, such as "
                f"observation='planes'. This env's observations have {describe(box)}"
            )
        self._shape = box.shape if len(box.shape) == 3 else (1, *box.shape)
        planes, rows, cols = self._shape
        self._scale = 1 / float(box.high.max())
        convolutions: list[nn.Module] = []
        for inputs in [planes] + [channels] * (layers - 1):
            convolutions += [nn.Conv2d(inputs, channels, 3, padding=1), nn.ReLU()]
        dense = nn.Linear(channels * rows * cols, features_dim)
        self.layers = nn.Sequential(*convolutions, nn.Flatten(), dense, nn.ReLU())

    def forward(self, observations: PyTorchObs) -> Tensor:
        """The features `(n, features_dim)` of a batch of observations."""
        boards = boards_of(observations)
        grids = boards.reshape(-1, *self._shape) if is_exporting() else self._checked(boards)
        features: Tensor = self.layers(grids * self._scale)
        return features

    def _checked(self, boards: Tensor) -> Tensor:
        """Check the boards, and return them channels-last, on which a CPU convolves fastest."""
        box = board_space(observation_space_of(self))
        bounds = float(box.low.min()), float(box.high.max())
        check_boards(self, boards, box.shape, bounds, whole=np.issubdtype(box.dtype, np.integer))
        return boards.reshape(-1, *self._shape).contiguous(memory_format=torch.channels_last)
