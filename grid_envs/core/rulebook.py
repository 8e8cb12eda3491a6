"""A game's rules in compiled form, and what can be read from a batch of its positions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic

import numpy as np
from gymnasium import spaces

from grid_envs.compiled import methods
from grid_envs.compiled.frames import Frame
from grid_envs.compiled.jit import kernel
from grid_envs.compiled.methods import FILLS, MOVES, PICKS, RATES
from grid_envs.core import position as at
from grid_envs.core.game import CHANCE, NO_MOVE, OVER, Game, defines
from grid_envs.core.options import GameT, Options
from grid_envs.core.streams import draw, pick
from grid_envs.errors import RulesError, is_out_of_memory
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words, struct

MAX_CHOICES = 2**15 - 1  # Of actions, and of outcomes.
_MAX_SHAPING = 16
_STAND_IN = np.zeros(1)  # For a method that fills no array.


class Rulebook(Generic[GameT]):
    """Compiles what a set of options needs of its game.

    `rules` is the struct that the kernels of `position.py` take, and `first` the position of
    `Game.start`. Positions are int8 rows `(n, width)`, whose parts `fields` names.
    """

    def __init__(self, options: Options[GameT]) -> None:
        self.options, self.game = options, options.game
        self._frames: dict[str, Frame] = {}
        self._board = first_board(self.game)
        self.box = observation_box(self.game)
        self.actions, self.outcomes = action_counts(self.game)
        players = self.game.players
        legal_at = at.HEADER + 8 * players
        self._board_at = legal_at + _whole_words(self.actions)
        self.width = self._board_at + _whole_words(self._board.nbytes)
        parts = {
            "turn": ("i1", at.TURN),
            "phase": ("i1", at.PHASE),
            "winner": ("i1", at.WINNER),
            "scores": (("f8", (players,)), at.HEADER),
            "legal": (("?", (self.actions,)), legal_at),
            "board": ((self._board.dtype, self._board.shape), self._board_at),
        }
        formats, offsets = zip(*parts.values(), strict=True)
        layout: Any = {"formats": formats, "offsets": offsets, "itemsize": self.width}
        self._layout = np.dtype({"names": list(parts)} | layout)
        self.rules = struct(
            players=players,
            actions=self.actions,
            outcomes=self.outcomes,
            legal_at=legal_at,
            clears=not self.game.FILLS_ALL,
            board_at=self._board_at,
            **self._bound_methods(),
            **_pay(options),
        )
        turn = CHANCE if self.game.START_CHANCES else 0
        self.first = self.positions(self._board[None], np.full(1, turn))[0]
        if self.first[at.PHASE] == at.ENDED:
            raise RulesError(f"{self._name('legal')} sets no action on the board from start")

    def method(self, name: str, form: int = PICKS, out: Array | None = None) -> int:
        """Compile one of the game's methods, and return the frame that kernels call it by."""
        if name not in self._frames:
            like = np.zeros(self.actions, np.bool_) if out is None else out
            try:
                bound = methods.bind(self.game, name, form, self._board, like, self.game.CHECKED)
            except methods.COMPILE_ERRORS as error:
                raise RulesError(f"{self._name(name)} can't be compiled: {error}") from error
            self._frames.setdefault(name, bound)  # Another thread may be using its own by now.
        return self._frames[name].address

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Around a kernel that calls the game: say in which method an exception arose."""
        try:
            yield
        except Exception as error:
            self.name_fault(error)
            raise

    def name_fault(self, error: Exception) -> None:
        """Raise `RulesError` in place of an error that came out of one of the game's methods."""
        raised = [name for name, frame in self._frames.items() if frame.raised()]
        if raised and not is_out_of_memory(error):
            raise RulesError(
                f"{self._name(raised[0])} raised {type(error).__name__}: {error}. "
                "grid_envs.check plays the rules as plain Python, which shows the line"
            ) from error

    # Making positions.

    def positions(self, boards: Array, turns: Ints) -> Bytes:
        """Positions from the game's own boards. One that leaves its seat no move has ended."""
        positions = np.zeros((len(boards), self.width), np.int8)
        self.fields(positions)["board"] = boards
        with self.naming_faults():
            _give_turns(self.rules, positions, turns.astype(np.int64))
        return positions

    def from_shown(self, shown: Array, turns: Ints | None = None) -> Bytes:
        """Positions from a user's boards, and the seats to move if the boards don't tell them."""
        boards = self._loaded(shown)
        if turns is None:
            movers, last = map(self.game.mover, boards), self.game.players - 1
            turns = np.array(
                [checks.integer(self._name("mover"), each, 0, last) for each in movers]
            )
        return self.positions(boards, turns)

    def adopt(self, positions: Bytes) -> Bytes:
        """Take in positions of the same rules under another `Use`, whose boards may hold more."""
        if positions.shape[1] == self.width:
            return positions
        adopted = np.zeros((len(positions), self.width), np.int8)
        adopted[:, : self._board_at] = positions[:, : self._board_at]
        boards = positions[:, self._board_at :].view(self._board.dtype)
        self.fields(adopted)["board"] = self._loaded(self.game.shown_each(boards))
        return adopted

    # Reading positions.

    def fields(self, positions: Bytes) -> Array:
        """A view with the fields `turn`, `phase`, `winner`, `scores`, `legal` and `board`."""
        fields: Array = positions.view(self._layout)[:, 0]
        return fields

    def shown(self, positions: Bytes) -> Array:
        """The boards as users see them."""
        if not len(positions):
            return self.shown(self.first[None])[:0]
        return np.array(self.game.shown_each(self.fields(positions)["board"]))

    def observe(self, positions: Bytes, seats: Array) -> Array:
        """The observation of each position, as its entry of `seats` sees it."""
        seen = np.empty((len(positions), *self.box.shape), self.box.dtype)
        rows = seen.reshape(len(positions), self.box.low.size).view(np.int8)
        with self.naming_faults():
            _observe(self.rules, positions, seats.astype(np.int64), rows)
        return seen

    def potentials(self, positions: Bytes) -> Floats:
        """The weighted sum of the named shaping terms, `(n, players)`."""
        found = np.zeros((len(positions), self.game.players))
        if self.options.shaping_terms.named:
            with self.naming_faults():
                _fill_potentials(self.rules, positions, found)
        return found

    def suggestions(self, name: str, positions: Bytes, streams: Words) -> Ints:
        """What a method such as one of the game's `OPPONENTS` chooses in each position."""
        actions = np.empty(len(positions), np.int64)
        with self.naming_faults():
            _suggest(self.rules, self.method(name), positions, streams, actions)
        return actions

    # Internals.

    def _name(self, method: str) -> str:
        return f"{type(self.game).__name__}.{method}"

    def _loaded(self, shown: Array) -> Array:
        boards = self.game.load_each(shown) if len(shown) else self._board[None][:0]
        if boards.shape[1:] != self._board.shape:
            raise RulesError(f"{self._name('load')} must return a board of the shape of start's")
        return boards

    def _bound_methods(self) -> dict[str, Any]:
        named, rewards = self.options.shaping_terms.named, np.zeros(self.game.players)
        if len(named) > _MAX_SHAPING:
            raise ValueError(f"shaping can name at most {_MAX_SHAPING} terms")
        room = (0, _MAX_SHAPING - len(named))
        shaping = np.array([self.method(name, RATES, _STAND_IN) for name in named], np.int64)
        return {
            "legal": self.method("legal", FILLS),
            "play": self.method("play", MOVES, rewards),
            "observe": self.method("observe", FILLS, np.zeros(self.box.shape, self.box.dtype)),
            "odds": self.outcomes and self.method("odds", FILLS, np.zeros(self.outcomes)),
            "resolve": self.outcomes and self.method("resolve", MOVES, rewards),
            "shaping_count": len(named),
            "shaping_methods": np.pad(shaping, room),
            "shaping_weights": np.pad(np.array([*named.values()], np.float64), room),
        }


def observation_box(game: Game) -> spaces.Box:
    """A game's observation space, checked."""
    box, name = game.observation_space(), type(game).__name__
    if not isinstance(box, spaces.Box) or not box.shape:
        raise RulesError(f"{name}.observation_space must return a Box with axes, not {box}")
    if defines(game, "observation_space") and not defines(game, "observe"):
        raise RulesError(f"{name} defines observation_space, so it must define observe too")
    return box


def first_board(game: Game) -> Array:
    """What a game's `start` gives, checked."""
    board = game.start()
    if not (isinstance(board, np.ndarray) and board.dtype.kind in "iu" and board.ndim * board.size):
        raise RulesError(
            f"{type(game).__name__}.start must return a NumPy array of integers, "
            f"not {checks.brief(board)}"
        )
    return np.array(board, order="C")


def action_counts(game: Game) -> tuple[int, int]:
    """How many actions there are, and how many outcomes of chance."""
    name, fewest = type(game).__name__, int(game.START_CHANCES > 0)
    actions = checks.integer(f"{name}.action_count()", game.action_count(), 1, MAX_CHOICES)
    return actions, checks.integer(
        f"{name}.chance_count()", game.chance_count(), fewest, MAX_CHOICES
    )


def _pay(options: Options[Game]) -> dict[str, float]:
    """What the named rewards come to. As an outcome, a win is 1 and the losers share -1."""
    # A game with reward terms of its own pays their weighted sum as its score.
    named = {"score": 1.0} if options.game.REWARDS else options.reward_terms.named
    score, survival, outcome, win, loss, draw = (
        named.get(name, 0.0) for name in ("score", "survival", "outcome", "win", "loss", "draw")
    )
    rivals = max(options.players - 1, 1)
    return {
        "score_weight": score,
        "survival_pay": survival,
        "win_pay": outcome + win,
        "loss_pay": loss - outcome / rivals,
        "draw_pay": draw,
        # After a forfeit the others share a win, whether the rules or the outcome would pay that.
        "forfeit_share": (outcome + score) / rivals + win * (rivals == 1),
    }


def _whole_words(size: int) -> int:
    return -(-size // 8) * 8


@kernel
def _give_turns(rules: Struct, positions: Bytes, turns: Ints) -> None:
    for i in range(len(positions)):
        positions[i, at.WINNER] = at.NOBODY
        if not at.go_on(rules, positions[i], turns[i]):
            at.go_on(rules, positions[i], OVER)
            positions[i, at.TURN] = turns[i]


@kernel
def _observe(rules: Struct, positions: Bytes, seats: Ints, rows: Bytes) -> None:
    for i in range(len(positions)):
        at.observe(rules, positions[i], seats[i], rows[i])


@kernel
def _fill_potentials(rules: Struct, positions: Bytes, found: Floats) -> None:
    for i in range(len(positions)):
        for seat in range(rules.players):
            found[i, seat] = at.potential(rules, positions[i], seat)


@kernel
def _suggest(rules: Struct, method: int, positions: Bytes, streams: Words, actions: Ints) -> None:
    for i in range(len(positions)):
        word = draw(streams, i)
        action = at.suggest(rules, method, positions[i], word)
        actions[i] = pick(at.legal(rules, positions[i]), word) if action == NO_MOVE else action
