"""A neural network that learns 2048 from the tiles alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from grid_envs.core.rules.symmetry import cell_orders
from grid_envs.game2048.kernels.rules import BLOCKER, DIRECTIONS, EMPTY
from grid_envs.sb3.policies.afterstates import board_size, never_undoing
from grid_envs.sb3.policies.board_policy import BoardPolicy, Masks, masked, over_actions
from grid_envs.sb3.policies.inputs import boards_of
from grid_envs.support import checks

_HIGHEST = 17  # Larger exponents look alike to it.
_KINDS = _HIGHEST + 2  # With the blocker and the empty cell.
_WIDEST_GAP = 6  # Between two tiles' exponents. Wider ones look alike to the table of gaps.


class AfterstatePolicy(BoardPolicy):
    """Scores each move by a network that sees only the board after its slide.

    The value loss fits the score of the move that was played. A move's logit is its score times a
    sharpness, which is all that the policy loss trains. It needs `observation="afterstates"`, and
    suits `reward="survival"`.

    :param traits: How many learnt numbers describe two touching cells.
    :param widths: Of the layers that read all those.
    :param unit: The value that an output of 1 stands for. The default suits a reward of 1 a move.
    :param sharpness: Logits per unit of reward, at the start.
    """

    SETTINGS = ("traits", "widths", "unit")

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        traits: int = 12,
        widths: Sequence[int] = (128, 64),
        unit: float = 50.0,
        sharpness: float = 8.0,
        **kwargs: Any,
    ) -> None:
        self.size = board_size(self, observation_space, action_space)
        self.traits, self.unit = (
            checks.integer("traits", traits, 1),
            checks.number("unit", unit, 1e-9),
        )
        self.widths = [checks.integer("each of widths", width, 1) for width in widths]
        self.sharpness = checks.number("sharpness", sharpness, 1e-9)
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.scorer = _Scorer(self.size, self.traits, self.widths)
        self.log_sharpness = nn.Parameter(torch.tensor(self.sharpness).log())
        settings: dict[str, Any] = {"lr": lr_schedule(1)}
        if self.optimizer_class is torch.optim.Adam:
            settings["fused"] = True
        self.optimizer = self.optimizer_class(self.parameters(), **settings | self.optimizer_kwargs)

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        self.check_boards(boards)
        planes = boards.flatten(2)
        board, afterstates = planes[:, :1], planes[:, 1:]
        with torch.no_grad():
            scores = self.unit * self.scorer(afterstates.flatten(0, 1)).view(-1, DIRECTIONS)
        sharpness = self.log_sharpness.exp()
        # SB3 asks for values without masks, but a move that changes nothing shows in its plane.
        moving = (afterstates != board).any(2)
        shares = over_actions(torch.softmax, masked(scores * sharpness.detach(), moving))
        values = (shares * scores).sum(1)
        logits = (scores - values[:, None]) * sharpness
        return never_undoing(logits, self.action_space), values

    def evaluate_actions(
        self, obs: PyTorchObs, actions: Tensor, action_masks: Masks = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The values are those of the moves that were played, so only they need a gradient."""
        _, log_probs, entropy = super().evaluate_actions(obs, actions, action_masks)
        planes = boards_of(obs).flatten(2)
        played = planes[torch.arange(len(planes)), 1 + actions.clamp(max=DIRECTIONS - 1)]
        return self.unit * self.scorer(played), log_probs, entropy

    def _bounds(self) -> tuple[float, float]:
        return BLOCKER, super()._bounds()[1]  # It reads blockers, trained on them or not.


class _Scorer(nn.Module):
    """From flat boards of exponents to a number each.

    A board is first turned so that its large tiles are in one corner. Each pair of touching cells
    then looks up traits by its two pieces, and more by the gap between them, which carries what
    was learnt about small tiles over to large ones.
    """

    orders: Tensor
    pulls: Tensor
    pairing: Tensor
    gap_of_pair: Tensor

    def __init__(self, size: tuple[int, int], traits: int, widths: list[int]) -> None:
        super().__init__()
        grid, (row, col) = np.arange(size[0] * size[1]).reshape(size), np.indices(size)
        orders = np.array([order.ravel() for order in cell_orders(*size)])
        pull = (0.5**row * 0.7**col).ravel()  # Of each cell, towards the corner.
        firsts = np.concatenate([grid[:, :-1].ravel(), grid[:-1].ravel()])
        seconds = np.concatenate([grid[:, 1:].ravel(), grid[1:].ravel()])
        pairing = _KINDS * np.eye(grid.size)[:, firsts] + np.eye(grid.size)[:, seconds]
        constants = {
            "orders": torch.tensor(orders),
            "pulls": torch.tensor(pull[orders.argsort(1)].T).float(),
            "pairing": torch.tensor(pairing).float(),
            "gap_of_pair": torch.tensor(_gaps()),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)
        self.by_pieces = nn.Parameter(0.1 * torch.randn(_KINDS**2, traits))
        self.by_gap = nn.Parameter(0.5 * torch.randn(int(self.gap_of_pair.max()) + 1, traits))
        inputs = [len(firsts) * traits, *widths]
        layers = ((nn.Linear(*shape), nn.ReLU()) for shape in zip(inputs, widths, strict=False))
        self.read = nn.Sequential(
            *(each for pair in layers for each in pair), nn.Linear(inputs[-1], 1)
        )

    def forward(self, boards: Tensor) -> Tensor:
        exponents = boards.float().clamp(max=_HIGHEST)
        turns = (exponents.square().square() @ self.pulls).argmax(1)
        turned = exponents.gather(1, self.orders.index_select(0, turns))
        pairs = ((turned - BLOCKER) @ self.pairing).long()
        table = self.by_pieces + self.by_gap.index_select(0, self.gap_of_pair)
        traits = table.index_select(0, pairs.flatten())
        scores: Tensor = self.read(traits.view(-1, pairs.shape[1] * table.shape[1]))
        return scores


def _gaps() -> Any:
    """For each pair of pieces: how far apart two tiles are, or else which kinds they are."""
    first, second = np.indices((_KINDS, _KINDS)).reshape(2, -1) + BLOCKER
    gaps = (first - second).clip(-_WIDEST_GAP, _WIDEST_GAP) + _WIDEST_GAP
    kinds = 3 * (np.sign(first) + 1) + np.sign(second) + 1
    return np.where((first > EMPTY) & (second > EMPTY), gaps, 2 * _WIDEST_GAP + 1 + kinds)
