"""The games of a vector env, one at a time, as Gymnasium and SB3 reach their own sub-environments.

There is no object for each game. One single env stands in for whichever game is asked about: the
game is copied into it, and copied back if a method has changed it.
"""

import dataclasses
import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import VectorEnv

from grid_envs.core.envs.env import EngineT, GridEnv, WithEngine
from grid_envs.core.envs.seeding import UNKNOWN_SEED
from grid_envs.core.rules.options import Options
from grid_envs.support.arrays import Array, Bools

WHOLE_BATCH = (
    "set_opponent",
    "configure",
    "close",
)  # Methods that can't be called on one game alone.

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
    """Each game's `np_random` and `np_random_seed`. Game `i` has `first + i` unless in `own`."""

    first: int
    own: dict[int, tuple[np.random.Generator | None, int]] = dataclasses.field(default_factory=dict)

    def of(self, game: int) -> tuple[np.random.Generator, int]:
        by_index = UNKNOWN_SEED if self.first == UNKNOWN_SEED else self.first + game
        generator, seed = self.own.get(game, (None, by_index))
        if generator is None:
            generator, _ = seeding.np_random(None if seed == UNKNOWN_SEED else seed)
        return generator, seed


class WithSubEnvs(WithEngine[EngineT], VectorEnv[Any, Any, Any], ABC):
    """The part of a vector env that answers for single games, as `SyncVectorEnv` does."""

    _step_limit: int | None
    _stand_in: tuple[Options[Any], GridEnv[Any]] | None = None

    def __init__(self) -> None:
        self._game_seeds = GameSeeds(UNKNOWN_SEED)
        self._given: dict[str, dict[int, object]] = {}  # What users have set, by name and game.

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
    def env_fns(self) -> list[Callable[[], gym.Env[Any, Any]]]:
        """For each game, a function that makes a single env like it."""
        options: dict[str, Any] = self.engine.options.as_dict() | {"render_mode": self.render_mode}
        entry_points = self.engine.options.family.entry_points()
        spec = self._single_spec() or EnvSpec("Unregistered", **entry_points)
        return [functools.partial(gym.make, spec, self._step_limit, **options)] * self.num_envs

    def call(self, name: str, *args: object, **kwargs: object) -> tuple[Any, ...]:
        """Each game's attribute, or what its method returns. `set_opponent` runs once, for all."""
        if name in WHOLE_BATCH:
            return (getattr(self, name)(*args, **kwargs),) * self.num_envs
        if name == "action_masks" and name not in self._given:
            return tuple(self.action_masks(*args, **kwargs))
        if name == "board":
            return tuple(self.board)
        found = (getattr(env, name) for env in self.envs)
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Each game's attribute."""
        return self.call(name)

    def set_attr(self, name: str, values: object) -> None:
        """Change an option of all games, or set each one's attribute from one value or a list."""
        if name in self.engine.options.as_dict():
            self.configure(**{name: values})
            return
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"values must list {self.num_envs}, one per game, not {len(values)}")
        for game, value in enumerate(values):
            self._set_on_game(game, name, value)

    def _get_from_game(self, game: int, name: str) -> Any:
        """A game's attribute, or its method, which can be called later."""
        if game in self._given.get(name, ()):
            return self._given[name][game]
        if name in (options := self.engine.options.as_dict()):
            return options[name]
        if name in ("observation_space", "action_space"):
            return getattr(self, f"single_{name}")
        if name in ("engine", "render_mode"):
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
        """Give a game an attribute. A property, such as `np_random`, does what it always does."""
        if name in self.engine.options.as_dict():
            raise ValueError(f"all games share the option {name}: set it on the vector env")
        if isinstance(getattr(self._single_class(), name, None), property):
            with self._standing_in(game) as env:
                setattr(env, name, value)
        else:
            self._given.setdefault(name, {})[game] = value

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
    def _standing_in(self, game: int) -> Iterator[GridEnv[Any]]:
        options = self.engine.options
        if self._stand_in is None or self._stand_in[0] is not options:
            self._close_stand_in()
            self._stand_in = (
                options,
                self._single_class()(family=options.family, **options.as_dict()),
            )
        env = self._stand_in[1]
        env._np_random, env._np_random_seed = self._game_seeds.of(game)
        with env._playing_as(self.engine, game, self._started):
            yield env
        self._game_seeds.own[game] = env.np_random, env.np_random_seed

    def _close_stand_in(self) -> None:
        if self._stand_in is not None:
            self._stand_in[1].close()
        self._stand_in = None

    def _single_class(self) -> type[GridEnv[Any]]:
        found: type[GridEnv[Any]] = self.engine.options.family.load("env")
        return found

    def _single_spec(self) -> EnvSpec | None:
        if self.spec is None:
            return None
        options = {k: v for k, v in self.spec.kwargs.items() if k not in _VECTOR_ARGUMENTS}
        return dataclasses.replace(self.spec, kwargs=options, max_episode_steps=self._step_limit)


class SubEnv:
    """One game of a vector env, with the attributes and methods of a single env."""

    _envs: WithSubEnvs[Any]
    _game: int

    def __init__(self, envs: WithSubEnvs[Any], game: int) -> None:
        vars(self).update(_envs=envs, _game=game)

    @property
    def unwrapped(self) -> Self:
        return self

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self, name)

    def set_wrapper_attr(self, name: str, value: object, *, force: bool = True) -> bool:
        if wanted := force or hasattr(self, name):
            setattr(self, name, value)
        return wanted

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Copying and pickling ask for these before `__init__` has run.
            raise AttributeError(name)
        return self._envs._get_from_game(self._game, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._envs._set_on_game(self._game, name, value)

    def __repr__(self) -> str:
        return f"<game {self._game} of {self._envs}>"
