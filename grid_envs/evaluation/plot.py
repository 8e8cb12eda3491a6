"""A chart of evaluations."""

from collections.abc import Sequence
from pathlib import Path

from grid_envs.errors import needs_extra
from grid_envs.evaluation.results import Evaluation, metrics_of
from grid_envs.evaluation.titles import title_of
from grid_envs.support.console import printable
from grid_envs.support.files import replacing

with needs_extra("train"):
    from matplotlib.figure import Figure


def save_plot(results: Sequence[Evaluation], path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    metrics_of(results[0]).plot(figure, results)
    title = f"{title_of(results[0])}, {results[0]['episodes']:,} games each"
    figure.suptitle(printable(title), parse_math=False, wrap=True)
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=110)
