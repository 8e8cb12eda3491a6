"""The picture of a run's learning curve."""

from pathlib import Path

from grid_envs.core.family_components.metrics import chart_label
from grid_envs.errors import needs_extra
from grid_envs.runs.storage.folder import RunInfo
from grid_envs.runs.storage.transaction import CURVE_FILE
from grid_envs.support.files import replacing

with needs_extra("train"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

TRAINING_CAVEAT = "in training, where short games end first"


def new_axes(title: str, measure: str) -> tuple[Figure, Axes]:
    """Make an empty chart of a measure over steps."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(title=chart_label(title), xlabel="steps", ylabel=chart_label(measure))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    return figure, axes


def save_picture(info: RunInfo, training_measure: str, folder: Path) -> None:
    """Plot the evaluations. A run that has none shows its training games, and says so."""
    measure = info.measure if info.evaluations else f"{training_measure} {TRAINING_CAVEAT}"
    figure, axes = new_axes(info.env_id, measure)
    steps, values = points(info)
    axes.plot(steps, values, ".-", markersize=4)
    if info.evaluations:
        intervals = [point["interval"] or [point["value"]] * 2 for point in info.evaluations]
        lows, highs = zip(*intervals, strict=True)
        axes.fill_between(steps, lows, highs, alpha=0.2)
    for stage in info.stages[1:]:
        axes.axvline(stage["steps"], color="grey", linestyle=":")
    axes.set_ylim(bottom=min([0, *values]))
    with replacing(folder / CURVE_FILE) as file:
        figure.savefig(file, format="png", dpi=110)


def points(info: RunInfo) -> tuple[list[float], list[float]]:
    """Return the steps and the values of a run's evaluations, or else of its training games."""
    pairs = [[point["steps"], point["value"]] for point in info.evaluations] or info.curve
    return [steps for steps, _ in pairs], [value for _, value in pairs]
