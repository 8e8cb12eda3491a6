"""A run's budget of steps or seconds, and what is left of it."""

import math
import sys
import time
from typing import Literal

from grid_envs.runs.storage.folder import RunInfo

Unit = Literal["steps", "seconds"]

_ROUNDING = 1e-9  # Without this, 0.3 of a budget could fall just short of its third tenth.


def unspent(unit: Unit, total: float, spent: float = 0, share: float = 1) -> dict[str, float]:
    """Return `RunInfo.left` once `spent` of `total` steps or seconds are gone.

    :param share: The share of the run's whole budget that `total` was.
    """
    total = min(total, sys.maxsize)  # JSON has no infinity.
    if spent >= total:
        return {}
    return {unit: total - spent, "share": share * (1 - spent / total)}


def share_left(info: RunInfo) -> float:
    """Return the share of a run's budget that is left, from 1 down to 0."""
    return min(info.left.get("share", 0), 1)


def parts_spent(info: RunInfo, parts: int) -> int:
    """Return how many of so many equal parts of its budget a run has spent."""
    return int(parts * (1 - share_left(info)) + _ROUNDING)


class Meter:
    """Charges the steps and the time of one call of `Run.training` to the run's budget.

    :param info: The figures of a run that has some budget left.
    :param step_limit: The run's total steps at which a budget of seconds counts as spent too.
    """

    def __init__(self, info: RunInfo, step_limit: float = math.inf) -> None:
        self._info = info
        self._step_limit = step_limit
        self._first_steps = info.steps
        self._first_seconds = info.seconds
        self._first_left = info.left
        self._unit: Unit = "steps" if "steps" in info.left else "seconds"
        spent = info.steps if self._unit == "steps" else info.seconds
        whole_budget = spent + info.left[self._unit]
        info.budget = {self._unit: float(f"{whole_budget:.3g}")}
        self.start_clock()

    def start_clock(self) -> None:
        self._began = time.monotonic()

    def count(self, steps: int) -> None:
        """Bring the run's figures up to date with its total steps."""
        info = self._info
        new_steps = steps - self._first_steps
        new_seconds = time.monotonic() - self._began
        info.steps = int(steps)
        info.seconds = round(self._first_seconds + new_seconds, 3)

        spent = new_steps if self._unit == "steps" else new_seconds
        first_left = self._first_left
        info.left = unspent(self._unit, first_left[self._unit], spent, first_left["share"])
        if steps >= self._step_limit:
            info.left = {}
        elif info.left:
            info.left["share"] = min(info.left["share"], 1 - steps / self._step_limit)
        if new_steps:
            info.evaluation = None  # The model has changed since its final evaluation.
