"""The single Gymnasium environment: an engine with one game."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded

from grid_envs.core.batch.action_checks import checked_action, checked_text
from grid_envs.core.batch.engine import Engine, Observation
from grid_envs.core.batch.episode import RESET, TERMINATED, TRUNCATED
from grid_envs.core.batch.state import State
from grid_envs.core.envs import rendering
from grid_envs.core.envs.seeding import UNKNOWN_SEED, fresh_seed, sampled_rng_states
from grid_envs.core.provenance.training_setup import mark_env
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import seeded_rng_states
from grid_envs.core.rules.symmetry import Symmetry
from grid_envs.pickling import Stored
from grid_envs.registry import Family
from grid_envs.support.arrays import Array, Bools, Bytes
from grid_envs.support.checks import brief

EngineT = TypeVar("EngineT", bound=Engine[Game], covariant=True)
StepResult = tuple[Observation, float, bool, bool, dict[str, Any]]

_ONLY_GAME = np.zeros(1, np.int64)


class WithEngine(Stored, Generic[EngineT]):
    """What the single and the vector env share. Their options are attributes, which can be set."""

    FAMILY: ClassVar[Family]  # Only a class that serves a single family sets this.
    STORED: ClassVar = {
        "engine": "engine",
        "started": "_started",
        "render_mode": "render_mode",
        "np_random": "_np_random",
        "np_random_seed": "_np_random_seed",
    }
    NOT_STORED: ClassVar[tuple[str, ...]] = ("_option_names", "_renderer")

    engine: EngineT
    spec: EnvSpec | None
    _started = False
    _option_names: tuple[str, ...] = ()

    def action_name(self, action: int) -> str:
        """An action as a player would write it, such as `"left"` or `"H8"`."""
        return self.engine.action_name(checked_action(action, self.engine.action_count))

    def parse_action(self, text: str) -> int:
        """The action that a player's text names, legal or not. Other text is a `ValueError`."""
        return self.engine.parse_action(checked_text(text))

    @property
    def env_id(self) -> str | None:
        """The ID that the env was made from, if any. Unlike `spec`, it can always be pickled."""
        return None if self.spec is None else self.spec.id

    def pickled_spec(self) -> bytes | Exception:
        """The spec for another process, even if it holds a lambda. The wrappers are left out.

        An error is returned, because raising it would end a worker process.
        """
        try:
            return bytes(cloudpickle.dumps(self.spec))
        except Exception as error:
            return TypeError(f"the env's options can't be sent from its worker process: {error}")

    @property
    def symmetries(self) -> list[Symmetry]:
        """The board's rotations and reflections, identity first."""
        return self.engine.symmetries()

    def get_state(self) -> State:
        """A copy of every game, with its RNG state."""
        self.require_reset("get_state")
        return self.engine.get_state()

    def set_state(self, state: State) -> None:
        """Go back to a state from `get_state`, of this env or one with the same rules."""
        self.engine.set_state(state)
        self._started = True
        self.refresh_report()

    def require_reset(self, what: str) -> None:
        """Raise `ResetNeeded` if there is no game yet. The message names `what` was wanted."""
        if not self._started:
            raise ResetNeeded(f"there is no game yet: call reset() before using {what}")

    def configure(self, **changes: object) -> None:
        """Change options from the next step on. A change that would alter the spaces is refused."""
        options = self.engine.changed(**changes)
        if options.rules() != self.engine.options.rules():
            self._change_rules(options)
        else:
            self.engine.set_options(options)
        self._attach()

    def attributes_not_pickled(self) -> set[str]:
        """Add the attributes that mirror the options, since the engine stores those."""
        return super().attributes_not_pickled() | set(self._option_names)

    def _make_engine(
        self, family: Family | None, options: Mapping[str, object], count: int, threads: int
    ) -> EngineT:
        family = family or self.FAMILY
        engine_class: type[EngineT] = family.load("engine")
        return engine_class.from_keywords(family, options, count, threads)

    def _change_rules(self, options: Options[Game]) -> None:
        raise ValueError("a single env's rules can't change: make a new env, or use a vector env")

    def refresh_report(self) -> None:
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


class GridEnv(WithEngine[EngineT], gym.Env[Observation, object]):
    """One game, as a Gymnasium env."""

    NOT_STORED = (
        "_report",
        "_observation",
        "_mask",
        "_action",
        "_rewards",
        "_flags",
        "_numbers",
        "_info",
        "_action_count",
        "_mask_in_observation",
        "_raises_on_illegal",
    )
    metadata = {  # noqa: RUF012 (Gymnasium declares it an instance variable)
        "render_modes": rendering.RENDER_MODES,
        "render_fps": rendering.RENDER_FPS,
    }

    def __init__(
        self, render_mode: str | None = None, *, family: Family | None = None, **options: object
    ) -> None:
        """Make a game from options. Every game has these options, beside its own.

        :param render_mode: None, or `"ansi"` for text, `"rgb_array"` for pictures or `"human"`.
        :param observation: The kind of observation, which decides `observation_space`.
        :param mask_in_observation: Observe `{"observation": ..., "action_mask": ...}`.
        :param illegal: What an action that is masked out does: `"ignore"`, `"end"` or `"raise"`.
        :param illegal_reward: The reward for an illegal action. If the action ends the episode,
            the reward is never higher than that of a loss.
        :param max_stall: This many steps in a row without progress truncate the episode.
        :param reward: A name, a function `reward(before, actions, after, info)` over a batch of
            games, or a dict of weights for names and functions.
        :param shaping: A potential: a function of a batch of boards, or a dict of weights for
            names and functions. Each reward gains `gamma * potential after - potential before`.
        :param gamma: The discount that shaping assumes.
        :param color: Whether `"ansi"` frames have colour.
        :param opponent: Who plays the other seats: anything that `agents.make` takes, or a list
            with an entry for each seat. With None, the caller plays every seat.
        :param seat: The caller's seat, from 0. With `"random"`, each reset samples the seat.
        :param opening: How many random moves each reset makes.
        :param starts: A list of reset options, such as `{"moves": [3, 3]}`, or the path of a text
            file with an opening on each line. A reset that names no start samples one of them.
        :param trust: Open an opponent's model file even if the file can run code.

        `action_space` is `Discrete`. `info` holds `action_mask` (int8, 1 for a legal action),
        `illegal` (whether the last action was masked out), and the game's own keys.
        """
        self._renderer = rendering.Renderer(render_mode)
        self.render_mode = render_mode
        self.engine = self._make_engine(family, options, count=1, threads=1)
        self.observation_space = self.engine.observation_space()
        self.action_space = gym.spaces.Discrete(self.engine.action_count)
        super().reset(seed=fresh_seed())
        self.engine.rng_states[:] = seeded_rng_states([self.np_random_seed])
        self._attach()

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's generator. Setting it samples the game's own RNG state from the new one."""
        return super().np_random

    @np_random.setter
    def np_random(self, value: np.random.Generator) -> None:
        self.engine.rng_states[:] = sampled_rng_states(value, 1)
        self._np_random = value
        self._np_random_seed = UNKNOWN_SEED

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a game and return `(observation, info)`. `options` may give its position."""
        if seed is None and options is None and self._started and self.engine.is_direct:
            self._action[0] = RESET
            self.engine.step_pinned()
        else:
            self._reset_engine(seed, options)
            super().reset(seed=None if seed is None else int(seed))
            self._started = True
        observation, _, _, _, info = self.step_result()
        return observation, info

    def step(self, action: object) -> StepResult:
        """Play an action and return `(observation, reward, terminated, truncated, info)`."""
        if self._flags[TERMINATED] or self._flags[TRUNCATED]:
            self.require_reset("step")
            raise ResetNeeded("the episode is over: call reset() before step()")
        action = checked_action(action, self._action_count)
        self._action[0] = action
        if self._raises_on_illegal and not self._mask[action]:
            self.engine.refuse_illegal(np.array([action], np.int64))
        step_pinned = self.engine.step_pinned  # Python calls a local faster than an attribute.
        try:
            step_pinned()
        except BaseException:
            self.refresh_report()
            raise
        return self.step_result()

    def render(self) -> Any:  # Gymnasium's signature lets the caller choose the type.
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

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self._renderer = rendering.Renderer(self.render_mode)
        self._attach()

    @contextmanager
    def _playing_as(self, batch: Engine[Game], game: int, started: bool) -> Iterator[None]:
        """Be one game of a vector env's engine during the block, and hand back any change."""
        with batch.as_single_game(game, self.engine):
            self._started = started
            self.refresh_report()
            yield

    def _reset_engine(self, seed: int | None, options: Mapping[str, object] | None) -> None:
        seeds = None if seed is None else [seed]
        try:
            self.engine.reset(self._report, _ONLY_GAME, seeds, options)
        except BaseException:
            self.refresh_report()
            raise

    def _attach(self) -> None:
        """Look up once what every step needs."""
        super()._attach()
        engine = self.engine
        mark_env(self.action_space, engine.options)
        action = np.zeros(1, np.int64)
        report = engine.new_report()
        engine.pin(action, report)
        self._report = report
        self._observation = report.observations.reshape(engine.observation_shape)
        self._mask: Bytes = report.masks[0]
        self._action = _memory_view(action)
        self._rewards = _memory_view(report.rewards)
        self._flags = _memory_view(report.flags)
        self._numbers = _memory_view(report.numbers)
        self._info = engine.info
        self._action_count = engine.action_count
        self._mask_in_observation = engine.options.mask_in_observation
        self._raises_on_illegal = engine.options.illegal == "raise"
        self.refresh_report()

    def step_result(self) -> StepResult:
        """Return what `step` returns, from the report."""
        board = self._observation.copy()
        mask = self._mask.copy()
        observation: Observation = board
        if self._mask_in_observation:
            observation = {"observation": board, "action_mask": mask.copy()}
        if self.render_mode == "human":
            self.render()
        flags = self._flags
        info_of = self._info
        info = info_of(mask, flags, self._numbers)
        return observation, self._rewards[0], flags[TERMINATED], flags[TRUNCATED], info

    def refresh_report(self) -> None:
        if self._started:
            with self.engine.exclusive():
                self.engine.look(self._report)
        else:
            # Before the first reset, the game counts as terminated, so that `step` raises
            # `ResetNeeded` without a second test.
            self._flags[TERMINATED] = True


def innermost(env: object) -> WithEngine[Engine[Game]]:
    """Return the single or vector env within a Gymnasium, SB3 or PettingZoo env."""
    inner = getattr(env, "unwrapped", env)
    inner = getattr(inner, "vector_env", inner)  # In the SB3 env.
    inner = getattr(inner, "single_env", inner)  # In the PettingZoo env.
    if not isinstance(inner, WithEngine):
        raise TypeError(f"env must be a grid_envs environment, not {brief(env)}")
    return inner


def engine_of(env: object) -> Engine[Game]:
    """Return the engine of any kind of env. An engine is returned as it is."""
    return env if isinstance(env, Engine) else innermost(env).engine


def _memory_view(array: Array) -> Array:
    """Return a flat view that is indexed like an array, but quickly and with Python's own types."""
    return cast(Array, array.ravel().data)
