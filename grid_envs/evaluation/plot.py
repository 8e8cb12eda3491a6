"""Charts of evaluations, and of a tournament among checkpoints."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from grid_envs.core.family_components.metrics import chart_label
from grid_envs.errors import needs_extra
from grid_envs.evaluation.ranking.standings import Tournament
from grid_envs.evaluation.results import Evaluation, metrics_of
from grid_envs.evaluation.titles import title_of
from grid_envs.support.console import printable
from grid_envs.support.files import replacing

with needs_extra("train"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import EngFormatter


def save_plot(results: Sequence[Evaluation], path: Path) -> None:
    """Write a chart that compares evaluations of one game."""
    figure = _titled_figure(f"{title_of(results[0])}, {results[0]['episodes']:,} games each")
    metrics_of(results[0]).plot(figure, results)
    _save(figure, path)


def save_elo_plot(result: Tournament, steps: Mapping[str, int], path: Path) -> None:
    """Write the chart of `elo_figure`."""
    _save(elo_figure(result, steps), path)


def elo_figure(result: Tournament, steps: Mapping[str, int]) -> Figure:
    """Plot Elo over training steps, with 95% intervals and a line for each run.

    Any other agent of the tournament is a dashed horizontal line. An agent that has no rating is
    left out.

    :param steps: The training steps of each checkpoint, by its name in the tournament. The names
        are paths, and the checkpoints in one folder belong to one run.
    """
    runs: dict[Path, list[str]] = {}
    for name in sorted(steps.keys() & result["elo"].keys(), key=lambda name: (steps[name], name)):
        runs.setdefault(Path(name).parent, []).append(name)
    if not runs:
        raise ValueError("no checkpoint has a rating, so there is nothing to plot")

    figure = _titled_figure(f"{title_of(result)}, {result['games']:,} games")
    axes = figure.subplots()
    lines = {str(folder): _plot_run(axes, result, names, steps) for folder, names in runs.items()}
    for name, elo in result["elo"].items():
        if name not in steps:
            lines[name] = _plot_level(axes, elo, result["elo_interval"][name], f"C{len(lines)}")
    has_intervals = not result["exact"]
    axes.set(xlabel="training steps", ylabel="Elo, with 95% interval" if has_intervals else "Elo")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    axes.legend(lines.values(), [chart_label(label) for label in lines])
    return figure


def _plot_run(
    axes: Axes, result: Tournament, checkpoints: list[str], steps: Mapping[str, int]
) -> Line2D:
    x = [steps[name] for name in checkpoints]
    (line,) = axes.plot(x, [result["elo"][name] for name in checkpoints], "o-")
    if not result["exact"]:
        lows, highs = zip(*(result["elo_interval"][name] for name in checkpoints), strict=True)
        axes.vlines(x, lows, highs, color=line.get_color())
    return line


def _plot_level(axes: Axes, elo: float, interval: Sequence[float] | None, colour: str) -> Line2D:
    if interval is not None:
        low, high = interval
        axes.axhspan(low, high, color=colour, alpha=0.1, linewidth=0)
    return axes.axhline(elo, color=colour, linestyle="--")


def _titled_figure(title: str) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    figure.suptitle(printable(title), parse_math=False, wrap=True)
    return figure


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=110)
