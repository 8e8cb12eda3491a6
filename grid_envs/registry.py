"""The families of games and the IDs that have been registered.

A family names its components as entry points, `"module:name"`, so registering it imports none.
Pickles call `grid_envs.registry.family_of`, which therefore keeps its name and its parameter.
"""

import dataclasses
import functools
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import gymnasium as gym

from grid_envs.pickling import Stored

Component = Literal[
    "game",
    "engine",
    "env",
    "vector_env",
    "outcome_metrics",
    "score_metrics",
    "match",
    "recording",
    "dynamics",
    "solver",
    "weights_agent",
    "td_benchmark",
    "network",
    "recipe",
    "workloads",
    "weights_evaluator",
]


@dataclasses.dataclass(frozen=True, eq=False)
class Family:
    """A `Game` class and the components that serve it. The defaults serve any game.

    :param name: What states and models call the family.
    :param game: The class, or its entry point.
    :param engine: The `Engine` that steps a batch of the games.
    :param env: The class of the single env.
    :param vector_env: The class of the vector env.
    :param fps: Moves a second at which `watch` and `replay` show a game.
    :param agents: `Agent` classes by name, beside those that every game has.
    :param outcome_metrics: What `evaluate` and `tournament` measure with several players.
    :param score_metrics: What they measure with one player.
    :param match: How people `play`.
    :param recording: What a record holds.
    :param dynamics: How the simulator and the search make moves.
    :param solver: A function from options to the game's exact value, for `solve`.
    :param weights_agent: A function from the path of a weights file, and settings, to an agent.
    :param td_benchmark: A function of an ID and options that times TD learning, for `bench`.
    :param network: The function that builds AlphaZero's default network for the family's games.
    :param curve_opponent: The agent that AlphaZero's learning curve is measured against, if that
        is not `mcts`.
    :param recipe: A function from a method of `grid-envs train` and the `Game` to the name of the
        family's own training script, or to None where the script for any game serves.
    :param weights_evaluator: A function from the path of a weights file to an `Evaluator`.
    :param workloads: The `Workloads` that `bench --sweep`, `--ratios` and `--against` time.
    """

    name: str
    game: str | type
    _: dataclasses.KW_ONLY
    engine: str = "grid_envs.core.turn_machine.turn_engine:TurnEngine"
    env: str = "grid_envs.core.turn_machine.turn_envs:TurnEnv"
    vector_env: str = "grid_envs.core.turn_machine.turn_envs:TurnVectorEnv"
    fps: float = 3
    agents: Mapping[str, str] = dataclasses.field(default_factory=dict)
    outcome_metrics: str = "grid_envs.core.family_components.outcome_metrics:OutcomeMetrics"
    score_metrics: str = "grid_envs.core.family_components.score_metrics:TurnScoreMetrics"
    match: str = "grid_envs.core.family_components.match:Match"
    recording: str = "grid_envs.core.family_components.recording:TurnRecording"
    dynamics: str = "grid_envs.planning.dynamics:Dynamics"
    solver: str | None = None
    weights_agent: str | None = None
    td_benchmark: str | None = None
    network: str = "grid_envs.alphazero.networks:board_network"
    curve_opponent: str | None = None
    recipe: str | None = None
    weights_evaluator: str | None = None
    workloads: str = "grid_envs.core.family_components.workloads:NO_WORKLOADS"

    @property
    def is_built_in(self) -> bool:
        """Whether the game comes with the package. A user's subclass of such a game does not."""
        return isinstance(self.game, str)

    def load(self, component: Component, purpose: str = "this") -> Any:
        """Import one of the family's components, or say that `purpose` needs one that it lacks."""
        entry_point = getattr(self, component)
        if entry_point is None:
            raise ValueError(f"{purpose} is not offered for {self.name}")
        return pkgutil.resolve_name(entry_point) if isinstance(entry_point, str) else entry_point

    def entry_points(self) -> dict[str, Any]:
        """Return what a Gymnasium spec needs in order to make the envs.

        The env classes of a built-in game know their family. A user's family goes along in an
        `EnvMaker`, so that the game reaches a worker process even from a notebook.
        """
        if self.is_built_in:
            return {"entry_point": self.env, "vector_entry_point": self.vector_env}
        return {
            "entry_point": EnvMaker(self, "env"),
            "vector_entry_point": EnvMaker(self, "vector_env"),
        }

    def __reduce__(self) -> tuple[object, ...]:
        if not self.is_built_in:
            return family_of, (self.game,)
        ids = (env_id for env_id, preset in PRESETS.items() if preset.family is self)
        return family_of, (next(ids),)


@dataclasses.dataclass(frozen=True)
class EnvMaker(Stored):
    """Stands in for the env class of a user's game."""

    STORED: ClassVar = {"family": "family", "part": "component"}

    family: Family
    component: Component

    @property
    def metadata(self) -> object:
        return self.family.load(self.component).metadata

    def __call__(self, *arguments: object, **options: object) -> object:
        return self.family.load(self.component)(*arguments, family=self.family, **options)


class Preset(NamedTuple):
    """An ID: a family, and the options that differ from its game's defaults."""

    family: Family
    summary: str
    options: dict[str, Any]
    nickname: str | None = None  # A short name in the menu of `play`.


PRESETS: dict[str, Preset] = {}
BUILT_IN_IDS: set[str] = set()  # The IDs that come with the package can't be replaced.
COMMON_AGENTS: dict[str, str] = {}  # Entry points of the agents that play every game.
SERVICES: dict[str, str] = {}  # Entry points of functions in higher layers. See `service`.


def register(
    env_id: str,
    family: Family,
    summary: str,
    options: Mapping[str, object] | None = None,
    nickname: str | None = None,
) -> None:
    """Add an ID of a family, or replace one that a user added. Users call `grid_envs.register`."""
    if env_id in BUILT_IN_IDS or (env_id in gym.registry and env_id not in PRESETS):
        raise ValueError(f"{env_id} is already registered")
    gym.registry.pop(env_id, None)
    gym.register(
        env_id,
        **family.entry_points(),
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
        raise ValueError(
            f"unknown environment {env_id!r}: choose from {', '.join(PRESETS)}. For a game of "
            "your own, first import the module that registers it, as --import does"
        )
    return found


def family_of(source: str | type) -> Family:
    """Return the family of an ID, or of any `Game` class."""
    return preset(source).family if isinstance(source, str) else _family_of_class(source)


@functools.cache
def _family_of_class(source: type) -> Family:
    entry_point = f"{source.__module__}:{source.__qualname__}"
    for preset in PRESETS.values():
        if preset.family.game == entry_point:
            return preset.family
    return Family(source.__name__, source)


def agent_entry_points(family: Family) -> dict[str, str]:
    """Return the entry point of each of a family's named agents."""
    methods = family.load("game").OPPONENTS
    rules_agents = dict.fromkeys(methods, "grid_envs.core.players.agent:RulesAgent")
    return {**COMMON_AGENTS, **rules_agents, **family.agents}


def service(name: Literal["agent", "evaluator", "curve"]) -> Callable[..., Any]:
    """Return `agents.make`, `as_evaluator` or `Curve`, for a layer that is below theirs."""
    found: Callable[..., Any] = pkgutil.resolve_name(SERVICES[name])
    return found


def make_agent(source: object, env: object, seed: int | None = None) -> Any:
    """Call `agents.make`, for opponents and matches."""
    return service("agent")(source, env, seed)
