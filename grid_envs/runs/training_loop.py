"""One stretch of training, from its start to its last save: its progress, points and saves."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress

from grid_envs.runs import curve
from grid_envs.runs.budget import Meter
from grid_envs.runs.stopping import StopRequests
from grid_envs.runs.storage import checkpoints
from grid_envs.runs.storage.checkpoints import Saver, warning_on_failure
from grid_envs.runs.storage.folder import write_run
from grid_envs.runs.tracking import Schedule, Tracker
from grid_envs.support.console import tell

QUIET_SECONDS = 15  # The longest that an evaluation says nothing where there is no progress bar.


class TrainingLoop:
    """Follows a training through `go_on`.

    :param measure: What to call the mean of `results`, which the learner appends to.
    :param tracker: None if the model is not evaluated.
    :param log: Takes a name and a value for TensorBoard.
    """

    def __init__(
        self,
        measure: str,
        results: list[float],
        losses: list[dict[str, float]],
        meter: Meter,
        saver: Saver,
        tracker: Tracker | None,
        requests: StopRequests,
        bar: Progress,
        log: Callable[[str, float], None],
    ) -> None:
        self._info = saver.info
        self._measure = measure
        self._results = results
        self._losses = losses
        self._meter = meter
        self._saver = saver
        self._tracker = tracker
        self._requests = requests
        self._bar = bar
        self._log = log
        self._schedule = Schedule(saver.info)
        self._task = bar.add_task("", total=100)
        self._percent = -1
        self._saved_at = time.monotonic()

    def begin(self) -> None:
        """Put the run on disk, and evaluate it before it learns."""
        info = self._info
        self._saver.finish()
        if info.steps == self._saver.steps:
            write_run(self._saver.folder, info)
        else:  # The model has learnt since the last save, and the figures must not run ahead.
            self._save()
        cost = None
        if self._tracker is not None and not self._tracker.has_point:
            began = time.monotonic()
            if self._bar.disable:
                tell("Evaluating the model before it trains.")
            is_best = self._evaluate("this run gets no evaluations")
            if not (self._tracker.has_point or self._requests.received):
                self._tracker = None  # It would only fail again.
            if is_best:
                self._save_on_the_way(is_best=True)
            cost = time.monotonic() - began
        self._schedule.begin(cost)
        self._meter.start_clock()
        self._saved_at = time.monotonic()

    def go_on(self, steps: int) -> bool:
        """Take the run's total steps, and say whether to train more."""
        self._meter.count(steps)
        if self._requests.received or not self._info.left:
            return False
        began = time.monotonic()
        is_measured = self._tracker is not None and self._schedule.wants_point()
        is_best = is_measured and self._evaluate("an evaluation failed")
        is_kept = self._tracker is not None and self._schedule.wants_checkpoint(is_measured)
        if is_best or is_kept or began - self._saved_at >= checkpoints.CHECKPOINT_SECONDS:
            self._save_on_the_way(is_best=is_best, is_kept=is_kept)
        if is_measured:
            self._schedule.charge(time.monotonic() - began)
        self._show_progress()
        return not self._requests.received

    def end(self) -> None:
        """Evaluate the model unless a signal has come, and make the last save."""
        is_finished = self._tracker is not None and not self._requests.received
        is_best = is_finished and self._evaluate("an evaluation failed")
        is_kept = is_finished and self._schedule.keep > 0
        self._bar.update(self._task, description="saving")
        with self._point_depending_on_save(is_best):
            checkpoints.insist(lambda: self._save(is_best, is_kept), self._saver.folder)
        if self._bar.disable and not self._requests.received:
            tell(f"{self._percent_spent():3}%  {curve.describe(self._info, self._measure)}")

    def rescue(self) -> bool:
        """After an error in the training, save what it has learnt. Return whether that was done."""
        if self._saver.is_unfit or self._info.steps == self._saver.steps:
            return False
        with warning_on_failure(
            "the training failed, and what it learnt since its last save is lost"
        ):
            checkpoints.insist(self._save, self._saver.folder)
            return True
        return False

    def _evaluate(self, failure: str) -> bool:
        """Add a point, unless these steps have one. Return whether it is a new best."""
        tracker = self._tracker
        player = self._saver.player
        if tracker is None or player is None or tracker.has_point:
            return False
        told_at = time.monotonic()

        def should_stop() -> bool:
            nonlocal told_at
            if self._bar.disable and time.monotonic() - told_at >= QUIET_SECONDS:
                tell(f"Still evaluating the model of {self._info.steps:,} steps.")
                told_at = time.monotonic()
            return self._requests.received

        self._bar.update(self._task, description="evaluating")
        with warning_on_failure(failure):
            tracker.add_point(player.agent(), should_stop)
        self._bar.update(self._task, description=curve.describe(self._info, self._measure))
        if not tracker.has_point:
            return False
        self._log(f"evaluation/{self._info.measured['key']}", self._info.evaluations[-1]["value"])
        return tracker.is_best()

    def _save(self, is_best: bool = False, is_kept: bool = False) -> None:
        self._add_results()
        self._saver.commit(is_best=is_best, is_kept=is_kept)
        self._saver.finish()

    def _save_on_the_way(self, *, is_best: bool, is_kept: bool = False) -> None:
        with (
            warning_on_failure("a checkpoint failed, and training goes on", ValueError),
            self._point_depending_on_save(is_best),
        ):
            self._save(is_best, is_kept)
        self._saved_at = time.monotonic()

    @contextmanager
    def _point_depending_on_save(self, is_best: bool) -> Iterator[None]:
        """A best point whose model can't be saved is dropped, so the curve agrees with `best/`."""
        commits = self._saver.commits
        try:
            yield
        finally:
            if is_best and self._saver.commits == commits:
                self._info.evaluations.pop()

    def _add_results(self) -> None:
        if (mean := curve.add_point(self._info, self._results)) is not None:
            self._log(self._measure.replace(" ", "_"), mean)
        for name, loss in curve.add_losses(self._info, self._losses).items():
            self._log(f"train/{name}_loss", loss)

    def _percent_spent(self) -> int:
        return int(100 * (1 - min(self._info.left.get("share", 0), 1)) + 1e-9)

    def _show_progress(self) -> None:
        if (percent := self._percent_spent()) <= self._percent:
            return
        self._add_results()
        description = curve.describe(self._info, self._measure)
        self._bar.update(self._task, completed=percent, description=description)
        if self._bar.disable and percent // 10 > self._percent // 10:
            tell(f"{percent:3}%  {description}")
        self._percent = percent
