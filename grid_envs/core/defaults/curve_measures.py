"""The one figure by which an agent is followed as it learns, and by which runs are compared."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

_LABELS = {
    "mean_score": "mean score",
    "points_rate": "points rate",
    "mean_return": "mean return",
    "win_rate": "win rate",  # What the runs of earlier releases hold.
}


class Curve(Protocol):
    """What `registry.service("curve")` makes. `evaluation/curves.py` describes it."""

    key: str
    measure: str
    max_steps: int

    def point(self, agent: object, should_stop: Callable[[], bool]) -> dict[str, Any] | None: ...

    def opponent_fingerprint(self) -> str | None: ...


def measure_name(key: str, opponent: str | None) -> str:
    """What a figure such as `"points_rate"` is called in a run."""
    return _LABELS[key] if opponent is None else f"{_LABELS[key]} against {opponent}"


def headline(figures: Mapping[str, Any]) -> tuple[str, float, list[float] | None]:
    """An evaluation's one figure: what it is, its value and its interval."""
    key = "mean_score" if "mean_score" in figures else figures.get("measure", "win_rate")
    return measure_name(key, figures.get("opponent")), figures[key], figures.get(f"{key}_interval")


def is_rate(measure: str) -> bool:
    """Whether a measure's values lie from 0 to 1."""
    return "rate" in measure.partition(" against ")[0].split()


def shown(value: float, measure: str) -> str:
    """A value as people read it."""
    if is_rate(measure):
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
