"""What the policies share that choose a 2048 move by scoring its afterstate.

An afterstate is the board after a move's slide, before the new tile appears.
"""

from gymnasium import spaces
from torch import Tensor, nn

from grid_envs.core.players.evaluator import describe
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels.rules import BLOCKER, DIRECTIONS, EMPTY
from grid_envs.sb3.policies.inputs import board_space

_DIRECTIONS_ONLY = spaces.Discrete(DIRECTIONS)
_WITH_UNDO = spaces.Discrete(DIRECTIONS + 1)
_UNDO_LOGIT = -1e4  # There is nothing to learn from taking a move back.


def never_undoing(logits: Tensor, action_space: spaces.Space[object]) -> Tensor:
    """The directions' logits, followed by a very low one for undo if the env has that action."""
    if action_space == _WITH_UNDO:
        return nn.functional.pad(logits, (0, 1), value=_UNDO_LOGIT)
    return logits


def board_size(
    policy: object, observation_space: spaces.Space[object], action_space: spaces.Space[object]
) -> tuple[int, int]:
    """The board's rows and columns. The spaces must be those of `observation="afterstates"`."""
    box = board_space(observation_space)
    if action_space not in (_DIRECTIONS_ONLY, _WITH_UNDO) or not _holds_afterstates(box):
        raise ValueError(
            f"{type(policy).__name__} needs a 2048 env with observation='afterstates', neither "
            f"stacked nor scaled. This env's observations have {describe(box)}"
        )
    _, rows, cols = box.shape
    return rows, cols


def _holds_afterstates(box: spaces.Box) -> bool:
    """Whether the space has a plane of exponents for the board, and one for each direction."""
    if len(box.shape) != 3 or box.shape[0] != 1 + DIRECTIONS:
        return False
    _, rows, cols = box.shape
    top_exponent = Game2048(size=(rows, cols)).top_exponent
    return box.low.min() in (BLOCKER, EMPTY) and bool(box.high.max() == top_exponent)
