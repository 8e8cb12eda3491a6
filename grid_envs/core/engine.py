"""The batch-engine contract: a family supplies one step kernel, and every form drives it."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.crew import Crew
from grid_envs.compiled.jit import specialise
from grid_envs.compiled.pinning import pin
from grid_envs.core import shaping
from grid_envs.core.episode import IDLE, LOOK, RESTART, RESUME, RULE_FIELDS, Report, new_episodes
from grid_envs.core.options import Options
from grid_envs.core.scene import Scene
from grid_envs.core.state import State, load_state
from grid_envs.core.streams import fresh_streams, seeded_streams
from grid_envs.core.symmetry import Symmetry
from grid_envs.errors import IllegalMoveError
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct

OptionsT = TypeVar("OptionsT", bound=Options)


def rule_record(options: Options, fields: list[tuple[str, str]], **values: Any) -> Struct:
    """Pack the common options and a family's own `values` into the record that kernels read."""
    values |= {
        "rows": options.size[0],
        "cols": options.size[1],
        "observation": options.OBSERVATIONS.index(options.observation),
        "max_stall": options.max_stall,
        "illegal_reward": options.illegal_reward,
        "illegal_ends": options.illegal == "end",
    }
    dtype = np.dtype(RULE_FIELDS + fields, align=True)
    return np.array([tuple(values[name] for name in dtype.names or ())], dtype)[0]


class Engine(ABC, Generic[OptionsT]):
    """A batch of games of one family, under one set of options.

    A subclass sets `action_count`, `rules`, `table` and `batch`, then calls `_bind`. Its
    kernel is `KERNEL(rules, table, episodes, batch, commands, report, first, last) -> int`.
    """

    OPTIONS: ClassVar[type[Options]]
    START_OPTION: ClassVar[str]  # The key in `reset(options=...)` that gives a position.
    ENDED_START: ClassVar[str]  # Why a position can be over before the first step.
    KERNEL: ClassVar[Callable[..., int]]
    FLAGS: ClassVar[int]  # Rows of `Report.flags`.
    COUNTS: ClassVar[int]  # Rows of `Report.counts`.

    action_count: int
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
        self._crew: Crew | None = None
        self._plain = options.shaping is None and options.illegal != "raise"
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

    @abstractmethod
    def _load(self, games: Ints, position: Any) -> None:
        """Check a user's position and put it in `games`, ready for `RESUME`."""

    @abstractmethod
    def _saved(self) -> Sequence[Array]:
        """The arrays that hold the whole state."""

    @abstractmethod
    def _shaping_term(self, name: str, seats: Ints) -> Array:
        """A named potential of every game, as `seats` see it."""

    def _shaping_boards(self, seats: Ints) -> Array:
        """What a user's shaping function gets."""
        return self.boards()

    def seats(self) -> Ints:
        """Who the next step's reward goes to in each game."""
        return np.zeros(self.count, np.int64)

    def _restored(self) -> None:
        """Rebuild whatever is derived from the saved arrays."""

    # What the forms call.

    def new_report(self, features: int | None = None) -> Report:
        n = self.count
        return Report(
            np.empty((n, features or self._features), np.int8),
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

    def observations(self, flat: Bytes, masks: Bytes) -> Any:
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
    ) -> None:
        """Start `games` anew and fill their rows of the report. On an error, nothing changes."""
        position = self._position(options)
        with self.all_or_nothing(position is not None or self.calls_out):
            if seeds is not None:
                given = [j for j, seed in enumerate(seeds) if seed is not None]
                checked = [checks.integer("seed", seeds[j], 0) for j in given]
                self.streams[games[given]] = seeded_streams(checked)
            if position is not None:
                self._load(games, position)
            self._run(self._commands(games, RESTART if position is None else RESUME), report)
            if position is not None and self.episodes.terminated[games].any():
                raise ValueError(f"can't start from this {self.START_OPTION!r}: {self.ENDED_START}")

    def step(self, actions: Ints, report: Report) -> None:
        """Play checked actions and fill the report. A game that was over restarts instead."""
        if self._plain and not self.calls_out:
            self._run(actions, report)
            return
        playing = ~self.over()
        if self.options.illegal == "raise":
            self._refuse_illegal(actions, playing)
        with self.all_or_nothing(callable(self.options.shaping) or self.calls_out):
            if self.options.shaping is None:
                self._run(actions, report)
                return
            seats = self.seats()
            before = self.potentials(seats)
            self._run(actions, report)
            report.rewards[playing] += self.shaped(before, seats)[playing]

    def pin(self, actions: Ints, report: Report) -> None:
        """Make `step_pinned()` a quicker `step(actions, report)`, for one game and these arrays.

        While `pinned_is_direct`, it is the bare kernel, so `RESTART` serves as an action too.
        """
        self._pinned = actions, report
        self._bind()

    def look(self, report: Report) -> None:
        """Fill the report from the games as they stand."""
        self._call(self.rules, np.full(self.count, LOOK), report)

    def observe(self, games: Ints, observation: str | None = None) -> tuple[Bytes, Bytes]:
        """Observations of any kind, and masks, of `games`, as whoever moves next sees them."""
        kind = observation or self.options.observation
        shape = self.observation_shape if kind == self.options.observation else self.box(kind).shape
        rules = self.rules.copy()
        rules["observation"] = self.options.OBSERVATIONS.index(kind)
        report = self.new_report(int(np.prod(shape)))
        self._call(rules, self._commands(games, LOOK), report)
        return report.observations[games].reshape(-1, *shape), report.masks[games]

    def potentials(self, seats: Ints) -> Floats:
        return shaping.potentials(
            self.options.shaping,
            self.episodes.terminated,
            lambda: self._shaping_boards(seats),
            lambda name: self._shaping_term(name, seats),
        )

    def shaped(self, before: Floats, seats: Ints) -> Floats:
        """The shaping reward for the step from potentials `before` to now."""
        return self.options.gamma * self.potentials(seats) - before

    @contextmanager
    def all_or_nothing(self, may_fail: bool = True) -> Iterator[None]:
        """Put every game back if the block raises."""
        arrays = [*self._saved(), self.lengths] if may_fail else []
        backup = [(array, array.copy()) for array in arrays]
        try:
            yield
        except BaseException:
            for array, copy in backup:
                array[...] = copy
            self._restored()
            raise

    def get_state(self) -> State:
        return State.of(self.options.game(), [*self._saved(), self.lengths])

    def set_state(self, state: State) -> None:
        load_state(state, self.options.game(), [*self._saved(), self.lengths])
        self._restored()

    def close(self) -> None:
        if self._crew is not None:
            self._crew.close()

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
        self.observation_shape = self.box(self.options.observation).shape
        self._features = int(np.prod(self.observation_shape))
        games = (self.rules, self.table, self.episodes, self.batch)
        example = (*games, np.empty(0, np.int64), self.new_report())
        self._kernel = specialise(kernel, *example, 0, 0)
        if min(self.count, self.threads) > 1:
            self._crew = Crew(kernel, example, self.count, self.threads)
        if self._pinned is not None:
            self.step_pinned = functools.partial(self.step, *self._pinned)
            self.pinned_is_direct = self._plain and not self.calls_out
            if self.pinned_is_direct:
                self.step_pinned = pin(kernel, *games, *self._pinned)

    def _call(self, rules: Struct, commands: Ints, report: Report) -> int:
        table, episodes, batch = self.table, self.episodes, self.batch
        if self._crew is None:
            return self._kernel(rules, table, episodes, batch, commands, report, 0, self.count)
        return self._crew.run(rules, table, episodes, batch, commands, report)

    def _run(self, commands: Ints, report: Report) -> None:
        self._call(self.rules, commands, report)

    def _commands(self, games: Ints, command: int) -> Ints:
        commands = np.full(self.count, IDLE)
        commands[games] = command
        return commands

    def _position(self, options: Mapping[str, Any] | None) -> Any:
        if options is None:
            return None
        if not isinstance(options, Mapping) or options.keys() - {self.START_OPTION}:
            raise ValueError(
                f"reset options must be a dict whose only key is {self.START_OPTION!r}, "
                f"not {checks.brief(options)}"
            )
        return options.get(self.START_OPTION)

    def _refuse_illegal(self, actions: Ints, playing: Bools) -> None:
        games = np.flatnonzero(playing)
        illegal = games[self.masks(games)[np.arange(len(games)), actions[games]] == 0]
        if len(illegal):
            game, action = int(illegal[0]), int(actions[illegal[0]])
            where = f" in game {game}" if self.count > 1 else ""
            reason = self.why_illegal(game, action)
            raise IllegalMoveError(f"action {action} is illegal{where}: {reason}")
