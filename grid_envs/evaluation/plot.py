"""A chart of evaluations."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from grid_envs.errors import needs_extra
from grid_envs.evaluation.results import Evaluation, reach_rate
from grid_envs.support.files import replacing

with needs_extra("train"):
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
_OUTCOMES = {"win": "#2a9d8f", "draw": "#bbbbbb", "loss": "#e76f51"}


def checked_format(path: Path) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise ValueError(f"a plot's name must end in .png, .svg or .pdf, not be {path.name!r}")
    return suffix


def save_plot(results: Sequence[Evaluation], path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    (_outcomes if "seats" in results[0] else _scores)(figure, results)
    figure.suptitle(f"{results[0]['env_id']}, {results[0]['episodes']:,} games each")
    with replacing(path) as file:
        figure.savefig(file, format=checked_format(path), dpi=110)


def _label(text: str) -> str:
    return text.replace("$", r"\$")


def _scores(figure: Any, results: Sequence[Evaluation]) -> None:
    left, right = figure.subplots(1, 2)
    tiles = sorted({int(tile) for result in results for tile in result["tile_rates"]})
    for place, result in enumerate(results):
        mean, interval = result["mean_score"], result["mean_score_interval"]
        left.barh(place, mean, xerr=interval[1] - mean if interval else 0)
        right.plot(list(map(str, tiles)), [100 * reach_rate(result, t) for t in tiles], "o-")
    left.set_yticks(range(len(results)), [_label(result["agent"]) for result in results])
    left.set(xlabel="mean score, with 95% interval")
    right.set(xlabel="tile", ylabel="% of games that reached it")
    right.tick_params(axis="x", labelrotation=45)


def _outcomes(figure: Any, results: Sequence[Evaluation]) -> None:
    axes = figure.subplots()
    rows = [(result["agent"], seat) for result in results for seat in result["seats"]]
    start = np.zeros(len(rows))
    for outcome, colour in _OUTCOMES.items():
        shares = np.array([100 * seat[f"{outcome}_rate"] for _, seat in rows])
        axes.barh(range(len(rows)), shares, left=start, color=colour, label=outcome)
        start += shares
    axes.set_yticks(range(len(rows)), [_label(f"{who}, seat {seat['seat']}") for who, seat in rows])
    axes.set(xlabel=_label(f"% of games against {results[0]['opponent']}"), xlim=(0, 100))
    axes.invert_yaxis()
    figure.legend(loc="outside right center")
