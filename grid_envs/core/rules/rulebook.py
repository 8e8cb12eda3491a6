"""A game's rules in compiled form, and what can be read from a batch of its positions."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import kernel
from grid_envs.compiled.per_game.layouts import Scope
from grid_envs.compiled.per_game.methods import Choice, Method, MethodKind
from grid_envs.core.rules.game import NO_MOVE, OVER, Game, defines
from grid_envs.core.rules.options import GameT, Options
from grid_envs.core.rules.position import (
    HEADER,
    NOBODY,
    PHASE,
    TO_MOVE,
    TO_RESOLVE,
    TURN,
    WINNER,
    give_turn,
    legal,
    observe,
    potential,
    suggest,
)
from grid_envs.core.rules.prng import pick, random_bits
from grid_envs.errors import RulesError, is_out_of_memory
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words, struct

MAX_CHOICES = 2**15 - 1  # Of actions, and of outcomes.
_MAX_SHAPING = 16


class RewardWeights(NamedTuple):
    """The named terms of the `reward` option, reduced to the numbers that kernels use."""

    score_weight: float
    survival_reward: float
    win_reward: float
    loss_reward: float
    draw_reward: float
    forfeit_share: float  # The reward of each other seat when one seat forfeits.

    @classmethod
    def of(cls, options: Options[Game]) -> Self:
        """Work the numbers out. The term `"outcome"` gives a winner 1, and the losers share -1."""
        # A game with reward terms of its own adds their weighted sum to its score.
        named = {"score": 1.0} if options.game.REWARDS else options.reward_terms.named

        def weight(name: str) -> float:
            return float(named.get(name, 0))

        other_seats = max(options.players - 1, 1)
        # After a forfeit the other seats share a win, be it rewarded as an outcome or as a score.
        # Only in a game for two does a forfeit also make a winner.
        forfeit_win = weight("win") if other_seats == 1 else 0.0
        return cls(
            score_weight=weight("score"),
            survival_reward=weight("survival"),
            win_reward=weight("outcome") + weight("win"),
            loss_reward=weight("loss") - weight("outcome") / other_seats,
            draw_reward=weight("draw"),
            forfeit_share=(weight("outcome") + weight("score")) / other_seats + forfeit_win,
        )


class Rulebook(Generic[GameT]):
    """Compiles the methods of a game that a set of options needs.

    Positions are int8 rows `(n, width)`, whose parts `fields` names. The functions of `position.py`
    take their `rules` argument from either `rules` or `scope()`. Nothing compiles until it is used.
    """

    def __init__(self, options: Options[GameT]) -> None:
        self.options = options
        self.game = options.game
        self._board = first_board(self.game)
        self.box = observation_box(self.game)
        self.actions, self.outcomes = action_counts(self.game)
        self.reward_weights = RewardWeights.of(options)

        self._legal_offset = HEADER + 8 * self.game.players
        self._board_offset = self._legal_offset + _whole_words(self.actions)
        self.width = self._board_offset + _whole_words(self._board.nbytes)
        self._layout = self._position_dtype()

        shaping = options.shaping_terms.named
        if len(shaping) > _MAX_SHAPING:
            raise ValueError(f"shaping can name at most {_MAX_SHAPING} terms")
        self._values = self._kernel_values()
        self._methods: dict[str, Method] = {}
        self._shaping = [self.bound(name, MethodKind.RATES, np.zeros(1)) for name in shaping]
        self._rules = self._rule_methods()

    @functools.cached_property
    def rules(self) -> Struct:
        """The rules for a kernel that serves every game, and calls the methods by address."""
        addresses = {"odds": 0, "resolve": 0}  # A game with no chance never calls these two.
        addresses |= {name: method.address for name, method in self._rules.items()}
        shaping = np.array([method.address for method in self._shaping], np.int64)
        return struct(**self._values, **addresses, shaping_methods=_padded(shaping))

    def scope(self) -> Scope:
        """The rules for a kernel that is linked for this game, with its methods inlined."""
        methods = {name: Choice(name, [method]) for name, method in self._rules.items()}
        methods["shaping_methods"] = Choice("shaping", self._shaping)
        return Scope("rules", self._values | methods)

    @functools.cached_property
    def key(self) -> tuple[str, ...]:
        """A key that two rulebooks share only if their methods have the same code and values."""
        methods = (*self._rules.values(), *self._shaping)
        return (repr(self._board.tolist()), *(method.fingerprint() for method in methods))

    @functools.cached_property
    def first(self) -> Bytes:
        """The position of `Game.start`."""
        positions = np.zeros((1, self.width), np.int8)
        first = self.fields(positions)[0]
        first["board"] = self._board
        first["winner"] = NOBODY
        first["phase"] = TO_RESOLVE if self.game.START_CHANCES else TO_MOVE
        if not self.game.START_CHANCES:
            with self.naming_faults():
                self._rules["legal"].fill(first["board"], 0, first["legal"])
            if not first["legal"].any():
                raise RulesError(f"{self._name('legal')} sets no action on the board from start")
        position: Bytes = positions[0]
        return position

    def bound(
        self, name: str, kind: MethodKind = MethodKind.PICKS, out: Array | None = None
    ) -> Method:
        """One of the game's methods, whose last argument is like `out`, or by default a mask."""
        if name not in self._methods:
            like = np.zeros(self.actions, np.bool_) if out is None else out
            method = Method(self.game, name, kind, self._board, like, self.game.CHECKED)
            self._methods.setdefault(name, method)  # Another thread may be using its own by now.
        return self._methods[name]

    def method(self, name: str) -> int:
        """Compile a method that picks a move, and return the address that kernels call it by."""
        return self.bound(name).address

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Apply `name_fault` to any error from a block that calls the game's compiled methods."""
        try:
            yield
        except Exception as error:
            self.name_fault(error)
            raise

    def name_fault(self, error: Exception) -> None:
        """Raise `RulesError` in place of an error that came out of one of the game's methods."""
        raised = [name for name, method in self._methods.items() if method.raised()]
        if raised and not is_out_of_memory(error):
            raise RulesError(
                f"{self._name(raised[0])} raised {type(error).__name__}: {error}. "
                "grid_envs.check plays the rules as plain Python, which shows the line"
            ) from error

    # Making positions.

    def positions(self, boards: Array, turns: Ints) -> Bytes:
        """Positions from the game's own boards. One whose seat has no legal move has ended."""
        positions = np.zeros((len(boards), self.width), np.int8)
        self.fields(positions)["board"] = boards
        with self.naming_faults():
            _give_turns(self.rules, positions, turns.astype(np.int64))
        return positions

    def from_shown(self, shown: Array, turns: Ints | None = None) -> Bytes:
        """Positions from a user's boards. Without `turns`, the game's `mover` says who moves."""
        boards = self._loaded(shown)
        if turns is None:
            turns = np.array([self._mover(board) for board in boards])
        return self.positions(boards, turns)

    def adopt(self, positions: Bytes) -> Bytes:
        """Convert positions of the same rules under another `Use`, whose boards may be wider."""
        if positions.shape[1] == self.width:
            return positions
        adopted = np.zeros((len(positions), self.width), np.int8)
        adopted[:, : self._board_offset] = positions[:, : self._board_offset]
        boards = positions[:, self._board_offset :].view(self._board.dtype)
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
        """The observation of each position, as the matching entry of `seats` sees it."""
        observations = np.empty((len(positions), *self.box.shape), self.box.dtype)
        rows = observations.reshape(len(positions), self.box.low.size).view(np.int8)
        with self.naming_faults():
            _observe(self.rules, positions, seats.astype(np.int64), rows)
        return observations

    def potentials(self, positions: Bytes) -> Floats:
        """The weighted sum of the named shaping terms, `(n, players)`."""
        potentials = np.zeros((len(positions), self.game.players))
        if self.options.shaping_terms.named:
            with self.naming_faults():
                _fill_potentials(self.rules, positions, potentials)
        return potentials

    def suggestions(self, name: str, positions: Bytes, rng_states: Words) -> Ints:
        """What a method such as one of the game's `OPPONENTS` chooses in each position."""
        actions = np.empty(len(positions), np.int64)
        with self.naming_faults():
            _suggest(self.rules, self.method(name), positions, rng_states, actions)
        return actions

    # Internals.

    def _name(self, method: str) -> str:
        return f"{type(self.game).__name__}.{method}"

    def _position_dtype(self) -> np.dtype[np.void]:
        fields = {  # The format and the offset of each.
            "turn": ("i1", TURN),
            "phase": ("i1", PHASE),
            "winner": ("i1", WINNER),
            "scores": (("f8", (self.game.players,)), HEADER),
            "legal": (("?", (self.actions,)), self._legal_offset),
            "board": ((self._board.dtype, self._board.shape), self._board_offset),
        }
        formats, offsets = zip(*fields.values(), strict=True)
        return np.dtype(
            {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": self.width}
        )

    def _kernel_values(self) -> dict[str, object]:
        """What kernels read as attributes of `rules`, beside the methods."""
        shaping = self.options.shaping_terms.named
        # Only the built-in games have tests of their promise to write every entry.
        fills_all = self.options.family.is_built_in and self.game.FILLS_ALL
        return {
            "players": self.game.players,
            "actions": self.actions,
            "outcomes": self.outcomes,
            "has_chance": self.outcomes > 0,
            "start_chances": self.game.START_CHANCES,
            "legal_offset": self._legal_offset,
            "board_offset": self._board_offset,
            "width": self.width,
            "observation_bytes": self.box.low.nbytes,
            # A bool is a part of a scope's type, so each value would compile the kernel again.
            "clears_outputs": 0 if fills_all else 1,
            "is_shaped": bool(shaping),
            "shaping_count": len(shaping),
            "shaping_weights": _padded(np.array([*shaping.values()], np.float64)),
            **self.reward_weights._asdict(),
        }

    def _rule_methods(self) -> dict[str, Method]:
        rewards = np.zeros(self.game.players)
        observation = np.zeros(self.box.shape, self.box.dtype)
        methods = {
            "legal": self.bound("legal", MethodKind.FILLS),
            "play": self.bound("play", MethodKind.MOVES, rewards),
            "observe": self.bound("observe", MethodKind.FILLS, observation),
        }
        if self.outcomes:
            methods["odds"] = self.bound("odds", MethodKind.FILLS, np.zeros(self.outcomes))
            methods["resolve"] = self.bound("resolve", MethodKind.MOVES, rewards)
        return methods

    def _mover(self, board: Array) -> int:
        return checks.integer(self._name("mover"), self.game.mover(board), 0, self.game.players - 1)

    def _loaded(self, shown: Array) -> Array:
        boards = self.game.load_each(shown) if len(shown) else self._board[None][:0]
        if boards.shape[1:] != self._board.shape:
            raise RulesError(f"{self._name('load')} must return a board of the shape of start's")
        return boards


def observation_box(game: Game) -> spaces.Box:
    """A game's observation space, checked."""
    name = type(game).__name__
    box = game.observation_space()
    if not isinstance(box, spaces.Box) or not box.shape:
        raise RulesError(f"{name}.observation_space must return a Box with axes, not {box}")
    if defines(game, "observation_space") and not defines(game, "observe"):
        raise RulesError(f"{name} defines observation_space, so it must define observe too")
    return box


def first_board(game: Game) -> Array:
    """The board that a game's `start` returns, checked."""
    board = game.start()
    is_integer_array = isinstance(board, np.ndarray) and board.dtype.kind in "iu"
    if not is_integer_array or board.ndim == 0 or board.size == 0:
        raise RulesError(
            f"{type(game).__name__}.start must return a NumPy array of integers, "
            f"not {checks.brief(board)}"
        )
    return np.array(board, order="C")


def action_counts(game: Game) -> tuple[int, int]:
    """How many actions there are, and how many outcomes of chance."""
    name = type(game).__name__
    actions = checks.integer(f"{name}.action_count()", game.action_count(), 1, MAX_CHOICES)
    fewest = 1 if game.START_CHANCES > 0 else 0
    outcomes = checks.integer(f"{name}.chance_count()", game.chance_count(), fewest, MAX_CHOICES)
    return actions, outcomes


def _padded(terms: Array) -> Array:
    """Pad shaping terms to one length, so that one compiled kernel serves any number of them."""
    return np.pad(terms, (0, _MAX_SHAPING - len(terms)))


def _whole_words(size: int) -> int:
    """Round a number of bytes up to a multiple of 8."""
    return (size + 7) // 8 * 8


@kernel
def _give_turns(rules: Struct, positions: Bytes, turns: Ints) -> None:
    for i in range(len(positions)):
        positions[i, WINNER] = NOBODY
        if not give_turn(rules, positions[i], turns[i]):
            give_turn(rules, positions[i], OVER)
            positions[i, TURN] = turns[i]


@kernel
def _observe(rules: Struct, positions: Bytes, seats: Ints, rows: Bytes) -> None:
    for i in range(len(positions)):
        observe(rules, positions[i], seats[i], rows[i])


@kernel
def _fill_potentials(rules: Struct, positions: Bytes, potentials: Floats) -> None:
    for i in range(len(positions)):
        for seat in range(rules.players):
            potentials[i, seat] = potential(rules, positions[i], seat)


@kernel
def _suggest(
    rules: Struct, method: int, positions: Bytes, rng_states: Words, actions: Ints
) -> None:
    for i in range(len(positions)):
        bits = random_bits(rng_states, i)
        action = suggest(rules, method, positions[i], bits)
        actions[i] = pick(legal(rules, positions[i]), bits) if action == NO_MOVE else action
