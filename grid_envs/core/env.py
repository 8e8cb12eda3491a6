"""The single Gymnasium environment: an engine with one game."""

from typing import Any, ClassVar, Generic, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from grid_envs.core import rendering
from grid_envs.core.actions import checked_action
from grid_envs.core.arrays import Array, Bools
from grid_envs.core.engine import Engine
from grid_envs.core.episode import TERMINATED, TRUNCATED
from grid_envs.core.state import State
from grid_envs.core.symmetry import Symmetry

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
        try:
            self.engine.reset(self._report, _ONLY_GAME, None if seed is None else [seed], options)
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
        engine = self.engine
        self._action[0] = checked_action(action, engine.action_count)
        try:
            engine.step(self._action, self._report)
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
        self._action = np.zeros(1, np.int64)
        self._report = report = self.engine.new_report()
        self._observation = report.observations.reshape(self.engine.observation_shape)
        self._mask = report.masks[0]
        self._flags = report.flags[:, 0]
        self._counts = report.counts[:, 0]

    def _result(self) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        flags = self._flags.tolist()
        terminated, truncated = flags[TERMINATED], flags[TRUNCATED]
        self._playing = not (terminated or truncated)
        engine = self.engine
        observation = self._observation.copy()
        if engine.options.mask_in_observation:
            observation = engine.observations(observation.reshape(-1), self._mask)
        if self._renderer.window is not None:
            self.render()
        info = engine.info(self._mask.copy(), flags, self._counts.tolist())
        return observation, self._report.rewards.item(), terminated, truncated, info

    def _refresh(self) -> None:
        """Catch up with a change that was made to the engine outside a step."""
        if self._started:
            self.engine.look(self._report)
            self._playing = not self.engine.over()[0]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._make_buffers()  # Copying turned the views into separate arrays.
        self._refresh()
