"""The engine: a batch of games that one step kernel plays, and that every form drives."""

import dataclasses
import functools
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self

import numpy as np
from gymnasium import spaces

from grid_envs import registry
from grid_envs.compiled.per_game.step_kernel import StepKernel
from grid_envs.compiled.threads import run_in_slices, usable_cores
from grid_envs.core.batch.custom_rewards import CustomRewards
from grid_envs.core.batch.episode import IDLE, ILLEGAL, LOOK, RESET, RESUME, Report, new_episodes
from grid_envs.core.batch.reset_options import Start, read_start
from grid_envs.core.batch.state import State, checked_parts, identity
from grid_envs.core.provenance import permissions
from grid_envs.core.provenance.training_setup import named_in
from grid_envs.core.rules.options import GameT, Options
from grid_envs.core.rules.prng import fresh_rng_states, seeded_rng_states
from grid_envs.core.rules.rulebook import Rulebook, observation_box
from grid_envs.core.rules.symmetry import Symmetry, symmetries_of
from grid_envs.display.scene import Scene
from grid_envs.errors import IllegalMoveError
from grid_envs.registry import Family
from grid_envs.support import checks, memory_limit
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints

TWO_THREADS = "two threads are using this env at once: give each its own env, or hold a lock"
_GAMES_PER_THREAD = 4096  # With fewer, starting a thread takes longer than its share of a step.


class Engine(ABC, Generic[GameT]):
    """A batch of games under one set of options.

    `TurnEngine` plays any game, and 2048 has a faster engine of its own. A subclass makes its
    arrays and then calls `_equip`. `KERNEL(commands, report, *fixed, first, last)` carries out
    a command in each game from `first` up to `last`, and fills in the report.
    """

    KERNEL: ClassVar[Callable[..., None]]
    FLAGS: ClassVar[int]  # Rows of `Report.flags`.
    NUMBERS: int  # Rows of `Report.numbers`.
    FORMAT: ClassVar[int]  # Of its `State`.
    STARTS: ClassVar[tuple[str, ...]]  # The reset options that give a position.
    RESET_ONLY_RULES: ClassVar[tuple[str, ...]] = ()  # The rules that matter only to a new game.
    ENDED_START: ClassVar[str]  # Why a position can be over before the first step.

    undo_action: int | None = None  # The action that takes a move back, if there is one.
    step_pinned: Callable[[], object]

    def __init__(self, options: Options[GameT], count: int = 1, threads: int = 1) -> None:
        self.options, self.count, self.threads = options, count, threads
        self.allowed = permissions.current()  # By its maker. It holds for later opponents too.
        self.action_count: int = options.game.action_count()
        self._box = observation_box(options.game)
        # A step's arrays, and the bounds in a batch's spaces, far outweigh the games themselves.
        each = 6 * self._box.low.nbytes + 4 * self.action_count + 300
        memory_limit.require(count * each, f"{count:,} games", "num_envs")
        self.rng_states = fresh_rng_states(count)
        self.episodes = new_episodes(count)
        self.lengths = np.zeros(count, np.int64)  # Steps so far, counted only under a step limit.
        self.paid = np.zeros(
            (count, options.players)
        )  # By the last step, to the seats that waited.
        self.every_game = np.arange(count, dtype=np.int64)
        self.calls_out = False  # Whether `_run` calls code that may raise.
        # It is re-entrant, so a Ctrl-C that leaves it held doesn't lock the main thread out.
        self.in_use = threading.RLock()
        self.observation_shape = self._box.shape
        self._restarts = np.full(count, RESET, np.int64)
        self._threads = min(threads, count // _GAMES_PER_THREAD)
        if self._threads > 1:
            self._threads = min(self._threads, usable_cores())
        self._single: tuple[Ints, Report] | None = None

    @classmethod
    def restore(cls, family: Family, given: Mapping[str, Any], count: int, threads: int) -> Self:
        """Make an engine from a user's unchecked options."""
        given = dict(given)
        trust = given.pop("trust", False)  # It is no option, so that no stored file can set it.
        options = Options[GameT].parse(family, given)
        with permissions.permitting(trust, named_in(given)):
            return cls(options, count, threads)

    def changed(self, **changes: object) -> Options[GameT]:
        """The engine's options with some others. Those that would change a space are refused."""
        options = self.options.changed(**changes)
        if _spaces(options) != _spaces(self.options):
            raise ValueError(
                f"{', '.join(changes)} can't change to that, because the spaces would: make a new "
                "env" + ", with a list such as blockers=[0]" * ("blockers" in changes)
            )
        return options

    def can_go_on_under(self, options: Options[GameT]) -> bool:
        """Whether the games that are under way would still be sound."""
        ours = self.options.rules()
        return all(
            v == ours[name] or name in self.RESET_ONLY_RULES for name, v in options.rules().items()
        )

    def take_on(self, options: Options[GameT]) -> None:
        """Play by other options from the next step on, if the games `can_go_on_under` them."""
        with self.all_or_nothing(may_fail=False):
            self._equip(options)

    def succeeded_by(self, options: Options[GameT]) -> Self:
        """An engine of new games under other rules, which go on with this one's random streams."""
        with permissions.permitting(*self.allowed):
            new = type(self)(options, self.count, self.threads)
        new.rng_states[:] = self.rng_states
        new.reset(new.new_report(), new.every_game)
        self.close()
        return new

    # What each kind of engine defines.

    @staticmethod
    @abstractmethod
    def info(mask: Bytes, flags: Any, numbers: Any) -> dict[str, Any]:
        """Name the rows of a report, be they one game's values or arrays for the batch.

        It computes nothing: with `copy=False`, the rows are named once and then overwritten.
        """

    @abstractmethod
    def masks(self, games: Ints) -> Bytes:
        """The masks that a report would hold for `games`."""

    @abstractmethod
    def boards(self) -> Array:
        """A copy of every board, in the form that users see."""

    @abstractmethod
    def positions(self, games: Ints, rulebook: Rulebook[GameT]) -> Bytes:
        """The positions of `games`, for a rulebook of the same rules."""

    @abstractmethod
    def observe(self, games: Ints, observation: str | None = None) -> tuple[Array, Bytes]:
        """Observations of any kind, and masks, of `games`, as whoever moves next sees them."""

    @abstractmethod
    def why_illegal(self, game: int, action: int) -> str:
        """Explain a masked-out action in a few words."""

    @abstractmethod
    def scene(self, game: int) -> Scene:
        """What there is to show of one game."""

    @abstractmethod
    def _equip(self, options: Options[GameT]) -> None:
        """Take on options that the games can go on under, and end with `_pin`."""

    @abstractmethod
    def _saved(self) -> list[Array]:
        """The arrays that a state holds, each with a row for every game."""

    @abstractmethod
    def _derived(self) -> list[Array]:
        """The other arrays that must be put back when a step fails."""

    @abstractmethod
    def _load(self, start: Start, games: Ints) -> None:
        """Check a user's positions and put them in `games`, ready for `RESUME`."""

    @abstractmethod
    def _seen_by(self, games: Ints, seats: Ints) -> Array:
        """The boards that a user's reward or shaping function gets."""

    def plain_scene(self, game: int) -> Scene:
        """A `GridScene`, on which a heat map can be drawn, if the game has one."""
        return self.scene(game)

    def seats(self) -> Ints:
        """Who the next step's reward goes to in each game."""
        return np.zeros(self.count, np.int64)

    def turns(self) -> Ints:
        """The seat to move in each game. It differs from `seats` while an opponent chooses."""
        return self.seats()

    def close(self) -> None:
        """Release what the engine holds, such as an opponent's process."""

    def _remember_rewards(self, games: Ints, amounts: Floats) -> None:
        """Learn what reward functions added to the last move, so that undo can take it back."""

    # Facts about the game.

    @property
    def game(self) -> GameT:
        return self.options.game

    @functools.cached_property
    def start_depths(self) -> Mapping[str, int]:
        """The reset options that give a position, and how deeply one position of each is nested."""
        depths = {"moves": 1, "board": np.ndim(self.game.shown(self.game.start()))}
        return {option: depths[option] for option in self.STARTS}

    def box(self, observation: str) -> spaces.Box:
        """The space of one kind of observation."""
        return observation_box(dataclasses.replace(self.options, observation=observation).game)

    def observation_space(self, with_mask: bool = False) -> spaces.Space[Any]:
        box = observation_box(self.game)
        if not (with_mask or self.options.mask_in_observation):
            return box
        mask = spaces.Box(0, 1, (self.action_count,), np.int8)
        return spaces.Dict({"observation": box, "action_mask": mask})

    def symmetries(self) -> list[Symmetry]:
        return symmetries_of(self.game)

    def action_name(self, action: int) -> str:
        return self.game.action_name(action)

    def parse_action(self, text: str) -> int:
        return self.game.parse_action(text)

    # Reports.

    def new_report(self) -> Report:
        """Arrays for the kernel to fill."""
        return Report(
            np.empty((self.count, math.prod(self._box.shape)), self._box.dtype),
            np.empty((self.count, self.action_count), np.int8),
            np.empty(self.count, np.float64),
            np.empty((self.FLAGS, self.count), np.bool_),
            np.empty((self.NUMBERS, self.count), np.int64),
        )

    def observations(self, flat: Array, masks: Bytes) -> Any:
        """Give one row or several of a report the form of the observation space."""
        shaped = flat.reshape(flat.shape[:-1] + self.observation_shape)
        if self.options.mask_in_observation:
            return {"observation": shaped, "action_mask": masks.copy()}
        return shaped

    def look(self, report: Report) -> None:
        """Fill the report from the games as they stand."""
        self._run(np.full(self.count, LOOK, np.int64), report)

    def over(self) -> Bools:
        """Which games have terminated or been truncated."""
        over: Bools = self.episodes.terminated | self.episodes.truncated
        return over

    # Playing.

    def reset(
        self,
        report: Report,
        games: Ints,
        seeds: Sequence[int | None] | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        start_each: bool = False,
    ) -> None:
        """Start `games` anew and fill the whole report. On an error, nothing changes.

        With `start_each`, the options may list a position for every game of the batch.
        """
        start = self._read_start(options, self.count if start_each else None)
        games = games.astype(np.int64, copy=False)
        commands = np.full(self.count, LOOK, np.int64)
        commands[games] = RESET if start is None else RESUME
        with self.all_or_nothing(start is not None or self.calls_out):
            if seeds is not None:
                given = [j for j, seed in enumerate(seeds) if seed is not None]
                checked = [checks.integer("seed", seeds[j], 0) for j in given]
                self.rng_states[games[given]] = seeded_rng_states(checked)
            if start is not None:
                self._load(start, games)
            self._run(commands, report)
            if start is not None and len(ended := games[self.episodes.terminated[games]]):
                where = f"game {ended[0]}: " if start.each else ""
                raise ValueError(
                    f"{where}can't start from this {start.option!r}: {self.ENDED_START}"
                )
            self.lengths[games] = 0

    def reset_each(
        self, report: Report, seeds: list[int], starts: Sequence[Mapping[str, Any]]
    ) -> None:
        """Start each game from a seed and reset options of its own, even if that decides it."""
        self.rng_states[:] = seeded_rng_states(seeds)
        commands = np.full(self.count, RESET, np.int64)
        for game, options in enumerate(starts):
            if start := self._read_start(options):
                self._load(start, self.every_game[game : game + 1])
                commands[game] = RESUME
        self._run(commands, report)

    def restart_ended(self, report: Report, games: Ints) -> None:
        """Deal `games` anew and fill their rows of a report that is up to date for the others."""
        self._run(self._restarts, report, games)

    def step(self, actions: Ints, report: Report) -> None:
        """Play checked actions and fill the report. A game that was over restarts instead.

        An action may also be `IDLE`. Only one thread at a time may step an engine.
        """
        if self.options.illegal == "raise":
            self.refuse_illegal(actions)
        if self.is_direct:
            self._run(actions, report)
        else:
            self._step_with_care(actions, report)

    def refuse_illegal(self, actions: Ints) -> None:
        """Raise `IllegalMoveError` if the action of a game that isn't over is masked out."""
        skipped = self.episodes.truncated | (actions == IDLE)
        allowed = skipped | self.masks(self.every_game)[self.every_game, actions.clip(min=0)]
        if not allowed[game := int(allowed.argmin())]:
            action, where = int(actions[game]), f" in game {game}" if self.count > 1 else ""
            reason = self.why_illegal(game, action)
            raise IllegalMoveError(f"action {action} is illegal{where}: {reason}")

    def pin(self, actions: Ints, report: Report) -> None:
        """Make `step_pinned()` a quicker `step(actions, report)`, for one game and these arrays.

        It leaves `illegal="raise"` to its caller. While `is_direct`, it is the bare kernel, so
        `RESTART` serves as an action too.
        """
        self._single = actions, report
        if self.is_direct:
            self.step_pinned = self._new_kernel(actions, report, self._kernel.fixed).on_first
        else:
            self.step_pinned = functools.partial(self._step_with_care, actions, report)

    @contextmanager
    def all_or_nothing(self, may_fail: bool = True) -> Iterator[None]:
        """Put every game back if the block raises, and refuse a second thread until it ends."""
        if not self.in_use.acquire(blocking=False):
            raise RuntimeError(TWO_THREADS)
        try:
            backup = [array.copy() for array in self._changing] if may_fail else []
            try:
                yield
            except BaseException:
                for array, copy in zip(self._changing, backup, strict=False):
                    array[...] = copy
                raise
        finally:
            self.in_use.release()

    # Saving and copying.

    def get_state(self) -> State:
        return State.of(
            self.FORMAT, identity(self.FORMAT, self.options), self._export(self.every_game)
        )

    def set_state(self, state: State) -> None:
        parts = checked_parts(state, self.options, self.count)
        if state.format != self.FORMAT:
            parts = self.options.family.load("migration", "a state of this format").state(
                self, state
            )
        self._import(self.every_game, parts)
        self.episodes.numbers[:] += 1

    @contextmanager
    def lent(self, game: int, single: "Engine[Any]") -> Iterator[None]:
        """Let an engine of one game, with the same options, play as `game` during the block."""
        ours = np.full(1, game)
        with self.all_or_nothing(may_fail=False):
            single._import(single.every_game, self._export(ours))
            single.episodes.numbers[0], single.lengths[0] = self.episodes.numbers[game], 0
            before, length = single._export(single.every_game), self.lengths[game]
            yield
            if (after := single._export(single.every_game)) != before:
                self._import(ours, after)
            # A step limit stands outside a single env, as a wrapper.
            self.episodes.numbers[game], self.lengths[game] = single.episodes.numbers[0], length

    def __reduce__(self) -> tuple[Any, ...]:
        # Copies rebuild the engine, so they share its tables and compiled code.
        arguments = (self.options.as_dict(), self.count, self.threads)
        return registry.restore, (self.options.family, "engine", *arguments), vars(self.get_state())

    def __setstate__(self, state: State | dict[str, Any]) -> None:
        self.set_state(state if isinstance(state, State) else State(**state))

    def _export(self, games: Ints) -> list[bytes]:
        return [array.take(games, 0).tobytes() for array in self._saved()]

    def _import(self, games: Ints, parts: Sequence[bytes]) -> None:
        """The opposite of `_export`. A subclass then rebuilds what it derives from those arrays."""
        arrays = self._saved()
        rows = [
            np.frombuffer(part, array.dtype).reshape(len(games), *array.shape[1:])
            for array, part in zip(arrays, parts, strict=True)
        ]
        for array, values in zip(arrays, rows, strict=True):
            array[games] = values

    # Calling the kernel.

    def _pin(self, options: Options[GameT], kernel: StepKernel) -> None:
        """Take on new options, and a kernel for them that is pinned to the present arrays."""
        self.options = options
        self._custom_rewards = CustomRewards(options)
        self.is_direct = not (self._custom_rewards.has_functions or self.calls_out)
        self._changing = self._saved() + self._derived()
        self._kernel = kernel
        if self._single is not None:
            self.pin(*self._single)

    def _new_kernel(self, commands: Ints, report: Report, fixed: tuple[object, ...]) -> StepKernel:
        return StepKernel(type(self).KERNEL, (commands, self._for_kernel(report)), fixed)

    def _read_start(self, options: object, games: int | None = None) -> Start | None:
        return read_start(options, self.start_depths, games, self.options.players)

    def _each_start(self, options: Options[GameT]) -> Iterator[tuple[int, Self]]:
        """Check the `starts` in turn. Yield each given position's number, and an engine in it."""
        if options.starts is None:
            return
        alone = options.changed(starts=None, opponent=None, seat="random", opening=0)
        probe = type(self)(alone)
        report = probe.new_report()
        for number, start in enumerate(options.starts):
            with options.starts.naming(number):
                probe.reset(report, probe.every_game, [0], start)
            if self._read_start(start):
                yield number, probe

    def _for_kernel(self, report: Report) -> Report:
        return report

    def _run(self, commands: Ints, report: Report, games: Ints | None = None) -> None:
        """Carry out the commands of every game, or only those of `games`."""
        self._kernel.aim((commands, self._for_kernel(report)))
        if games is not None:
            self._kernel.on_each(games)
        elif self.count == 1:
            self._kernel.on_first()
        elif self._threads > 1:
            run_in_slices(self._kernel.on_span, self.count, self._threads)
        else:
            self._kernel.on_span(0, self.count)

    def _step_with_care(self, actions: Ints, report: Report) -> None:
        """A step that calls a user's code or an opponent, either of which may fail."""
        with self.all_or_nothing():
            if self._custom_rewards.has_functions:
                self._run_with_custom_rewards(actions, report)
            else:
                self._run(actions, report)

    def _run_with_custom_rewards(self, actions: Ints, report: Report) -> None:
        """Run the kernel, and add what users' functions pay to the games that were going on."""
        options, playing, movers = self.options, ~self.over(), self.seats()
        games = playing.nonzero()[0]
        if shapes := bool(options.shaping_terms.functions):
            turns = np.arange(options.players if options.opponent is None else 1)
            payees = (movers[:, None] + turns) % options.players  # The mover comes first.
            seen_by = functools.partial(self._seen_by, self.every_game)
            worths = self._custom_rewards.potentials(seen_by, payees, self.episodes.terminated)
        before = self._seen_by(games, movers[games]) if options.reward_terms.functions else None
        self._run(actions, report)
        if before is not None:
            self._add_custom_rewards(games, before, actions, movers, report)
        if shapes:
            after = self._custom_rewards.potentials(seen_by, payees, self.episodes.terminated)
            gains = self._custom_rewards.shaping(worths, after)[games]
            report.rewards[games] += gains[:, 0]
            self.paid[games[:, None], payees[games]] += gains

    def _add_custom_rewards(
        self, games: Ints, before: Array, actions: Ints, movers: Ints, report: Report
    ) -> None:
        """Pay those of `games` that made a legal move. `before` has a board for each of `games`."""
        unpaid = report.flags[ILLEGAL].take(games)
        if self.undo_action is not None:
            unpaid |= actions.take(games) == self.undo_action
        if np.count_nonzero(unpaid):
            games, before = games[~unpaid], before[~unpaid]
        if not len(games):
            return

        def info() -> dict[str, Any]:
            rows = report.flags.take(games, 1), report.numbers.take(games, 1)
            return self.info(report.masks.take(games, 0), *rows)

        after = self._seen_by(games, movers.take(games))
        paid = self._custom_rewards.rewards(before, actions.take(games), after, info)
        report.rewards[games] += paid
        self.paid[games, movers.take(games)] += paid
        self._remember_rewards(games, paid)


def _spaces(options: Options[Any]) -> tuple[object, ...]:
    game, seen = options.game, (options.observation, options.mask_in_observation)
    return observation_box(game), game.action_count(), game.shown_space().shape, game.players, seen
