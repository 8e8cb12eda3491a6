"""A run's budget of steps or seconds, and what is left of it."""

import dataclasses
import math
import sys
import time

from grid_envs.runs.storage.folder import RunInfo


def unspent(unit: str, total: float, spent: float = 0, share: float = 1) -> dict[str, float]:
    """`RunInfo.left` when `spent` of `total` are gone. `total` was `share` of the whole budget."""
    total = min(total, sys.maxsize)  # JSON has no infinity.
    return {unit: total - spent, "share": share * (1 - spent / total)} if spent < total else {}


class Meter:
    """Charges one sitting's steps and time to a run that has some budget left.

    :param step_limit: The run's total steps at which a budget of seconds is spent too.
    """

    def __init__(self, info: RunInfo, step_limit: float = math.inf) -> None:
        self._info = info
        self._step_limit = step_limit
        self._before = dataclasses.replace(info)
        self._unit = "steps" if "steps" in info.left else "seconds"
        whole = getattr(info, self._unit) + info.left[self._unit]
        info.budget = {self._unit: float(f"{whole:.3g}")}
        self.start_clock()

    def start_clock(self) -> None:
        self._began = time.monotonic()

    def count(self, steps: int) -> None:
        """Take the run's total steps."""
        info = self._info
        before = self._before
        spent = {"steps": steps - before.steps, "seconds": time.monotonic() - self._began}
        info.steps = int(steps)
        info.seconds = round(before.seconds + spent["seconds"], 3)
        unit = self._unit
        info.left = unspent(unit, before.left[unit], spent[unit], before.left["share"])
        if steps >= self._step_limit:
            info.left = {}
        elif info.left:
            info.left["share"] = min(info.left["share"], 1 - steps / self._step_limit)
        if spent["steps"]:
            info.evaluation = None  # It was of a model that has changed since.
