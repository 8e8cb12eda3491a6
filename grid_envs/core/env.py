"""The single Gymnasium environment: an engine with one game."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from grid_envs.core import rendering
from grid_envs.core.actions import checked_action, checked_text
from grid_envs.core.engine import Engine
from grid_envs.core.episode import RESTART, TERMINATED, TRUNCATED
from grid_envs.core.origin import Origin
from grid_envs.core.seeding import UNKNOWN_SEED, drawn_streams, fresh_seed
from grid_envs.core.state import State
from grid_envs.core.streams import seeded_streams
from grid_envs.core.symmetry import Symmetry
from grid_envs.support.arrays import Array, Bools, Bytes
from grid_envs.support.checks import brief

EngineT = TypeVar("EngineT", bound=Engine[Any])

_ONLY_GAME = np.zeros(1, np.int64)


class GridEnv(gym.Env[Any, Any], Generic[EngineT]):
    """One game. A family's subclass names its engine and adds its own methods."""

    ENGINE: ClassVar[type[Engine[Any]]]
    metadata = {  # noqa: RUF012 (Gymnasium declares it an instance variable)
        "render_modes": rendering.RENDER_MODES,
        "render_fps": rendering.RENDER_FPS,
    }

    def __init__(self, render_mode: str | None = None, **options: object) -> None:
        """Make a game from options. Every family has these, beside its own.

        :param render_mode: None, or `"ansi"` for text, `"rgb_array"` for pictures or `"human"`.
        :param size: The board's side, or `(rows, cols)`.
        :param observation: The kind of observation, which decides `observation_space`.
        :param mask_in_observation: Observe `{"observation": ..., "action_mask": ...}`.
        :param illegal: What an action that is masked out does: `"ignore"`, `"end"` or `"raise"`.
        :param illegal_reward: What such an action pays.
        :param max_stall: This many steps in a row without progress truncate the episode.
        :param reward: A name, a function `reward(before, actions, after, info)` over a batch of
            games, or a dict of weights for names and functions.
        :param shaping: A potential: a function of a batch of boards, or a dict of weights for
            names and functions. A step also pays `gamma * potential after - potential before`.
        :param gamma: The discount that shaping assumes.
        :param color: Whether `"ansi"` frames have colour.
        :param trust: Open an opponent's model file even if it can run code.

        `action_space` is `Discrete`. `info` holds `action_mask` (int8, 1 for a legal action),
        `illegal` (whether the last action was masked out), and the family's own keys.
        """
        self._renderer = rendering.Renderer(render_mode)
        self.render_mode = render_mode
        self.engine = cast(EngineT, self.ENGINE.build(options))
        self.observation_space = self.engine.observation_space()
        self.action_space = gym.spaces.Discrete(self.engine.action_count)
        Origin.of(None, [self.engine.options]).mark(self.action_space)
        super().reset(seed=fresh_seed())
        self.engine.streams[:] = seeded_streams([self.np_random_seed])
        self._started = False
        self._playing = False
        self._make_buffers()

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's generator. Setting it seeds the game's own random stream with one draw."""
        return super().np_random

    @np_random.setter
    def np_random(self, value: np.random.Generator) -> None:
        self.engine.streams[:] = drawn_streams(value, 1)
        self._np_random, self._np_random_seed = value, UNKNOWN_SEED

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start a game and return `(observation, info)`. `options` may give its position."""
        if seed is None and options is None and self.engine.pinned_is_direct:
            self._action[0] = RESTART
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
        if not self._playing:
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

    def action_name(self, action: int) -> str:
        """An action as a player would write it, such as `"left"` or `"H8"`."""
        return self.engine.action_name(checked_action(action, self._action_count))

    def parse_action(self, text: str) -> int:
        """The action that a player's text names, legal or not. Other text is a `ValueError`."""
        return self.engine.parse_action(checked_text(text))

    @property
    def board(self) -> Array:
        """A copy of the position, `(rows, cols)`."""
        self.require_reset("board")
        board: Array = self.engine.boards()[0]
        return board

    @property
    def symmetries(self) -> list[Symmetry]:
        """The board's rotations and reflections, identity first."""
        return self.engine.symmetries()

    def get_state(self) -> State:
        """The whole game, random stream included."""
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

    @contextmanager
    def _playing_as(self, batch: Engine[Any], game: int, started: bool) -> Iterator[None]:
        """Be one game of a vector env's engine during the block, and hand back any change."""
        with batch.lent(game, self.engine):
            self._started, self._playing = started, False
            self._refresh()
            yield

    def _make_buffers(self) -> None:
        """Look up once what every step needs. Memory views are the quickest at single values."""
        engine, action = self.engine, np.zeros(1, np.int64)
        self._report = report = engine.new_report()
        engine.pin(action, report)
        self._observation = report.observations.reshape(engine.observation_shape)
        self._mask: Bytes = report.masks[0]
        views: Any = (action, report.rewards, report.flags.ravel(), report.counts.ravel())
        self._action, self._rewards, self._flags, self._counts = (view.data for view in views)
        self._info, self._action_count = engine.info, engine.action_count
        self._mask_in_observation = engine.options.mask_in_observation
        self._raises = engine.options.illegal == "raise"

    def _result(self) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation: Any = self._observation.copy()
        mask, flags, info_of = self._mask.copy(), self._flags, self._info
        terminated, truncated = flags[TERMINATED], flags[TRUNCATED]
        self._playing = not (terminated or truncated)
        if self._mask_in_observation:
            observation = {"observation": observation, "action_mask": mask.copy()}
        if self.render_mode == "human":
            self.render()
        info = info_of(mask, flags, self._counts)
        return observation, self._rewards[0], terminated, truncated, info

    def _refresh(self) -> None:
        """Catch up with a change that was made to the engine outside a step."""
        if self._started:
            with self.engine.all_or_nothing(may_fail=False):
                self.engine.look(self._report)
                self._playing = not self.engine.over()[0]

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # Two envs can't share an engine.

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if not isinstance(v, memoryview)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)
        self._make_buffers()  # Copying turned the views into separate arrays.
        self._refresh()


def engine_of(env: object) -> Engine[Any]:
    """The engine of an env of any form, wrapped or not. An engine is its own."""
    inner = getattr(env, "unwrapped", env)
    # The SB3 form holds its `games`, and the PettingZoo form its `game`.
    inner = getattr(inner, "games", getattr(inner, "game", inner))
    engine = env if isinstance(env, Engine) else getattr(inner, "engine", None)
    if not isinstance(engine, Engine):
        raise TypeError(f"env must be a grid_envs environment, not {brief(env)}")
    return engine
