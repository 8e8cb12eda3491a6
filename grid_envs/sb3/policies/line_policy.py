"""The line network as an SB3 policy."""

from typing import Any

from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from grid_envs.networks.lines import LineLayers
from grid_envs.sb3.policies.board_policy import BoardPolicy
from grid_envs.sb3.policies.inputs import board_space


class LinePolicy(BoardPolicy, LineLayers):
    """Reads the four lines through each cell, then does more work on the best cells only.

    A line's *pattern* is the few cells to each side of its centre. A small network turns each
    pattern into a logit and an embedding. The cells with the highest sums of logits then exchange
    messages along their shared lines, which gives their final logits and a value for every seat.
    The policy needs `observation="planes"`, and its values lie from -1 to 1.

    :param width: The size of a cell's embedding.
    :param layers: The rounds of messages.
    :param focus: How many cells take part in the rounds.
    """

    SETTINGS = ("width", "layers", "focus")

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        width: int = 48,
        layers: int = 2,
        focus: int = 24,
        **kwargs: Any,
    ) -> None:
        box = board_space(observation_space)
        is_per_cell = len(box.shape) == 3 and action_space == spaces.Discrete(box.high[0].size)
        if not is_per_cell or box.high.max() != 1:
            raise ValueError(
                "LinePolicy needs an in-a-row env with observation='planes', neither stacked nor "
                "scaled"
            )
        self.width = width
        self.layers = layers
        self.focus = focus
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        shape = board_space(self.observation_space).shape
        self.build_lines(shape, self.width, self.layers, self.focus)
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.score_seats(boards)
        return logits, values[:, 0]

    def score_seats(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, cells)`, and values `(n, players)` from the seat to move on."""
        self.check_boards(boards)
        return super().score_seats(boards)
