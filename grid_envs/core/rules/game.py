"""`Game`: the rules of a game, which are all that its author writes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from grid_envs.display.grid import GridScene, Look
from grid_envs.display.scene import Scene, Snapshot
from grid_envs.support.arrays import Array, Bools, Floats, Ints
from grid_envs.support.checks import brief

# Far from the seats, so that no slip in a seat's arithmetic gives one of them.
OVER = -101
"""What `play` or `resolve` returns when the game has ended."""

CHANCE = -102
"""What `play` returns when chance moves next."""

NO_MOVE = -1

BITS = "bits"
"""The kind of default observation that gives each bit of the board, the lowest first."""


class Use(NamedTuple):
    """What an env asks of its game, beside the rules.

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

    A board is an integer array that holds the whole state. `start`, `action_count`, `legal` and
    `play` are needed, and every other member has a default.

    `legal`, `play`, `odds`, `resolve`, `observe` and the methods that `SHAPING` and `OPPONENTS`
    name are compiled with Numba, with whatever methods and functions they call. They can read
    any attribute of `self` that is a number, string, tuple, array or None, be it a field, a class
    attribute or a property. So a `functools.cached_property` serves as a constant table.

    :param players: 1 to 10, as a class attribute or a field.
    :param OBSERVATIONS: The values of the `observation` option, the default first.
    :param SHAPING: Names of methods `(board, seat) -> float`, which become `shaping` terms.
    :param OPPONENTS: Names of methods `(board, seat, word, mask) -> action`, which become agents
        and move inside the compiled step. `word` is 64 random bits, and `mask` the legal actions.
        `NO_MOVE` stands for a random one.
    :param REWARDS: Names that replace the usual reward terms. `play` and `resolve` then pay their
        weighted sum, by `use.reward`.
    :param DEFAULTS: Other defaults for the common options, such as `{"illegal_reward": -10}`.
    :param START_CHANCES: For a random start: how many times `resolve` follows `start`.
    :param HIDDEN: Whether a seat's observation leaves out something that decides the game. Tools
        that look at the whole board, such as `mcts`, then refuse it. With None, a game that has its
        own `observe` is tried: it is hidden if two moves or outcomes from one position give
        different boards that some seat observes alike.
    :param CHECKED: False compiles with no bounds checks and no allocation. It is faster, but a
        mistake can then corrupt memory, and an error leaves the game where it stopped.
    :param FILLS_ALL: In a built-in game, True promises that `legal` and `observe` write every
        entry, which saves clearing their arrays. Any other game always gets cleared arrays.
    :param use: The `Use` that the env makes of the game. It is set before `__post_init__` runs.
    """

    players: int = 2
    OBSERVATIONS: ClassVar[tuple[str, ...]] = ("default",)
    SHAPING: ClassVar[tuple[str, ...]] = ()
    OPPONENTS: ClassVar[tuple[str, ...]] = ()
    REWARDS: ClassVar[tuple[str, ...]] = ()
    DEFAULTS: ClassVar[Mapping[str, object]] = {}
    START_CHANCES: ClassVar[int] = 0
    HIDDEN: ClassVar[bool | None] = None
    CHECKED: ClassVar[bool] = True
    FILLS_ALL: ClassVar[bool] = False
    use = Use()

    # The rules.

    @abstractmethod
    def start(self) -> Array:
        """The first board: an integer array of any shape. Seat 0 moves."""

    @abstractmethod
    def action_count(self) -> int:
        """How many actions there are, legal or not."""

    @abstractmethod
    def legal(self, board: Array, seat: int, mask: Bools) -> None:
        """Set the legal actions in an all-false mask. A game that goes on has at least one."""

    @abstractmethod
    def play(self, board: Array, seat: int, action: int, rewards: Floats) -> int:
        """Make a legal move in place, and add what each seat earns to `rewards`, which starts at 0.

        Return the next seat, which may be the same, or `OVER` or `CHANCE`.
        """

    def longest(self) -> int | None:
        """The most moves that a game can have, if there is a limit."""
        return None

    # Chance.

    def chance_count(self) -> int:
        """How many outcomes chance has."""
        return 0

    def odds(self, board: Array, seat: int, odds: Floats) -> None:
        """Set the weight of each outcome in an array of zeros. `seat` has just moved."""
        raise NotImplementedError("a game with chance must define it")

    def resolve(self, board: Array, seat: int, outcome: int, rewards: Floats) -> int:
        """Like `play`, for an outcome of chance. Return the next seat or `OVER`."""
        raise NotImplementedError("a game with chance must define it")

    # What a learner sees.

    def observation_space(self) -> spaces.Box:
        """The space that `observe` fills. By default: the flat board, then the seat as one-hot.

        A board whose numbers float32 would round, such as a bitboard, gives each cell's bits.
        """
        board = self.start()
        if self.use.observation == BITS:
            return spaces.Box(0, 1, (8 * board.nbytes + self.players,), np.float32)
        limits = np.iinfo(board.dtype)
        counts = [board.size, self.players]
        low = np.repeat(np.array([limits.min, 0], np.float32), counts)
        high = np.repeat(np.array([limits.max, 1], np.float32), counts)
        return spaces.Box(low, high)

    def observe(self, board: Array, seat: int, out: Array) -> None:
        """Fill a zeroed observation with the game as `seat` sees it."""
        if self._observes_bits:
            bits = 8 * board.itemsize
            for cell in range(board.size):
                for bit in range(bits):
                    out[cell * bits + bit] = np.int64(board.flat[cell]) >> bit & 1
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

    @property
    def _observes_bits(self) -> bool:
        return self.use.observation == BITS

    @property
    def _refuses_rounding(self) -> bool:
        """Where bits are on offer, whoever asks for the other kind accepts its rounding."""
        return BITS not in self.OBSERVATIONS

    def symmetries(self) -> Sequence[tuple[Ints, Ints]]:
        """Pairs `(cells, actions)`, the identity first, under which the rules stay the same.

        `cells` has the shape of the shown board, and holds the flat index of the old cell that
        each new one shows. `actions` holds the old action that each new one stands for.
        """
        shown = np.asarray(self.shown(self.start()))
        return [(np.arange(shown.size).reshape(shown.shape), np.arange(self.action_count()))]

    # Boards as users give and read them.

    def shown(self, board: Array) -> Array:
        """What `env.unwrapped.board` gives, if the board holds more, such as counts."""
        return board

    def shown_space(self) -> spaces.Box:
        """The space of what `shown` gives. By default it is as wide as the dtype."""
        shown = np.asarray(self.shown(self.start()))
        limits = np.iinfo(shown.dtype)
        return spaces.Box(limits.min, limits.max, shown.shape, shown.dtype.type)

    def load(self, shown: Array) -> Array:
        """The opposite of `shown`, for a start from a `"board"`. `ValueError` refuses one."""
        board = shown.astype(self.start().dtype)
        fits = board.shape == self.start().shape
        if not fits or np.asarray(self.shown(board)).tolist() != shown.tolist():
            raise ValueError(
                f"{type(self).__name__} can't take {brief(shown.tolist())} as its board: the "
                "values don't fit its dtype, or it defines shown but not load"
            )
        return board

    def mover(self, board: Array) -> int:
        """The seat to move on a board from `load`."""
        return 0

    def moves_to(self, shown: Array) -> Sequence[int] | None:
        """Legal moves that lead to a board, if a start from it should begin with those."""
        return None

    def shown_each(self, boards: Array) -> Array:
        """`shown`, for a batch. Define it if the loop is too slow."""
        if type(self).shown is Game.shown:
            return boards
        return np.array([self.shown(board) for board in boards])

    def load_each(self, shown: Array) -> Array:
        """`load`, for a batch. Define it if the loop is too slow."""
        return np.array([self.load(each) for each in shown])

    # Text and pictures.

    def action_name(self, action: int) -> str:
        """An action as a player would write it."""
        return str(action)

    def parse_action(self, text: str) -> int:
        """The action that a player's text names, legal or not. Other text is a `ValueError`."""
        names = [self.action_name(action) for action in range(self.action_count())]
        for spelling in (str, str.lower):
            if (wanted := spelling(text.strip())) in (spelt := list(map(spelling, names))):
                return spelt.index(wanted)
        raise ValueError(f"{brief(text)} is no move: they go from {names[0]} to {names[-1]}")

    def why_illegal(self, board: Array, seat: int, action: int) -> str:
        """Explain a masked-out action in a few words."""
        return f"{self.action_name(action)} can't be played in this position"

    def visible(self, board: Array, seat: int) -> Array:
        """For a hidden game: a board like this one, with all that `seat` may not see blanked.

        `play` draws it for a person in that seat. Without this method they get the observation.
        """
        return board

    def text(self, board: Array) -> str | None:
        """The board as text. By default it is drawn as a grid."""
        return None

    def look(self, board: Array) -> Look | None:
        """The names, marks, colours and labels that the default drawing uses."""
        return None

    def scene(self, board: Array, snapshot: Snapshot) -> Scene:
        """What draws a position: anything with the methods `text(color)` and `picture()`."""
        return GridScene(snapshot, self.look(board), self.text(board))

    # Optional compiled methods, of the form that `OPPONENTS` name.

    def opening_move(self, board: Array, seat: int, word: np.uint64, mask: Bools) -> int:
        """A random move for the `opening` option. `NO_MOVE` means any legal one."""
        return NO_MOVE

    def forced_move(self, board: Array, seat: int, word: np.uint64, mask: Bools) -> int:
        """A move that no other can beat, which a search plays at no cost, or else `NO_MOVE`.

        Without this method, a search with a model tries every move for a win on the spot. It does
        the same if, in some random games, this one passes such a win over or loses needlessly.
        """
        return NO_MOVE


def defines(game: Game, member: str) -> bool:
    """Whether a game has its own version of one of `Game`'s members."""
    own: Any = getattr(type(game), member)
    return own is not getattr(Game, member)
