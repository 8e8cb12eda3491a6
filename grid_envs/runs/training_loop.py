"""One call of `Run.training`, from its first evaluation to its last save."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from grid_envs.runs.budget import Meter
from grid_envs.runs.periodic_evaluation import Schedule, Tracker
from grid_envs.runs.reporting import Reporter
from grid_envs.runs.stopping import StopRequests
from grid_envs.runs.storage import checkpoints
from grid_envs.runs.storage.checkpoints import Saver, warning_on_failure
from grid_envs.runs.storage.folder import write_run

QUIET_SECONDS = 15  # Where there is no progress bar, a long evaluation prints a line so often.


class TrainingLoop:
    """Evaluates, saves and reports between the learner's steps, whenever it calls `go_on`.

    :param tracker: Adds the points of the learning curve. It is None if the model has no `Player`.
    """

    def __init__(
        self,
        meter: Meter,
        saver: Saver,
        tracker: Tracker | None,
        reporter: Reporter,
        requests: StopRequests,
    ) -> None:
        self.meter = meter
        self.reporter = reporter
        self._info = saver.info
        self._saver = saver
        self._tracker = tracker
        self._requests = requests
        self._schedule = Schedule(saver.info)
        self._saved_at = time.monotonic()

    def begin(self) -> None:
        """Put the run on disk, and evaluate the model before it learns."""
        self._saver.finish()
        if self._info.steps == self._saver.steps:
            write_run(self._saver.folder, self._info)
        else:  # The model has learnt since the last save, and run.json must not run ahead of it.
            self._save()
        self._schedule.begin(self._evaluate_first())
        self.meter.start_clock()
        self._saved_at = time.monotonic()

    def go_on(self, steps: int) -> bool:
        """Take the run's total steps, and say whether to train more."""
        self.meter.count(steps)
        if self._requests.received or not self._info.left:
            return False
        began = time.monotonic()
        is_tracked = self._tracker is not None
        is_evaluated = is_tracked and self._schedule.wants_point()
        is_best = is_evaluated and self._evaluate("an evaluation failed")
        is_checkpoint = is_tracked and self._schedule.wants_checkpoint(is_evaluated)
        is_overdue = began - self._saved_at >= checkpoints.CHECKPOINT_SECONDS
        if is_best or is_checkpoint or is_overdue:
            self._save_while_training(is_best=is_best, is_checkpoint=is_checkpoint)
        if is_evaluated:
            self._schedule.charge(time.monotonic() - began)
        self.reporter.show_progress()
        return not self._requests.received

    def end(self) -> None:
        """Evaluate the model unless a signal has come, and make the last save."""
        is_evaluated = self._tracker is not None and not self._requests.received
        is_best = is_evaluated and self._evaluate("an evaluation failed")
        is_checkpoint = is_evaluated and self._schedule.keep > 0
        self.reporter.show_activity("saving")
        with self._dropping_unsaved_best(is_best):
            checkpoints.retry(lambda: self._save(is_best, is_checkpoint), self._saver.folder)
        if not self._requests.received:
            self.reporter.print_figures()

    def rescue(self) -> bool:
        """After an error in the training, save what the model has learnt. Return whether it was."""
        if self._saver.is_unfit or self._info.steps == self._saver.steps:
            return False
        failure = "the training failed, and what it learnt since its last save is lost"
        with warning_on_failure(failure):
            checkpoints.retry(self._save, self._saver.folder)
            return True
        return False

    def _evaluate_first(self) -> float | None:
        """Evaluate the model as it begins. Return the seconds taken, or None if there's no need."""
        if self._tracker is None or self._tracker.has_point:
            return None
        began = time.monotonic()
        self.reporter.print_line("Evaluating the model before it trains.")
        is_best = self._evaluate("this run gets no evaluations")
        has_failed = not self._tracker.has_point and not self._requests.received
        if has_failed:
            self._tracker = None  # Later evaluations would only fail too.
        if is_best:
            self._save_while_training(is_best=True)
        return time.monotonic() - began

    def _evaluate(self, failure: str) -> bool:
        """Add a point to the curve, unless these steps have one. Return whether it is a new best.

        :param failure: How the warning begins if the evaluation fails.
        """
        tracker = self._tracker
        player = self._saver.player
        if tracker is None or player is None or tracker.has_point:
            return False
        info = self._info
        printed_at = time.monotonic()

        def should_stop() -> bool:
            nonlocal printed_at
            if time.monotonic() - printed_at >= QUIET_SECONDS:
                self.reporter.print_line(f"Still evaluating the model of {info.steps:,} steps.")
                printed_at = time.monotonic()
            return self._requests.received

        self.reporter.show_activity("evaluating")
        with warning_on_failure(failure):
            tracker.add_point(player.agent(), should_stop)
        self.reporter.show_figures()
        if not tracker.has_point:
            return False
        self.reporter.log(f"evaluation/{info.measured['key']}", info.evaluations[-1]["value"])
        return tracker.is_best()

    def _save(self, is_best: bool = False, is_checkpoint: bool = False) -> None:
        self.reporter.store_means()
        self._saver.commit(is_best=is_best, is_checkpoint=is_checkpoint)
        self._saver.finish()

    def _save_while_training(self, *, is_best: bool, is_checkpoint: bool = False) -> None:
        """Save, and go on even if that fails. Only an unfit model ends the training."""
        with (
            warning_on_failure("a checkpoint failed, and training goes on", ValueError),
            self._dropping_unsaved_best(is_best),
        ):
            self._save(is_best, is_checkpoint)
        self._saved_at = time.monotonic()

    @contextmanager
    def _dropping_unsaved_best(self, is_best: bool) -> Iterator[None]:
        """Drop a best point unless the block saves its model, so the curve agrees with `best/`."""
        commits = self._saver.commits
        try:
            yield
        finally:
            if is_best and self._saver.commits == commits:
                self._info.evaluations.pop()
