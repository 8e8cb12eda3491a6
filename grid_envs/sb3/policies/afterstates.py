"""What the policies share that choose a 2048 move by scoring its afterstate."""

from typing import Any

from gymnasium import spaces
from torch import Tensor, nn

from grid_envs.core.players.evaluator import describe
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels.rules import BLOCKER, DIRECTIONS, EMPTY
from grid_envs.sb3.policies.inputs import board_space, frame_shape

_DIRECTIONS_ONLY, _WITH_UNDO = spaces.Discrete(DIRECTIONS), spaces.Discrete(DIRECTIONS + 1)
_NEVER = -1e4  # The logit of undo: there is nothing to learn from taking a move back.


def never_undoing(logits: Tensor, action_space: spaces.Space[Any]) -> Tensor:
    """The directions' logits, and one for undo if there is that action."""
    return nn.functional.pad(logits, (0, 1), value=_NEVER) if action_space == _WITH_UNDO else logits


def board_size(
    policy: object, observation_space: spaces.Space[Any], action_space: spaces.Space[Any]
) -> tuple[int, int]:
    """Rows and columns, if these are the spaces of an env with `observation="afterstates"`."""
    box = board_space(observation_space)
    unstacked = len(box.shape) == 3 and frame_shape(box) == box.shape
    if unstacked and action_space in (_DIRECTIONS_ONLY, _WITH_UNDO):
        planes, rows, cols = box.shape
        top = Game2048(size=(rows, cols)).top_exponent
        if planes == 1 + DIRECTIONS and box.low.min() in (BLOCKER, EMPTY) and box.high.max() == top:
            return rows, cols
    raise ValueError(
        f"{type(policy).__name__} needs a 2048 env with observation='afterstates', neither "
        f"stacked nor scaled. This env's observations have {describe(box)}"
    )
