"""`check`: random games through a game's rules as plain Python, and the same games compiled."""

import contextlib
import inspect
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from grid_envs.compiled import digest
from grid_envs.compiled.jit import kernel
from grid_envs.core import position as at
from grid_envs.core.game import CHANCE, NO_MOVE, OVER, Game, defines
from grid_envs.core.making import make_options
from grid_envs.core.rulebook import Rulebook, action_counts, first_board, observation_box
from grid_envs.core.symmetry import symmetries_of
from grid_envs.errors import RulesError
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Struct

_MOST_MOVES = 10_000  # In a game that doesn't say how long it can be.


class _Step(NamedTuple):
    """A call of `play` or `resolve`, and what the methods gave around it, by their names."""

    method: str
    choice: int
    before: dict[str, Any]
    after: Floats  # The rewards, then the next seat.
    board: Array


def check(id: str, episodes: int = 20, /, **options: object) -> None:
    """Play random games, and raise `RulesError` at the first thing that is wrong with the rules.

    The games run as plain Python first, `numba.njit` helpers included, so `print`, a debugger and
    tracebacks work. The compiled rules then have to play them alike.
    """
    chosen = make_options(id, **options)
    chosen = chosen.changed(shaping=dict.fromkeys(chosen.game.SHAPING, 1.0) or None)
    game, count = chosen.game, checks.integer("episodes", episodes, 1)
    with _helpers_uncompiled(game), np.errstate(over="ignore"):  # Machine integers wrap too.
        trial = _Trial(game)
        played = [list(trial.episode(np.random.default_rng(seed))) for seed in range(count)]
    book = Rulebook(chosen)
    for steps in played:
        with book.naming_faults():
            trial.compare(book, steps)
    worst = min(step.after[:-1].min() for steps in played for step in steps)
    if (chosen.illegal, chosen.reward) == ("end", "score") and worst < chosen.illegal_reward:
        warnings.warn(
            f"the rules can pay {worst:g}, so a learner would rather forfeit by an illegal move, "
            f"which pays {chosen.illegal_reward:g}: give illegal_reward a lower value in DEFAULTS",
            stacklevel=2,
        )


class _Trial:
    """Asks a game's methods, and checks each answer."""

    def __init__(self, game: Game) -> None:
        self.game, self.moves = game, list[int]()
        self.first, self.box = first_board(game), observation_box(game)
        self.actions, self.outcomes = action_counts(game)
        self.symmetries = symmetries_of(game)
        is_still = np.array_equal(self.symmetries[0].action_order, range(self.actions))
        self.require(is_still, "symmetries", "must begin with the identity")
        self.loads = defines(game, "load") or not defines(game, "shown")
        is_fixed = all(np.array_equal(game.start(), self.first) for _ in range(20))
        self.require(is_fixed, "start", "gives different boards: use START_CHANCES for that")
        for action in range(self.actions):
            name = self.call("action_name", action)
            is_read = self.call("parse_action", name) == action
            self.require(is_read, "action_name", f"gives {name!r} for {action}, read as another")

    def require(self, holds: object, method: str, fault: str) -> None:
        if not holds:
            raise self.error(method, fault)

    def error(self, method: str, fault: str) -> RulesError:
        when = f" (actions so far: {self.moves})" if 0 < len(self.moves) <= 200 else ""
        return RulesError(f"{type(self.game).__name__}.{method} {fault}{when}")

    def call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self.game, method)(*arguments)
        except Exception as error:
            fault = f"raised {type(error).__name__}: {error}"
            # With the error's own traceback, a post-mortem debugger starts at the faulty line.
            raise self.error(method, fault).with_traceback(error.__traceback__) from None

    def ask(self, method: str, board: Array, *arguments: object) -> Any:
        """Call a method that must leave the board as it was."""
        answer = self.call(method, given := board.copy(), *arguments)
        is_kept = np.array_equal(given, board)
        self.require(is_kept, method, "writes to the board, which only play and resolve may change")
        return answer

    def filled(self, method: str, board: Array, seat: int, out: Array) -> Array:
        self.ask(method, board, seat, out)
        return out

    def episode(self, rng: np.random.Generator) -> Iterator[_Step]:
        board, seat, chances, self.moves = self.first, 0, self.game.START_CHANCES, []
        while seat != OVER:
            if chances:
                odds = self.filled("odds", board, seat, np.zeros(self.outcomes))
                is_sound = odds.min() >= 0 and 0 < odds.sum() < np.inf
                self.require(is_sound, "odds", "must be finite, none below 0 and one above")
                method, before = "resolve", {"odds": odds / odds.sum()}
                choice = int(rng.choice(self.outcomes, p=before["odds"]))
            else:
                method, before = "play", self.position(board, seat)
                choice = int(rng.choice(np.flatnonzero(before["legal"])))
                self.moves.append(choice)
                self.loading(board, seat, choice, before["legal"])
            board, after = self.moved(method, board, seat, choice)
            yield _Step(method, choice, before, after, board)
            chances = 1 if after[-1] == CHANCE else max(chances - 1, 0)
            seat = seat if after[-1] == CHANCE else int(after[-1])
            most = self.game.longest() or _MOST_MOVES
            fault = (
                f"has not ended a game in {most:,} moves: if one can be longer, say so in longest"
            )
            self.require(seat == OVER or len(self.moves) < most + chances, "play", fault)
        self.views(board)

    def moved(self, method: str, board: Array, seat: int, choice: int) -> tuple[Array, Floats]:
        board, rewards = board.copy(), np.zeros(self.game.players)
        after = self.call(method, board, seat, choice, rewards)
        known = [*range(self.game.players), OVER, *[CHANCE] * (self.outcomes and method == "play")]
        fault = f"returned {after!r}: give a seat, OVER or, from play with a chance_count, CHANCE"
        self.require(after in known, method, fault)
        self.require(np.isfinite(rewards).all(), method, f"pays {rewards}, which is not finite")
        return board, np.append(rewards, after)

    def position(self, board: Array, seat: int) -> dict[str, Any]:
        mask = self.filled("legal", board, seat, np.zeros(self.actions, np.bool_))
        self.require(mask.any(), "legal", "sets no action, though the game is not OVER")
        for name in (*{*self.game.OPPONENTS} & {*self.game.use.opponents}, "forced_move"):
            action = self.ask(name, board, seat, np.uint64(len(self.moves)), mask.copy())
            self.require(action in (NO_MOVE, *np.flatnonzero(mask)), name, "gives an illegal move")
        return {"legal": mask} | self.views(board)

    def views(self, board: Array) -> dict[str, Any]:
        """Every seat's observation and potentials."""
        seats, blank = range(self.game.players), np.zeros(self.box.shape, self.box.dtype)
        views = {"observe": [self.filled("observe", board, seat, blank.copy()) for seat in seats]}
        self.require(all(map(self.box.contains, views["observe"])), "observe", f"leaves {self.box}")
        for name in self.game.SHAPING:
            views[name] = [self.ask(name, board, seat) for seat in seats]
            self.require(np.isfinite(np.array(views[name], float)).all(), name, "is not finite")
        self.ask("text", board)
        self.ask("look", board)
        return views

    def loading(self, board: Array, seat: int, action: int, mask: Bools) -> None:
        """A board from `load`, as it is or turned, must play like the one that was shown."""
        shown = np.asarray(self.ask("shown", board))
        self.require(shown in self.game.shown_space(), "shown", "leaves shown_space")
        if not self.loads:
            return
        moved, after = self.moved("play", board, seat, action)
        for number in sorted({0, len(self.moves) % len(self.symmetries)}):  # Each in its turn.
            turn = self.symmetries[number]
            twin = self.call("load", turn.boards(shown).astype(np.int64))
            legal = self.filled("legal", twin, seat, np.zeros_like(mask))
            is_alike = np.array_equal(legal, turn.masks(mask))
            if is_alike:  # Or else the action may be illegal.
                twin, twin_after = self.moved("play", twin, seat, int(turn.actions(action)))
                is_alike = np.allclose(twin_after, after) and np.array_equal(
                    self.game.shown(twin), turn.boards(self.game.shown(moved))
                )
            name, fault = "load", "is not the opposite of shown: the board plays differently"
            if number:
                name, fault = "symmetries", f"has a false pair, number {number} counting from 0"
            self.require(is_alike, name, fault)

    def compare(self, book: Rulebook[Game], steps: list[_Step]) -> None:
        """Play an episode again with the compiled rules."""
        rows, players, self.moves = book.first[None].copy(), self.game.players, []
        fields, rewards, odds = book.fields(rows)[0], np.zeros(players), np.zeros(self.outcomes)
        for step in steps:
            if step.method == "resolve":
                at.fill_odds(book.rules, rows[0], odds)
                self.require_alike("odds", odds, step.before["odds"])
            else:
                self.require_alike("legal", fields["legal"], step.before["legal"])
                seen = book.observe(rows.repeat(players, 0), np.arange(players))
                self.require_alike("observe", seen, step.before["observe"])
                terms = sum(np.array(step.before[name]) for name in self.game.SHAPING)
                self.require_alike("SHAPING", book.potentials(rows), terms)
                self.moves.append(step.choice)
            move = at.resolve if step.method == "resolve" else _play
            move(book.rules, rows[0], step.choice, rewards)
            turn = {at.ENDED: OVER, at.TO_RESOLVE: CHANCE}.get(fields["phase"], fields["turn"])
            self.require_alike(step.method, fields["board"], step.board)
            self.require_alike(step.method, np.append(rewards, turn), step.after)

    def require_alike(self, method: str, compiled: Array, plain: Any) -> None:
        is_exact = compiled.dtype.kind != "f"
        self.require(
            np.array_equal(compiled, plain)
            if is_exact
            else np.allclose(compiled, plain, atol=1e-6),
            method,
            "gives another answer when compiled. Either it depends on more than its arguments, "
            "such as random numbers, or a sum overflows: NumPy keeps int8 narrow, unlike Numba",
        )


@kernel
def _play(rules: Struct, position: Bytes, action: int, rewards: Floats) -> None:
    at.play(rules, position, action, rewards)


@contextlib.contextmanager
def _helpers_uncompiled(game: Game) -> Iterator[None]:
    """Stand the Python functions in for `numba.njit` helpers, which would check no index."""
    members = [each for _, each in inspect.getmembers(type(game)) if digest.python_function(each)]
    with contextlib.ExitStack() as patches:
        for plain in map(inspect.unwrap, digest.reach(*members)):
            for name, value in digest.globals_of(plain).items():
                if callable(value) and hasattr(value, "py_func") and not digest.is_ours(value):
                    patches.callback(plain.__globals__.update, {name: value})
                    plain.__globals__[name] = value.py_func
        yield
