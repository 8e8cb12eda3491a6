"""What a family of games fills in. `Engine` builds everything else on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from gymnasium import spaces

from grid_envs.core.episode import new_episodes
from grid_envs.core.options import Options
from grid_envs.core.scene import Scene
from grid_envs.core.streams import fresh_streams
from grid_envs.core.symmetry import Symmetry
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct

OptionsT = TypeVar("OptionsT", bound=Options)


class Contract(ABC, Generic[OptionsT]):
    """The facts, arrays and methods of a batch of games that only its family can supply.

    The kernel is `KERNEL(rules, table, episodes, batch, commands, report, first, last) -> int`.
    It carries out one command in each game from `first` up to `last`, and fills in the report.
    """

    OPTIONS: ClassVar[type[Options]]
    KERNEL: ClassVar[Callable[..., int]]
    FLAGS: ClassVar[int]  # Rows of `Report.flags`.
    COUNTS: ClassVar[int]  # Rows of `Report.counts`.
    SAVED: ClassVar[tuple[str, ...]]  # The fields of the batch that a `State` holds, in order.
    START_OPTION: ClassVar[str]  # The key in `reset(options=...)` that gives a position.
    STARTS: ClassVar[Mapping[str, int]] = {}  # If there are more keys: how deeply each is nested.
    ENDED_START: ClassVar[str]  # Why a position can be over before the first step.
    SHAPES_IN_KERNEL: ClassVar[bool] = False  # Whether the kernel pays the named shaping terms.

    action_count: int
    undo_action: int | None = None  # The action that takes a move back, if there is one.
    rules: Struct
    table: Any  # Constant look-up data for the kernel.
    batch: Any  # A named tuple of arrays, a row per game, `streams` among them.

    def __init__(self, options: OptionsT, count: int) -> None:
        self.options = options
        self.count = count
        self.streams = fresh_streams(count)
        self.episodes = new_episodes(count)

    # What a family must define.

    @abstractmethod
    def box(self, observation: str) -> spaces.Box:
        """The space of one kind of observation."""

    @staticmethod
    @abstractmethod
    def info(mask: Bytes, flags: Any, counts: Any) -> dict[str, Any]:
        """Name the rows of a report, be they one game's values or arrays for the batch.

        It computes nothing: with `copy=False`, the rows are named once and then overwritten.
        """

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

    def board_box(self) -> spaces.Box:
        """The space of one position from `boards`. By default it is as wide as their dtype."""
        boards = self.boards()
        limits = np.iinfo(boards.dtype)
        return spaces.Box(limits.min, limits.max, boards.shape[1:], boards.dtype.type)

    def seats(self) -> Ints:
        """Who the next step's reward goes to in each game."""
        return np.zeros(self.count, np.int64)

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

    def _restored(self) -> None:
        """Rebuild whatever is derived from the saved arrays."""

    def _remember_pay(self, games: Ints, amounts: Floats) -> None:
        """Learn what reward functions added to the last move, so that undo can take it back."""

    def _shaping_boards(self, seats: Ints) -> Array:
        """What a user's reward or shaping function gets."""
        return self.boards()

    def _boards_to_pay(self, games: Ints, seats: Ints) -> Array:
        """The `_shaping_boards` of some of the games. A family may know a quicker way."""
        return self._shaping_boards(seats).take(games, 0)

    def _shaping_term(self, name: str, seats: Ints) -> Array:
        """A named potential of every game, as `seats` see it."""
        raise NotImplementedError

    def _named_potentials(self, seats: Ints) -> Floats:
        """The weighted sum of the named potentials of every game, as `seats` see it."""
        total = np.zeros(self.count, np.float64)
        for name, weight in self.options.shaping_terms.named.items():
            total += weight * self._shaping_term(name, seats)
        return total
