"""A convolutional features extractor that fits any board. SB3's own needs 36×36 pixels."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from grid_envs.sb3.policy import board_space, boards_of


class BoardCNN(BaseFeaturesExtractor):
    """Padded 3×3 convolutions, then one dense layer. Pass it as `features_extractor_class`."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        features_dim: int = 128,
        channels: int = 32,
        layers: int = 2,
    ) -> None:
        super().__init__(observation_space, features_dim)
        box = board_space(observation_space)
        planes, rows, cols = self._shape = (1, *box.shape)[-3:]
        self._scale = 1 / float(box.high.max())
        stack: list[nn.Module] = []
        for inputs in [planes] + [channels] * (layers - 1):
            stack += [nn.Conv2d(inputs, channels, 3, padding=1), nn.ReLU()]
        dense = nn.Linear(channels * rows * cols, features_dim)
        self.layers = nn.Sequential(*stack, nn.Flatten(), dense, nn.ReLU())

    def forward(self, observations: Any) -> Tensor:
        boards = boards_of(observations).reshape(-1, *self._shape) * self._scale
        features: Tensor = self.layers(boards.contiguous(memory_format=torch.channels_last))
        return features
