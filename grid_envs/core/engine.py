"""The engine: a batch of games that one step kernel plays, and that every form drives."""

import functools
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import specialise
from grid_envs.compiled.pinning import PartlyPinned, pin
from grid_envs.compiled.step_threads import StepThreads
from grid_envs.core import consent
from grid_envs.core.actions import first_illegal
from grid_envs.core.contract import OptionsT
from grid_envs.core.episode import IDLE, LOOK, RESTART, RESUME, RULE_FIELDS, Report
from grid_envs.core.options import Options
from grid_envs.core.origin import named_in
from grid_envs.core.paying import Paying
from grid_envs.core.starts import Start, read_start
from grid_envs.core.state import State, load_state
from grid_envs.core.streams import seeded_streams
from grid_envs.errors import IllegalMoveError
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Ints, Struct

TWO_THREADS = "two threads are using this env at once: give each its own env, or hold a lock"
_FEW = 4  # If at most one game in so many restarts, a call for each beats a pass over the batch.


def rule_struct(options: Options, fields: Sequence[tuple[Any, ...]], **values: object) -> Struct:
    """Pack the common options and a family's own `values` into the struct that kernels read.

    `reward_weights` and `shaping_weights` follow the order of the options' lists of terms.
    """
    weights = {
        # Numba has no arrays of length 0 inside a struct.
        "reward_weights": options.reward_terms.weights(options.REWARD_TERMS) or [0.0],
        "shaping_weights": options.shaping_terms.weights(options.SHAPING_TERMS) or [0.0],
    }
    values |= weights | {
        "rows": options.size[0],
        "cols": options.size[1],
        "observation": options.OBSERVATIONS.index(options.observation),
        "max_stall": options.max_stall,
        "illegal_reward": options.illegal_reward,
        "gamma": options.discount,
        "illegal_ends": options.illegal == "end",
        "shaped": bool(options.shaping_terms.named),
    }
    weight_fields = [(name, "f8", (len(row),)) for name, row in weights.items()]
    # A field of the family's takes the place of a common one with the same name.
    by_name = {field[0]: field for field in (*RULE_FIELDS, *weight_fields, *fields)}
    dtype = np.dtype(list(by_name.values()), align=True)
    return np.array([tuple(values[name] for name in by_name)], dtype)[0]


rule_record = rule_struct  # Its name in the first release.


class Engine(Paying[OptionsT]):
    """A batch of games of one family, under one set of options.

    A subclass fills in the `Contract`. Its `__init__` sets `action_count`, `rules`, `table` and
    `batch`, and then calls `_bind`.
    """

    allowed = consent.Consent()  # What its maker consented to, which holds for later opponents too.
    step_pinned: Callable[[], object]
    # These two are compiled when they are first needed.
    _step_all: Callable[[tuple[Ints, Report]], int] | None
    _restart_each: Callable[[tuple[Ints, Report], Ints], int] | None

    def __init__(self, options: OptionsT, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count)
        self.threads, self.allowed = threads, consent.current()
        self.every_game = np.arange(count, dtype=np.int64)
        self.lengths = np.zeros(count, np.int64)  # Steps so far, counted only under a step limit.
        self.calls_out = False  # Whether `_run` calls code that may raise.
        # It is re-entrant, so a Ctrl-C that leaves it held doesn't lock the main thread out.
        self.in_use = threading.RLock()
        self._raises = options.illegal == "raise"
        self._step_threads: StepThreads | None = None
        self._pinned: tuple[Ints, Report] | None = None

    @classmethod
    def build(cls, options: Mapping[str, Any], count: int = 1, threads: int = 1) -> Self:
        """Make an engine from a user's unchecked options."""
        given = dict(options)
        trust = given.pop("trust", False)  # It is no option, so that no stored file can set it.
        checked: Any = cls.OPTIONS.parse(given)  # A class variable can't be typed `OptionsT`.
        with consent.consenting(trust, named_in(given, checked)):
            return cls(checked, count, threads)

    def configure(self, **changes: object) -> None:
        """Change options from the next step on, or refuse those that would change the game."""
        options = self.options.parse(self.options.as_dict() | changes)
        with consent.consenting(*self.allowed):
            other = type(self)(options, self.count, self.threads)
        spaces_differ = other.observation_space() != self.observation_space()
        if spaces_differ or options.game() != self.options.game():
            other.close()
            what = "observation space" if spaces_differ else "rules"
            raise ValueError(
                f"{', '.join(changes)} can't change, because the {what} would: make a new env"
            )
        other.set_state(self.get_state())
        other.episodes.numbers[:] = self.episodes.numbers
        self.close()
        vars(self).update(vars(other), in_use=self.in_use, _pinned=self._pinned)
        self._bind()

    # Spaces and reports.

    @property
    def starts(self) -> Mapping[str, int]:
        """The reset options that give a position, and how deeply one position of each is nested."""
        return self.STARTS or {self.START_OPTION: 2 if self.START_OPTION == "board" else 1}

    def observation_space(self, with_mask: bool = False) -> spaces.Space[Any]:
        box = self.box(self.options.observation)
        if not (with_mask or self.options.mask_in_observation):
            return box
        mask = spaces.Box(0, 1, (self.action_count,), np.int8)
        return spaces.Dict({"observation": box, "action_mask": mask})

    def new_report(self, box: spaces.Box | None = None) -> Report:
        """Arrays for the kernel to fill, with observations from `box` if not the engine's own."""
        n, box = self.count, self._observation_box if box is None else box
        return Report(
            np.empty((n, math.prod(box.shape)), box.dtype),
            np.empty((n, self.action_count), np.int8),
            np.empty(n, np.float64),
            np.empty((self.FLAGS, n), np.bool_),
            np.empty((self.COUNTS, n), np.int64),
        )

    def observations(self, flat: Array, masks: Bytes) -> Any:
        """Give one row or several of a report the form of the observation space."""
        shaped = flat.reshape(self._batch_shape if flat.ndim == 2 else self.observation_shape)
        if self.options.mask_in_observation:
            return {"observation": shaped, "action_mask": masks.copy()}
        return shaped

    def look(self, report: Report) -> None:
        """Fill the report from the games as they stand."""
        self._call(self.rules, np.full(self.count, LOOK, np.int64), report)

    def observe(self, games: Ints, observation: str | None = None) -> tuple[Array, Bytes]:
        """Observations of any kind, and masks, of `games`, as whoever moves next sees them."""
        kind = observation or self.options.observation
        box = self._observation_box if kind == self.options.observation else self.box(kind)
        rules = self.rules.copy()
        rules["observation"] = self.options.OBSERVATIONS.index(kind)
        commands, report = self._commands(games, LOOK), self.new_report(box)
        if box.dtype == self._observation_box.dtype:
            self._call(rules, commands, report)
        else:  # The bound kernel takes one dtype, so let Numba pick the one for this.
            arguments = (rules, self.table, self.episodes, self.batch, commands, report)
            type(self).KERNEL(*arguments, 0, self.count)
        return report.observations[games].reshape(-1, *box.shape), report.masks[games]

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
        start = read_start(options, self.starts, self.count if start_each else None)
        games = games.astype(np.int64, copy=False)
        with self.all_or_nothing(start is not None or self.calls_out):
            if seeds is not None:
                given = [j for j, seed in enumerate(seeds) if seed is not None]
                checked = [checks.integer("seed", seeds[j], 0) for j in given]
                self.streams[games[given]] = seeded_streams(checked)
            if start is None:
                self._run(self._commands(games, RESTART, LOOK), report)
            else:
                self._resume(start, games, report)
            self.lengths[games] = 0

    def restart_ended(self, report: Report, games: Ints) -> None:
        """Deal `games` anew and fill their rows of a report that is up to date for the others."""
        if self.calls_out or len(games) * _FEW > self.count:
            self._run_quickly(self._commands(games, RESTART), report)
            return
        if self._restart_each is None:
            self._restart_each = self._partly_pinned().on_each()
            self._restarts = np.full(self.count, RESTART, np.int64)
        self._restart_each((self._restarts, report), games)

    def step(self, actions: Ints, report: Report) -> None:
        """Play checked actions and fill the report. A game that was over restarts instead.

        Only one thread at a time may step an engine.
        """
        if self._raises:
            self.refuse_illegal(actions)
        if not self._is_direct:
            self._step_with_care(actions, report)
        elif self._step_all is not None:  # As `_run_quickly` would, less a call.
            self._step_all((actions, report))
        else:
            self._run_quickly(actions, report)

    def refuse_illegal(self, actions: Ints) -> None:
        """Raise `IllegalMoveError` if the action of a game that isn't over is masked out."""
        game = first_illegal(self.masks(self.every_game), actions, self.episodes.truncated)
        if game is not None:
            action, where = int(actions[game]), f" in game {game}" if self.count > 1 else ""
            reason = self.why_illegal(game, action)
            raise IllegalMoveError(f"action {action} is illegal{where}: {reason}")

    def pin(self, actions: Ints, report: Report) -> None:
        """Make `step_pinned()` a quicker `step(actions, report)`, for one game and these arrays.

        It leaves `illegal="raise"` to its caller. While `pinned_is_direct`, it is the bare kernel,
        so `RESTART` serves as an action too.
        """
        self._pinned = actions, report
        self._bind()

    @contextmanager
    def all_or_nothing(self, may_fail: bool = True) -> Iterator[None]:
        """Put every game back if the block raises, and refuse a second thread until it ends."""
        if not self.in_use.acquire(blocking=False):
            raise RuntimeError(TWO_THREADS)
        try:
            backup = [array.copy() for array in self._state_arrays] if may_fail else []
            try:
                yield
            except BaseException:
                for array, copy in zip(self._state_arrays, backup, strict=False):
                    array[...] = copy
                self._restored()
                raise
        finally:
            self.in_use.release()

    # Saving and copying.

    def get_state(self) -> State:
        return State.of(self.options.game(), self._state_arrays)

    def set_state(self, state: State) -> None:
        load_state(state, self.options.game(), self._state_arrays)
        self.episodes.numbers[:] += 1
        self._restored()

    @contextmanager
    def lent(self, game: int, single: "Engine[Any]") -> Iterator[None]:
        """Let an engine of one game, with the same options, play as `game` during the block."""
        pairs = list(zip(self._saved(), single._saved(), strict=True))
        with self.all_or_nothing(may_fail=False):
            for ours, theirs in pairs:
                theirs[0] = ours[game]
            single._restored()
            yield
            if not all(np.array_equal(ours[game], theirs[0]) for ours, theirs in pairs):
                for ours, theirs in pairs:
                    ours[game] = theirs[0]
                self._restored()

    def close(self) -> None:
        """Release what the engine holds, such as an opponent's process."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Copies rebuild the engine, so they share its tables and compiled code.
        arguments = (self.options.as_dict(), self.count, self.threads)
        return self.build, arguments, self.get_state()

    def __setstate__(self, state: State) -> None:
        self.set_state(state)

    # Internals.

    def _bind(self) -> None:
        """Prepare the kernel. Call again when the batch's arrays or `calls_out` change."""
        kernel = type(self).KERNEL
        self._observation_box = self.box(self.options.observation)
        self.observation_shape = self._observation_box.shape
        self._batch_shape = (-1, *self.observation_shape)
        saved = [array for array in self._saved() if array is not self.episodes.numbers]
        self._state_arrays = [*saved, self.lengths]
        self._is_direct = not (self.pays_in_python or self.calls_out)
        games = (self.rules, self.table, self.episodes, self.batch)
        example = (*games, self.every_game, self.new_report())
        self._kernel = specialise(kernel, *example, 0, 0)
        self._step_all = self._restart_each = None
        if min(self.count, self.threads) > 1:
            self._step_threads = StepThreads(kernel, example, self.count, self.threads)
        if self._pinned is not None:
            self.pinned_is_direct = self._is_direct
            if self._is_direct:
                self.step_pinned = pin(kernel, *games, *self._pinned)
            else:
                self.step_pinned = functools.partial(self._step_with_care, *self._pinned)

    def _partly_pinned(self) -> PartlyPinned:
        games = (self.rules, self.table, self.episodes, self.batch)
        return PartlyPinned(type(self).KERNEL, games, (self.every_game, self.new_report()))

    def _call(self, rules: Struct, commands: Ints, report: Report) -> int:
        table, episodes, batch = self.table, self.episodes, self.batch
        if self._step_threads is None:
            return self._kernel(rules, table, episodes, batch, commands, report, 0, self.count)
        return self._step_threads.run(rules, table, episodes, batch, commands, report)

    def _run(self, commands: Ints, report: Report) -> None:
        self._call(self.rules, commands, report)

    def _run_quickly(self, commands: Ints, report: Report) -> None:
        """`_run`, without converting the engine's own arrays anew where that can be avoided."""
        if self.calls_out or self._step_threads is not None:
            self._run(commands, report)
            return
        if self._step_all is None:
            self._step_all = self._partly_pinned().on_first(self.count)
        self._step_all((commands, report))

    def _step_with_care(self, actions: Ints, report: Report) -> None:
        """A step that calls a user's function or an opponent, either of which may fail."""
        with self.all_or_nothing():
            if self.pays_in_python:
                self._run_and_pay(self._run_quickly, actions, report)
            else:
                self._run(actions, report)

    def _commands(self, games: Ints, command: int, others: int = IDLE) -> Ints:
        commands = np.full(self.count, others, np.int64)
        commands[games] = command
        return commands

    def _resume(self, start: Start, games: Ints, report: Report) -> None:
        load = self._load_each if start.each else self._load_start
        load(start.option, games, start.position)
        self._run(self._commands(games, RESUME, LOOK), report)
        ended = games[self.episodes.terminated[games]]
        if len(ended):
            where = f"game {ended[0]}: " if start.each else ""
            raise ValueError(f"{where}can't start from this {start.option!r}: {self.ENDED_START}")
