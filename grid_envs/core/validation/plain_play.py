"""Random games through a game's rules as plain Python, with every method's answer checked."""

from typing import NamedTuple

import numpy as np

from grid_envs.core.rules.game import CHANCE, NO_MOVE, OVER, Game, defines
from grid_envs.core.rules.rulebook import action_counts, first_board, observation_box
from grid_envs.core.rules.symmetry import declared_symmetries
from grid_envs.core.validation.guarded_game import GuardedGame
from grid_envs.core.validation.symmetry_check import as_typed
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Floats

_MAX_MOVES = 10_000  # In a game that doesn't define `longest`.
_MAX_ROUTE_MOVES = 6  # `moves_to` is tested only so far, since each position takes a replay.


class Result(NamedTuple):
    """What a call of `play` or `resolve` gave."""

    board: Array
    rewards: Floats
    next_turn: int  # A seat, `OVER` or `CHANCE`.


class Views(NamedTuple):
    """What each seat gets from one position."""

    observations: list[Array]
    potentials: Floats  # The sum of all the shaping terms.


class Transition(NamedTuple):
    """One move or one outcome of chance, with what the rules said before it."""

    weights: Array  # The mask of legal actions, or the probabilities of the outcomes.
    views: Views | None  # None before an outcome of chance.
    choice: int
    result: Result


class PlainPlay:
    """Plays a game at random, and raises `RulesError` at the first wrong answer of a method."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._first = first_board(game)
        self._box = observation_box(game)
        self._actions, self._outcomes = action_counts(game)
        declared_symmetries(game)
        self._rules = GuardedGame(game)
        self._check_constants()

    def episode(self, rng: np.random.Generator) -> list[Transition]:
        """Play one game to its end."""
        self._rules.moves = []
        transitions = []
        board = self._first
        seat = 0
        chances_left = self._game.START_CHANCES  # How many times chance moves before a seat does.
        while seat != OVER:
            if chances_left:
                transition = self._random_outcome(board, seat, rng)
            else:
                transition = self._random_move(board, seat, rng)
            transitions.append(transition)
            board, _, next_turn = transition.result
            if next_turn == CHANCE:
                chances_left = 1
            else:
                chances_left = max(chances_left - 1, 0)
                seat = next_turn
            if seat != OVER:
                self._check_length(chances_left)
        self._views(board)
        return transitions

    def _check_constants(self) -> None:
        """Check the methods that take no board."""
        rules = self._rules
        longest = self._game.longest()
        if longest is not None:
            is_count = checks.is_integer(longest) and longest > 0
            rules.require(is_count, "longest", f"must give None or a count, not {longest!r}")
        is_fixed = all(np.array_equal(self._game.start(), self._first) for _ in range(20))
        rules.require(is_fixed, "start", "gives different boards: use START_CHANCES for that")
        for action in range(self._actions):
            name = rules.call("action_name", action)
            is_read = rules.call("parse_action", name) == action
            rules.require(is_read, "action_name", f"gives {name!r} for {action}, read as another")

    def _check_length(self, chances_left: int) -> None:
        """Refuse a game that goes on after its last possible move. Chance may still end it."""
        most = self._game.longest() or _MAX_MOVES
        if len(self._rules.moves) >= most + chances_left:
            raise self._rules.error(
                "play",
                f"has not ended a game in {most:,} moves: if one can be longer, say so in longest",
            )

    # Moves and chance.

    def _random_outcome(self, board: Array, seat: int, rng: np.random.Generator) -> Transition:
        odds = self._rules.fill("odds", board, seat, np.zeros(self._outcomes))
        is_sound = odds.min() >= 0 and 0 < odds.sum() < np.inf
        self._rules.require(is_sound, "odds", "must be finite, none below 0 and one above")
        probabilities = odds / odds.sum()
        outcome = int(rng.choice(self._outcomes, p=probabilities))
        result = self._apply("resolve", board, seat, outcome)
        return Transition(probabilities, None, outcome, result)

    def _random_move(self, board: Array, seat: int, rng: np.random.Generator) -> Transition:
        mask = self._mask(board, seat)
        self._rules.require(mask.any(), "legal", "sets no action, though the game is not OVER")
        self._check_suggestions(board, seat, mask)
        views = self._views(board)
        action = int(rng.choice(np.flatnonzero(mask)))
        self._rules.moves.append(action)
        shown = self._shown(board)
        if defines(self._game, "load") or not defines(self._game, "shown"):
            self._check_load(board, shown, seat, mask, action)
        self._check_moves_to(shown)
        return Transition(mask, views, action, self._apply("play", board, seat, action))

    def _mask(self, board: Array, seat: int) -> Bools:
        return self._rules.fill("legal", board, seat, np.zeros(self._actions, np.bool_))

    def _apply(self, method: str, board: Array, seat: int, choice: int) -> Result:
        """Call `play` or `resolve` on a copy of the board."""
        rewards = np.zeros(self._game.players)
        self._rules.refuse_overflow(method, board, (seat, choice), rewards)
        board = board.copy()
        next_turn = self._rules.call(method, board, seat, choice, rewards)
        if next_turn not in (*range(self._game.players), OVER):
            self._require_chance(method, next_turn)
        fault = f"gives the rewards {rewards}, which are not all finite"
        self._rules.require(np.isfinite(rewards).all(), method, fault)
        return Result(board, rewards, int(next_turn))

    def _require_chance(self, method: str, next_turn: object) -> None:
        """What is neither a seat nor `OVER` must be `CHANCE`, in a place where chance may move."""
        rules = self._rules
        seats = f"a seat from 0 to {self._game.players - 1}"
        if next_turn != CHANCE:
            value = next_turn.item() if isinstance(next_turn, np.generic) else next_turn
            raise rules.error(method, f"returned {value!r}: give {seats}, OVER or CHANCE")
        if method == "resolve":
            raise rules.error(
                method,
                f"returned CHANCE, which only play may: give {seats} or OVER. Let one outcome "
                "stand for several events, or count those before the first move in START_CHANCES",
            )
        rules.require(self._outcomes, method, "returned CHANCE, but chance_count gives no outcomes")

    def _check_suggestions(self, board: Array, seat: int, mask: Bools) -> None:
        """`forced_move`, and the game's own opponents that the env uses, must move legally."""
        opponents = [name for name in self._game.OPPONENTS if name in self._game.use.opponents]
        bits = np.uint64(len(self._rules.moves))
        for name in (*opponents, "forced_move"):
            action = self._rules.query(name, board, seat, bits, mask.copy())
            is_legal = action in (NO_MOVE, *np.flatnonzero(mask))
            self._rules.require(is_legal, name, "gives an illegal move")

    # Observations and rendering.

    def _views(self, board: Array) -> Views:
        """Every seat's observation and potential. This also renders the board."""
        rules = self._rules
        seats = range(self._game.players)
        blank = np.zeros(self._box.shape, self._box.dtype)
        observations = [rules.fill("observe", board, seat, blank.copy()) for seat in seats]
        for observation in observations:
            rules.require_within("observe", observation, self._box, "observation_space")
        potentials = np.zeros(len(seats))
        for name in self._game.SHAPING:
            term = np.array([rules.query(name, board, seat) for seat in seats], float)
            rules.require(np.isfinite(term).all(), name, "is not finite")
            potentials += term
        self._check_rendering(board)
        return Views(observations, potentials)

    def _check_rendering(self, board: Array) -> None:
        rules = self._rules
        rules.query("text", board)
        rules.query("look", board)
        if not defines(self._game, "visible"):
            return
        for seat in range(self._game.players):
            visible = rules.call("visible", board.copy(), seat)
            self._require_board("visible", visible)
            for method in ("shown", "text", "look"):
                rules.query(method, visible)

    # Boards as users give and read them.

    def _require_board(self, method: str, answer: object) -> None:
        shape = self._first.shape
        is_board = isinstance(answer, np.ndarray) and answer.shape == shape
        self._rules.require(is_board, method, f"must return a board of the shape {shape}")

    def _shown(self, board: Array) -> Array:
        """The board as users see it, which must be the same alone and in a batch."""
        rules = self._rules
        shown = np.asarray(rules.query("shown", board))
        rules.require_within("shown", shown, self._game.shown_space(), "shown_space")
        is_alike = np.array_equal(rules.call("shown_each", board[None].copy()), shown[None])
        rules.require(is_alike, "shown_each", "gives other boards than shown")
        return shown

    def _check_load(self, board: Array, shown: Array, seat: int, mask: Bools, action: int) -> None:
        """The board that `load` makes of `shown` must play like the original board."""
        rules = self._rules
        loaded = rules.call("load", as_typed(shown))
        self._require_board("load", loaded)
        is_alike = np.array_equal(rules.call("load_each", as_typed(shown)[None]), loaded[None])
        rules.require(is_alike, "load_each", "gives other boards than load")

        loaded = loaded.astype(board.dtype)
        fault = "is not the opposite of shown: the board plays differently"
        rules.require(np.array_equal(self._mask(loaded, seat), mask), "load", fault)
        expected = self._apply("play", board, seat, action)
        result = self._apply("play", loaded, seat, action)
        plays_alike = (
            np.array_equal(self._game.shown(result.board), self._game.shown(expected.board))
            and np.allclose(result.rewards, expected.rewards)
            and result.next_turn == expected.next_turn
        )
        rules.require(plays_alike, "load", fault)

    def _check_moves_to(self, shown: Array) -> None:
        """The moves that `moves_to` gives for an early board must lead to that board."""
        rules = self._rules
        if self._outcomes or len(rules.moves) > _MAX_ROUTE_MOVES:
            return
        moves = rules.call("moves_to", as_typed(shown))
        if moves is None:
            return
        board = self._first
        seat = 0
        fault = f"gives {list(moves)}, which doesn't lead to its board by legal moves"
        for action in moves:
            rules.require(seat != OVER, "moves_to", fault)
            rules.require(action in np.flatnonzero(self._mask(board, seat)), "moves_to", fault)
            board, _, seat = self._apply("play", board, seat, action)
        rules.require(np.array_equal(self._game.shown(board), shown), "moves_to", fault)
