"""The default networks, which are small enough to search with on a CPU.

A family names the function that builds its default network, as `Family.network`.
"""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from grid_envs.core.rules.game import Game
from grid_envs.networks.cell_lines import CellEmbedding
from grid_envs.networks.lines import LineLayers
from grid_envs.pickling import PickledByKind
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support import checks
from grid_envs.support.arrays import Array

_BOARD_SIZES = {"channels": 32, "width": 192, "blocks": 2}
_CELL_SIZES = {"embedding": 32, "width": 128, "blocks": 2}
_LINE_SIZES = {"width": 64, "layers": 2, "focus": 24}
_REACH = 3  # Of a `CellNetwork`'s lines, to each side of their centre.
_ONE_HOT_LEVELS = 16
_MOST_ONE_HOT_INPUTS = 128
_SMALLEST_CONVOLVED_SIDE = 4


class DefaultNetwork(PickledByKind, nn.Module):
    """A network that its `settings` and its `state_dict` are enough to build again."""

    settings: dict[str, int]  # Its sizes.


class BoardNetwork(DefaultNetwork):
    """Residual layers over the whole observation, after convolutions if it is a stack of planes.

    Inputs other than 0 and 1 are standardised. If there are few, each is also read as one-hot,
    since the parity of a count or the kind of a piece may be what matters.

    :param observations: Some of the game's, which give the mean and the spread of each input.
    :param values: How many values the network gives for a position.
    :param channels: Of the two convolutions. With 0 there are none.
    :param width: Of the residual layers.
    :param blocks: How many pairs of residual layers there are.
    """

    mean: Tensor
    spread: Tensor
    levels: Tensor

    def __init__(
        self, observations: Array, actions: int, values: int, channels: int, width: int, blocks: int
    ) -> None:
        super().__init__()
        self.settings = {
            "channels": checks.integer("channels", channels, 0),
            "width": checks.integer("width", width, 1),
            "blocks": checks.integer("blocks", blocks, 0),
        }
        inputs = torch.as_tensor(observations).float()
        self.is_binary = bool(np.isin(observations, (0, 1)).all())
        self.register_buffer("mean", inputs.mean(0))
        self.register_buffer("spread", inputs.std(0).clamp(min=1))
        has_one_hot = not self.is_binary and inputs[0].numel() <= _MOST_ONE_HOT_INPUTS
        levels = torch.arange(_ONE_HOT_LEVELS if has_one_hot else 0)
        self.register_buffer("levels", inputs.flatten(1).amin(0)[:, None] + levels)

        self.local: nn.Module | None = None
        self.norm: nn.Module = nn.Identity()
        if channels and inputs.ndim == 4 and min(inputs.shape[2:]) >= _SMALLEST_CONVOLVED_SIDE:
            # Without the two norms, most units that follow a convolution go dead for good.
            self.norm = nn.BatchNorm1d(width)
            self.local = nn.Sequential(
                nn.Conv2d(inputs.shape[1], channels, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(channels, channels, 3),
                nn.BatchNorm2d(channels),
                nn.ReLU(),
            ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.read = nn.Linear(self._features(inputs[:2]).shape[1], width)
        self.blocks = _residual_blocks(width, blocks)
        self.policy = nn.Linear(width, actions)
        self.value = nn.Linear(width, values)
        nn.init.zeros_(self.policy.weight)
        nn.init.zeros_(self.value.weight)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.norm(self.read(self._features(observations))).relu()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        # This is `self.value(hidden)`, which mixed precision would round to 8 bits. The values of
        # a position's moves often differ by less than that.
        values = (hidden[:, None] * self.value.weight).sum(2) + self.value.bias
        return self.policy(hidden), values

    def _features(self, observations: Tensor) -> Tensor:
        scaled = observations if self.is_binary else (observations - self.mean) / self.spread
        parts = [scaled.flatten(1)]
        if self.local is not None:
            parts.append(self.local(scaled).permute(0, 2, 3, 1).flatten(1))
        dtype = parts[-1].dtype  # In mixed precision, that of the convolutions.
        if self.levels.numel():
            parts.append((observations.flatten(1)[:, :, None] == self.levels).flatten(1))
        return torch.cat([part.to(dtype) for part in parts], 1)


class CellNetwork(DefaultNetwork):
    """A `CellEmbedding`, a convolution and residual layers, for two seats that play to win.

    :param shape: Of an observation: the mover's pieces, the other seat's and the empty cells.
    :param embedding: The size of a cell's embedding. The convolution has half as many channels.
    :param width: Of the residual layers.
    :param blocks: How many pairs of residual layers there are.
    """

    def __init__(
        self, shape: tuple[int, ...], actions: int, embedding: int, width: int, blocks: int
    ) -> None:
        super().__init__()
        self.settings = {
            "embedding": checks.integer("embedding", embedding, 2),
            "width": checks.integer("width", width, 1),
            "blocks": checks.integer("blocks", blocks, 0),
        }
        planes, rows, cols = shape
        self.cells = CellEmbedding(rows, cols, embedding, _REACH)
        self.local = nn.Conv2d(embedding, embedding // 2, 3, padding=1)
        self.read = nn.Linear((planes + embedding // 2) * rows * cols, width)
        self.norm = nn.LayerNorm(width)
        self.blocks = _residual_blocks(width, blocks)
        self.policy = nn.Linear(width, actions)
        self.value = nn.Linear(width, 1)
        nn.init.zeros_(self.policy.weight)
        nn.init.zeros_(self.value.weight)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        # The channels stay last in memory, where the convolution is quickest.
        local = self.local(self.cells(observations).permute(0, 3, 1, 2)).relu().permute(0, 2, 3, 1)
        features = torch.cat([observations.flatten(1).to(local), local.flatten(1)], 1)
        hidden = self.norm(self.read(features)).relu()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.policy(hidden), self.value(hidden).float().tanh()


class LineNetwork(DefaultNetwork):
    """The network of `grid_envs.networks.lines`, which is also that of `LinePolicy`.

    :param shape: Of an observation.
    :param values: How many values the network gives for a position.
    """

    def __init__(
        self, shape: tuple[int, ...], values: int, width: int, layers: int, focus: int
    ) -> None:
        super().__init__()
        self.lines = LineLayers()
        self.lines.build_lines(shape, width, layers, focus)
        self.settings = {name: getattr(self.lines, name) for name in _LINE_SIZES}
        self.values = values

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.lines.score_seats(observations)
        return logits, values[:, : self.values]


def board_network(
    dynamics: Dynamics[Game], observations: Array, sizes: Mapping[str, int]
) -> DefaultNetwork:
    """The default network of any game.

    :param observations: Some of the game's.
    :param sizes: Those that are to differ from the defaults.
    """
    _require_known(sizes, _BOARD_SIZES)
    actions = dynamics.rulebook.actions
    return BoardNetwork(observations, actions, _value_count(dynamics), **{**_BOARD_SIZES, **sizes})


def cell_network(
    dynamics: Dynamics[Game], observations: Array, sizes: Mapping[str, int]
) -> DefaultNetwork:
    """The default network of Connect Four and Othello.

    Other observations and rewards than the default ones get a `BoardNetwork`, as do `sizes` that
    name that network's `channels`.
    """
    if "channels" in sizes or not _plays_planes_to_win(dynamics):
        return board_network(dynamics, observations, sizes)
    _require_known(sizes, _CELL_SIZES)
    actions = dynamics.rulebook.actions
    return CellNetwork(observations.shape[1:], actions, **{**_CELL_SIZES, **sizes})


def line_network(
    dynamics: Dynamics[Game], observations: Array, sizes: Mapping[str, int]
) -> DefaultNetwork:
    """The default network of games that are won by stones in a line.

    Other observations and rewards than the default ones get a `BoardNetwork`, as do `sizes` that
    name that network's `channels`.
    """
    suits_game = "focus" in sizes or _plays_planes_to_win(dynamics)
    if "channels" in sizes or not suits_game:
        return board_network(dynamics, observations, sizes)
    _require_known(sizes, _LINE_SIZES)
    return LineNetwork(observations.shape[1:], _value_count(dynamics), **{**_LINE_SIZES, **sizes})


def _plays_planes_to_win(dynamics: Dynamics[Game]) -> bool:
    """`CellNetwork` and `LineNetwork` read only planes, and their values lie from -1 to 1."""
    return dynamics.options.observation == "planes" and dynamics.is_decisive


def _residual_blocks(width: int, count: int) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )
        for _ in range(count)
    )


def _value_count(dynamics: Dynamics[Game]) -> int:
    """One value serves two seats if only winning counts. Otherwise each seat gets its own."""
    players = dynamics.options.players
    return 1 if dynamics.is_decisive and players == 2 else players


def _require_known(sizes: Collection[str], known: Collection[str]) -> None:
    for name in sizes:
        if name not in known:
            raise ValueError(
                f"this game's default network has no size {name!r}: "
                f"choose from {checks.listing(known)}"
            )
