"""The games and IDs that have been registered. It knows none of them by itself.

A family names its parts as entry points, `"module:name"`, so registering it imports none of them.
Pickles call `restore` and `family_of`, so those two keep their names and parameters.
"""

import dataclasses
import functools
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import gymnasium as gym

__all__ = ["register"]

Part = Literal[
    "game",
    "engine",
    "env",
    "vector_env",
    "metrics",
    "score_metrics",
    "match",
    "recording",
    "dynamics",
    "solver",
    "weights",
    "learning",
    "migration",
    "network",
    "recipe",
    "weights_evaluator",
]


@dataclasses.dataclass(frozen=True, eq=False)
class Family:
    """A `Game` class and the parts that serve it. The defaults serve any game.

    :param name: What states and models call it.
    :param game: The class, or its entry point.
    :param fps: Moves a second at which `watch` and `replay` show a game.
    :param agents: `Agent` classes by name, beside those that every game has.
    :param judge: What `evaluate` and `tournament` measure with several players.
    :param score_judge: What they measure with one.
    :param match: How people `play`.
    :param recording: What a record holds.
    :param steps: How the simulator and the search move.
    :param solver: A function from options to the game's exact value, for `solve`.
    :param weights: A function from the path of a weights file, and settings, to an agent.
    :param learning: A function of an ID and options that times its learner, for `bench --td`.
    :param migration: The module that reads its states of an earlier format.
    :param network: The function that builds AlphaZero's default network for the family's games.
    :param curve_opponent: The agent that AlphaZero's learning curve is measured against, if that
        is not `mcts`.
    :param recipe: A function from a method of `grid-envs train` and the `Game` to the name of the
        family's own training script, or to None where the script for any game serves.
    :param weights_evaluator: A function from the path of a weights file to an `Evaluator`.
    """

    name: str
    game: str | type
    _: dataclasses.KW_ONLY
    engine: str = "grid_envs.core.turn_machine.turn_engine:TurnEngine"
    env: str = "grid_envs.core.turn_machine.turn_envs:TurnEnv"
    vector_env: str = "grid_envs.core.turn_machine.turn_envs:TurnVectorEnv"
    fps: float = 3
    agents: Mapping[str, str] = dataclasses.field(default_factory=dict)
    metrics: str = "grid_envs.core.defaults.outcome_metrics:OutcomeMetrics"
    score_metrics: str = "grid_envs.core.defaults.score_metrics:ScoreMetrics"
    match: str = "grid_envs.core.defaults.match:Match"
    recording: str = "grid_envs.core.defaults.recording:TurnRecording"
    dynamics: str = "grid_envs.planning.dynamics:Dynamics"
    solver: str | None = None
    weights: str | None = None
    learning: str | None = None
    migration: str | None = None
    network: str = "grid_envs.alphazero.networks:board_network"
    curve_opponent: str | None = None
    recipe: str | None = None
    weights_evaluator: str | None = None

    @property
    def is_built_in(self) -> bool:
        """Whether the game comes with the package. A user's subclass of such a game does not."""
        return isinstance(self.game, str)

    def load(self, part: Part, purpose: str = "this") -> Any:
        """Import one of the family's parts, or say that `purpose` needs a part that it lacks."""
        entry_point = getattr(self, part)
        if entry_point is None:
            raise ValueError(f"{purpose} is not offered for {self.name}")
        return pkgutil.resolve_name(entry_point) if isinstance(entry_point, str) else entry_point

    def entry_points(self) -> dict[str, Any]:
        """What a Gymnasium spec needs in order to make the envs.

        The package's own games have classes that know their family. A user's is passed along, so
        that it reaches a worker process even from a notebook.
        """
        if isinstance(self.game, str):
            return {"entry_point": self.env, "vector_entry_point": self.vector_env}
        return {
            "entry_point": _Maker(self, "env"),
            "vector_entry_point": _Maker(self, "vector_env"),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.game, type):
            return family_of, (self.game,)
        return family_of, (next(name for name, each in PRESETS.items() if each.family is self),)


@dataclasses.dataclass(frozen=True)
class _Maker:
    """Stands in for the env class of a user's game."""

    family: Family
    part: Part

    @property
    def metadata(self) -> Any:
        return self.family.load(self.part).metadata

    def __call__(self, *arguments: object, **options: object) -> Any:
        return self.family.load(self.part)(*arguments, family=self.family, **options)


class Preset(NamedTuple):
    """An ID: a family, and the options that differ from its game's defaults."""

    family: Family
    summary: str
    options: dict[str, Any]
    nickname: str | None = None  # A short name in the menu of `play`.


PRESETS: dict[str, Preset] = {}
BUILT_IN_IDS: set[str] = set()  # Those that come with the package, which can't be replaced.
COMMON_AGENTS: dict[str, str] = {}  # Entry points of the agents that play every game.
SERVICES: dict[str, str] = {}  # Entry points of what stands above the modules that need it.


def register(
    env_id: str,
    family: Family,
    summary: str,
    options: Mapping[str, Any] | None = None,
    nickname: str | None = None,
) -> None:
    """Add an ID for a variant of `runs.GAME_2048` or `runs.IN_A_ROW`, with its default options.

    An ID that you added before is replaced.
    """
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
    """The family of an ID, or of any `Game` class."""
    return preset(source).family if isinstance(source, str) else _family_of_class(source)


@functools.cache
def _family_of_class(source: type) -> Family:
    entry_point = f"{source.__module__}:{source.__qualname__}"
    ours = (each.family for each in PRESETS.values() if each.family.game == entry_point)
    return next(ours, Family(source.__name__, source))


def restore(family: Family, part: Part, *arguments: object) -> Any:
    """Make a pickled engine or env again, whichever class now serves as that part."""
    return family.load(part).restore(family, *arguments)


def agent_entry_points(family: Family) -> dict[str, str]:
    """The named agents of a family."""
    own = dict.fromkeys(family.load("game").OPPONENTS, "grid_envs.core.players.agent:RulesAgent")
    return {**COMMON_AGENTS, **own, **family.agents}


def service(name: Literal["agent", "evaluator", "curve"]) -> Callable[..., Any]:
    """`agents.make`, what makes an `Evaluator`, or `Curve`. They serve every family."""
    found: Callable[..., Any] = pkgutil.resolve_name(SERVICES[name])
    return found


def make_agent(source: object, env: object, seed: int | None = None) -> Any:
    """`agents.make`, for opponents and matches."""
    return service("agent")(source, env, seed)
