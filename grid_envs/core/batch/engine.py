"""The engine: a batch of games that one step kernel plays, and that every kind of env drives."""

import dataclasses
import functools
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar, Generic, Self

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.per_game.step_kernel import StepKernel
from grid_envs.compiled.threads import run_in_slices, usable_cores
from grid_envs.core.batch.custom_rewards import CustomRewards
from grid_envs.core.batch.episode import IDLE, ILLEGAL, LOOK, RESET, RESUME, Report, new_episodes
from grid_envs.core.batch.reset_options import RequestedStart, read_start
from grid_envs.core.batch.state import State, checked_parts, identity
from grid_envs.core.provenance import permissions
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import GameT, Options
from grid_envs.core.rules.prng import fresh_rng_states, seeded_rng_states
from grid_envs.core.rules.rulebook import Rulebook, observation_box
from grid_envs.core.rules.symmetry import Symmetry
from grid_envs.core.validation.symmetry_check import symmetries_of
from grid_envs.display.scene import Scene
from grid_envs.errors import IllegalMoveError
from grid_envs.pickling import Stored
from grid_envs.registry import Family
from grid_envs.support import checks, memory_limit
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints

TWO_THREADS = "two threads are using this env at once: give each its own env, or hold a lock"
_GAMES_PER_THREAD = 4096  # With fewer, starting a thread takes longer than its share of a step.

# A game's memory, roughly. A step's arrays and the bounds of a batch's spaces hold most of it.
_OBSERVATION_COPIES = 6
_MASK_COPIES = 4
_STATE_BYTES = 300

Observation = Array | dict[str, Array]
"""An array, or with `mask_in_observation` a dict of `observation` and `action_mask`."""


class Engine(Stored, ABC, Generic[GameT]):
    """A batch of games under one set of options.

    `TurnEngine` plays any game, and a family may have a faster engine of its own. A subclass makes
    its arrays and then calls `apply_options`. `KERNEL(commands, report, *fixed, first, last)`
    carries out a command in each game from `first` up to `last`, and fills in the report.
    """

    KERNEL: ClassVar[Callable[..., None]]
    FLAGS: ClassVar[int]  # The number of rows of `Report.flags`.
    FORMAT: ClassVar[int]  # The version of the arrays in the engine's `State`.
    START_OPTIONS: ClassVar[tuple[str, ...]]  # The reset options that give a position.
    RESET_ONLY_RULES: ClassVar[tuple[str, ...]] = ()  # The rules that matter only to a new game.
    ENDED_START_REASON: ClassVar[str]  # Says why a position can be over before the first step.
    # By option, what to add to the advice to make a new env when the option would change a space.
    SPACE_ADVICE: ClassVar[Mapping[str, str]] = {}

    info_row_count: int  # The number of rows of `Report.numbers`.
    is_direct: bool  # Whether a step is one call of the kernel, which runs no Python code.
    undo_action: int | None = None  # The action that takes a move back, if there is one.
    step_pinned: Callable[[], object]  # See `pin`.

    def __init__(self, options: Options[GameT], count: int = 1, threads: int = 1) -> None:
        self.options = options
        self.count = count
        self.threads = threads
        # What the engine's maker permitted also holds for opponents that are set later.
        self.permissions = permissions.current()
        self.action_count: int = options.game.action_count()
        self._box = observation_box(options.game)
        self.observation_shape = self._box.shape

        observation_bytes = _OBSERVATION_COPIES * self._box.low.nbytes
        bytes_per_game = observation_bytes + _MASK_COPIES * self.action_count + _STATE_BYTES
        memory_limit.require(count * bytes_per_game, f"{count:,} games", "num_envs")
        self.rng_states = fresh_rng_states(count)
        self.episodes = new_episodes(count)
        self.lengths = np.zeros(count, np.int64)  # Steps so far, counted only under a step limit.
        self.seat_rewards = np.zeros((count, options.players))  # Of the last step.
        self.every_game = np.arange(count, dtype=np.int64)
        self._reset_commands = np.full(count, RESET, np.int64)

        # Whether `run_kernel` may raise, as an opponent or a `CHECKED` game's method may.
        self.may_raise = False
        # The lock is re-entrant, so a Ctrl-C that leaves it held doesn't lock the main thread out.
        self.in_use = threading.RLock()
        self._threads = min(threads, count // _GAMES_PER_THREAD)
        if self._threads > 1:
            self._threads = min(self._threads, usable_cores())
        self._pinned: tuple[Ints, Report] | None = None

    @classmethod
    def from_keywords(
        cls, family: Family, given: Mapping[str, object], count: int, threads: int
    ) -> Self:
        """Make an engine from the unchecked keyword arguments of an env."""
        engine = cls.__new__(cls)
        engine._initialize(family, given, count, threads)
        return engine

    def _initialize(
        self, family: Family, given: Mapping[str, object], count: int, threads: int
    ) -> None:
        given = dict(given)
        # `trust` is not an option, so that no stored file can set it.
        trust = checks.flag("trust", given.pop("trust", False))
        options = Options[GameT].parse(family, given)
        with permissions.permitting(trust, passed_options=permissions.options_passed(given)):
            type(self).__init__(self, options, count, threads)

    # Changing options.

    def changed(self, **changes: object) -> Options[GameT]:
        """Return the engine's options with some changes. A change of the spaces is refused."""
        options = self.options.changed(**changes)
        if _what_fixes_spaces(options) != _what_fixes_spaces(self.options):
            advice = "".join(self.SPACE_ADVICE.get(name, "") for name in changes)
            raise ValueError(
                f"{', '.join(changes)} can't change to that, because the spaces would: make a new "
                f"env{advice}"
            )
        return options

    def can_continue_under(self, options: Options[GameT]) -> bool:
        """Whether the games that are under way would still be sound under other options."""
        rules = self.options.rules()
        changed = [name for name, value in options.rules().items() if value != rules[name]]
        return all(name in self.RESET_ONLY_RULES for name in changed)

    def set_options(self, options: Options[GameT]) -> None:
        """Play by other options from the next step on. Ask `can_continue_under` first."""
        with self.exclusive():
            self.apply_options(options)

    def replacement(self, options: Options[GameT]) -> Self:
        """Close this engine, and return one with its RNG states and new games under other rules."""
        with permissions.permitting(*self.permissions):
            new = type(self)(options, self.count, self.threads)
        new.rng_states[:] = self.rng_states
        new.reset(new.new_report(), new.every_game)
        self.close()
        return new

    # What each kind of engine defines.

    @abstractmethod
    def info(self, mask: Bytes, flags: Array, numbers: Array) -> dict[str, Any]:
        """Name the rows of a report, which hold either one game's values or arrays for the batch.

        This must compute nothing: with `copy=False`, the rows are named once and then overwritten.
        A single env passes memory views in place of `flags` and `numbers`.
        """

    @abstractmethod
    def masks(self, games: Ints) -> Bytes:
        """Return the masks that a report would hold for `games`."""

    @abstractmethod
    def boards(self) -> Array:
        """Return a copy of every board, as users see it."""

    @abstractmethod
    def positions(self, games: Ints, rulebook: Rulebook[GameT]) -> Bytes:
        """Return the positions of `games`, laid out for a rulebook of the same rules."""

    @abstractmethod
    def observe(self, games: Ints, observation: str | None = None) -> tuple[Array, Bytes]:
        """Return observations of any kind, and masks, for the seats to move in `games`."""

    @abstractmethod
    def why_illegal(self, game: int, action: int) -> str:
        """Explain a masked-out action in a few words."""

    @abstractmethod
    def scene(self, game: int) -> Scene:
        """Return what there is to render of one game."""

    @abstractmethod
    def apply_options(self, options: Options[GameT]) -> None:
        """Build and install the kernel for options that the games can continue under."""

    @abstractmethod
    def state_arrays(self) -> list[Array]:
        """Return the arrays that a `State` holds, each with a row for every game."""

    @abstractmethod
    def derived_arrays(self) -> list[Array]:
        """Return the other arrays that must be put back when a step fails."""

    @abstractmethod
    def load_start(self, start: RequestedStart, games: Ints) -> None:
        """Check a user's positions and put them in `games`, ready for `RESUME`."""

    @abstractmethod
    def boards_seen_by(self, games: Ints, seats: Ints) -> Array:
        """Return the boards that a user's reward or shaping function gets."""

    def plain_scene(self, game: int) -> Scene:
        """Return a `GridScene`, on which a heat map can be rendered, if the game has one."""
        return self.scene(game)

    def seats(self) -> Ints:
        """Return the seat that gets the next step's reward in each game."""
        return np.zeros(self.count, np.int64)

    def turns(self) -> Ints:
        """Return the seat to move in each game, which is not in `seats` on an opponent's turn."""
        return self.seats()

    def close(self) -> None:
        """Release what the engine holds, such as an opponent's process."""

    def remember_custom_rewards(self, games: Ints, amounts: Floats) -> None:
        """Note what reward functions added to the last move, so that undo can take it back."""

    # Facts about the game.

    @property
    def game(self) -> GameT:
        return self.options.game

    @functools.cached_property
    def start_depths(self) -> Mapping[str, int]:
        """The reset options that give a position, and how deeply one position of each is nested."""
        board = self.game.shown(self.game.start())
        depths = {"moves": 1, "board": np.ndim(board)}
        return {option: depths[option] for option in self.START_OPTIONS}

    def box(self, observation: str) -> spaces.Box:
        """Return the space of one kind of observation."""
        return observation_box(dataclasses.replace(self.options, observation=observation).game)

    def observation_space(self, with_mask: bool = False) -> spaces.Space[Any]:
        box = observation_box(self.game)
        if with_mask or self.options.mask_in_observation:
            mask = spaces.Box(0, 1, (self.action_count,), np.int8)
            return spaces.Dict({"observation": box, "action_mask": mask})
        return box

    def symmetries(self) -> list[Symmetry]:
        return symmetries_of(self.game)

    def action_name(self, action: int) -> str:
        return self.game.action_name(action)

    def parse_action(self, text: str) -> int:
        return self.game.parse_action(text)

    # Reports.

    def new_report(self) -> Report:
        """Return arrays for the kernel to fill."""
        return Report(
            observations=np.empty((self.count, math.prod(self._box.shape)), self._box.dtype),
            masks=np.empty((self.count, self.action_count), np.int8),
            rewards=np.empty(self.count, np.float64),
            flags=np.empty((self.FLAGS, self.count), np.bool_),
            numbers=np.empty((self.info_row_count, self.count), np.int64),
        )

    def observations(self, flat: Array, masks: Bytes) -> Observation:
        """Shape one or several rows of a report like the observation space."""
        shaped = flat.reshape(flat.shape[:-1] + self.observation_shape)
        if self.options.mask_in_observation:
            return {"observation": shaped, "action_mask": masks.copy()}
        return shaped

    def look(self, report: Report) -> None:
        """Fill the report from the games as they stand."""
        self.run_kernel(np.full(self.count, LOOK, np.int64), report)

    def closing_report(self) -> Report:
        """Return a report of the games for a last step in which nobody moves or gets a reward."""
        self.episodes.rewards[:] = 0
        self.seat_rewards[:] = 0
        report = self.new_report()
        self.look(report)
        return report

    def over(self) -> Bools:
        """Return which games have terminated or been truncated."""
        over: Bools = self.episodes.terminated | self.episodes.truncated
        return over

    # Resetting.

    def reset(
        self,
        report: Report,
        games: Ints,
        seeds: Sequence[int | None] | None = None,
        options: Mapping[str, object] | None = None,
        *,
        start_each: bool = False,
    ) -> None:
        """Reset `games` and fill the whole report. On an error, nothing changes.

        With `start_each`, the options may list a position for every game of the batch.
        """
        start = self._read_start(options, self.count if start_each else None)
        games = games.astype(np.int64, copy=False)
        commands = np.full(self.count, LOOK, np.int64)
        commands[games] = RESET if start is None else RESUME
        with self.all_or_nothing(backup=start is not None or self.may_raise):
            if seeds is not None:
                self._seed(games, seeds)
            if start is not None:
                self.load_start(start, games)
            self.run_kernel(commands, report)
            if start is not None:
                self._refuse_ended_start(start, games)
            self.lengths[games] = 0

    def reset_each(
        self, report: Report, seeds: list[int], starts: Sequence[Mapping[str, object]]
    ) -> None:
        """Reset each game with its own seed and options, even if those end the game at once."""
        self.rng_states[:] = seeded_rng_states(seeds)
        commands = np.full(self.count, RESET, np.int64)
        for game, options in enumerate(starts):
            start = self._read_start(options)
            if start is not None:
                self.load_start(start, self.every_game[game : game + 1])
                commands[game] = RESUME
        self.run_kernel(commands, report)

    def restart_ended(self, report: Report, games: Ints) -> None:
        """Reset `games` and fill their rows of a report that is up to date for the other games."""
        self.run_kernel(self._reset_commands, report, games)

    def _seed(self, games: Ints, seeds: Sequence[int | None]) -> None:
        """Seed each of `games`. A game whose seed is None keeps its RNG state."""
        seeded = [index for index, seed in enumerate(seeds) if seed is not None]
        checked = [checks.integer("seed", seeds[index], 0) for index in seeded]
        self.rng_states[games[seeded]] = seeded_rng_states(checked)

    def _refuse_ended_start(self, start: RequestedStart, games: Ints) -> None:
        ended = games[self.episodes.terminated[games]]
        if len(ended):
            with start.naming(ended[0]):
                raise ValueError(
                    f"can't start from this {start.option!r}: {self.ENDED_START_REASON}"
                )

    def _read_start(self, options: object, games: int | None = None) -> RequestedStart | None:
        return read_start(options, self.start_depths, games, self.options.players)

    def probe_starts(self, options: Options[GameT]) -> Iterator[tuple[int, Self]]:
        """Check each of the `starts` by resetting an engine of one game to it.

        For each start that gives a position, this yields the start's number and that engine.
        """
        if options.starts is None:
            return
        probe = type(self)(options.changed(starts=None, opponent=None, seat="random", opening=0))
        report = probe.new_report()
        for number, start in enumerate(options.starts):
            with options.starts.naming(number):
                probe.reset(report, probe.every_game, [0], start)
            if self._read_start(start) is not None:
                yield number, probe

    # Stepping.

    def step(self, actions: Ints, report: Report) -> None:
        """Play checked actions and fill the report. A game that was over is reset instead.

        An action may also be `IDLE`. Only one thread at a time may step an engine.
        """
        if self.options.illegal == "raise":
            self.refuse_illegal(actions)
        if self.is_direct:
            self.run_kernel(actions, report)
        else:
            self._step_with_rollback(actions, report)

    def refuse_illegal(self, actions: Ints) -> None:
        """Raise `IllegalMoveError` if the action of a game that isn't over is masked out."""
        skipped = self.episodes.truncated | (actions == IDLE)
        legal = self.masks(self.every_game)[self.every_game, actions.clip(min=0)]
        accepted = skipped | legal
        game = int(accepted.argmin())
        if not accepted[game]:
            action = int(actions[game])
            where = f" in game {game}" if self.count > 1 else ""
            reason = self.why_illegal(game, action)
            raise IllegalMoveError(f"action {action} is illegal{where}: {reason}")

    def pin(self, actions: Ints, report: Report) -> None:
        """Bind one game's action and report arrays, so that `step_pinned()` needs no arguments.

        If `is_direct`, `step_pinned` is the compiled kernel itself, and the action may also be
        `RESET`. The caller must check for `illegal="raise"`.
        """
        self._pinned = (actions, report)
        if self.is_direct:
            self._kernel.aim((actions, self.report_for_kernel(report)))
            self.step_pinned = self._kernel.on_first
        else:
            self.step_pinned = functools.partial(self._step_with_rollback, actions, report)

    def exclusive(self) -> AbstractContextManager[None]:
        """Refuse a second thread until the block ends."""
        return self.all_or_nothing(backup=False)

    @contextmanager
    def all_or_nothing(self, backup: bool = True) -> Iterator[None]:
        """Like `exclusive`, but put every game back if the block raises.

        :param backup: False saves copying the games, for a block that can't fail.
        """
        if not self.in_use.acquire(blocking=False):
            raise RuntimeError(TWO_THREADS)
        try:
            copies = [array.copy() for array in self._mutable_arrays] if backup else []
            try:
                yield
            except BaseException:
                for array, copy in zip(self._mutable_arrays, copies, strict=False):
                    array[...] = copy
                raise
        finally:
            self.in_use.release()

    def _step_with_rollback(self, actions: Ints, report: Report) -> None:
        """Take a step that calls a user's code or an opponent, either of which may fail."""
        with self.all_or_nothing():
            if self._custom_rewards.has_functions:
                self.run_with_custom_rewards(actions, report)
            else:
                self.run_kernel(actions, report)

    # Saving and copying.

    def get_state(self) -> State:
        rules = identity(self.FORMAT, self.options)
        return State.of(self.FORMAT, rules, self.export_games(self.every_game))

    def set_state(self, state: State) -> None:
        self.import_games(
            self.every_game, checked_parts(state, self.FORMAT, self.options, self.count)
        )
        self.episodes.numbers[:] += 1

    @contextmanager
    def as_single_game(self, game: int, single: "Engine[Game]") -> Iterator[None]:
        """Copy one game into the engine `single` for the block, and copy any change back."""
        games = np.full(1, game)
        with self.exclusive():
            single.import_games(single.every_game, self.export_games(games))
            single.episodes.numbers[0] = self.episodes.numbers[game]
            # A single env's step limit is a wrapper, so the length stays with the batch.
            single.lengths[0] = 0
            length = self.lengths[game]
            before = single.export_games(single.every_game)
            yield
            after = single.export_games(single.every_game)
            if after != before:
                self.import_games(games, after)
            self.episodes.numbers[game] = single.episodes.numbers[0]
            self.lengths[game] = length

    def to_stored(self) -> dict[str, object]:
        return {
            "family": self.options.family,
            "options": self.options.as_dict(),
            "count": self.count,
            "threads": self.threads,
            "state": self.get_state(),
        }

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        self._initialize(fields["family"], fields["options"], fields["count"], fields["threads"])
        self.set_state(fields["state"])

    def attributes_not_pickled(self) -> set[str]:
        """Return all of them, since `from_stored` builds the engine anew."""
        return set(vars(self))

    def export_games(self, games: Ints) -> list[bytes]:
        return [array.take(games, 0).tobytes() for array in self.state_arrays()]

    def import_games(self, games: Ints, parts: Sequence[bytes]) -> None:
        """Undo `export_games`. A subclass then rebuilds what it derives from the arrays."""
        arrays = self.state_arrays()
        rows = [
            np.frombuffer(part, array.dtype).reshape(len(games), *array.shape[1:])
            for array, part in zip(arrays, parts, strict=True)
        ]
        for array, values in zip(arrays, rows, strict=True):
            array[games] = values

    # Calling the kernel.

    def install_kernel(self, options: Options[GameT], kernel: StepKernel) -> None:
        """Switch to new options, and to a kernel that was built for them and the present arrays."""
        self.options = options
        self._custom_rewards = CustomRewards(options)
        self.is_direct = not (self._custom_rewards.has_functions or self.may_raise)
        self._mutable_arrays = self.state_arrays() + self.derived_arrays()
        self._kernel = kernel
        if self._pinned is not None:
            self.pin(*self._pinned)

    def build_kernel(self, commands: Ints, report: Report, fixed: tuple[object, ...]) -> StepKernel:
        return StepKernel(type(self).KERNEL, (commands, self.report_for_kernel(report)), fixed)

    def report_for_kernel(self, report: Report) -> Report:
        """Return views of a report's arrays, with the types that the kernel takes."""
        return report

    def run_kernel(self, commands: Ints, report: Report, games: Ints | None = None) -> None:
        """Carry out the commands of every game, or only those of `games`."""
        if self._pinned is None or not self.is_direct:
            self._kernel.aim((commands, self.report_for_kernel(report)))
            self._call_kernel(games)
            return
        # `step_pinned` relies on the kernel's aim, so the values pass through the pinned arrays.
        pinned_commands, pinned_report = self._pinned
        pinned_commands[:] = commands
        self._call_kernel(games)
        if report is not pinned_report:
            for index in range(len(report)):
                report[index][...] = pinned_report[index]

    def _call_kernel(self, games: Ints | None) -> None:
        if games is not None:
            self._kernel.on_each(games)
        elif self.count == 1:
            self._kernel.on_first()
        elif self._threads > 1:
            run_in_slices(self._kernel.on_span, self.count, self._threads)
        else:
            self._kernel.on_span(0, self.count)

    # Users' reward and shaping functions.

    def run_with_custom_rewards(self, actions: Ints, report: Report) -> None:
        """Run the kernel, and add the rewards of users' functions in the games that it plays."""
        has_rewards = bool(self.options.reward_terms.functions)
        has_shaping = bool(self.options.shaping_terms.functions)
        is_played = ~self.over() & (actions != IDLE)
        games = is_played.nonzero()[0]
        movers = self.seats()
        if has_shaping:
            seats = self._shaped_seats(movers)
            potentials_before = self._custom_potentials(seats)
        if has_rewards:
            boards_before = self.boards_seen_by(games, movers[games])

        self.run_kernel(actions, report)

        if has_rewards:
            self._add_custom_rewards(games, boards_before, actions, movers, report)
        if has_shaping:
            potentials_after = self._custom_potentials(seats)
            rewards = self._custom_rewards.shaping(potentials_before, potentials_after)[games]
            report.rewards[games] += rewards[:, 0]
            self.seat_rewards[games[:, None], seats[games]] += rewards

    def _shaped_seats(self, movers: Ints) -> Ints:
        """Return the seats that the caller plays in each game, with the mover in column 0."""
        players = self.options.players
        offsets = np.arange(players if self.options.opponent is None else 1)
        return (movers[:, None] + offsets) % players

    def _custom_potentials(self, seats: Ints) -> Floats:
        seen_by = functools.partial(self.boards_seen_by, self.every_game)
        return self._custom_rewards.potentials(seen_by, seats, self.episodes.terminated)

    def _add_custom_rewards(
        self, games: Ints, before: Array, actions: Ints, movers: Ints, report: Report
    ) -> None:
        """Reward each of `games` that made a legal move. `before` has a board for each of them."""
        skipped = report.flags[ILLEGAL].take(games)
        if self.undo_action is not None:
            skipped |= actions.take(games) == self.undo_action
        if np.count_nonzero(skipped):
            games = games[~skipped]
            before = before[~skipped]
        if not len(games):
            return

        def info() -> dict[str, Any]:
            flags = report.flags.take(games, 1)
            numbers = report.numbers.take(games, 1)
            return self.info(report.masks.take(games, 0), flags, numbers)

        seats = movers.take(games)
        after = self.boards_seen_by(games, seats)
        rewards = self._custom_rewards.rewards(before, actions.take(games), after, info)
        report.rewards[games] += rewards
        self.seat_rewards[games, seats] += rewards
        self.remember_custom_rewards(games, rewards)


def _what_fixes_spaces(options: Options[Game]) -> tuple[object, ...]:
    game = options.game
    return (
        observation_box(game),
        game.action_count(),
        game.shown_space().shape,
        game.players,
        options.observation,
        options.mask_in_observation,
    )
