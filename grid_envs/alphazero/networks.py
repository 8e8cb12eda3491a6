"""The default networks, which are small enough to search with on a CPU."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.utils import ConstantSchedule
from torch import Tensor, nn

from grid_envs.planning.dynamics import Dynamics
from grid_envs.sb3.policies.line_policy import LinePolicy
from grid_envs.support.arrays import Array

_LEVELS = 16  # Of an input that is read as one-hot.
_MOST_ONE_HOT = 128  # Inputs.


class BoardNetwork(nn.Module):
    """Residual layers over the whole observation, after convolutions if it is a stack of planes.

    Inputs other than 0 and 1 are scaled by their spread in `sample`. If there are few, each is
    also read as one-hot, since the parity of a count or the kind of a piece may be what matters.
    """

    mean: Tensor
    spread: Tensor
    levels: Tensor

    def __init__(
        self, sample: Array, actions: int, values: int, channels: int, width: int, blocks: int
    ) -> None:
        super().__init__()
        self.settings = {"channels": channels, "width": width, "blocks": blocks}
        seen = torch.as_tensor(sample).float()
        self.is_binary = bool(np.isin(sample, (0, 1)).all())
        self.register_buffer("mean", seen.mean(0))
        self.register_buffer("spread", seen.std(0).clamp(min=1))
        levels = _LEVELS * (not self.is_binary and seen[0].numel() <= _MOST_ONE_HOT)
        self.register_buffer("levels", seen.flatten(1).amin(0)[:, None] + torch.arange(levels))
        self.local: nn.Module | None = None
        self.norm: nn.Module = nn.Identity()
        if channels and seen.ndim == 4 and min(seen.shape[2:]) >= 4:
            # Without the two norms, most units that follow a convolution go dead for good.
            self.norm = nn.BatchNorm1d(width)
            self.local = nn.Sequential(
                nn.Conv2d(seen.shape[1], channels, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(channels, channels, 3),
                nn.BatchNorm2d(channels),
                nn.ReLU(),
            ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.read = nn.Linear(self._features(seen[:2]).shape[1], width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
            )
            for _ in range(blocks)
        )
        self.policy, self.value = nn.Linear(width, actions), nn.Linear(width, values)
        nn.init.zeros_(self.policy.weight)
        nn.init.zeros_(self.value.weight)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.norm(self.read(self._features(observations))).relu()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.policy(hidden), self.value(hidden)

    def _features(self, observations: Tensor) -> Tensor:
        scaled = observations if self.is_binary else (observations - self.mean) / self.spread
        parts = [scaled.flatten(1)]
        if self.local is not None:
            parts.append(self.local(scaled).permute(0, 2, 3, 1).flatten(1))
        if self.levels.numel():
            parts.append((observations.flatten(1)[:, :, None] == self.levels).flatten(1).to(scaled))
        return torch.cat(parts, 1)


class LineNetwork(nn.Module):
    """`LinePolicy`'s network, for the in-a-row games."""

    def __init__(self, dynamics: Dynamics[Any], values: int, **settings: Any) -> None:
        super().__init__()
        actions = spaces.Discrete(dynamics.rulebook.actions)
        self.lines = LinePolicy(dynamics.rulebook.box, actions, ConstantSchedule(0), **settings)
        self.settings = {name: getattr(self.lines, name) for name in LinePolicy.SETTINGS}
        self.values = values

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.lines.score_seats(observations)
        return logits, values[:, : self.values]


def default_network(
    dynamics: Dynamics[Any], sample: Array, **settings: int
) -> BoardNetwork | LineNetwork:
    """The one that suits a game. The `settings` are those that it had in a stored run."""
    players = dynamics.options.players
    values = 1 if dynamics.is_decisive and players == 2 else players
    has_lines = (
        dynamics.options.family.name == "in-a-row" and dynamics.options.observation == "planes"
    )
    if "focus" in settings or (has_lines and dynamics.is_decisive and not settings):
        return LineNetwork(dynamics, values, **settings)
    sizes = {"channels": 32, "width": 192, "blocks": 2} | settings
    return BoardNetwork(sample, dynamics.rulebook.actions, values, **sizes)
