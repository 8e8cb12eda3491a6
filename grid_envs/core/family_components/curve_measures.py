"""The one figure by which a run follows its agent's learning, and by which runs are compared."""

from collections.abc import Callable
from typing import Any, Protocol

from grid_envs.core.family_components.metrics import Figures

_LABELS = {
    "mean_score": "mean score",
    "points_rate": "points rate",
    "mean_return": "mean return",
    "win_rate": "win rate",  # A run that began under an earlier release keeps this measure.
}


class Curve(Protocol):
    """What `registry.service("curve")` makes. `evaluation/curve_points.py` describes it."""

    key: str
    measure: str
    max_steps: int

    def point(self, agent: object, should_stop: Callable[[], bool]) -> dict[str, Any] | None: ...

    def opponent_fingerprint(self) -> str | None: ...


def measure_name(key: str, opponent: str | None) -> str:
    """Return what a run calls a figure, such as `"points rate against random"`."""
    return _LABELS[key] if opponent is None else f"{_LABELS[key]} against {opponent}"


def headline(figures: Figures) -> tuple[str, float, list[float] | None]:
    """Return the name, the value and the interval of an evaluation's main figure."""
    key = "mean_score" if "mean_score" in figures else figures.get("measure", "win_rate")
    return measure_name(key, figures.get("opponent")), figures[key], figures.get(f"{key}_interval")


def is_rate(measure: str) -> bool:
    """Return whether the values of a measure, given by its name, lie from 0 to 1."""
    label, _, _opponent = measure.partition(" against ")
    return "rate" in label.split()


def shown(value: float, measure: str) -> str:
    """Format a value of a measure for people to read."""
    if is_rate(measure):
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
