"""Comparing runs over their seeds."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from grid_envs.core.defaults.curve_measures import headline, is_rate, shown
from grid_envs.core.defaults.metrics import chart_label
from grid_envs.core.envs.factory import make_options
from grid_envs.runs.storage.folder import RunInfo, read_run
from grid_envs.support import checks
from grid_envs.support.arrays import Floats
from grid_envs.support.figures import Tabulated
from grid_envs.support.files import PLOT_ENDINGS, check_output, replacing
from grid_envs.support.intervals import students_interval
from grid_envs.support.plain import plain
from grid_envs.support.tables import Rows

_PLOTTED_POINTS = 200


class Comparison(Tabulated):
    """What `compare` returns: a dict, ready for JSON. Printing it gives a table.

    Each of its `groups` has its `runs`, the settings that set it apart as `differences`, the
    `measure` and `values` of their final evaluations, and their `mean` and its 95% `interval`.
    """

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Save each group's mean curve and its interval, as `.png`, `.svg` or `.pdf`."""
        from grid_envs.runs import curve  # Matplotlib is optional.

        check_output(path, endings=PLOT_ENDINGS)
        groups = [[read_run(folder) for folder in group["runs"]] for group in self["groups"]]
        measures = {
            run.measure or f"result {curve.NO_EVALUATION}" for runs in groups for run in runs
        }
        ids = {runs[0].env_id for runs in groups}
        figure, axes = curve.new_axes(", ".join(sorted(ids)), "\n".join(sorted(measures)))
        for group, runs in zip(self["groups"], groups, strict=True):
            if curves := [points for points in map(curve.points, runs) if points[0]]:
                steps = np.linspace(0, min(steps[-1] for steps, _ in curves), _PLOTTED_POINTS)
                values = np.array([np.interp(steps, *points) for points in curves])
                label = chart_label(f"{_label(group)} ({len(curves)} runs)")
                axes.plot(steps, values.mean(0), label=f" {label}")  # A leading _ would hide it.
                if len(curves) > 1:
                    bounds = [_over_seeds(each, runs[0].measure) for each in values.T]
                    color = axes.lines[-1].get_color()
                    axes.fill_between(steps, *np.transpose(bounds), color=color, alpha=0.2)
        axes.legend()
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=110)

    def _rows(self) -> Rows:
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

    The interval is Student's, over the runs, so it is wide for a few. One run has none, and a
    rate's stays within 0 and 1.
    """
    listed = [folders] if isinstance(folders, str | os.PathLike) else folders
    paths = {Path(folder).expanduser().resolve(): Path(folder).expanduser() for folder in listed}
    if not paths:
        raise ValueError("compare needs at least one run folder")
    members: dict[str, list[tuple[Path, RunInfo]]] = defaultdict(list)
    for path in paths.values():
        run = read_run(path)
        members[json.dumps(_setup(path, run), sort_keys=True)].append((path, run))
    setups = [json.loads(key) for key in members]
    names = sorted({name for setup in setups for name in setup})
    varying = [name for name in names if any(s.get(name) != setups[0].get(name) for s in setups)]
    groups = []
    for setup, runs in zip(setups, members.values(), strict=True):
        values = [_final(path, run)[1] for path, run in runs]
        groups.append(
            {
                "runs": [str(path) for path, _ in runs],
                "differences": {name: setup.get(name) for name in varying},
                "measure": setup["measure"],
                "steps": float(np.mean([run.steps for _, run in runs])),
                "values": values,
                **_summary(runs, setup["measure"]),
            }
        )
    return Comparison(groups=groups)


def _summary(runs: list[tuple[Path, RunInfo]], measure: str) -> dict[str, Any]:
    """The `mean` of a group's final values, and its `interval`."""
    by_seeds: dict[str, list[float]] = defaultdict(list)
    own_intervals = []
    for path, run in runs:
        _, value, interval = _final(path, run)
        # Runs with the same seeds are one piece of evidence, however often they were made.
        by_seeds[repr((run.seed, run.seeds))].append(value)
        own_intervals.append(interval or [value, value])
    values = np.array([np.mean(repeats) for repeats in by_seeds.values()])
    mean = float(values.mean())
    if len(values) == 1:
        return {"mean": mean, "interval": None}
    if not np.ptp(values):  # Runs that agree, as at 100%, still leave the doubt of their own games.
        margins = (np.mean(own_intervals, axis=0) - mean) / math.sqrt(len(values))
        return {"mean": mean, "interval": (mean + margins).tolist()}
    return {"mean": mean, "interval": _over_seeds(values, measure)}


def _over_seeds(values: Floats, measure: str) -> list[float]:
    interval = students_interval(values)
    return [min(max(end, 0.0), 1.0) for end in interval] if is_rate(measure) else interval


def _final(path: Path, run: RunInfo) -> tuple[str, float, list[float] | None]:
    """What the run's last evaluation measured, its value and its interval."""
    if run.evaluation and run.evaluation.keys() & {"mean_score", "win_rate"}:
        return headline(run.evaluation)
    if not run.evaluations:
        raise ValueError(
            f"{path} has no evaluation, and its training games are no fair measure: resume it "
            "for a step, which evaluates it"
        )
    return run.measure, run.evaluations[-1]["value"], run.evaluations[-1]["interval"]


def _setup(path: Path, run: RunInfo) -> dict[str, Any]:
    """All that tells one experiment from another."""
    options = plain(make_options(run.env_id, **run.env_options).as_dict(), str)
    if run.rules:
        options |= run.rules["values"]  # As they were trained, whatever the defaults are now.
    if run.hyperparameters.get("gamma") is not None:
        del options["gamma"]  # Shaping follows the learner's.
    measure = _final(path, run)[0]
    return {
        "env_id": run.env_id,
        **options,
        "fingerprint": run.rules["fingerprint"] if run.rules else None,
        **{f"learner's {k}" if k in options else k: v for k, v in run.hyperparameters.items()},
        **run.settings,
        "script": run.script,
        "stages": [{k: v for k, v in stage.items() if k != "steps"} for stage in run.stages],
        "budget": run.budget or {"steps": float(f"{run.steps:.2g}")},
        "finished": not run.left,
        "measure": measure,
        # Curves are averaged, so those of a group must be measured alike.
        "curve": None if run.measure == measure else run.measure,
        "curve's simulations": run.measured.get("simulations"),
        "opponent's fingerprint": run.measured.get("opponent_fingerprint"),
    }


def _label(group: dict[str, Any]) -> str:
    differences = (
        f"{name}={value if len(str(value)) < 60 else checks.brief(value)}"
        for name, value in group["differences"].items()
        if name != "measure"
    )
    return ", ".join(differences) or "all"
