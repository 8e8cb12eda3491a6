"""A game's rules in compiled form, and what can be read from a batch of its positions."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic

import numpy as np
from gymnasium import spaces

from grid_envs.compiled.jit import kernel
from grid_envs.compiled.per_game.layouts import Scope
from grid_envs.compiled.per_game.methods import Choice, Form, Method
from grid_envs.core.rules import position as at
from grid_envs.core.rules.game import NO_MOVE, OVER, Game, defines
from grid_envs.core.rules.options import GameT, Options
from grid_envs.core.rules.prng import pick, random_bits
from grid_envs.errors import RulesError, is_out_of_memory
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words, struct

MAX_CHOICES = 2**15 - 1  # Of actions, and of outcomes.
_MAX_SHAPING = 16


class Rulebook(Generic[GameT]):
    """Compiles what a set of options needs of its game.

    Positions are int8 rows `(n, width)`, whose parts `fields` names. The functions of `position.py`
    take the rules in either of two forms, `rules` or `scope`. Nothing compiles until one is used.
    """

    def __init__(self, options: Options[GameT]) -> None:
        self.options = options
        self.game = options.game
        self._methods: dict[str, Method] = {}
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
        self.pay = _pay(options)
        shaping = options.shaping_terms.named
        if len(shaping) > _MAX_SHAPING:
            raise ValueError(f"shaping can name at most {_MAX_SHAPING} terms")
        is_built_in = isinstance(options.family.game, str)  # No other game's promise is tested.
        self._values = {
            "players": players,
            "actions": self.actions,
            "outcomes": self.outcomes,
            "has_chance": self.outcomes > 0,
            "start_chances": self.game.START_CHANCES,
            "legal_at": legal_at,
            "board_at": self._board_at,
            "width": self.width,
            "observation_bytes": self.box.low.nbytes,
            "clears": int(not (is_built_in and self.game.FILLS_ALL)),
            "is_shaped": bool(shaping),
            "shaping_count": len(shaping),
            "shaping_weights": _padded(np.array([*shaping.values()], np.float64)),
            **self.pay,
        }
        self._shaping = [self.bound(name, Form.RATES, np.zeros(1)) for name in shaping]
        observation = np.zeros(self.box.shape, self.box.dtype)
        self._rules = {
            "legal": self.bound("legal", Form.FILLS),
            "play": self.bound("play", Form.MOVES, np.zeros(players)),
            "observe": self.bound("observe", Form.FILLS, observation),
        }
        if self.outcomes:
            self._rules["odds"] = self.bound("odds", Form.FILLS, np.zeros(self.outcomes))
            self._rules["resolve"] = self.bound("resolve", Form.MOVES, np.zeros(players))

    @functools.cached_property
    def rules(self) -> Struct:
        """The rules for a kernel that serves every game, and calls the methods by address."""
        addresses = {name: method.address for name, method in self._rules.items()}
        shaping = np.array([method.address for method in self._shaping], np.int64)
        methods = {"odds": 0, "resolve": 0, **addresses, "shaping_methods": _padded(shaping)}
        return struct(**self._values, **methods)

    def scope(self) -> Scope:
        """The rules for a kernel that is linked for this game, with its methods inlined."""
        methods = {name: Choice(name, [method]) for name, method in self._rules.items()}
        methods["shaping_methods"] = Choice("shaping", self._shaping)
        return Scope("rules", self._values | methods)

    @functools.cached_property
    def key(self) -> tuple[str, ...]:
        """Equal for two rulebooks only if their methods are, with every value that those read."""
        methods = (*self._rules.values(), *self._shaping)
        return (repr(self._board.tolist()), *(method.fingerprint() for method in methods))

    @functools.cached_property
    def first(self) -> Bytes:
        """The position of `Game.start`."""
        positions = np.zeros((1, self.width), np.int8)
        first = self.fields(positions)[0]
        first["board"] = self._board
        first["winner"] = at.NOBODY
        first["phase"] = at.TO_RESOLVE if self.game.START_CHANCES else at.TO_MOVE
        if not self.game.START_CHANCES:
            with self.naming_faults():
                self._rules["legal"].fill(first["board"], 0, first["legal"])
            if not first["legal"].any():
                raise RulesError(f"{self._name('legal')} sets no action on the board from start")
        position: Bytes = positions[0]
        return position

    def bound(self, name: str, form: Form = Form.PICKS, out: Array | None = None) -> Method:
        """One of the game's methods, for an array like `out`. By default that is a mask."""
        if name not in self._methods:
            like = np.zeros(self.actions, np.bool_) if out is None else out
            method = Method(self.game, name, form, self._board, like, self.game.CHECKED)
            self._methods.setdefault(name, method)  # Another thread may be using its own by now.
        return self._methods[name]

    def method(self, name: str) -> int:
        """Compile a method that picks a move, and return the address that kernels call it by."""
        return self.bound(name).address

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
        raised = [name for name, method in self._methods.items() if method.raised()]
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

    def suggestions(self, name: str, positions: Bytes, rng_states: Words) -> Ints:
        """What a method such as one of the game's `OPPONENTS` chooses in each position."""
        actions = np.empty(len(positions), np.int64)
        with self.naming_faults():
            _suggest(self.rules, self.method(name), positions, rng_states, actions)
        return actions

    # Internals.

    def _name(self, method: str) -> str:
        return f"{type(self.game).__name__}.{method}"

    def _loaded(self, shown: Array) -> Array:
        boards = self.game.load_each(shown) if len(shown) else self._board[None][:0]
        if boards.shape[1:] != self._board.shape:
            raise RulesError(f"{self._name('load')} must return a board of the shape of start's")
        return boards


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
    score, survival, outcome, win, loss, random_bits = (
        float(named.get(name, 0))
        for name in ("score", "survival", "outcome", "win", "loss", "draw")
    )
    rivals = max(options.players - 1, 1)
    return {
        "score_weight": score,
        "survival_pay": survival,
        "win_pay": outcome + win,
        "loss_pay": loss - outcome / rivals,
        "draw_pay": random_bits,
        # After a forfeit the others share a win, whether the rules or the outcome would pay that.
        "forfeit_share": (outcome + score) / rivals + win * (rivals == 1),
    }


def _padded(terms: Array) -> Array:
    """With one length for any number of shaping terms, so that one compiled kernel serves."""
    return np.pad(terms, (0, _MAX_SHAPING - len(terms)))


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
def _suggest(
    rules: Struct, method: int, positions: Bytes, rng_states: Words, actions: Ints
) -> None:
    for i in range(len(positions)):
        word = random_bits(rng_states, i)
        action = at.suggest(rules, method, positions[i], word)
        actions[i] = pick(at.legal(rules, positions[i]), word) if action == NO_MOVE else action
