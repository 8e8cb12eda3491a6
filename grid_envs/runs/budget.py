"""Spending a run's budget of steps or seconds."""

import sys
import time

from grid_envs.runs.folder import RunInfo


def unspent(unit: str, total: float, spent: float = 0) -> dict[str, float]:
    """What `RunInfo.left` holds when `spent` of `total` steps or seconds are gone."""
    total = min(total, sys.maxsize)  # JSON has no infinity.
    return {unit: total - spent, "share": 1 - spent / total} if spent < total else {}


class Budget:
    """Keeps a run's `steps`, `seconds` and `left` up to date during one sitting."""

    def __init__(self, info: RunInfo) -> None:
        self._info = info
        self._began = time.monotonic()
        self._first_step, self._first_second = info.steps, info.seconds
        self._unit = "steps" if "steps" in info.left else "seconds"
        self._amount, self._share = info.left[self._unit], info.left["share"]

    def spend(self, total_steps: int) -> None:
        info, seconds = self._info, time.monotonic() - self._began
        if total_steps != self._first_step:
            info.evaluation = None  # It was of a model that has changed since.
        info.steps, info.seconds = int(total_steps), round(self._first_second + seconds, 3)
        spent = total_steps - self._first_step if self._unit == "steps" else seconds
        info.left = unspent(self._unit, self._amount, spent)
        if info.left:
            info.left["share"] *= self._share
