"""The families and IDs that have been registered. It knows none of them by itself.

A family names its parts as entry points, `"module:name"`, so registering it imports none of them.
"""

import dataclasses
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import gymnasium as gym

__all__ = ["Family", "register"]

Part = Literal[
    "env", "vector_env", "judge", "match", "recording", "simulator", "solver", "weights", "learning"
]


class Curve(NamedTuple):
    """What a training curve shows: the mean of `result(info)` over the games that ended."""

    measure: str
    result: Callable[[Mapping[str, Any]], float]


def _score(info: Mapping[str, Any]) -> float:
    return float(info["score"])


def _won(info: Mapping[str, Any]) -> float:
    return float(info["winner"] == info["seat"])


MEAN_SCORE = Curve("mean score", _score)
WIN_RATE = Curve("win rate", _won)


@dataclasses.dataclass(frozen=True)
class Family:
    """Games that share one engine, and all that they offer. Only the two envs are required.

    :param name: The same as its options' `FAMILY`.
    :param env: Its `GridEnv` class.
    :param vector_env: Its `GridVectorEnv` class.
    :param fps: Moves a second at which `watch` and `replay` show a game.
    :param curve: What a training run plots: `MEAN_SCORE`, `WIN_RATE` or another `Curve`.
    :param agents: `Agent` classes by name. Every family has `"random"` without saying so.
    :param judge: Its `Judge` class, for `evaluate` and `tournament`.
    :param match: Its `Match` class, for `play`.
    :param recording: Its `Recording` class, for records, `watch` and `replay`.
    :param simulator: Its `Dynamics` class, for `Simulator` and tree search.
    :param solver: A function from options to the game's exact value, for `solve`.
    :param weights: A function from the path of a weights file, and settings, to an agent.
    :param learning: A function of an ID and options that times its learner, for `bench --td`.
    """

    name: str
    env: str
    vector_env: str
    _: dataclasses.KW_ONLY
    fps: float = 3
    curve: Curve | None = None
    agents: Mapping[str, str] = dataclasses.field(default_factory=dict, hash=False)
    judge: str | None = None
    match: str | None = None
    recording: str | None = None
    simulator: str | None = None
    solver: str | None = None
    weights: str | None = None
    learning: str | None = None

    def load(self, part: Part, purpose: str = "this") -> Any:
        """Import one of the family's parts, or say that `purpose` needs a part that it lacks."""
        entry_point = getattr(self, part)
        if entry_point is None:
            raise ValueError(f"{purpose} is not offered for {self.name}: it declares no {part}")
        return pkgutil.resolve_name(entry_point)


class Preset(NamedTuple):
    """An ID: a family, and the options that differ from the family's defaults."""

    family: Family
    summary: str
    options: dict[str, Any]
    nickname: str | None = None  # A short name in the menu of `play`.


FAMILIES: dict[str, Family] = {}
PRESETS: dict[str, Preset] = {}
COMMON_AGENTS: dict[str, str] = {}  # Entry points of the agents that play every family.
_agent_makers: list[str] = []


def register(
    env_id: str,
    family: Family,
    summary: str,
    options: Mapping[str, Any] | None = None,
    nickname: str | None = None,
) -> None:
    """Add an ID to Gymnasium and to every tool of this package."""
    if env_id in PRESETS:
        raise ValueError(f"{env_id} is already registered")
    if FAMILIES.setdefault(family.name, family) != family:
        raise ValueError(f"another family is already called {family.name!r}")
    gym.register(
        env_id,
        entry_point=family.env,
        vector_entry_point=family.vector_env,
        kwargs=dict(options or {}),
        # The envs check call order and input themselves; these wrappers would only cost time.
        order_enforce=False,
        disable_env_checker=True,
    )
    PRESETS[env_id] = Preset(family, summary, dict(options or {}), nickname)


def preset(env_id: str) -> Preset:
    """Look up an ID, with or without Gymnasium's `grid_envs:` prefix."""
    found = PRESETS.get(env_id.removeprefix("grid_envs:")) if isinstance(env_id, str) else None
    if found is None:
        raise ValueError(f"unknown environment {env_id!r}: choose from {', '.join(PRESETS)}")
    return found


def agent_entry_points(family_name: str | None) -> dict[str, str]:
    """The named agents of a family. A game that registered none has only the common ones."""
    own = FAMILIES[family_name].agents if family_name in FAMILIES else {}
    return {**COMMON_AGENTS, **own}


def register_agents(maker: str, common: Mapping[str, str]) -> None:
    """Say what builds agents. It stands above the families, which reach it by `make_agent`."""
    _agent_makers.append(maker)
    COMMON_AGENTS.update(common)


def make_agent(source: object, env: object, seed: int | None = None) -> Any:
    """`agents.make`, for the opponents and matches of a family."""
    return pkgutil.resolve_name(_agent_makers[-1])(source, env, seed)
