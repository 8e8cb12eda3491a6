"""The native Gymnasium vector environment: an engine with many games."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from grid_envs.core import rendering
from grid_envs.core.actions import checked_actions
from grid_envs.core.engine import Engine
from grid_envs.core.env import EngineT
from grid_envs.core.episode import TERMINATED, TRUNCATED, Report
from grid_envs.core.state import State
from grid_envs.core.symmetry import Symmetry
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Ints

MAX_ENVS = 10_000_000
MAX_THREADS = 1024


class Endings(NamedTuple):
    """The games that a step ended, and the whole report as it was before they restarted."""

    games: Ints
    report: Report


class GridVectorEnv(VectorEnv[Any, Any, Any], Generic[EngineT]):
    """Many games, stepped in one compiled call. Results equal `SyncVectorEnv`'s."""

    ENGINE: ClassVar[type[Engine[Any]]]

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        threads = checks.integer("threads", threads, 1, MAX_THREADS)
        if not isinstance(autoreset_mode, AutoresetMode):
            names = [mode.value for mode in AutoresetMode]
            autoreset_mode = AutoresetMode(checks.choice("autoreset_mode", autoreset_mode, names))
        if max_episode_steps is not None:
            max_episode_steps = checks.integer("max_episode_steps", max_episode_steps, 1)
        self.autoreset_mode = autoreset_mode
        self._renderer = rendering.Renderer(render_mode)
        self.render_mode = render_mode
        self.metadata = {
            "autoreset_mode": autoreset_mode,
            "render_modes": rendering.RENDER_MODES,
            "render_fps": rendering.RENDER_FPS,
        }
        self.engine: EngineT = self.ENGINE.build(options, self.num_envs, threads)  # type: ignore[assignment]
        self.single_observation_space = self.engine.observation_space()
        self.single_action_space = gym.spaces.Discrete(self.engine.action_count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._step_limit = max_episode_steps
        self._everyone = np.ones(self.num_envs, np.bool_)
        _, masks, _, flags, counts = self.engine.new_report()
        self._presence_keys = [f"_{key}" for key in self.engine.info(masks, flags, counts)]
        self._started = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Start every game, or those in `options["reset_mask"]`. Game `i` gets `seed + i`."""
        chosen = self._everyone
        if isinstance(options, Mapping) and "reset_mask" in options:
            options = dict(options)
            chosen = self._checked_reset_mask(options.pop("reset_mask"))
        games = np.flatnonzero(chosen)
        seeds = self._seeds(seed)
        report = self.engine.new_report()
        self.engine.reset(
            report, games, seeds and [seeds[game] for game in games.tolist()], options
        )
        if len(games) < self.num_envs:
            self.engine.look(report)
        if checks.is_integer(seed):
            super().reset(seed=int(seed))  # type: ignore[arg-type]
        self.engine.lengths[games] = 0
        self._started = True
        self._show()
        observations = self.engine.observations(report.observations, report.masks)
        return observations, self._info(report, chosen)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        report, endings = self.advance(actions)
        info = self._info(report, self._everyone)
        outcome = report
        if endings is not None:
            outcome = endings.report
            info |= self._final_info(endings)
        observations = self.engine.observations(report.observations, report.masks)
        flags = outcome.flags
        return observations, outcome.rewards, flags[TERMINATED], flags[TRUNCATED], info

    def advance(self, actions: Any) -> tuple[Report, Endings | None]:
        """Step, and return the engine's arrays as they are. Endings come in same-step mode."""
        self.require_reset("step")
        engine = self.engine
        checked = checked_actions(actions, self.num_envs, engine.action_count)
        if self.autoreset_mode is AutoresetMode.DISABLED and engine.over().any():
            raise ResetNeeded(
                f"game {engine.over().argmax()} is over and autoreset is disabled: "
                "call reset(options={'reset_mask': ...}) before step()"
            )
        report = engine.new_report()
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self._step(checked, report)
            return report, None
        with engine.all_or_nothing(engine.calls_out):  # An opponent can fail in the new game too.
            self._step(checked, report)
            games = np.flatnonzero(report.flags[TERMINATED] | report.flags[TRUNCATED])
            if not len(games):
                return report, None
            endings = Endings(games, Report._make(array.copy() for array in report))
            engine.reset(report, games)
        engine.lengths[games] = 0
        return report, endings

    def render(self) -> Any:
        """One frame per game."""
        self.require_reset("render")
        return self._renderer.frames(self.engine, self.metadata["render_fps"])

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "engine"):  # Gymnasium 1.1 also closes an env whose options were refused.
            self._renderer.close()
            self.engine.close()

    def action_masks(self) -> Bools:
        """Which actions are legal now, `(num_envs, actions)`."""
        self.require_reset("action_masks")
        return self.engine.masks(np.arange(self.num_envs)).astype(np.bool_)

    @property
    def board(self) -> Array:
        """A copy of every position, `(num_envs, rows, cols)`."""
        self.require_reset("board")
        return self.engine.boards()

    @property
    def symmetries(self) -> list[Symmetry]:
        """The board's rotations and reflections, identity first."""
        return self.engine.symmetries()

    def get_state(self) -> State:
        """Every game, random streams included."""
        self.require_reset("get_state")
        return self.engine.get_state()

    def set_state(self, state: State) -> None:
        """Go back to a state from `get_state`."""
        self.engine.set_state(state)
        self._started = True

    def require_reset(self, what: str) -> None:
        if not self._started:
            raise ResetNeeded(f"there are no games yet: call reset() before using {what}")

    def _show(self) -> None:
        if self._renderer.window is not None:
            self.render()

    def _step(self, actions: Ints, report: Report) -> None:
        engine = self.engine
        if self._step_limit is None:
            engine.step(actions, report)
        else:
            restarting = engine.over()
            engine.step(actions, report)
            engine.lengths[:] = np.where(restarting, 0, engine.lengths + 1)
            report.flags[TRUNCATED] |= engine.lengths >= self._step_limit
            engine.episodes.truncated[:] = report.flags[TRUNCATED]
        self._show()

    def _info(self, report: Report, present: Bools) -> dict[str, Any]:
        """Info in Gymnasium's batched form: `_key` says which games have `key`."""
        info = self.engine.info(report.masks, report.flags, report.counts)
        if present is not self._everyone:
            for key in info:
                info[key] = info[key].copy()
                info[key][~present] = 0
        for key in self._presence_keys:
            info[key] = present.copy()
        return info

    def _final_info(self, endings: Endings) -> dict[str, Any]:
        games, report = endings
        ended = np.zeros(self.num_envs, np.bool_)
        ended[games] = True
        final = np.full(self.num_envs, None, object)
        for game in games.tolist():
            final[game] = self.engine.observations(
                report.observations[game].copy(), report.masks[game]
            )
        return {
            "final_obs": final,
            "_final_obs": ended,
            "final_info": self._info(report, ended),
            "_final_info": ended.copy(),
        }

    def _seeds(self, seed: Any) -> Sequence[int | None] | None:
        if seed is None:
            return None
        if not isinstance(seed, list | tuple | np.ndarray):
            first = checks.integer("seed", seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise ValueError(f"seed must list {self.num_envs} seeds, one per game, not {len(seed)}")
        return list(seed)

    def _checked_reset_mask(self, mask: Any) -> Bools:
        chosen = np.asarray(mask)
        if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,):
            raise ValueError(
                f"reset_mask must be a bool array of shape ({self.num_envs},), "
                f"not {checks.brief(mask)}"
            )
        if not chosen.all():
            self.require_reset("reset_mask")
        return chosen
