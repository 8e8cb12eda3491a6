"""A chart of evaluations."""

from collections.abc import Sequence
from pathlib import Path

from grid_envs.errors import needs_extra
from grid_envs.evaluation.results import Evaluation, judge_class
from grid_envs.support.files import replacing

with needs_extra("train"):
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")


def checked_format(path: Path) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise ValueError(f"a plot's name must end in .png, .svg or .pdf, not be {path.name!r}")
    return suffix


def save_plot(results: Sequence[Evaluation], path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    judge_class(results[0]["env_id"]).plot(figure, results)
    figure.suptitle(f"{results[0]['env_id']}, {results[0]['episodes']:,} games each")
    with replacing(path) as file:
        figure.savefig(file, format=checked_format(path), dpi=110)
