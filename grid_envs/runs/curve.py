"""The learning curve: its points, its picture and its TensorBoard log."""

import statistics
from pathlib import Path

from grid_envs.errors import needs_extra
from grid_envs.runs.folder import CURVE_FILE, RunInfo
from grid_envs.support.files import replacing

with needs_extra("train"):
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter


class Curve:
    """Adds points to a run's curve. `measure` names what they are the mean of."""

    def __init__(self, info: RunInfo, measure: str, logs: Path | None) -> None:
        self._info, self._measure, self._writer = info, measure, None
        if logs is not None:
            with needs_extra("train"):
                from torch.utils.tensorboard import SummaryWriter

            self._writer = SummaryWriter(str(logs), filename_suffix=".curve")

    def add(self, results: list[float]) -> None:
        """Turn the results since the last point into the next one, and empty the list."""
        if results:
            mean = round(statistics.fmean(results), 4)
            results.clear()
            self._info.curve.append([self._info.steps, mean])
            if self._writer is not None:
                self._writer.add_scalar(self._measure.replace(" ", "_"), mean, self._info.steps)

    def describe(self) -> str:
        text = f"{self._info.steps:,} steps"
        if self._info.curve:
            mean = self._info.curve[-1][1]
            text += f", {self._measure} {mean:{',.0f' if mean > 1 else '.1%'}}"
        return text

    def save(self, folder: Path) -> None:
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes, points = figure.subplots(), self._info.curve
        axes.plot([step for step, _ in points], [mean for _, mean in points], ".-", markersize=3)
        axes.set(title=self._info.env_id, xlabel="steps", ylabel=f"{self._measure} in training")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
        with replacing(folder / CURVE_FILE) as file:
            figure.savefig(file, format="png", dpi=110)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
