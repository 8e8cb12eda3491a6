"""The afterstate n-tuple policy for 2048."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from grid_envs.errors import needs_memory
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.kernels.rules import BLOCKER, DIRECTIONS
from grid_envs.pickling import PickledByKind
from grid_envs.sb3.policies.afterstates import board_size, never_undoing
from grid_envs.sb3.policies.board_policy import BoardPolicy, masked, over_actions
from grid_envs.sb3.policies.ntuple_table import NTupleTable
from grid_envs.support import checks
from grid_envs.support.torch_modules import is_exporting

_SHARPNESS_RATE = 0.003  # The learning rate of the sharpness, relative to that of the table.


class NTuplePolicy(BoardPolicy):
    """Scores each move by summing table entries looked up from its afterstate.

    Actor and critic share the table. A move's logit is its score times a learned sharpness, and
    the board's value is the policy's mean score. It needs `observation="afterstates"`, and suits
    `reward="survival"`. An update removes the share `2 * vf_coef * learning_rate` of a value error.

    :param tuples: Lists of row-major cells. The default depends on the board's size.
    :param sharpness: The initial inverse temperature: logits per unit of value.
    :param threads: How many threads read and update the table. They never change a result.
    """

    SETTINGS = ("tuples",)

    def __init__(
        self,
        observation_space: spaces.Space[object],
        action_space: spaces.Space[object],
        lr_schedule: Schedule,
        tuples: Sequence[Sequence[int]] | None = None,
        sharpness: float = 2.0,
        threads: int = 1,
        **kwargs: Any,
    ) -> None:
        rows, cols = board_size(self, observation_space, action_space)
        if tuples is None:
            tuples = ntuples.default_tuples(rows, cols)
            if (rows, cols) == (4, 4):  # Small tuples learn first, and large ones add detail.
                tuples += ntuples.FOUR_CELL_TUPLES
        self.tuples = ntuples.checked_tuples(tuples, rows * cols)
        self.sharpness = checks.number("sharpness", sharpness, 1e-9)
        threads = checks.integer("threads", threads, 1)
        with needs_memory("the number or length of the tuples"):
            self.table = NTupleTable((rows, cols), self.tuples, threads)
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.log_sharpness = nn.Parameter(torch.tensor(self.sharpness).log())
        self.optimizer = _Optimizer(self.log_sharpness, self.table, lr_schedule(1))

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Logits `(n, actions)` and values `(n,)` of a batch of `"afterstates"` observations."""
        self.check_boards(boards)
        sharpness = self.log_sharpness.exp()
        read = self._read_for_export if is_exporting() else self._read
        scores, probabilities = read(boards.flatten(2), sharpness.detach())
        values = (probabilities * scores).sum(1)
        logits = (scores - values.detach()[:, None]) * sharpness
        return never_undoing(logits, self.action_space), values

    def _read(self, planes: Tensor, sharpness: Tensor) -> tuple[Tensor, Tensor]:
        """Each direction's score and probability, from a batch `(n, 1 + directions, cells)`."""
        cells = planes.shape[2]
        # Viewed as one item of `cells` bytes, a whole board is copied and compared at once.
        grids = np.ascontiguousarray(planes.detach().cpu().numpy(), np.int8).view(f"V{cells}")
        afterstates = np.ascontiguousarray(grids[:, 1:]).view(np.int8).reshape(-1, cells)
        scores = torch.from_numpy(self.table.look_up(afterstates)).view(-1, DIRECTIONS)
        scores = scores.to(planes.device)
        # SB3 asks for values without masks, but a move that changes nothing shows in its plane.
        is_legal = grids[:, 1:] != grids[:, :1]
        probabilities = over_actions(torch.softmax, masked(scores * sharpness, is_legal))
        if torch.is_grad_enabled():
            scores = self.table.track(scores, afterstates, probabilities)
        return scores, probabilities

    def _read_for_export(self, planes: Tensor, sharpness: Tensor) -> tuple[Tensor, Tensor]:
        """The same as `_read`, in tensor operations alone."""
        board = planes[:, :1]
        afterstates = planes[:, 1:]
        scores = self.table.look_up_for_export(afterstates)
        is_legal = (afterstates != board).any(2)
        return scores, masked(scores * sharpness, is_legal).softmax(1)

    def _bounds(self) -> tuple[float, float]:
        _, highest = super()._bounds()
        return BLOCKER, highest  # The tuples can read blockers, even if training had none.

    def get_extra_state(self) -> dict[str, Any]:
        return super().get_extra_state() | {"tuples": self.tuples} | self.table.state()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        if state["tuples"] != self.tuples:
            raise ValueError(f"the saved policy has tuples {state['tuples']}, not {self.tuples}")
        self.table.load(state)


class _Optimizer(PickledByKind, torch.optim.Adam):
    """Adam for the sharpness, and the table's own sparse step."""

    def __init__(self, sharpness: nn.Parameter, table: NTupleTable, rate: float) -> None:
        super().__init__([sharpness], lr=rate)
        self._table = table

    def __getstate__(self) -> dict[str, Any]:
        # PyTorch pickles only the attributes that every optimizer has.
        return super().__getstate__() | {"_table": self._table}

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        self._table.zero_grad()

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        rate = group["lr"]
        self._table.step(rate)
        group["lr"] = rate * _SHARPNESS_RATE
        super().step()
        group["lr"] = rate
