"""The single Gymnasium environment: an engine with one game."""

import copy
from typing import Any, ClassVar, Generic, Self, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from grid_envs.core import rendering
from grid_envs.core.actions import checked_action
from grid_envs.core.engine import Engine
from grid_envs.core.episode import RESTART, TERMINATED, TRUNCATED
from grid_envs.core.state import State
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

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._renderer = rendering.Renderer(render_mode)
        self.render_mode = render_mode
        self.engine: EngineT = self.ENGINE.build(options)  # type: ignore[assignment]
        self.observation_space = self.engine.observation_space()
        self.action_space = gym.spaces.Discrete(self.engine.action_count)
        self._started = False
        self._playing = False
        self._make_buffers()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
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

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._playing:
            self.require_reset("step")
            raise ResetNeeded("the episode is over: call reset() before step()")
        if type(action) is not int or not 0 <= action < self._action_count:  # Saves a call.
            action = checked_action(action, self._action_count)
        self._action[0] = action
        try:
            self.engine.step_pinned()
        except BaseException:
            self._refresh()
            raise
        return self._result()

    def render(self) -> Any:
        self.require_reset("render")
        frames = self._renderer.frames(self.engine, self.metadata["render_fps"])
        return frames and frames[0]

    def close(self) -> None:
        self._renderer.close()
        self.engine.close()

    def action_masks(self) -> Bools:
        """Which actions are legal now, `(actions,)`. All are, once the game has terminated."""
        self.require_reset("action_masks")
        return self._mask.astype(np.bool_)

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
        if not self._started:
            raise ResetNeeded(f"there is no game yet: call reset() before using {what}")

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

    def _result(self) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        flags, observation, mask = self._flags, self._observation.copy(), self._mask.copy()
        terminated, truncated = flags[TERMINATED], flags[TRUNCATED]
        self._playing = not (terminated or truncated)
        if self._mask_in_observation:
            observation = self.engine.observations(observation.reshape(-1), mask)
        if self.render_mode == "human":
            self.render()
        info = self._info(mask, flags, self._counts)
        return observation, self._rewards[0], terminated, truncated, info

    def _refresh(self) -> None:
        """Catch up with a change that was made to the engine outside a step."""
        if self._started:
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
    """The engine of a single or vector env, wrapped or not. An engine is its own."""
    if isinstance(env, gym.Env | gym.vector.VectorEnv):
        env = env.unwrapped
    engine = getattr(env, "engine", env)
    if not isinstance(engine, Engine):
        raise TypeError(f"env must be a grid_envs environment, not {brief(env)}")
    return engine
