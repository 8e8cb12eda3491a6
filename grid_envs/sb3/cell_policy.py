"""A policy for the in-a-row games that scores every cell with one small shared network."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from grid_envs.sb3.cell_kinds import cell_kinds
from grid_envs.sb3.policy import BoardPolicy, board_space
from grid_envs.support import checks

_LEVELS = 4  # A count comes in as "at least 1", "at least 2", "at least 3" and itself.


def _network(inputs: int, width: int, outputs: int) -> nn.Module:
    hidden = (nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class PerCellPolicy(BoardPolicy):
    """Reads each cell's planes, with a summary of the whole board as context.

    No weight depends on the board's size, so a policy trained on one size plays any other. It
    sees no neighbouring cells, so it needs `observation="threats"`, which describes them.

    :param width: Units in each hidden layer.
    :param traits: How many numbers describe a cell.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        width: int = 64,
        traits: int = 4,
        **kwargs: Any,
    ) -> None:
        box = board_space(observation_space)
        per_cell = len(box.shape) == 3 and action_space == spaces.Discrete(box.high[0].size)
        if not per_cell or box.high.max() == 1:
            raise ValueError("PerCellPolicy needs an in-a-row env with observation='threats'")
        self.width = checks.integer("width", width, 1)
        self.traits = checks.integer("traits", traits, 1)
        self.planes = box.shape[0]
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        width, traits = self.width, self.traits
        self.describe = _network(_LEVELS * self.planes, width, traits)
        self.summarise = _network(traits + 2 * self.planes, width, traits + 1)
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        planes = np.ascontiguousarray(boards.cpu().numpy(), np.int8)
        planes = planes.reshape(len(boards), self.planes, -1)
        kinds, index, totals = (torch.from_numpy(a).to(boards.device) for a in cell_kinds(planes))
        levels = [(kinds > level).float() for level in range(_LEVELS - 1)] + [kinds / 4]
        traits = self.describe(torch.cat(levels, 1)).T.contiguous()  # (traits, kinds)
        per_cell = traits.gather(1, index.view(1, -1).expand(self.traits, -1))
        per_cell = per_cell.view(self.traits, *index.shape)
        with torch.no_grad():  # Finding each trait's peak first keeps the backward pass small.
            peaks = index.gather(1, per_cell.argmax(2).T).T
        summary = self.summarise(torch.cat([traits.gather(1, peaks).T, totals.log1p() / 2], 1))
        # The summary weighs the traits: it says what to look for in this position.
        weights = (1 + summary[:, 1:]).T[:, :, None]
        return (weights * per_cell).sum(0), summary[:, 0]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"width": self.width, "traits": self.traits}
