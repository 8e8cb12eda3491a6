"""The games of a vector env, one at a time, as Gymnasium and SB3 reach their own sub-environments.

There is no object for each game. One single env stands in for whichever game is asked about: the
game is copied into it, and copied back if a method has changed it.
"""

import dataclasses
import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import VectorEnv

from grid_envs.core.batch.engine import Engine, Observation
from grid_envs.core.envs.env import EngineT, GridEnv, WithEngine
from grid_envs.core.envs.seeding import UNKNOWN_SEED
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.pickling import Stored
from grid_envs.support.arrays import Array, Bools

# These methods can't be called on one game alone.
WHOLE_BATCH = ("set_opponent", "configure", "close")

_VECTOR_ARGUMENTS = (  # What a vector env's spec may hold beside the options of one game.
    "num_envs",
    "vectorization_mode",
    "autoreset_mode",
    "threads",
    "copy",
    "observation_mode",
    "max_episode_steps",
    "disable_env_checker",
)


@dataclasses.dataclass
class GameSeeds:
    """Each game's `np_random` and `np_random_seed`.

    Game `i` has the seed `first + i`, unless `own` holds a generator and a seed for it. A generator
    of None is made from the seed when it is needed.
    """

    first: int
    own: dict[int, tuple[np.random.Generator | None, int]] = dataclasses.field(default_factory=dict)

    def of(self, game: int) -> tuple[np.random.Generator, int]:
        by_index = UNKNOWN_SEED if self.first == UNKNOWN_SEED else self.first + game
        generator, seed = self.own.get(game, (None, by_index))
        if generator is None:
            generator, _ = seeding.np_random(None if seed == UNKNOWN_SEED else seed)
        return generator, seed

    def set_seed(self, game: int, seed: int) -> None:
        self.own[game] = (None, seed)


class WithSubEnvs(WithEngine[EngineT], VectorEnv[Observation, object, Array], ABC):
    """The part of a vector env that answers for single games, as `SyncVectorEnv` does."""

    STORED: ClassVar = {"max_episode_steps": "_step_limit", "game_attributes": "_game_attributes"}
    NOT_STORED: ClassVar[tuple[str, ...]] = ("_game_seeds", "_stand_in", "_stand_in_options")

    _step_limit: int | None
    _stand_in: GridEnv[Engine[Game]] | None = None
    _stand_in_options: Options[Game] | None = None  # The options that `_stand_in` was made from.

    def __init__(self) -> None:
        self._game_seeds = GameSeeds(UNKNOWN_SEED)
        # The attributes that users have set on single games, by name and then by game.
        self._game_attributes: dict[str, dict[int, object]] = {}

    @abstractmethod
    def action_masks(self) -> Bools: ...

    @property
    @abstractmethod
    def board(self) -> Array: ...

    @abstractmethod
    def _render_game(self, game: int) -> object: ...

    @property
    def envs(self) -> list["SubEnv"]:
        """Each game, with the attributes and methods of a single env."""
        return [SubEnv(self, game) for game in range(self.num_envs)]

    @property
    def env_fns(self) -> list[Callable[[], gym.Env[Observation, object]]]:
        """For each game, a function that makes a single env like it."""
        options: dict[str, Any] = self.engine.options.as_dict() | {"render_mode": self.render_mode}
        entry_points = self.engine.options.family.entry_points()
        spec = self._single_spec() or EnvSpec("Unregistered", **entry_points)
        return [functools.partial(gym.make, spec, self._step_limit, **options)] * self.num_envs

    def call(self, name: str, *args: object, **kwargs: object) -> tuple[Any, ...]:
        """Each game's attribute, or what its method returns. `set_opponent` runs once, for all."""
        if name in WHOLE_BATCH:
            return (getattr(self, name)(*args, **kwargs),) * self.num_envs
        if name == "action_masks" and name not in self._game_attributes:
            return tuple(self.action_masks(*args, **kwargs))
        if name == "board":
            return tuple(self.board)
        members = (getattr(env, name) for env in self.envs)
        return tuple(member(*args, **kwargs) if callable(member) else member for member in members)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Each game's attribute."""
        return self.call(name)

    def set_attr(self, name: str, values: object) -> None:
        """Change an option of all games, or set each game's attribute to one value or a list's."""
        if name in self.engine.options.as_dict():
            self.configure(**{name: values})
            return
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"values must list {self.num_envs}, one per game, not {len(values)}")
        for game, value in enumerate(values):
            self._set_on_game(game, name, value)

    def to_stored(self) -> dict[str, object]:
        seeds = self._game_seeds
        return super().to_stored() | {"first_seed": seeds.first, "game_seeds": seeds.own}

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self._game_seeds = GameSeeds(fields["first_seed"], fields["game_seeds"])

    def _get_from_game(self, game: int, name: str) -> object:
        """Return a game's attribute, or its method, which can be called later."""
        if game in self._game_attributes.get(name, ()):
            return self._game_attributes[name][game]
        options = self.engine.options.as_dict()
        if name in options:
            return options[name]
        if name in ("observation_space", "action_space"):
            return getattr(self, f"single_{name}")
        if name in ("engine", "env_id", "render_mode"):
            return getattr(self, name)
        if name == "metadata":
            return {key: value for key, value in self.metadata.items() if key != "autoreset_mode"}
        if name == "spec":
            return self._single_spec()
        if name == "render":
            return functools.partial(self._render_game, game)
        if inspect.isfunction(getattr(self._single_class(), name, None)):
            return functools.partial(self._call_on_game, game, name)
        with self._standing_in(game) as env:
            return getattr(env, name)

    def _set_on_game(self, game: int, name: str, value: object) -> None:
        """Give a game an attribute. A property, such as `np_random`, runs its setter."""
        if name in self.engine.options.as_dict():
            raise ValueError(f"all games share the option {name}: set it on the vector env")
        if isinstance(getattr(self._single_class(), name, None), property):
            with self._standing_in(game) as env:
                setattr(env, name, value)
        else:
            self._game_attributes.setdefault(name, {})[game] = value

    def _call_on_game(self, game: int, name: str, /, *args: object, **kwargs: object) -> object:
        if name in WHOLE_BATCH:
            raise ValueError(f"{name} applies to all games at once: call it on the vector env")
        if name in ("reset", "set_state") and not self._started:
            raise ResetNeeded(f"call reset() on the vector env before {name} on one of its games")
        with self._standing_in(game) as env:
            result = getattr(env, name)(*args, **kwargs)
        if name == "reset":
            self.engine.lengths[game] = 0
        return result

    @contextmanager
    def _standing_in(self, game: int) -> Iterator[GridEnv[Engine[Game]]]:
        options = self.engine.options
        if self._stand_in is None or self._stand_in_options is not options:
            self._close_stand_in()
            self._stand_in = self._single_class()(family=options.family, **options.as_dict())
            self._stand_in_options = options
        env = self._stand_in
        env._np_random, env._np_random_seed = self._game_seeds.of(game)
        with env._playing_as(self.engine, game, self._started):
            yield env
        self._game_seeds.own[game] = (env.np_random, env.np_random_seed)

    def _close_stand_in(self) -> None:
        if self._stand_in is not None:
            self._stand_in.close()
        self._stand_in = None

    def _single_class(self) -> type[GridEnv[Engine[Game]]]:
        found: type[GridEnv[Engine[Game]]] = self.engine.options.family.load("env")
        return found

    def _single_spec(self) -> EnvSpec | None:
        if self.spec is None:
            return None
        keywords = self.spec.kwargs.items()
        options = {name: value for name, value in keywords if name not in _VECTOR_ARGUMENTS}
        return dataclasses.replace(self.spec, kwargs=options, max_episode_steps=self._step_limit)


class SubEnv(Stored):
    """One game of a vector env, with the attributes and methods of a single env."""

    STORED: ClassVar = {"envs": "_envs", "game": "_game"}

    _envs: WithSubEnvs[Engine[Game]]
    _game: int

    def __init__(self, envs: WithSubEnvs[Engine[Game]], game: int) -> None:
        # The class's own `__setattr__` would pass these on to the game.
        object.__setattr__(self, "_envs", envs)
        object.__setattr__(self, "_game", game)

    @property
    def unwrapped(self) -> Self:
        return self

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self, name)

    def set_wrapper_attr(self, name: str, value: object, *, force: bool = True) -> bool:
        should_set = force or hasattr(self, name)
        if should_set:
            setattr(self, name, value)
        return should_set

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Copying and pickling ask for these before `__init__` has run.
            raise AttributeError(name)
        return self._envs._get_from_game(self._game, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._envs._set_on_game(self._game, name, value)

    def __repr__(self) -> str:
        return f"<game {self._game} of {self._envs}>"
