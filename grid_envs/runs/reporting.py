"""What a training reports as it goes: its progress line, its losses and its TensorBoard log."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping

from rich.progress import Progress

from grid_envs.core.family_components.curve_measures import shown
from grid_envs.runs.budget import parts_spent
from grid_envs.runs.storage.folder import RunInfo
from grid_envs.support.console import tell


class Reporter:
    """Averages what the learner reports, at each percent of the budget and before each save.

    A terminal gets a progress bar. Any other output gets a line at each tenth of the budget.

    :param measure: What to call the mean of `results`, such as "mean score".
    :param results: The list to which the learner appends each finished training game's result.
    :param log: Takes a name and a value for TensorBoard.
    """

    def __init__(
        self,
        info: RunInfo,
        measure: str,
        results: list[float],
        bar: Progress,
        log: Callable[[str, float], None],
    ) -> None:
        self.log = log
        self._info = info
        self._measure = measure
        self._results = results
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._bar = bar
        self._task = bar.add_task("", total=100)
        self._shown_percent: int | None = None

    def add_losses(self, losses: Mapping[str, float]) -> None:
        for name, loss in losses.items():
            self._losses[name].append(float(loss))

    def store_means(self) -> None:
        """Store and log the means of the results and the losses since the last call."""
        info = self._info
        mean_result = _finite_mean(self._results)
        self._results.clear()
        if mean_result is not None:
            self.log(self._measure.replace(" ", "_"), mean_result)
            if not info.evaluations:
                info.curve.append([info.steps, round(mean_result, 4)])

        mean_losses = {}
        for name, losses in self._losses.items():
            mean_loss = _finite_mean(losses)
            if mean_loss is not None:
                self.log(f"train/{name}_loss", mean_loss)
                mean_losses[name] = float(f"{mean_loss:.5g}")
        self._losses.clear()
        if mean_losses:
            info.losses.append({"steps": info.steps, **mean_losses})

    def show_progress(self) -> None:
        """Report, if another percent of the budget has been spent."""
        percent = parts_spent(self._info, 100)
        before = self._shown_percent
        if before is not None and percent <= before:
            return
        self._shown_percent = percent
        self.store_means()
        self._bar.update(self._task, completed=percent)
        self.show_figures()
        if before is None or percent // 10 > before // 10:
            self.print_figures()

    def show_figures(self) -> None:
        """Put the latest figures beside the progress bar."""
        self.show_activity(describe(self._info, self._measure))

    def show_activity(self, activity: str) -> None:
        """Put a word such as "saving" beside the progress bar."""
        self._bar.update(self._task, description=activity)

    def print_figures(self) -> None:
        """Print the latest figures, unless a progress bar shows them."""
        self.print_line(f"{parts_spent(self._info, 100):3}%  {describe(self._info, self._measure)}")

    def print_line(self, line: str) -> None:
        """Print a line, unless a progress bar shows what is going on."""
        if self._bar.disable:
            tell(line)


def describe(info: RunInfo, training_measure: str) -> str:
    """Describe the steps so far, the latest evaluation or training games, and the latest losses."""
    parts = [f"{info.steps:,} steps"]
    if info.evaluations:
        point = info.evaluations[-1]
        when = "" if point["steps"] == info.steps else f" at {point['steps']:,}"
        parts.append(f"{info.measure} {shown(point['value'], info.measure)}{when}")
    elif info.curve:
        _, mean = info.curve[-1]
        parts.append(f"{training_measure} in training {shown(mean, training_measure)}")
    if info.losses:
        latest = info.losses[-1]
        parts += [f"{name} loss {loss:.3g}" for name, loss in latest.items() if name != "steps"]
    return ", ".join(parts)


def _finite_mean(values: list[float]) -> float | None:
    """Return the mean, or None if there are no values or JSON couldn't hold their mean."""
    if not values or not all(map(math.isfinite, values)):
        return None
    return statistics.fmean(values)
