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
from grid_envs.sb3.policies.inputs import board_space
from grid_envs.support import checks
from grid_envs.support.torch_modules import is_exporting

_LEVELS = 4  # A count comes in as "at least 1", "at least 2", "at least 3" and itself.


def threats_space(
    observation_space: spaces.Space[object], action_space: spaces.Space[object], policy: str
) -> spaces.Box:
    """The board's space. The spaces must be those of `observation="threats"`."""
    box = board_space(observation_space)
    if not _holds_threats(box) or action_space != spaces.Discrete(box.high[0].size):
        raise ValueError(
            f"{policy} needs an in-a-row env with observation='threats', neither stacked nor "
            f"scaled. This env's observations have {describe(box)}"
        )
    return box


def _holds_threats(box: spaces.Box) -> bool:
    """Whether the space has the bounds and planes of threats, for some `k` and `players`."""
    k = float(box.high.max()) / AXES  # A cell lies in at most k windows along each axis.
    if len(box.shape) != 3 or box.low.min() != 0 or not k.is_integer():
        return False
    plane_counts = [plane_count(players, int(k)) for players in range(2, MAX_PLAYERS + 1)]
    return box.shape[0] in plane_counts


class PerCellPolicy(BoardPolicy):
    """Reads each cell's planes, with a summary of the whole board as context.

    No weight depends on the board's size, so a policy trained on one size plays any other. It
    sees no neighbouring cells, so it needs `observation="threats"`, which describes them.

    :param width: Units in each hidden layer.
    :param traits: The embedding size: how many numbers describe a cell.
    """

    ANY_SIZE = True
    SETTINGS = ("width", "traits")

    def __init__(
        self,
        observation_space: spaces.Space[object],
        action_space: spaces.Space[object],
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
        # From one cell's counts to the cell's embedding.
        self.describe = perceptron(_LEVELS * self.planes, self.width, self.traits)
        # From the pooled embeddings and planes of a board to its value and a query.
        self.summarise = perceptron(self.traits + 2 * self.planes, self.width, 1 + self.traits)
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, cells)` and values `(n,)` of a batch of `"threats"` observations."""
        self.check_boards(boards)
        embed = self._embed_each_cell if is_exporting() else self._embed_each_kind
        embeddings, max_pooled, plane_totals = embed(boards.flatten(2))
        summary = self.summarise(torch.cat([max_pooled, plane_totals.log1p() / 2], 1))
        values = summary[:, 0]
        # A cell's logit is the dot product of its embedding and the board's query.
        query = (1 + summary[:, 1:]).T[:, :, None]  # (traits, n, 1)
        # Adding term by term rounds every cell alike, so equal cells tie exactly in any batch.
        logits = functools.reduce(torch.add, (query * embeddings).unbind())
        return logits, values

    def _embed_each_cell(self, planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Read a batch `(n, planes, cells)` with tensor operations alone.

        Return the cells' embeddings `(traits, n, cells)`, their maximum over each board
        `(n, traits)`, and each plane's sum and maximum `(n, 2 * planes)`.
        """
        planes = planes.float()
        embeddings = self._embed(planes.transpose(1, 2))
        plane_totals = torch.cat([planes.sum(2), planes.amax(2)], 1)
        return embeddings.permute(2, 0, 1), embeddings.amax(1), plane_totals

    def _embed_each_kind(self, planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Like `_embed_each_cell`, but the network runs once for all cells that are alike."""
        grouping = cell_kinds(np.ascontiguousarray(planes.detach().cpu().numpy(), np.int8))
        kinds, kind_of_cell, plane_totals = (
            torch.from_numpy(array).to(planes.device) for array in grouping
        )
        by_kind = self._embed(kinds).T.contiguous()  # (traits, kinds)
        by_cell = by_kind.gather(1, kind_of_cell.view(1, -1).expand(self.traits, -1))
        by_cell = by_cell.view(self.traits, *kind_of_cell.shape)
        with torch.no_grad():  # MoveStats the maxima first keeps the backward pass small.
            kinds_at_maxima = kind_of_cell.gather(1, by_cell.argmax(2).T).T
        max_pooled = by_kind.gather(1, kinds_at_maxima).T
        return by_cell, max_pooled, plane_totals

    def _embed(self, counts: Tensor) -> Tensor:
        """From cells' counts `(..., planes)` to their embeddings `(..., traits)`."""
        levels = [(counts > level).float() for level in range(_LEVELS - 1)]
        embeddings: Tensor = self.describe(torch.cat([*levels, counts / 4], -1))
        return embeddings
