"""A policy for the in-a-row games that scores every cell with one small shared network."""

import functools
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from grid_envs.core.players.evaluator import describe
from grid_envs.core.rules.options import MAX_PLAYERS
from grid_envs.inarow.kernels.rules import AXES
from grid_envs.inarow.kernels.threats import plane_count
from grid_envs.sb3.policies.board_policy import BoardPolicy, perceptron
from grid_envs.sb3.policies.cell_kinds import cell_kinds
from grid_envs.sb3.policies.inputs import board_space, frame_shape, is_exporting
from grid_envs.support import checks

_LEVELS = 4  # A count comes in as "at least 1", "at least 2", "at least 3" and itself.


def threats_space(
    observation_space: spaces.Space[Any], action_space: spaces.Space[Any], policy: str
) -> spaces.Box:
    """The board's space, if these are the spaces of an env with `observation="threats"`."""
    box = board_space(observation_space)
    k = float(box.high.max()) / AXES  # A cell lies in at most k windows along each axis.
    is_threats = (
        len(box.shape) == 3
        and frame_shape(box) == box.shape
        and box.low.min() == 0
        and k.is_integer()
        and any(box.shape[0] == plane_count(seats, int(k)) for seats in range(2, MAX_PLAYERS + 1))
    )
    if not (is_threats and action_space == spaces.Discrete(box.high[0].size)):
        raise ValueError(
            f"{policy} needs an in-a-row env with observation='threats', neither stacked nor "
            f"scaled. This env's observations have {describe(box)}"
        )
    return box


class PerCellPolicy(BoardPolicy):
    """Reads each cell's planes, with a summary of the whole board as context.

    No weight depends on the board's size, so a policy trained on one size plays any other. It
    sees no neighbouring cells, so it needs `observation="threats"`, which describes them.

    :param width: Units in each hidden layer.
    :param traits: How many numbers describe a cell.
    """

    ANY_SIZE = True
    SETTINGS = ("width", "traits")

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        width: int = 64,
        traits: int = 4,
        **kwargs: Any,
    ) -> None:
        box = threats_space(observation_space, action_space, "PerCellPolicy")
        self.width = checks.integer("width", width, 1)
        self.traits = checks.integer("traits", traits, 1)
        self.planes = box.shape[0]
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        width, traits = self.width, self.traits
        self.describe = perceptron(_LEVELS * self.planes, width, traits)
        self.summarise = perceptron(traits + 2 * self.planes, width, traits + 1)
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, cells)` and values `(n,)` of a batch of `"threats"` observations."""
        self.check_boards(boards)
        read = self._read_each_cell if is_exporting() else self._read_each_kind
        traits, peaks, totals = read(boards.flatten(2))
        summary = self.summarise(torch.cat([peaks, totals.log1p() / 2], 1))
        # The summary weighs the traits: it says what to look for in this position.
        weights = (1 + summary[:, 1:]).T[:, :, None]
        # Adding trait by trait rounds every cell alike, so equal cells tie exactly in any batch.
        return functools.reduce(torch.add, (weights * traits).unbind()), summary[:, 0]

    def _read_each_cell(self, planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Read a batch `(n, planes, cells)` with tensor operations alone.

        Return the cells' traits `(traits, n, cells)`, each trait's peak on each board
        `(n, traits)`, and each plane's sum and maximum `(n, 2 * planes)`.
        """
        planes = planes.float()
        traits = self._traits(planes.transpose(1, 2))
        totals = torch.cat([planes.sum(2), planes.amax(2)], 1)
        return traits.permute(2, 0, 1), traits.amax(1), totals

    def _read_each_kind(self, planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The same as `_read_each_cell`, but the network runs once for all cells that are alike."""
        grouped = cell_kinds(np.ascontiguousarray(planes.detach().cpu().numpy(), np.int8))
        kinds, index, totals = (torch.from_numpy(array).to(planes.device) for array in grouped)
        of_kinds = self._traits(kinds).T.contiguous()  # (traits, kinds)
        of_cells = of_kinds.gather(1, index.view(1, -1).expand(self.traits, -1))
        of_cells = of_cells.view(self.traits, *index.shape)
        with torch.no_grad():  # Finding each trait's peak first keeps the backward pass small.
            peak_kinds = index.gather(1, of_cells.argmax(2).T).T
        return of_cells, of_kinds.gather(1, peak_kinds).T, totals

    def _traits(self, counts: Tensor) -> Tensor:
        """From `(..., planes)` to `(..., traits)`."""
        levels = [(counts > level).float() for level in range(_LEVELS - 1)]
        traits: Tensor = self.describe(torch.cat([*levels, counts / 4], -1))
        return traits
