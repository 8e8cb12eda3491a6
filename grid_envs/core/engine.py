"""The batch-engine contract: a family supplies one step kernel, and every form drives it."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import specialise
from grid_envs.compiled.pinning import pin
from grid_envs.compiled.step_threads import StepThreads
from grid_envs.core import terms
from grid_envs.core.episode import (
    IDLE,
    ILLEGAL,
    LOOK,
    RESTART,
    RESUME,
    RULE_FIELDS,
    Report,
    new_episodes,
)
from grid_envs.core.options import Options
from grid_envs.core.scene import Scene
from grid_envs.core.starts import Start, read_start
from grid_envs.core.state import State, load_state
from grid_envs.core.streams import fresh_streams, seeded_streams
from grid_envs.core.symmetry import Symmetry
from grid_envs.errors import IllegalMoveError
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct

OptionsT = TypeVar("OptionsT", bound=Options)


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
        "gamma": options.gamma,
        "illegal_ends": options.illegal == "end",
        "shaped": bool(options.shaping_terms.named),
    }
    weight_fields = [(name, "f8", (len(row),)) for name, row in weights.items()]
    # A field of the family's takes the place of a common one with the same name.
    by_name = {field[0]: field for field in (*RULE_FIELDS, *weight_fields, *fields)}
    dtype = np.dtype(list(by_name.values()), align=True)
    return np.array([tuple(values[name] for name in by_name)], dtype)[0]


rule_record = rule_struct  # Its name in the first release.


class Engine(ABC, Generic[OptionsT]):
    """A batch of games of one family, under one set of options.

    A subclass sets `action_count`, `rules`, `table` and `batch`, then calls `_bind`. Its
    kernel is `KERNEL(rules, table, episodes, batch, commands, report, first, last) -> int`.
    """

    OPTIONS: ClassVar[type[Options]]
    START_OPTION: ClassVar[str]  # The key in `reset(options=...)` that gives a position.
    STARTS: ClassVar[Mapping[str, int]] = {}  # If there are more keys: how deeply each is nested.
    ENDED_START: ClassVar[str]  # Why a position can be over before the first step.
    KERNEL: ClassVar[Callable[..., int]]
    FLAGS: ClassVar[int]  # Rows of `Report.flags`.
    COUNTS: ClassVar[int]  # Rows of `Report.counts`.
    SAVED: ClassVar[tuple[str, ...]]  # The fields of the batch that a `State` holds, in order.
    SHAPES_IN_KERNEL: ClassVar[bool] = False  # Whether the kernel pays the named shaping terms.

    action_count: int
    undo_action: int | None = None  # The action that takes a move back, if there is one.
    step_pinned: Callable[[], object]
    rules: Struct
    table: Any  # Constant look-up data for the kernel.
    batch: Any  # A named tuple of arrays, a row per game, `streams` among them.

    def __init__(self, options: OptionsT, count: int = 1, threads: int = 1) -> None:
        self.options = options
        self.count = count
        self.threads = threads
        self.streams = fresh_streams(count)
        self.episodes = new_episodes(count)
        self.lengths = np.zeros(count, np.int64)  # Steps so far, counted only under a step limit.
        self._threads: StepThreads | None = None
        shaping = options.shaping_terms
        self._asks_functions = bool(options.reward_terms.functions or shaping.functions)
        self._shapes_by_name = bool(shaping.named) and not self.SHAPES_IN_KERNEL
        self._plain = not (
            self._asks_functions or self._shapes_by_name or options.illegal == "raise"
        )
        self._pinned: tuple[Ints, Report] | None = None
        self.calls_out = False  # Whether `_run` calls code that may raise.

    @classmethod
    def build(cls, options: Mapping[str, Any], count: int = 1, threads: int = 1) -> Self:
        """Make an engine from a user's unchecked options."""
        return cls(cls.OPTIONS.parse(options), count, threads)  # type: ignore[arg-type]

    # What a family defines.

    @abstractmethod
    def box(self, observation: str) -> spaces.Box:
        """The space of one kind of observation."""

    @staticmethod
    @abstractmethod
    def info(mask: Bytes, flags: Any, counts: Any) -> dict[str, Any]:
        """Name the rows of a report, be they one game's values or arrays for the batch."""

    @abstractmethod
    def masks(self, games: Ints) -> Bytes:
        """The masks that a report would hold for `games`."""

    @abstractmethod
    def boards(self) -> Array:
        """A copy of every position, `(count, rows, cols)`, in the form that users see."""

    @abstractmethod
    def symmetries(self) -> list[Symmetry]:
        """The board's symmetries, identity first."""

    @abstractmethod
    def why_illegal(self, game: int, action: int) -> str:
        """Explain a masked-out action in a few words."""

    @abstractmethod
    def scene(self, game: int) -> Scene:
        """What there is to show of one game."""

    # What a family may define.

    def action_name(self, action: int) -> str:
        """A checked action, as a player would write it."""
        return str(action)

    def parse_action(self, text: str) -> int:
        """The action that a player's text names, legal or not. Other text is a `ValueError`."""
        names = {str(action): action for action in range(self.action_count)}
        if text.strip() not in names:
            raise ValueError(
                f"a move must be a number from 0 to {self.action_count - 1}, "
                f"not {checks.brief(text)}"
            )
        return names[text.strip()]

    def _load(self, games: Ints, position: Any) -> None:
        """Check a user's `START_OPTION` position and put it in `games`, ready for `RESUME`."""
        raise ValueError("this game can't start from a given position")

    def _load_start(self, option: str, games: Ints, position: Any) -> None:
        """`_load`, for a family with several `STARTS`."""
        self._load(games, position)

    def _load_each(self, option: str, games: Ints, positions: Any) -> None:
        """Put `positions[game]` in each of `games`."""
        for place, game in enumerate(games.tolist()):
            try:
                self._load_start(option, games[place : place + 1], positions[game])
            except (TypeError, ValueError) as error:
                raise type(error)(f"game {game}: {error}") from None

    def _saved(self) -> Sequence[Array]:
        """The arrays that hold the whole state."""
        return [*self.episodes, *(getattr(self.batch, name) for name in self.SAVED)]

    def _remember_pay(self, games: Ints, amounts: Floats) -> None:
        """Learn what reward functions added to the last move, so that undo can take it back."""

    def _shaping_term(self, name: str, seats: Ints) -> Array:
        """A named potential of every game, as `seats` see it."""
        raise NotImplementedError

    def _named_potentials(self, seats: Ints) -> Floats:
        """The weighted sum of the named potentials of every game, as `seats` see it."""
        total = np.zeros(self.count, np.float64)
        for name, weight in self.options.shaping_terms.named.items():
            total += weight * self._shaping_term(name, seats)
        return total

    def _shaping_boards(self, seats: Ints) -> Array:
        """What a user's shaping function gets."""
        return self.boards()

    def seats(self) -> Ints:
        """Who the next step's reward goes to in each game."""
        return np.zeros(self.count, np.int64)

    def _restored(self) -> None:
        """Rebuild whatever is derived from the saved arrays."""

    # What the forms call.

    @property
    def starts(self) -> Mapping[str, int]:
        """The reset options that give a position, and how deeply one position of each is nested."""
        return self.STARTS or {self.START_OPTION: 2 if self.START_OPTION == "board" else 1}

    def new_report(self, box: spaces.Box | None = None) -> Report:
        """Arrays for the kernel to fill, with observations from `box` if not the engine's own."""
        n, box = self.count, self._box if box is None else box
        return Report(
            np.empty((n, math.prod(box.shape)), box.dtype),
            np.empty((n, self.action_count), np.int8),
            np.empty(n),
            np.empty((self.FLAGS, n), np.bool_),
            np.empty((self.COUNTS, n), np.int64),
        )

    def observation_space(self, with_mask: bool = False) -> spaces.Space[Any]:
        box = self.box(self.options.observation)
        if not (with_mask or self.options.mask_in_observation):
            return box
        mask = spaces.Box(0, 1, (self.action_count,), np.int8)
        return spaces.Dict({"observation": box, "action_mask": mask})

    def observations(self, flat: Array, masks: Bytes) -> Any:
        """Give rows of a report the form of the observation space."""
        shaped = flat.reshape(flat.shape[:-1] + self.observation_shape)
        if self.options.mask_in_observation:
            return {"observation": shaped, "action_mask": masks.copy()}
        return shaped

    def over(self) -> Bools:
        over: Bools = self.episodes.terminated | self.episodes.truncated
        return over

    def reset(
        self,
        report: Report,
        games: Ints,
        seeds: Sequence[int | None] | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        start_each: bool = False,
    ) -> None:
        """Start `games` anew and fill their rows of the report. On an error, nothing changes.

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
                self._run(self._commands(games, RESTART), report)
            else:
                self._resume(start, games, report)

    def step(self, actions: Ints, report: Report) -> None:
        """Play checked actions and fill the report. A game that was over restarts instead."""
        if self._plain and not self.calls_out:
            self._run(actions, report)
            return
        playing = ~self.over()
        if self.options.illegal == "raise":
            self._refuse_illegal(actions, playing)
        with self.all_or_nothing(self._asks_functions or self.calls_out):
            seats = self.seats()
            shapes = self._shapes_by_name or self.options.shaping_terms.functions
            potentials = self._potentials(seats, self._shapes_by_name) if shapes else None
            boards = self._shaping_boards(seats) if self.options.reward_terms.functions else None
            self._run(actions, report)
            if boards is not None:
                self._pay_functions(boards, actions, seats, playing, report)
            if potentials is not None:
                gains = self.options.gamma * self._potentials(seats, self._shapes_by_name)
                report.rewards[playing] += (gains - potentials)[playing]

    def pin(self, actions: Ints, report: Report) -> None:
        """Make `step_pinned()` a quicker `step(actions, report)`, for one game and these arrays.

        While `pinned_is_direct`, it is the bare kernel, so `RESTART` serves as an action too.
        """
        self._pinned = actions, report
        self._bind()

    def look(self, report: Report) -> None:
        """Fill the report from the games as they stand."""
        self._call(self.rules, np.full(self.count, LOOK, np.int64), report)

    def observe(self, games: Ints, observation: str | None = None) -> tuple[Array, Bytes]:
        """Observations of any kind, and masks, of `games`, as whoever moves next sees them."""
        kind = observation or self.options.observation
        box = self._box if kind == self.options.observation else self.box(kind)
        rules = self.rules.copy()
        rules["observation"] = self.options.OBSERVATIONS.index(kind)
        commands, report = self._commands(games, LOOK), self.new_report(box)
        if box.dtype == self._box.dtype:
            self._call(rules, commands, report)
        else:  # The bound kernel checks no types, so let Numba pick the one for this dtype.
            arguments = (rules, self.table, self.episodes, self.batch, commands, report)
            type(self).KERNEL(*arguments, 0, self.count)
        return report.observations[games].reshape(-1, *box.shape), report.masks[games]

    def potentials(self, seats: Ints) -> Floats:
        """Each game's whole shaping potential, as `seats` see it."""
        return self._potentials(seats, bool(self.options.shaping_terms.named))

    def shaped(self, before: Floats, seats: Ints) -> Floats:
        """The shaping reward for the step from potentials `before` to now."""
        return self.options.gamma * self.potentials(seats) - before

    @contextmanager
    def all_or_nothing(self, may_fail: bool = True) -> Iterator[None]:
        """Put every game back if the block raises."""
        arrays = self._state_arrays() if may_fail else []
        backup = [(array, array.copy()) for array in arrays]
        try:
            yield
        except BaseException:
            for array, copy in backup:
                array[...] = copy
            self._restored()
            raise

    def get_state(self) -> State:
        return State.of(self.options.game(), self._state_arrays())

    def set_state(self, state: State) -> None:
        load_state(state, self.options.game(), self._state_arrays())
        self.episodes.numbers[:] += 1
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
        self._box = self.box(self.options.observation)
        self.observation_shape = self._box.shape
        games = (self.rules, self.table, self.episodes, self.batch)
        example = (*games, np.empty(0, np.int64), self.new_report())
        self._kernel = specialise(kernel, *example, 0, 0)
        if min(self.count, self.threads) > 1:
            self._threads = StepThreads(kernel, example, self.count, self.threads)
        if self._pinned is not None:
            self.step_pinned = functools.partial(self.step, *self._pinned)
            self.pinned_is_direct = self._plain and not self.calls_out
            if self.pinned_is_direct:
                self.step_pinned = pin(kernel, *games, *self._pinned)

    def _state_arrays(self) -> list[Array]:
        saved = [array for array in self._saved() if array is not self.episodes.numbers]
        return [*saved, self.lengths]

    def _call(self, rules: Struct, commands: Ints, report: Report) -> int:
        table, episodes, batch = self.table, self.episodes, self.batch
        if self._threads is None:
            return self._kernel(rules, table, episodes, batch, commands, report, 0, self.count)
        return self._threads.run(rules, table, episodes, batch, commands, report)

    def _run(self, commands: Ints, report: Report) -> None:
        self._call(self.rules, commands, report)

    def _commands(self, games: Ints, command: int) -> Ints:
        commands = np.full(self.count, IDLE, np.int64)
        commands[games] = command
        return commands

    def _resume(self, start: Start, games: Ints, report: Report) -> None:
        load = self._load_each if start.each else self._load_start
        load(start.option, games, start.position)
        self._run(self._commands(games, RESUME), report)
        ended = games[self.episodes.terminated[games]]
        if len(ended):
            where = f"game {ended[0]}: " if start.each else ""
            raise ValueError(f"{where}can't start from this {start.option!r}: {self.ENDED_START}")

    def _potentials(self, seats: Ints, with_names: bool) -> Floats:
        total = self._named_potentials(seats) if with_names else np.zeros(self.count, np.float64)
        for function, weight in self.options.shaping_terms.functions:
            boards = self._shaping_boards(seats)
            total = total + weight * terms.ask("shaping", function, self.count, boards)
        return np.where(self.episodes.terminated, 0.0, total)

    def _pay_functions(
        self, before: Array, actions: Ints, seats: Ints, playing: Bools, report: Report
    ) -> None:
        moved = playing & ~report.flags[ILLEGAL]
        if self.undo_action is not None:
            moved &= actions != self.undo_action
        games = np.flatnonzero(moved)
        if not len(games):
            return
        after, paid = self._shaping_boards(seats), np.zeros(len(games), np.float64)
        for function, weight in self.options.reward_terms.functions:
            info = self.info(
                report.masks.take(games, 0),
                report.flags.take(games, 1),
                report.counts.take(games, 1),
            )
            arguments = before.take(games, 0), actions.take(games), after.take(games, 0), info
            paid += weight * terms.ask("reward", function, len(games), *arguments)
        report.rewards[games] += paid
        self._remember_pay(games, paid)

    def _refuse_illegal(self, actions: Ints, playing: Bools) -> None:
        games = np.flatnonzero(playing)
        illegal = games[self.masks(games)[np.arange(len(games)), actions[games]] == 0]
        if len(illegal):
            game, action = int(illegal[0]), int(actions[illegal[0]])
            where = f" in game {game}" if self.count > 1 else ""
            reason = self.why_illegal(game, action)
            raise IllegalMoveError(f"action {action} is illegal{where}: {reason}")
