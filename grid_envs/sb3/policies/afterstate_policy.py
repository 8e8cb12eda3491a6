"""A neural network that learns 2048 from the tiles alone."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from grid_envs.core.rules.symmetry import cell_orders
from grid_envs.game2048.kernels.rules import BLOCKER, DIRECTIONS, EMPTY
from grid_envs.networks.muon import Muon
from grid_envs.pickling import PickledByKind
from grid_envs.sb3.policies.afterstates import board_size, never_undoing
from grid_envs.sb3.policies.board_policy import BoardPolicy, Masks, masked, over_actions
from grid_envs.sb3.policies.inputs import boards_of
from grid_envs.support import checks
from grid_envs.support.arrays import Ints

_HIGHEST_EXPONENT = 17  # Larger tiles look alike to the network.
_PIECE_KINDS = _HIGHEST_EXPONENT + 2  # The tiles, the blocker and the empty cell.
_WIDEST_GAP = 6  # Between two tiles' exponents. Wider gaps share an embedding.


class AfterstatePolicy(BoardPolicy):
    """Gives each move a Q-value by a network that sees only the board after the move's slide.

    The value loss fits the Q-value of the move that was played. The policy is a softmax over the
    Q-values, and the policy loss trains only its inverse temperature. It needs
    `observation="afterstates"`, and suits `reward="survival"`.

    :param traits: The embedding size: how many learnt numbers describe two touching cells.
    :param widths: The widths of the hidden layers that read those embeddings.
    :param unit: The return that an output of 1 stands for. The default suits a reward of 1 a move.
    :param sharpness: The inverse temperature at the start, in logits per unit of reward.
    :param optimizer_class: By default the hidden layers learn by Muon, and the rest by AdamW.
    """

    SETTINGS = ("traits", "widths", "unit")

    def __init__(
        self,
        observation_space: spaces.Space[object],
        action_space: spaces.Space[object],
        lr_schedule: Schedule,
        traits: int = 12,
        widths: Sequence[int] = (128, 64),
        unit: float = 50.0,
        sharpness: float = 8.0,
        optimizer_class: type[torch.optim.Optimizer] | None = None,
        **kwargs: Any,
    ) -> None:
        self.size = board_size(self, observation_space, action_space)
        self.traits = checks.integer("traits", traits, 1)
        self.widths = [checks.integer("each of widths", width, 1) for width in widths]
        self.unit = checks.number("unit", unit, 1e-9)
        self.sharpness = checks.number("sharpness", sharpness, 1e-9)
        self._uses_muon = optimizer_class is None
        kwargs["optimizer_class"] = optimizer_class or torch.optim.AdamW
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.scorer = _ValueNetwork(self.size, self.traits, self.widths)
        self.log_sharpness = nn.Parameter(torch.tensor(self.sharpness).log())
        settings: dict[str, Any] = {"lr": lr_schedule(1)} | self.optimizer_kwargs
        if self._uses_muon:
            self.optimizer = Muon(self.parameters(), self.scorer.hidden_weights(), **settings)
        else:
            self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        self.check_boards(boards)
        planes = boards.flatten(2)
        board = planes[:, :1]
        afterstates = planes[:, 1:]
        with torch.no_grad():
            q_values = self.unit * self.scorer(afterstates.flatten(0, 1)).view(-1, DIRECTIONS)
        inverse_temperature = self.log_sharpness.exp()
        # SB3 asks for values without masks, but an illegal move shows as an unchanged board.
        is_legal = (afterstates != board).any(2)
        legal_logits = masked(q_values * inverse_temperature.detach(), is_legal)
        values = (over_actions(torch.softmax, legal_logits) * q_values).sum(1)
        logits = (q_values - values[:, None]) * inverse_temperature
        return never_undoing(logits, self.action_space), values

    def evaluate_actions(
        self, obs: PyTorchObs, actions: Tensor, action_masks: Masks = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """As SB3's, but the values are the Q-values of the moves that were played."""
        _, log_probs, entropy = super().evaluate_actions(obs, actions, action_masks)
        afterstates = boards_of(obs).flatten(2)[:, 1:]
        directions = actions.clamp(max=DIRECTIONS - 1)  # Undo has no afterstate.
        played = afterstates[torch.arange(len(afterstates)), directions]
        return self.unit * self.scorer(played), log_probs, entropy

    def _get_constructor_parameters(self) -> dict[str, Any]:
        parameters = super()._get_constructor_parameters()
        if isinstance(self.optimizer, Muon):
            parameters["optimizer_class"] = None
        return parameters

    def _bounds(self) -> tuple[float, float]:
        return BLOCKER, super()._bounds()[1]  # It reads blockers, trained on them or not.


class _ValueNetwork(PickledByKind, nn.Module):
    """From flat boards of exponents to one value each.

    A board is first rotated or reflected so that its large tiles are in the top left corner. Each
    pair of touching cells then gets the sum of two embeddings: one for its two pieces, and one for
    the gap between them. The second carries what was learnt about small tiles over to large ones.
    A perceptron reads all the pairs' embeddings.
    """

    cell_orders: Tensor  # (symmetries, cells): the board's cells under each symmetry.
    corner_weights: Tensor  # (cells, symmetries): how near the corner each symmetry puts a cell.
    pair_encoder: Tensor  # (cells, pairs): multiplying by it numbers each pair by its two pieces.
    gap_of_pair: Tensor  # The row of `by_gap` for each row of `by_pieces`.

    def __init__(self, size: tuple[int, int], embedding_size: int, widths: list[int]) -> None:
        super().__init__()
        orders = np.array([order.ravel() for order in cell_orders(*size)])
        rows, columns = np.indices(size)
        nearness = (0.5**rows * 0.7**columns).ravel()
        firsts, seconds = _touching_cells(size)
        one_hot = np.eye(size[0] * size[1])
        pair_encoder = _PIECE_KINDS * one_hot[:, firsts] + one_hot[:, seconds]
        constants = {
            "cell_orders": torch.tensor(orders),
            "corner_weights": torch.tensor(nearness[orders.argsort(1)].T).float(),
            "pair_encoder": torch.tensor(pair_encoder).float(),
            "gap_of_pair": torch.tensor(_gap_of_each_pair()),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

        gaps = int(self.gap_of_pair.max()) + 1
        self.by_pieces = nn.Parameter(0.1 * torch.randn(_PIECE_KINDS**2, embedding_size))
        self.by_gap = nn.Parameter(0.5 * torch.randn(gaps, embedding_size))
        sizes = [len(firsts) * embedding_size, *widths]
        self.read = nn.Sequential()
        for inputs, outputs in itertools.pairwise(sizes):
            self.read.append(nn.Linear(inputs, outputs))
            self.read.append(nn.ReLU(inplace=True))
        self.read.append(nn.Linear(sizes[-1], 1))

    def hidden_weights(self) -> list[Tensor]:
        weights: list[Tensor] = [
            layer.weight for layer in self.read if isinstance(layer, nn.Linear)
        ]
        return weights[:-1]

    def forward(self, boards: Tensor) -> Tensor:
        exponents = boards.float().clamp(max=_HIGHEST_EXPONENT)
        # The fourth power lets the largest tiles decide which way the board is turned.
        symmetries = (exponents.square().square() @ self.corner_weights).argmax(1)
        turned = exponents.gather(1, self.cell_orders.index_select(0, symmetries))
        pairs = ((turned - BLOCKER) @ self.pair_encoder).long()
        table = self.by_pieces + self.by_gap.index_select(0, self.gap_of_pair)
        embeddings = table.index_select(0, pairs.flatten())
        values: Tensor = self.read(embeddings.view(-1, pairs.shape[1] * table.shape[1]))
        return values


def _touching_cells(size: tuple[int, int]) -> tuple[Ints, Ints]:
    """The left or upper cell of each pair that shares an edge, and the other cell."""
    grid = np.arange(size[0] * size[1]).reshape(size)
    firsts = np.concatenate([grid[:, :-1].ravel(), grid[:-1].ravel()])
    seconds = np.concatenate([grid[:, 1:].ravel(), grid[1:].ravel()])
    return firsts, seconds


def _gap_of_each_pair() -> Ints:
    """For two tiles, how far apart their exponents are. For other pairs, which kinds they are."""
    first, second = np.indices((_PIECE_KINDS, _PIECE_KINDS)).reshape(2, -1) + BLOCKER
    gaps: Ints = (first - second).clip(-_WIDEST_GAP, _WIDEST_GAP) + _WIDEST_GAP
    first_kind = np.sign(first) + 1  # 0 for a blocker, 1 for an empty cell and 2 for a tile.
    second_kind = np.sign(second) + 1
    kinds: Ints = 2 * _WIDEST_GAP + 1 + 3 * first_kind + second_kind
    are_tiles = (first > EMPTY) & (second > EMPTY)
    rows: Ints = np.where(are_tiles, gaps, kinds)
    return rows
