"""`Game`: the rules of a game, which are all that its author writes."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from grid_envs.display.grid import GridScene, Look
from grid_envs.display.scene import Scene, Snapshot
from grid_envs.support.arrays import Array, Bools, Floats, Ints
from grid_envs.support.checks import brief

# These two are far from the seats, so that no slip in a seat's arithmetic gives one of them.
OVER = -101
"""What `play` or `resolve` returns when the game has ended."""

CHANCE = -102
"""What `play` returns when chance moves next."""

NO_MOVE = -1
"""What a method that chooses a move returns when it has no preference."""

BITS = "bits"
"""The kind of default observation that gives each bit of the board, the lowest first."""


class Use(NamedTuple):
    """The options of an env that its game may need to know, beside the rules.

    :param observation: One of the game's `OBSERVATIONS`.
    :param reward: The weight of each named reward.
    :param shaping: The weight of each named shaping term.
    :param opponents: The opponents that were given by name.
    :param opening: How many random moves a reset makes.
    """

    observation: str = ""
    reward: Mapping[str, float] = {}
    shaping: Mapping[str, float] = {}
    opponents: tuple[str, ...] = ()
    opening: int = 0


class Game(ABC):
    """The rules of a game. Subclass it as a frozen dataclass, whose fields are the env's options.

    A game needs four methods: `start`, `action_count`, `legal` and `play`. Every other member has
    a default. A board is an integer array that holds the whole state, and a seat is a player's
    number, from 0.

    Numba compiles `legal`, `play`, `odds`, `resolve`, `observe` and the methods that `SHAPING` and
    `OPPONENTS` name, with whatever methods and functions they call. Compiled code can read any
    attribute of `self` that is a number, string, tuple, array or None, be it a field, a class
    attribute or a property. So a `functools.cached_property` serves as a constant table.

    :param players: 1 to 10, as a class attribute or a field.
    :param START_CHANCES: For a random start: how many times chance moves after `start`.
    :param OBSERVATIONS: The values of the `observation` option, the default first.
    :param HIDDEN: Whether a seat's observation leaves out something that decides the game. Tools
        that look at the whole board, such as `mcts`, refuse a hidden game. With None, a game that
        has its own `observe` is tested: it is hidden if two moves or outcomes from one position
        give different boards that some seat observes alike.
    :param REWARDS: Names that replace the usual terms of the `reward` option. `play` and `resolve`
        then add the weighted sum of those terms to `rewards`, with the weights in `use.reward`.
    :param SHAPING: Names of methods `(board, seat) -> float`. Each is a potential, which the
        `shaping` option can name.
    :param OPPONENTS: Names of methods `(board, seat, word, mask) -> action`, which become agents
        and move inside the compiled step. `word` is 64 random bits, and `mask` marks the legal
        actions. Returning `NO_MOVE` plays a random legal action.
    :param DEFAULTS: Other defaults for the common options, such as `{"illegal_reward": -10}`.
    :param use: The env's options that the game may need, as a `Use`. The env sets it before
        `__post_init__` runs.
    :param CHECKED: False compiles with no bounds checks and no allocation. That is faster, but a
        mistake can then corrupt memory, and an error leaves the game where it stopped.
    :param FILLS_ALL: In a built-in game, True promises that `legal` and `observe` write every
        entry, which saves clearing their arrays. Any other game always gets cleared arrays.
    """

    # Required: the rules.

    @abstractmethod
    def start(self) -> Array:
        """The first board: an integer array of any shape. Seat 0 moves first."""

    @abstractmethod
    def action_count(self) -> int:
        """How many actions there are, legal or not."""

    @abstractmethod
    def legal(self, board: Array, seat: int, mask: Bools) -> None:
        """Mark the seat's legal actions in `mask`, which starts all false.

        A game that has not ended must have at least one legal action.
        """

    @abstractmethod
    def play(self, board: Array, seat: int, action: int, rewards: Floats) -> int:
        """Make a legal move in place, and add each seat's reward to `rewards`, which starts at 0.

        Return the next seat, which may be the same, or `OVER` or `CHANCE`.
        """

    # Optional, like all that follows: the number of players and the length of a game.

    players: int = 2

    def longest(self) -> int | None:
        """The most moves that a game can have, if there is a limit."""
        return None

    # Chance, such as dice and cards.

    START_CHANCES: ClassVar[int] = 0

    def chance_count(self) -> int:
        """How many outcomes chance has."""
        return 0

    def odds(self, board: Array, seat: int, odds: Floats) -> None:
        """Set the weight of each outcome in `odds`, which starts at 0. `seat` has just moved."""
        raise NotImplementedError("a game with chance must define it")

    def resolve(self, board: Array, seat: int, outcome: int, rewards: Floats) -> int:
        """Apply an outcome of chance, as `play` applies a move. Return the next seat or `OVER`."""
        raise NotImplementedError("a game with chance must define it")

    # Observations.

    OBSERVATIONS: ClassVar[tuple[str, ...]] = ("default",)

    def observation_space(self) -> spaces.Box:
        """The space that `observe` fills. By default: the flat board, then the seat as one-hot.

        If float32 would round the board's numbers, as in a bitboard, each cell is given as bits.
        """
        board = self.start()
        if self._observes_bits:
            return spaces.Box(0, 1, (8 * board.nbytes + self.players,), np.float32)
        limits = np.iinfo(board.dtype)
        counts = [board.size, self.players]
        low = np.repeat(np.array([limits.min, 0], np.float32), counts)
        high = np.repeat(np.array([limits.max, 1], np.float32), counts)
        return spaces.Box(low, high)

    def observe(self, board: Array, seat: int, out: Array) -> None:
        """Fill `out`, which starts at 0, with the game as `seat` sees it."""
        if self._observes_bits:
            bits = 8 * board.itemsize
            for cell in range(board.size):
                for bit in range(bits):
                    out[cell * bits + bit] = (np.int64(board.flat[cell]) >> bit) & 1
            out[board.size * bits + seat] = 1
            return
        for cell in range(board.size):
            out[cell] = board.flat[cell]
        out[board.size + seat] = 1
        if board.itemsize > 2 and self._refuses_rounding:
            for cell in range(board.size):
                if np.int64(out[cell]) != board.flat[cell]:
                    raise ValueError(
                        "the default observation, of float32, would round a number of the board: "
                        "set OBSERVATIONS = ('bits',) in the class, or define observe"
                    )

    def symmetries(self) -> Sequence[tuple[Ints, Ints]]:
        """Pairs `(cells, actions)`, the identity first, under which the rules stay the same.

        `cells` has the shape of the shown board, and holds the flat index of the old cell that
        each new cell shows. `actions` holds the old action that each new action stands for.
        """
        shown = np.asarray(self.shown(self.start()))
        return [(np.arange(shown.size).reshape(shown.shape), np.arange(self.action_count()))]

    # Hidden information.

    HIDDEN: ClassVar[bool | None] = None

    def visible(self, board: Array, seat: int) -> Array:
        """For a hidden game: a copy of the board, with all that `seat` may not see blanked.

        `ui.play` renders this board for a person in that seat. Without this method, the person
        sees the seat's observation.
        """
        return board

    # The env's options: rewards, shaping and opponents.

    REWARDS: ClassVar[tuple[str, ...]] = ()
    SHAPING: ClassVar[tuple[str, ...]] = ()
    OPPONENTS: ClassVar[tuple[str, ...]] = ()
    DEFAULTS: ClassVar[Mapping[str, object]] = {}
    use = Use()

    # Moves that the game suggests. These are compiled, and take what the `OPPONENTS` take.

    def opening_move(self, board: Array, seat: int, word: np.uint64, mask: Bools) -> int:
        """A random move for the `opening` option. `NO_MOVE` means any legal move."""
        return NO_MOVE

    def forced_move(self, board: Array, seat: int, word: np.uint64, mask: Bools) -> int:
        """A move that no other can beat, which a search plays at no cost, or else `NO_MOVE`.

        Without this method, a search with a model tries every move for an immediate win. The
        search does the same if, in some random games, this method misses an immediate win or
        loses needlessly.
        """
        return NO_MOVE

    # Boards as users give and read them.

    def shown(self, board: Array) -> Array:
        """The board as users see it in `env.unwrapped.board`, without such extras as counters."""
        return board

    def shown_space(self) -> spaces.Box:
        """The space of the boards that `shown` returns. By default it is as wide as their dtype."""
        shown = np.asarray(self.shown(self.start()))
        limits = np.iinfo(shown.dtype)
        return spaces.Box(limits.min, limits.max, shown.shape, shown.dtype.type)

    def load(self, shown: Array) -> Array:
        """The inverse of `shown`, for a start from a `"board"`. Raise `ValueError` to refuse it."""
        board = shown.astype(self.start().dtype)
        has_shape = board.shape == self.start().shape
        if has_shape and np.asarray(self.shown(board)).tolist() == shown.tolist():
            return board
        raise ValueError(
            f"{type(self).__name__} can't take {brief(shown.tolist())} as its board: the "
            "values don't fit its dtype, or it defines shown but not load"
        )

    def mover(self, board: Array) -> int:
        """The seat to move on a board that `load` returned."""
        return 0

    def moves_to(self, shown: Array) -> Sequence[int] | None:
        """Legal moves that lead to a board. If given, a start from that board replays them."""
        return None

    # Notation and rendering.

    def action_name(self, action: int) -> str:
        """An action as a player would write it."""
        return str(action)

    def parse_action(self, text: str) -> int:
        """The action that a player's text names, legal or not. Other text is a `ValueError`."""
        names = [self.action_name(action) for action in range(self.action_count())]
        wanted = text.strip()
        if wanted in names:
            return names.index(wanted)
        lowercase_names = [name.lower() for name in names]
        if wanted.lower() in lowercase_names:
            return lowercase_names.index(wanted.lower())
        raise ValueError(f"{brief(text)} is no move: they go from {names[0]} to {names[-1]}")

    def why_illegal(self, board: Array, seat: int, action: int) -> str:
        """Explain a masked-out action in a few words."""
        return f"{self.action_name(action)} can't be played in this position"

    def text(self, board: Array) -> str | None:
        """The board as text. By default the board is rendered as a grid."""
        return None

    def look(self, board: Array) -> Look | None:
        """The names, marks, colours and labels that the default renderer uses."""
        return None

    def scene(self, board: Array, snapshot: Snapshot) -> Scene:
        """The renderer of a position: any object with the methods `text(color)` and `picture()`."""
        return GridScene(snapshot, self.look(board), self.text(board))

    # Speed.

    CHECKED: ClassVar[bool] = True
    FILLS_ALL: ClassVar[bool] = False

    def shown_each(self, boards: Array) -> Array:
        """`shown`, for a batch. Define it if a Python loop over the boards is too slow."""
        if not defines(self, "shown"):
            return boards
        return np.array([self.shown(board) for board in boards])

    def load_each(self, shown: Array) -> Array:
        """`load`, for a batch. Define it if a Python loop over the boards is too slow."""
        return np.array([self.load(board) for board in shown])

    # What the default `observe` reads.

    @property
    def _observes_bits(self) -> bool:
        return self.use.observation == BITS

    @property
    def _refuses_rounding(self) -> bool:
        """A user who could have asked for bits, and chose numbers, has accepted their rounding."""
        return BITS not in self.OBSERVATIONS


def defines(game: Game, member: str) -> bool:
    """Whether a game has its own version of one of `Game`'s members."""
    return getattr(type(game), member) is not getattr(Game, member)


def field_names(game_class: type[Game]) -> list[str]:
    """Return the names of the options that a game adds."""
    if not dataclasses.is_dataclass(game_class):
        return []
    return [field.name for field in dataclasses.fields(game_class) if field.init]
