"""The learning curve: its points and its picture."""

import math
import statistics
from pathlib import Path

from grid_envs.core.defaults.curve_measures import shown
from grid_envs.core.defaults.metrics import chart_label
from grid_envs.errors import needs_extra
from grid_envs.runs.storage.folder import RunInfo
from grid_envs.runs.storage.transaction import CURVE_FILE
from grid_envs.support.files import replacing

with needs_extra("train"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

NO_EVALUATION = "in training, where short games end first"


def add_point(info: RunInfo, results: list[float]) -> float | None:
    """Make the mean of the latest results the next point, return it, and empty the list."""
    mean = round(statistics.fmean(results), 4) if results else math.nan
    results.clear()
    if not math.isfinite(mean):  # JSON can't hold it.
        return None
    info.curve.append([info.steps, mean])
    return mean


def add_losses(info: RunInfo, updates: list[dict[str, float]]) -> dict[str, float]:
    """Store and return the mean losses of the latest updates, and empty their list."""
    means = {}
    for name in dict.fromkeys(name for update in updates for name in update):
        mean = statistics.fmean(update[name] for update in updates if name in update)
        if math.isfinite(mean):
            means[name] = float(f"{mean:.5g}")
    updates.clear()
    if means:
        info.losses.append({"steps": info.steps} | means)
    return means


def describe(info: RunInfo, in_training: str) -> str:
    latest = info.losses[-1] if info.losses else {}
    losses = [f"{name} loss {loss:.3g}" for name, loss in latest.items() if name != "steps"]
    return ", ".join([_describe_strength(info, in_training), *losses])


def _describe_strength(info: RunInfo, in_training: str) -> str:
    """The steps so far, and the latest evaluation or else the latest training games."""
    steps = f"{info.steps:,} steps"
    if info.evaluations:
        point = info.evaluations[-1]
        when = "" if point["steps"] == info.steps else f" at {point['steps']:,}"
        return f"{steps}, {info.measure} {shown(point['value'], info.measure)}{when}"
    if info.curve:
        return f"{steps}, {in_training} in training {shown(info.curve[-1][1], in_training)}"
    return steps


def new_axes(title: str, measure: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(title=chart_label(title), xlabel="steps", ylabel=chart_label(measure))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    return figure, axes


def save_picture(info: RunInfo, in_training: str, folder: Path) -> None:
    """Draw the evaluations. A run that has none shows its training games, and says so."""
    fallback = f"{in_training} {NO_EVALUATION}"
    figure, axes = new_axes(info.env_id, info.measure if info.evaluations else fallback)
    steps, values = points(info)
    axes.plot(steps, values, ".-", markersize=4)
    if info.evaluations:
        bounds = (each["interval"] or [each["value"]] * 2 for each in info.evaluations)
        low, high = zip(*bounds, strict=True)
        axes.fill_between(steps, low, high, alpha=0.2)
    for stage in info.stages[1:]:
        axes.axvline(stage["steps"], color="grey", linestyle=":")
    axes.set_ylim(bottom=min([0, *values]))
    with replacing(folder / CURVE_FILE) as file:
        figure.savefig(file, format="png", dpi=110)


def points(info: RunInfo) -> tuple[list[float], list[float]]:
    """The steps and values of a run's evaluations, or else of its training games."""
    pairs = [[each["steps"], each["value"]] for each in info.evaluations] or info.curve
    return [steps for steps, _ in pairs], [value for _, value in pairs]
