"""A policy for the in-a-row games that scores every cell with one small shared network."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from grid_envs.core import checks
from grid_envs.sb3.policy import BoardPolicy, board_space


class PerCellPolicy(BoardPolicy):
    """Reads each cell's planes, with a summary of the whole board as context.

    No weight depends on the board's size, so a policy trained on one size plays any other. It
    sees no neighbouring cells, so it needs `observation="threats"`, which describes them.

    :param width: Hidden units per cell.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        width: int = 16,
        **kwargs: Any,
    ) -> None:
        box = board_space(observation_space)
        per_cell = len(box.shape) == 3 and action_space == spaces.Discrete(box.high[0].size)
        if not per_cell or box.high.max() == 1:
            raise ValueError("PerCellPolicy needs an in-a-row env with observation='threats'")
        self.width = checks.integer("width", width, 1)
        self.planes = box.shape[0]
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        planes, width, summary = self.planes, self.width, 64
        self.summarise = nn.Sequential(
            nn.Linear(2 * planes + width, summary), nn.ReLU(), nn.Linear(summary, summary), nn.ReLU()
        )
        self.cell = nn.Linear(planes, width)
        self.heads = nn.Linear(summary, width + planes)
        self.value_net = nn.Linear(summary, 1)
        nn.init.zeros_(self.heads.weight)
        nn.init.zeros_(self.heads.bias)
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        counts = boards.flatten(2).float()  # (n, planes, cells)
        roots = counts.sqrt()
        weight = self.cell.weight.expand(len(roots), -1, -1)
        hidden = torch.baddbmm(self.cell.bias[:, None], weight, roots).relu_()
        pooled = (roots.amax(2), counts.sum(2).log1p() / 2, hidden.sum(2) / counts.shape[2] ** 0.5 / 4)
        summary = self.summarise(torch.cat(pooled, 1))
        # The summary sets the weights of the last layer: what to look for in this position.
        deep, direct = self.heads(summary)[:, None].split([self.width, self.planes], 2)
        logits = torch.baddbmm(torch.bmm(direct, roots), deep, hidden)
        return logits[:, 0], self.value_net(summary)[:, 0]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"width": self.width}
