"""What the ordinary options cost, and how this version compares with another."""

import statistics
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from grid_envs.benchmark.checkouts import THIS_CHECKOUT, playing_in, start_seconds
from grid_envs.benchmark.step_speed import random_play
from grid_envs.benchmark.timing import Row, Work, rates
from grid_envs.core.family_components.workloads import Comparison, Workload, Workloads
from grid_envs.registry import preset

_START_ROUNDS = 3


def ratios(env_ids: Iterable[str], seconds: float, other: Path | None) -> Iterator[Row]:
    """Steps per second with an option over those without it.

    With `other`, they are steps per second in this checkout over those in the other one. Each
    checkout then runs in a process of its own.
    """
    here = None if other is None else THIS_CHECKOUT
    for env_id in env_ids:
        for name, comparison in comparisons_of(env_id, between_versions=other is not None).items():
            with (
                _work(comparison.work, here) as work,
                _work(comparison.baseline, other) as baseline,
            ):
                measured = rates({"work": work, "baseline": baseline}, seconds)
            yield {
                "id": env_id,
                "work": name,
                "steps_per_second": round(measured["work"]),
                "baseline": round(measured["baseline"]),
                "ratio": round(measured["work"] / measured["baseline"], 2),
            }


def comparisons_of(env_id: str, between_versions: bool) -> dict[str, Comparison]:
    """The comparisons that an ID's family lists for that ID, by the names of their rows."""
    workloads: Workloads = preset(env_id).family.load("workloads")
    listed = workloads.version_gains if between_versions else workloads.option_costs
    return {name: pair for name, pair in listed.items() if pair.work.env_id == env_id}


def start_times(env_id: str, options: Mapping[str, object], other: Path) -> Iterator[Row]:
    """Seconds to start here, over those of another checkout: the medians of three rounds."""
    here = []
    there = []
    for _ in range(_START_ROUNDS):
        here.append(start_seconds(THIS_CHECKOUT, env_id, options))
        there.append(start_seconds(other, env_id, options))
    for kind in ("first", "cached"):
        seconds = statistics.median(getattr(times, kind) for times in here)
        baseline = statistics.median(getattr(times, kind) for times in there)
        yield {
            "id": env_id,
            "work": f"{kind} start",
            "seconds": round(seconds, 2),
            "baseline": round(baseline, 2),
            "ratio": round(seconds / baseline, 2),
        }


def _work(workload: Workload, checkout: Path | None) -> AbstractContextManager[Work]:
    """A workload in this process, or in a new process that imports from `checkout`."""
    if checkout is None:
        return nullcontext(random_play(workload.env_id, workload.envs, options=workload.options))
    return playing_in(checkout, workload)
