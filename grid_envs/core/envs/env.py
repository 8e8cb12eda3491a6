"""The single Gymnasium environment: an engine with one game."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self, SupportsIndex, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from grid_envs import registry
from grid_envs.core.batch.action_checks import checked_action, checked_text
from grid_envs.core.batch.engine import Engine
from grid_envs.core.batch.episode import RESET, TERMINATED, TRUNCATED
from grid_envs.core.batch.state import State
from grid_envs.core.envs import rendering
from grid_envs.core.envs.seeding import UNKNOWN_SEED, fresh_seed, sampled_rng_states
from grid_envs.core.provenance.training_setup import mark_env
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import seeded_rng_states
from grid_envs.core.rules.symmetry import Symmetry
from grid_envs.registry import Family
from grid_envs.support.arrays import Array, Bools, Bytes
from grid_envs.support.checks import brief

EngineT = TypeVar("EngineT", bound=Engine[Any])

_ONLY_GAME = np.zeros(1, np.int64)


class WithEngine(Generic[EngineT]):
    """What the single and the vector env share. Their options are attributes, which can be set."""

    FAMILY: ClassVar[Family]  # Of a class that serves only one.
    _REBUILT: ClassVar[tuple[str, ...]]  # The attributes that a copy makes anew.

    engine: EngineT
    _started = False
    _option_names: tuple[str, ...] = ()

    @classmethod
    def restore(cls, family: Family) -> Self:
        """An empty env, for a pickle to fill."""
        return cls.__new__(cls)

    def action_name(self, action: int) -> str:
        """An action as a player would write it, such as `"left"` or `"H8"`."""
        return self.engine.action_name(checked_action(action, self.engine.action_count))

    def parse_action(self, text: str) -> int:
        """The action that a player's text names, legal or not. Other text is a `ValueError`."""
        return self.engine.parse_action(checked_text(text))

    @property
    def symmetries(self) -> list[Symmetry]:
        """The board's rotations and reflections, identity first."""
        return self.engine.symmetries()

    def get_state(self) -> State:
        """The whole of every game, random streams included."""
        self.require_reset("get_state")
        return self.engine.get_state()

    def set_state(self, state: State) -> None:
        """Go back to a state from `get_state`, of this env or one with the same rules."""
        self.engine.set_state(state)
        self._started = True
        self._refresh()

    def require_reset(self, what: str) -> None:
        """Raise `ResetNeeded`, naming `what` was wanted, if there is no game yet."""
        if not self._started:
            raise ResetNeeded(f"there is no game yet: call reset() before using {what}")

    def configure(self, **changes: object) -> None:
        """Change options from the next step on. One that would change the spaces is refused."""
        options = self.engine.changed(**changes)
        if options.rules() != self.engine.options.rules():
            self._change_rules(options)
        else:
            self.engine.take_on(options)
        self._attach()

    def _change_rules(self, options: Options[Any]) -> None:
        raise ValueError("a single env's rules can't change: make a new env, or use a vector env")

    def _refresh(self) -> None:
        """Catch up with a change that was made to the engine outside a step."""

    def _attach(self) -> None:
        """Set up all that follows from the engine and its options."""
        options = self.engine.options.as_dict()
        self._option_names = tuple(name for name in options if not hasattr(type(self), name))
        for name in self._option_names:
            super().__setattr__(name, options[name])

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._option_names:
            self.configure(**{name: value})
        else:
            super().__setattr__(name, value)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # Two envs can't share an engine.

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        family = self.engine.options.family
        for part in ("env", "vector_env"):
            if type(self) is family.load(part):  # A user's subclass is stored under its own name.
                return registry.restore, (family, part), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = {"_option_names", *self._option_names, *self._REBUILT}
        return {name: value for name, value in vars(self).items() if name not in rebuilt}


class GridEnv(WithEngine[EngineT], gym.Env[Any, Any]):
    """One game."""

    _REBUILT = (
        *("_renderer", "_report", "_observation", "_mask", "_info"),
        *("_action", "_rewards", "_flags", "_numbers"),
    )
    metadata = {  # noqa: RUF012 (Gymnasium declares it an instance variable)
        "render_modes": rendering.RENDER_MODES,
        "render_fps": rendering.RENDER_FPS,
    }

    def __init__(
        self, render_mode: str | None = None, *, family: Family | None = None, **options: object
    ) -> None:
        """Make a game from options. Every game has these, beside its own.

        :param render_mode: None, or `"ansi"` for text, `"rgb_array"` for pictures or `"human"`.
        :param observation: The kind of observation, which decides `observation_space`.
        :param mask_in_observation: Observe `{"observation": ..., "action_mask": ...}`.
        :param illegal: What an action that is masked out does: `"ignore"`, `"end"` or `"raise"`.
        :param illegal_reward: What such an action pays. If it ends the episode, it pays no more
            than a loss would.
        :param max_stall: This many steps in a row without progress truncate the episode.
        :param reward: A name, a function `reward(before, actions, after, info)` over a batch of
            games, or a dict of weights for names and functions.
        :param shaping: A potential: a function of a batch of boards, or a dict of weights for
            names and functions. A step also pays `gamma * potential after - potential before`.
        :param gamma: The discount that shaping assumes.
        :param color: Whether `"ansi"` frames have colour.
        :param opponent: Who plays the other seats: anything that `agents.make` takes, or a list
            with an entry for each. With None, the caller plays every seat.
        :param seat: The caller's seat, from 0. With `"random"`, each reset draws it.
        :param opening: How many random moves each reset makes.
        :param starts: Reset options, such as `{"moves": [3, 3]}`, of which every reset that names
            no start draws one. Or the path of a text file with an opening on each line.
        :param trust: Open an opponent's model file even if it can run code.

        `action_space` is `Discrete`. `info` holds `action_mask` (int8, 1 for a legal action),
        `illegal` (whether the last action was masked out), and the game's own keys.
        """
        self._renderer = rendering.Renderer(render_mode)
        self.render_mode = render_mode
        family = family or self.FAMILY
        self.engine = registry.restore(family, "engine", options, 1, 1)
        self.observation_space = self.engine.observation_space()
        self.action_space = gym.spaces.Discrete(self.engine.action_count)
        super().reset(seed=fresh_seed())
        self.engine.rng_states[:] = seeded_rng_states([self.np_random_seed])
        self._attach()

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's generator. Setting it seeds the game's own random stream with one draw."""
        return super().np_random

    @np_random.setter
    def np_random(self, value: np.random.Generator) -> None:
        self.engine.rng_states[:] = sampled_rng_states(value, 1)
        self._np_random, self._np_random_seed = value, UNKNOWN_SEED

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start a game and return `(observation, info)`. `options` may give its position."""
        if seed is None and options is None and self._started and self.engine.is_direct:
            self._action[0] = RESET
            self.engine.step_pinned()
        else:
            try:
                self.engine.reset(
                    self._report, _ONLY_GAME, None if seed is None else [seed], options
                )
            except BaseException:
                self._refresh()
                raise
            super().reset(seed=None if seed is None else int(seed))
            self._started = True
        observation, _, _, _, info = self._result()
        return observation, info

    def step(self, action: object) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play an action and return `(observation, reward, terminated, truncated, info)`."""
        if self._flags[TERMINATED] or self._flags[TRUNCATED]:
            self.require_reset("step")
            raise ResetNeeded("the episode is over: call reset() before step()")
        self._action[0] = action = checked_action(action, self._action_count)
        if self._raises and not self._mask[action]:
            self.engine.refuse_illegal(np.array([action], np.int64))
        run = self.engine.step_pinned  # Python calls a local sooner than a stored function.
        try:
            run()
        except BaseException:
            self._refresh()
            raise
        return self._result()

    def render(self) -> Any:
        """A string or picture of the game, by `render_mode`."""
        self.require_reset("render")
        self._renderer.show(self.engine, self.metadata["render_fps"])
        return self._renderer.frame(self.engine, 0)

    def close(self) -> None:
        self._renderer.close()
        self.engine.close()

    def action_masks(self) -> Bools:
        """Which actions are legal now, `(actions,)`. All are, once the game has terminated."""
        self.require_reset("action_masks")
        return self._mask.astype(np.bool_)

    @property
    def board(self) -> Array:
        """A copy of the position."""
        self.require_reset("board")
        board: Array = self.engine.boards()[0]
        return board

    @contextmanager
    def _playing_as(self, batch: Engine[Any], game: int, started: bool) -> Iterator[None]:
        """Be one game of a vector env's engine during the block, and hand back any change."""
        with batch.lent(game, self.engine):
            self._started = started
            self._refresh()
            yield

    def _attach(self) -> None:
        """Look up once what every step needs. Memory views are the quickest at single values."""
        super()._attach()
        mark_env(self.action_space, self.engine.options)
        engine, action = self.engine, np.zeros(1, np.int64)
        self._report = report = engine.new_report()
        engine.pin(action, report)
        self._observation = report.observations.reshape(engine.observation_shape)
        self._mask: Bytes = report.masks[0]
        views: Any = (action, report.rewards, report.flags.ravel(), report.numbers.ravel())
        self._action, self._rewards, self._flags, self._numbers = (view.data for view in views)
        self._info, self._action_count = engine.info, engine.action_count
        self._mask_in_observation = engine.options.mask_in_observation
        self._raises = engine.options.illegal == "raise"
        self._refresh()

    def _result(self) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation: Any = self._observation.copy()
        mask, flags, info_of = self._mask.copy(), self._flags, self._info
        if self._mask_in_observation:
            observation = {"observation": observation, "action_mask": mask.copy()}
        if self.render_mode == "human":
            self.render()
        info = info_of(mask, flags, self._numbers)
        return observation, self._rewards[0], flags[TERMINATED], flags[TRUNCATED], info

    def _refresh(self) -> None:
        if self._started:
            with self.engine.all_or_nothing(may_fail=False):
                self.engine.look(self._report)
        else:
            self._flags[TERMINATED] = True  # So `step` needs only one test.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._renderer = rendering.Renderer(self.render_mode)
        self._attach()


def innermost(env: object) -> WithEngine[Any]:
    """The single or vector env within an env of any form, wrapped or not."""
    inner = getattr(env, "unwrapped", env)
    # The SB3 form holds its `games`, and the PettingZoo form its `game`.
    inner = getattr(inner, "games", getattr(inner, "game", inner))
    if not isinstance(inner, WithEngine):
        raise TypeError(f"env must be a grid_envs environment, not {brief(env)}")
    return inner


def engine_of(env: object) -> Engine[Any]:
    """The engine of an env of any form. An engine is its own."""
    engine: Engine[Any] = env if isinstance(env, Engine) else innermost(env).engine
    return engine
