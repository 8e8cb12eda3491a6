"""The learning curve: its points and its picture."""

import math
import statistics
from pathlib import Path

from grid_envs.errors import needs_extra
from grid_envs.runs.folder import CURVE_FILE, RunInfo
from grid_envs.support.files import replacing

with needs_extra("train"):
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter


def add_point(info: RunInfo, results: list[float]) -> float | None:
    """Make the mean of the latest results the next point, return it, and empty the list."""
    mean = round(statistics.fmean(results), 4) if results else math.nan
    results.clear()
    if not math.isfinite(mean):  # JSON can't hold it.
        return None
    info.curve.append([info.steps, mean])
    return mean


def describe(info: RunInfo, measure: str) -> str:
    """The steps so far, and the latest point."""
    if not info.curve:
        return f"{info.steps:,} steps"
    mean = info.curve[-1][1]
    if measure.endswith("rate"):
        shown = f"{mean:.1%}"
    else:
        shown = f"{mean:,.0f}" if abs(mean) >= 100 else f"{mean:.3g}"
    return f"{info.steps:,} steps, {measure} {shown}"


def save_picture(info: RunInfo, measure: str, folder: Path) -> None:
    steps, means = [step for step, _ in info.curve], [mean for _, mean in info.curve]
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(steps, means, ".-", markersize=3)
    axes.set(title=info.env_id, xlabel="steps", ylabel=f"{measure} in training")
    axes.set_ylim(bottom=min([0, *means]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    with replacing(folder / CURVE_FILE) as file:
        figure.savefig(file, format="png", dpi=110)
