"""The afterstate n-tuple policy for 2048."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.rules import DIRECTIONS
from grid_envs.sb3.ntuple_table import NTupleTable
from grid_envs.sb3.policy import BoardPolicy, board_space, masked
from grid_envs.support import checks

_SHARPNESS_RATE = 0.003  # Relative to the learning rate of the table.
_NEVER = -1e4  # The logit of undo: there is nothing to learn from taking a move back.


class NTuplePolicy(BoardPolicy):
    """Scores each move by summing table entries looked up from its afterstate.

    Actor and critic share the table. A move's logit is its score times a learned sharpness, and
    the board's value is the policy's mean score. It needs `observation="afterstates"`, and suits
    `reward="survival"`. An update removes the share `2 * vf_coef * learning_rate` of a value error.

    :param tuples: Lists of row-major cells. The default depends on the board's size.
    :param sharpness: Logits per unit of value, at the start.
    :param threads: For table look-ups and updates. They change speed, never results.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        tuples: Any = None,
        sharpness: float = 2.0,
        threads: int = 1,
        **kwargs: Any,
    ) -> None:
        box = board_space(observation_space)
        if len(box.shape) != 3 or box.shape[0] != 1 + DIRECTIONS or box.high.max() == 1:
            raise ValueError("NTuplePolicy needs a 2048 env with observation='afterstates'")
        _, rows, cols = box.shape
        if tuples is None:
            tuples = ntuples.default_tuples(rows, cols)
            if (rows, cols) == (4, 4):  # Small tuples learn first, and large ones add detail.
                tuples += ntuples.FOUR_CELL_TUPLES
        self.tuples = ntuples.checked_tuples(tuples, rows * cols)
        self.sharpness = checks.number("sharpness", sharpness, 1e-9)
        self.table = NTupleTable((rows, cols), self.tuples, checks.integer("threads", threads, 1))
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.log_sharpness = nn.Parameter(torch.tensor(self.sharpness).log())
        self.optimizer = _Optimizer(self.log_sharpness, self.table, lr_schedule(1))

    def score(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        planes = boards.cpu().numpy().astype(np.int8, copy=False).reshape(len(boards), 5, -1)
        sums, entries = self.table.look_up(planes[:, 1:].reshape(-1, planes.shape[2]))
        scores = torch.from_numpy(sums).view(-1, DIRECTIONS).to(boards.device)
        # SB3 asks for values without masks, but a move that changes nothing shows in its plane.
        whole = np.ascontiguousarray(planes).view(f"V{planes.shape[2]}")[:, :, 0]
        sharpness = self.log_sharpness.exp()
        shares = masked(scores * sharpness.detach(), whole[:, 1:] != whole[:, :1]).softmax(1)
        if torch.is_grad_enabled():
            scores = self.table.track(scores, entries, shares)
        values = (shares * scores).sum(1)
        logits = (scores - values.detach()[:, None]) * sharpness
        if self.action_dist.action_dim > DIRECTIONS:  # type: ignore[attr-defined]
            logits = nn.functional.pad(logits, (0, 1), value=_NEVER)
        return logits, values

    def get_extra_state(self) -> dict[str, Any]:
        return super().get_extra_state() | {"tuples": self.tuples} | self.table.state()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        if state["tuples"] != self.tuples:
            raise ValueError(f"the saved policy has tuples {state['tuples']}, not {self.tuples}")
        self.table.load(state)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"tuples": self.tuples}


class _Optimizer(torch.optim.Adam):
    """Adam for the sharpness, and the table's own sparse step."""

    def __init__(self, sharpness: nn.Parameter, table: NTupleTable, rate: float) -> None:
        super().__init__([sharpness], lr=rate)
        self._table = table

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        self._table.forget()

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        rate = group["lr"]
        self._table.step(rate)
        group["lr"] = rate * _SHARPNESS_RATE
        super().step()
        group["lr"] = rate
