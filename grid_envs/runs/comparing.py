"""Comparing runs over their seeds."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import numpy as np

from grid_envs.core.envs.factory import make_options
from grid_envs.core.family_components.curve_measures import headline, is_rate, shown
from grid_envs.core.family_components.metrics import chart_label
from grid_envs.runs.storage.folder import RunInfo, read_run
from grid_envs.support import checks
from grid_envs.support.arrays import Floats
from grid_envs.support.figures import Tabulated
from grid_envs.support.files import PLOT_ENDINGS, check_output, replacing
from grid_envs.support.intervals import students_interval
from grid_envs.support.plain import plain
from grid_envs.support.tables import Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTTED_POINTS = 200
_MAX_LABEL_LENGTH = 60


class _Group(TypedDict):
    """Runs that differ only in their seed. `Comparison` explains the keys."""

    runs: list[str]
    differences: dict[str, object]
    measure: str
    steps: float
    values: list[float]
    mean: float
    interval: list[float] | None


class _Result(NamedTuple):
    """A run, and what its last evaluation measured."""

    path: Path
    run: RunInfo
    measure: str
    value: float
    interval: list[float] | None


class Comparison(Tabulated):
    """What `compare` returns: a dict, ready for JSON. Printing it gives a table.

    Each of its `groups` has its `runs`, the settings that set it apart as `differences`, the
    `measure` and `values` of their final evaluations, and their `mean` and its 95% `interval`.
    """

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Save each group's mean curve and its interval, as `.png`, `.svg` or `.pdf`."""
        from grid_envs.runs import curve  # Matplotlib is optional.

        check_output(path, endings=PLOT_ENDINGS)
        groups: list[_Group] = self["groups"]
        runs_by_group = [[read_run(folder) for folder in group["runs"]] for group in groups]
        every_run = [run for runs in runs_by_group for run in runs]
        ids = {run.env_id for run in every_run}
        measures = {run.measure or f"result {curve.TRAINING_CAVEAT}" for run in every_run}
        figure, axes = curve.new_axes(", ".join(sorted(ids)), "\n".join(sorted(measures)))
        for group, runs in zip(groups, runs_by_group, strict=True):
            curves = [(steps, values) for steps, values in map(curve.points, runs) if steps]
            if curves:
                _plot_mean(axes, curves, _label(group), runs[0].measure)
        axes.legend()
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=110)

    def table_rows(self) -> Rows:
        rows = [["group", "runs", "steps", "measure", "mean", "95% interval over seeds"]]
        for group in self["groups"]:
            measure = group["measure"]
            interval = " to ".join(shown(bound, measure) for bound in group["interval"] or ())
            counts = [str(len(group["runs"])), f"{group['steps']:,.0f}"]
            figures = [shown(group["mean"], measure), interval or "needs two seeds"]
            rows.append([_label(group), *counts, measure, *figures])
        return rows


def compare(folders: Iterable[str | os.PathLike[str]]) -> Comparison:
    """Group the runs that differ only in their seed, and give each group's mean final evaluation.

    The interval is Student's, over the runs, so it is wide if they are few. A single run has no
    interval, and the interval of a rate stays within 0 and 1.
    """
    results_by_setup: dict[str, list[_Result]] = defaultdict(list)
    for path in _distinct_paths(folders):
        result = _last_result(path, read_run(path))
        results_by_setup[json.dumps(_setup(result), sort_keys=True)].append(result)
    setups = [json.loads(key) for key in results_by_setup]
    varying = _varying_names(setups)
    groups = [
        _group(results, {name: setup.get(name) for name in varying})
        for setup, results in zip(setups, results_by_setup.values(), strict=True)
    ]
    return Comparison(groups=groups)


def _distinct_paths(folders: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Return each folder once, however it was spelt. One folder may stand by itself."""
    listed = [folders] if isinstance(folders, str | os.PathLike) else folders
    paths = [Path(folder).expanduser() for folder in listed]
    if not paths:
        raise ValueError("compare needs at least one run folder")
    return list({path.resolve(): path for path in paths}.values())


def _last_result(path: Path, run: RunInfo) -> _Result:
    """Return the final evaluation, or else the last point of the learning curve."""
    if run.evaluation and run.evaluation.keys() & {"mean_score", "win_rate"}:
        return _Result(path, run, *headline(run.evaluation))
    if not run.evaluations:
        raise ValueError(
            f"{path} has no evaluation, and its training games are no fair measure: resume it "
            "for a step, which evaluates it"
        )
    point = run.evaluations[-1]
    return _Result(path, run, run.measure, point["value"], point["interval"])


def _setup(result: _Result) -> dict[str, object]:
    """Return all that tells one experiment from another, which is everything but the seed."""
    run = result.run
    options = plain(make_options(run.env_id, **run.env_options).as_dict(), str)
    if run.rules:
        options |= run.rules["values"]  # These are as trained, whatever the defaults are now.
    if run.hyperparameters.get("gamma") is not None:
        del options["gamma"]  # The discount of shaping follows the learner's.
    # Where both have a name, the learner's value is the one that was used.
    hyperparameters = {
        f"learner's {name}" if name in options else name: value
        for name, value in (run.recipe | run.hyperparameters).items()
    }
    # Under a budget of time, the same changes come at other steps in each run.
    changes = [
        {kind: values for kind, values in stage.items() if kind != "steps"} for stage in run.stages
    ]
    return {
        "env_id": run.env_id,
        **options,
        "fingerprint": run.rules["fingerprint"] if run.rules else None,
        **hyperparameters,
        **run.settings,
        "script": run.script,
        "stages": changes,
        "budget": run.budget,
        "finished": not run.left,
        "measure": result.measure,
        # The curves of a group are averaged, so they must be measured alike.
        "curve": None if run.measure == result.measure else run.measure,
        "curve's simulations": run.measured.get("simulations"),
        "opponent's fingerprint": run.measured.get("opponent_fingerprint"),
    }


def _varying_names(setups: list[Mapping[str, object]]) -> list[str]:
    names = sorted({name for setup in setups for name in setup})
    first = setups[0]
    return [name for name in names if any(setup.get(name) != first.get(name) for setup in setups)]


def _group(results: list[_Result], differences: dict[str, object]) -> _Group:
    # Runs with the same seeds are one piece of evidence, however often they were made.
    values_by_seeds: dict[str, list[float]] = defaultdict(list)
    for result in results:
        values_by_seeds[repr((result.run.seed, result.run.seeds))].append(result.value)
    seed_means = np.array([np.mean(repeats) for repeats in values_by_seeds.values()])
    return _Group(
        runs=[str(result.path) for result in results],
        differences=differences,
        measure=results[0].measure,
        steps=float(np.mean([result.run.steps for result in results])),
        values=[result.value for result in results],
        mean=float(seed_means.mean()),
        interval=_group_interval(results, seed_means),
    )


def _group_interval(results: list[_Result], seed_means: Floats) -> list[float] | None:
    if len(seed_means) == 1:
        return None
    if np.ptp(seed_means) > 0:
        return _interval_over_seeds(seed_means, results[0].measure)
    # Runs that agree exactly, as at 100%, still leave the uncertainty of their own games.
    mean = seed_means.mean()
    own_intervals = [result.interval or [result.value] * 2 for result in results]
    margins = (np.mean(own_intervals, axis=0) - mean) / math.sqrt(len(seed_means))
    return [float(mean + margin) for margin in margins]


def _interval_over_seeds(values: Floats, measure: str) -> list[float]:
    interval = students_interval(values)
    return [min(max(end, 0.0), 1.0) for end in interval] if is_rate(measure) else interval


def _plot_mean(
    axes: "Axes", curves: list[tuple[list[float], list[float]]], label: str, measure: str
) -> None:
    """Plot the mean of some curves and its interval, as far as the shortest curve goes."""
    last_step = min(steps[-1] for steps, _ in curves)
    grid = np.linspace(0, last_step, _PLOTTED_POINTS)
    resampled = np.array([np.interp(grid, steps, values) for steps, values in curves])
    label = chart_label(f"{label} ({len(curves)} runs)")
    # The space matters: Matplotlib hides a label that begins with an underscore.
    (line,) = axes.plot(grid, resampled.mean(0), label=f" {label}")
    if len(curves) > 1:
        lows, highs = np.transpose([_interval_over_seeds(row, measure) for row in resampled.T])
        axes.fill_between(grid, lows, highs, color=line.get_color(), alpha=0.2)


def _label(group: _Group) -> str:
    """Name a group by the values that set it apart."""
    parts = []
    for name, value in group["differences"].items():
        if name != "measure":  # The table has a column for that.
            is_short = len(str(value)) < _MAX_LABEL_LENGTH
            parts.append(f"{name}={value if is_short else checks.brief(value)}")
    return ", ".join(parts) or "all"
