"""The native Gymnasium vector environment: an engine with many games."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from grid_envs.compiled.threads import MAX_THREADS
from grid_envs.core.batch.action_checks import checked_actions
from grid_envs.core.batch.engine import TWO_THREADS, Observation
from grid_envs.core.batch.episode import TERMINATED, TRUNCATED, Report
from grid_envs.core.envs import rendering
from grid_envs.core.envs.env import EngineT
from grid_envs.core.envs.seeding import UNKNOWN_SEED, fresh_seed, sampled_rng_states
from grid_envs.core.envs.sub_envs import GameSeeds, WithSubEnvs
from grid_envs.core.envs.vector_step import Endings, Stepper, copy_info_of
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import seeded_rng_states
from grid_envs.registry import Family
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Floats, Ints

MAX_ENVS = 10_000_000
NO_STEP_LIMIT = -1  # Gymnasium's value of `max_episode_steps` for no limit.

# An enum's members are slow to look up, and each step tests for these.
_SAME_STEP = AutoresetMode.SAME_STEP
_DISABLED = AutoresetMode.DISABLED

Spaces = tuple[gym.Space[Observation], gym.Space[Observation]]


class GridVectorEnv(WithSubEnvs[EngineT]):
    """Many games, stepped in one compiled call. Results equal `SyncVectorEnv`'s."""

    STORED: ClassVar = {
        "num_envs": "num_envs",
        "autoreset_mode": "autoreset_mode",
        "copy": "copy",
        "observation_mode": "observation_mode",
        "pending_truncation": "_pending_truncation",
    }
    NOT_STORED = (
        "_last_report",
        "_stepper",
        "_reused_info",
        "_frames",
        "_everyone",
        "_presence_keys",
    )

    _frames: rendering.FrameLists | None = None  # Only the list modes collect frames.
    # The games that a change of rules has ended, until the next step reports them as truncated.
    _pending_truncation: Bools | None = None
    _last_report: Report | None = None  # How those games stood. A pickle of 0.3 doesn't say.

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        copy: bool = True,
        observation_mode: str | Spaces = "same",
        disable_env_checker: bool | None = None,
        family: Family | None = None,
        **options: object,
    ) -> None:
        """Make `num_envs` games from the single env's options, and these.

        :param autoreset_mode: `"NextStep"`, `"SameStep"` or `"Disabled"`, or that `AutoresetMode`.
        :param threads: How many threads step the games. Threads change speed, never results.
        :param max_episode_steps: Truncate an episode after so many steps. None or -1 is no limit.
        :param render_mode: The single env's, or `"ansi_list"` or `"rgb_array_list"`.
        :param copy: False lets a step overwrite the observations and `info` of the one before.
        :param observation_mode: As in `SyncVectorEnv`. All games have the same space.
        :param disable_env_checker: As in `gym.make`. This changes nothing: input is always checked.

        Each `info` key holds an array with an entry per game, and `_key` says which games have it.
        A same-step reset adds `final_obs` and `final_info`.
        """
        super().__init__()
        self.num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        threads = checks.integer("threads", threads, 1, MAX_THREADS)
        self.autoreset_mode = _checked_autoreset_mode(autoreset_mode)
        self._step_limit = _checked_step_limit(max_episode_steps)
        self.copy = checks.flag("copy", copy)
        self.observation_mode = _checked_observation_mode(observation_mode)
        self._prepare_rendering(render_mode)
        list_modes = [render_mode] if render_mode in rendering.LIST_MODES else []
        self.metadata = {
            "autoreset_mode": self.autoreset_mode,
            "render_modes": rendering.RENDER_MODES + list_modes,
            "render_fps": rendering.RENDER_FPS,
        }
        self.engine = self._make_engine(family, options, self.num_envs, threads)
        self.single_observation_space = self.engine.observation_space()
        self.single_action_space = gym.spaces.Discrete(self.engine.action_count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        if isinstance(self.observation_mode, tuple):
            self.observation_space, self.single_observation_space = self.observation_mode
        seed = fresh_seed()
        super().reset(seed=seed)
        self.engine.rng_states[:] = seeded_rng_states(list(range(seed, seed + self.num_envs)))
        self._game_seeds = GameSeeds(seed)
        self._attach()

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's generator. Setting it samples each game's own RNG state from the new one."""
        return super().np_random

    @np_random.setter
    def np_random(self, value: np.random.Generator) -> None:
        self.engine.rng_states[:] = sampled_rng_states(value, self.num_envs)
        self._np_random = value
        self._np_random_seed = UNKNOWN_SEED
        self._game_seeds = GameSeeds(UNKNOWN_SEED)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Start every game, or those in `options["reset_mask"]`. Game `i` gets `seed + i`.

        The options may give one start position for all games, or list one for each game.
        """
        chosen = self._everyone
        if isinstance(options, Mapping) and "reset_mask" in options:
            options = dict(options)
            chosen = self._checked_reset_mask(options.pop("reset_mask"))
        games = chosen.nonzero()[0].astype(np.int64, copy=False)
        report = self.reset_groups(seed, [(games, options)])
        info = self._info(*copy_info_of(report, games), chosen)
        return self.engine.observations(report.observations, report.masks), info

    def step(self, actions: object) -> tuple[Observation, Floats, Bools, Bools, dict[str, Any]]:
        """Play an action in each game, and return the five results with an entry per game."""
        report, endings = self.advance(actions)
        flat_observations, masks, rewards, flags, numbers = report
        if self._reused_info is None:
            info = self._info(masks, flags, numbers, self._everyone)
        else:
            info = self._reused_info.copy()
            rewards = rewards.copy()
            flags = flags.copy()
        if endings is not None:
            flags = endings.report.flags
            self._add_final_info(info, endings)
        observations = self.engine.observations(flat_observations, masks)
        return observations, rewards, flags[TERMINATED], flags[TRUNCATED], info

    def reset_groups(
        self, seed: object, groups: Sequence[tuple[Ints, Mapping[str, object] | None]]
    ) -> Report:
        """Reset each group of games under its own options, and return the engine's arrays."""
        engine = self.engine
        seeds = self._seeds(seed)
        report = engine.new_report()
        with engine.all_or_nothing(backup=len(groups) > 1):
            for games, options in groups:
                group_seeds = None if seeds is None else [seeds[game] for game in games.tolist()]
                engine.reset(report, games, group_seeds, options, start_each=True)
        self._started = True
        for games, _ in groups:
            self._cancel_truncation(games)
            if seeds is not None:
                self._note_seeds(seeds, games)
            if self.render_mode is not None:
                self._show(games)
        return report

    def advance(self, actions: object) -> tuple[Report, Endings | None]:
        """Step, and return the engine's own arrays. Only same-step mode gives `Endings`."""
        engine = self.engine
        if not self._started:
            self.require_reset("step")
        checked = checked_actions(actions, self.num_envs, engine.action_count)
        if not engine.in_use.acquire(False):
            raise RuntimeError(TWO_THREADS)
        try:
            if self.autoreset_mode is _SAME_STEP:
                return self._step_and_restart(checked)
            if self.autoreset_mode is _DISABLED:
                self._require_none_over()
            report = self._step(checked)
            if self.render_mode is not None:
                self._show(engine.every_game)
            return report, None
        finally:
            engine.in_use.release()

    def render(self) -> Any:  # Gymnasium's signature lets the caller choose the type.
        """A frame for each game, or in a list mode its frames since the last call or reset."""
        self.require_reset("render")
        self._renderer.show(self.engine, self.metadata["render_fps"])
        if self.render_mode in (None, "human"):
            return None
        return tuple(map(self._render_game, range(self.num_envs)))

    def close_extras(self, **kwargs: object) -> None:
        if hasattr(self, "engine"):  # Gymnasium 1.1 also closes an env whose constructor raised.
            self._renderer.close()
            self._close_stand_in()
            self.engine.close()

    def action_masks(self) -> Bools:
        """Which actions are legal now, `(num_envs, actions)`."""
        self.require_reset("action_masks")
        return self.engine.masks(self.engine.every_game).astype(np.bool_)

    @property
    def board(self) -> Array:
        """A copy of every game's position."""
        self.require_reset("board")
        return self.engine.boards()

    def to_stored(self) -> dict[str, object]:
        fields = super().to_stored()
        if self._last_report is not None:
            fields["last_report"] = tuple(self._last_report)
        if self._frames is not None:
            fields["frames"] = self._frames.frames
            fields["frame_episodes"] = self._frames.episodes
        return fields

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        if "last_report" in fields:
            self._last_report = Report(*fields["last_report"])
        self._prepare_rendering(self.render_mode)
        if self._frames is not None:
            self._frames.frames = fields["frames"]
            self._frames.episodes = fields["frame_episodes"]
        self._attach()

    def _render_game(self, game: int) -> object:
        self.require_reset("render")
        if self._frames is not None:
            return self._frames.pop(game)
        return self._renderer.frame(self.engine, game)

    def _step_and_restart(self, actions: Ints) -> tuple[Report, Endings | None]:
        if self.render_mode is None and not self.engine.may_raise:
            report = self._step(actions)
            return report, self._stepper.restart_ended(report)
        # If an opponent fails at its first move of a new game, the step is taken back too.
        with self.engine.all_or_nothing(backup=self.engine.may_raise):
            report = self._step(actions)
            self._renderer.show(self.engine, self.metadata["render_fps"])
            endings = self._stepper.restart_ended(report)
        if self._frames is not None:
            self._frames.add(self.engine, self.engine.every_game)
        return report, endings

    def _require_none_over(self) -> None:
        over = self.engine.over()
        if np.count_nonzero(over):
            raise ResetNeeded(
                f"game {over.argmax()} is over and autoreset is disabled: "
                "call reset(options={'reset_mask': ...}) before step()"
            )

    def _change_rules(self, options: Options[Game]) -> None:
        """If the games can't continue under the new rules, the next step truncates them."""
        if self.engine.can_continue_under(options):
            self.engine.set_options(options)
            return
        old_engine = self.engine
        self.engine = old_engine.replacement(options)
        # After two changes with no step between them, the first change's games are the ones cut.
        if self._started and self._pending_truncation is None:
            self._pending_truncation = ~old_engine.over()
            self._last_report = old_engine.closing_report()

    def _cancel_truncation(self, games: Ints) -> None:
        """Games that have been reset since the rules changed need no truncation."""
        if self._pending_truncation is not None:
            self._pending_truncation[games] = False
            if not self._pending_truncation.any():
                self._pending_truncation = None
                self._last_report = None

    def _step(self, actions: Ints) -> Report:
        if self._pending_truncation is None:
            return self._stepper.step(actions)
        report = self._stepper.truncate(self._pending_truncation, self._last_report)
        self._pending_truncation = None
        self._last_report = None
        return report

    def _attach(self) -> None:
        super()._attach()
        self._everyone = np.ones(self.num_envs, np.bool_)
        _, masks, _, flags, numbers = self.engine.new_report()
        self._presence_keys = [f"_{key}" for key in self.engine.info(masks, flags, numbers)]
        self._stepper = Stepper(self.engine, self._step_limit, self.copy)
        self._reused_info: dict[str, Any] | None = None
        if self._stepper.reused_report is not None:
            # `info` only names the rows of a report, so one dict of views serves every step.
            _, masks, _, flags, numbers = self._stepper.reused_report
            self._reused_info = self._info(masks, flags, numbers, self._everyone)

    def _prepare_rendering(self, mode: str | None) -> None:
        self.render_mode = mode
        if isinstance(mode, str) and mode in rendering.LIST_MODES:
            self._renderer = rendering.Renderer(rendering.LIST_MODES[mode])
            self._frames = rendering.FrameLists(self._renderer)
        else:
            self._renderer = rendering.Renderer(mode)

    def _show(self, games: Ints) -> None:
        self._renderer.show(self.engine, self.metadata["render_fps"])
        if self._frames is not None:
            self._frames.add(self.engine, games)

    def _info(self, masks: Array, flags: Bools, numbers: Ints, present: Bools) -> dict[str, Any]:
        """Return `info` as Gymnasium batches it, where `_key` says which games have `key`."""
        info = self.engine.info(masks, flags, numbers)
        present = present.copy()
        for key in self._presence_keys:
            info[key] = present
        return info

    def _add_final_info(self, info: dict[str, Any], endings: Endings) -> None:
        games, last, ended = endings
        final = np.empty(self.num_envs, object)  # NumPy fills an array of objects with None.
        final[games] = np.fromiter(endings.observations(self.engine), object, len(games))
        info["final_obs"] = final
        info["final_info"] = self._info(last.masks, last.flags, last.numbers, ended)
        info["_final_obs"] = ended
        info["_final_info"] = ended.copy()

    def _seeds(self, seed: object) -> Sequence[int | None] | None:
        if seed is None:
            return None
        if not isinstance(seed, list | tuple | np.ndarray):
            first = checks.integer("seed", seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise ValueError(f"seed must list {self.num_envs} seeds, one per game, not {len(seed)}")
        return list(seed)

    def _note_seeds(self, seeds: Sequence[int | None], games: Ints) -> None:
        """Keep `np_random` and `np_random_seed` true, for the vector env and for each game."""
        if isinstance(seeds, range):
            super().reset(seed=seeds.start)
        if isinstance(seeds, range) and len(games) == self.num_envs:
            self._game_seeds = GameSeeds(seeds.start)
            return
        for game in games.tolist():
            seed = seeds[game]
            if seed is not None:
                self._game_seeds.set_seed(game, int(seed))
                # Make the generator now: Gymnasium overwrites the seed when it makes one lazily.
                self._np_random = self.np_random
                self._np_random_seed = UNKNOWN_SEED

    def _checked_reset_mask(self, mask: object) -> Bools:
        chosen = np.asarray(mask)
        if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,):
            raise ValueError(
                f"reset_mask must be a bool array of shape ({self.num_envs},), "
                f"not {checks.brief(mask)}"
            )
        if not self._started and not chosen.all():
            self.require_reset("reset_mask")
        return chosen


def _checked_autoreset_mode(mode: object) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    names = [member.value for member in AutoresetMode]
    return AutoresetMode(checks.choice("autoreset_mode", mode, names))


def _checked_step_limit(steps: object) -> int | None:
    if steps is None or (checks.is_integer(steps) and steps == NO_STEP_LIMIT):
        return None
    return checks.integer("max_episode_steps (if not -1)", steps, 1, 2**63 - 1)


def _checked_observation_mode(mode: object) -> str | Spaces:
    if isinstance(mode, tuple) and len(mode) == 2 and all(isinstance(s, gym.Space) for s in mode):
        return mode
    return checks.choice("observation_mode (if not two spaces)", mode, ("same", "different"))
